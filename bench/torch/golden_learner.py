"""Print the golden values of regression and class weights.

python golden_learner.py > ../../models/internal/native/testdata/golden.json
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from digest import digest, fill, rounded, samples, values
from golden import ADAM, MOMENTUM, SGD, Json, print_lines, spec_of
from models import ResNet, model_of

SAMPLES, BATCH = 23, 9  # an epoch ends with a short batch
STEPS = 4

Loss = Callable[[Tensor, Tensor], Tensor]


def data_of(spec: Json) -> tuple[Tensor, Tensor]:
    """The samples, with a target each, or with classes of which the last is by far the commonest."""
    x, _ = samples(tuple(spec["input"]), 1, range(SAMPLES))
    x = x.squeeze((2, 3))  # a table's rows are flat
    i = torch.arange(SAMPLES)
    if spec.get("regression"):
        return x, (5 * i % 13 / 4 - 1.5).double().view(-1, 1)
    return x, (i % 7).clamp(max=spec["classes"] - 1)


def losses_of(weights: list[float] | str | None, y: Tensor) -> tuple[Loss, Loss]:
    """The loss of a node's step, and that of a part of a batch in gradient coding."""
    if weights is None:
        return F.mse_loss, F.mse_loss
    counts = y.bincount().double()
    w = len(y) / (len(counts) * counts) if weights == "balanced" else torch.tensor(weights, dtype=torch.float64)

    def additive(logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, w / w[y].mean(), reduction="sum") / len(labels)

    return additive if weights == "balanced" else nn.CrossEntropyLoss(w), additive


def case(spec: Json, optimizers: list[Json], weights: list[float] | str | None = None, distill: float = 0.0) -> Json:
    x, y = data_of(spec)
    step_loss, part_loss = losses_of(weights, y)
    batches = list(zip(x.split(BATCH), y.split(BATCH), strict=True))

    def loss(model: nn.Module, of_exit: Loss, step: int) -> Tensor:
        inputs, wanted = batches[step % len(batches)]
        *early, last = model.logits(inputs, len(model.exits) + 1) if isinstance(model, ResNet) else [model(inputs)]
        terms = [of_exit(output, wanted) for output in early]
        if step > 0:  # a run starts without distillation
            terms = [term + distill * F.mse_loss(z, last.detach()) / 2 for term, z in zip(terms, early, strict=True)]
        shares = torch.arange(1, len(early) + 2).double()
        return torch.stack([*terms, of_exit(last, wanted)]) @ shares / shares.sum()

    def train(options: Json) -> Json:
        model = fill(model_of(spec))
        before, losses = values(model), []
        rate, decay = options["Rate"], options.get("WeightDecay", 0)
        optimizer = (torch.optim.Adam(model.parameters(), rate, weight_decay=decay) if options.get("Adam") else
                     torch.optim.SGD(model.parameters(), rate, options.get("Momentum", 0), weight_decay=decay))
        for step in range(STEPS):
            optimizer.zero_grad()
            losses.append(loss(model, step_loss, step))
            losses[-1].backward()
            optimizer.step()
        return {"Optimizer": options, "Losses": rounded(torch.stack(losses)),
                "Change": digest({k: v - before[k] for k, v in values(model).items()})}

    model = fill(model_of(spec))
    first = loss(model, part_loss, 0)
    first.backward()
    return {
        "Spec": spec, "Samples": SAMPLES, "Batch": BATCH, "Weights": str(weights or "none"), "Distill": distill,
        "Loss": first.item(),
        "Gradient": digest({k: p.grad for k, p in model.named_parameters() if p.grad is not None}),
        "Training": [train(options) for options in optimizers],
    }


if __name__ == "__main__":
    table, every = [6, 1, 1], [SGD, MOMENTUM, ADAM]
    default: Json = {"Rate": 0.05}
    normed: list[Json] = [{"type": "dense", "out": 12}, {"type": "relu"}, {"type": "norm"}]
    resnet: Json = {"width": 0.25, "exits": [1, 2], "batch_stats": True}
    print_lines([
        case(spec_of("linear", table, 0, regression=True), [default, *every]),
        case(spec_of("mlp", table, 0, regression=True, hidden=[200, 200]), [default, *every]),
        case(spec_of("cnn", [3, 9, 8], 0, regression=True), [MOMENTUM]),
        case(spec_of("custom", table, 0, regression=True, layers=normed), [SGD]),
        case(spec_of("resnet8", [1, 6, 6], 0, regression=True, **resnet), [SGD], distill=0.5),
        case(spec_of("linear", table, 2), every, weights=[9, 0.5]),
        case(spec_of("mlp", table, 3, hidden=[17]), every, weights=[4, 0, 1]),
        case(spec_of("mlp", table, 3, hidden=[17]), every, weights="balanced"),
        case(spec_of("resnet8", [1, 6, 6], 3, **resnet), [SGD], weights=[4, 2, 1]),
    ])
