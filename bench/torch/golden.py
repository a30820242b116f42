"""Print the golden values of the models: python golden.py > ../../models/internal/nn/testdata/golden.json"""

import json
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from digest import digest, fill, rounded, samples, values
from models import ResNet, model_of, tensors

Json = dict[str, Any]

SGD: Json = {"Rate": 0.01}
MOMENTUM: Json = {"Rate": 0.01, "Momentum": 0.9, "WeightDecay": 0.05}
CUSTOM: list[Json] = [
    {"type": "conv", "out": 6, "size": 5}, {"type": "relu"}, {"type": "pool"},
    {"type": "conv", "out": 12, "size": 3, "stride": 2, "padding": 1}, {"type": "norm", "groups": 3}, {"type": "pool"},
    {"type": "dropout"}, {"type": "dense", "out": 20}, {"type": "norm"}, {"type": "relu"},
]
ADAM: Json = {"Adam": True, "Rate": 0.0002, "WeightDecay": 0.05}


def exits_loss(logits: list[Tensor], y: Tensor, weight: float, tau: float) -> Tensor:
    """Cross-entropy of every exit, with the earlier ones distilled from the last."""
    m = len(logits)
    total = m * F.cross_entropy(logits[-1], y)
    for j, z in enumerate(logits[:-1], 1):
        kl = F.kl_div(F.log_softmax(z / tau, 1), F.softmax(logits[-1].detach() / tau, 1), reduction="sum") / z.numel()
        total = total + j * (F.cross_entropy(z, y) + weight * tau**2 * kl)
    return total / (m * (m + 1) / 2)


def case(spec: Json, batch: int, optimizers: list[Json], steps: int = 3, distill: float = 0.0) -> Json:
    def loss(model: nn.Module, step: int) -> Tensor:
        x, y = samples(tuple(spec["input"]), spec["classes"], range(step * batch + step, (step + 1) * batch))
        logits = model.logits(x, len(model.exits) + 1) if isinstance(model, ResNet) else [model(x)]
        return exits_loss(logits, y, distill, 3)

    def train(options: Json) -> Json:
        model = fill(model_of(spec))
        before, losses = values(model), []
        rate, decay = options["Rate"], options.get("WeightDecay", 0)
        optimizer = (torch.optim.Adam(model.parameters(), rate, weight_decay=decay) if options.get("Adam") else
                     torch.optim.SGD(model.parameters(), rate, options.get("Momentum", 0), weight_decay=decay))
        for step in range(steps):
            optimizer.zero_grad()
            losses.append(loss(model, step))
            losses[-1].backward()
            optimizer.step()
        return {"Optimizer": options, "Losses": rounded(torch.stack(losses)),
                "Change": digest({k: v - before[k] for k, v in values(model).items()})}

    model = fill(model_of(spec))
    logits = model.eval()(samples(tuple(spec["input"]), spec["classes"], range(batch))[0])
    first = loss(model.train(), 0)
    first.backward()
    return {
        "Spec": spec, "Batch": batch, "Distill": {"Weight": distill, "Temperature": 3},
        "Tensors": [f"{k} {'×'.join(map(str, v.shape))}" for k, v in tensors(model_of(spec)).items()],
        "Logits": rounded(logits), "Loss": first.item(),
        "Gradient": digest({k: p.grad for k, p in model.named_parameters() if p.grad is not None}),
        "Training": [train(options) for options in optimizers],
    }


def spec_of(name: str, shape: list[int], classes: int, **more: object) -> Json:
    return {"name": name, "input": shape, "classes": classes, **more}


def print_lines(cases: list[Json]) -> None:
    print("[\n" + ",\n".join(json.dumps(c, separators=(",", ":"), ensure_ascii=False) for c in cases) + "\n]")


if __name__ == "__main__":
    grey, every = [1, 28, 28], [SGD, MOMENTUM, ADAM]
    print_lines([
        case(spec_of("linear", grey, 10), 5, every),
        case(spec_of("mlp", grey, 10, hidden=[200, 200]), 16, every),
        case(spec_of("mlp", [3, 5, 4], 3, hidden=[17]), 35, every),
        case(spec_of("cnn", grey, 10), 5, every),
        case(spec_of("cnn", [3, 17, 11], 4), 11, [MOMENTUM]),
        case(spec_of("lenet", grey, 10), 4, every),
        case(spec_of("lenet", [3, 16, 9], 4), 9, [MOMENTUM]),
        case(spec_of("custom", [2, 21, 20], 3, layers=CUSTOM), 8, [MOMENTUM]),
        case(spec_of("resnet8", [3, 12, 12], 5), 6, [MOMENTUM]),
        case(spec_of("resnet14", [1, 11, 11], 4, width=0.7, exits=[2, 3], batch_stats=True), 6, [], distill=0.5),
        case(spec_of("resnet18", [1, 16, 16], 3, width=0.3), 4, []),
    ])
