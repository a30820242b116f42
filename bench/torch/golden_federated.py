"""Print golden rounds: python golden_federated.py > ../../node/federated/testdata/golden.json"""

import torch
from torch import Tensor, nn

from digest import digest, fill, samples, values
from golden import Json, exits_loss, print_lines, spec_of
from models import ResNet, model_of

RATE, MOMENTUM, DECAY = 0.01, 0.9, 0.01
State = dict[str, Tensor]


def corner(shape: torch.Size) -> tuple[slice, ...]:
    return tuple(slice(n) for n in shape)


def local_change(model: nn.Module, state: State, spec: Json, indices: range, batch: int, exits: int, distill: float,
                 mu: float) -> State:
    """One epoch from the leading corners of state. Only the tensors that were trained are returned."""
    model.load_state_dict({k: state[k][corner(v.shape)] for k, v in values(model).items()}, strict=False)
    before = values(model)
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM, weight_decay=DECAY)
    for first in indices[::batch]:
        x, y = samples(tuple(spec["input"]), spec["classes"], range(first, min(first + batch, indices.stop)))
        optimizer.zero_grad()
        exits_loss(model.logits(x, exits) if isinstance(model, ResNet) else [model(x)], y, distill, 3).backward()
        trained = [(p, before[k]) for k, p in model.named_parameters() if p.grad is not None]
        (mu / 2 * torch.stack([(p - anchor).square().sum() for p, anchor in trained]).sum()).backward()
        optimizer.step()
    untrained = {k for k, p in model.named_parameters() if p.grad is None}
    return {k: v - before[k] for k, v in values(model).items() if k not in untrained}


def largest(name: str, change: Tensor, keep: float) -> Tensor:
    if "running" in name:
        return change
    chosen = change.abs().flatten().topk(max(1, int(keep * change.numel() + 1e-9))).indices
    return torch.zeros_like(change).flatten().index_copy(0, chosen, change.flatten()[chosen]).view_as(change)


class Server:
    """Steps by the mean change. Statistics move by the mean itself, and a value that nobody has trained waits."""

    def __init__(self, state: State, keys: Json) -> None:
        self.adam = keys.get("optimizer") == "adam"
        self.rate = keys.get("lr", 0.01 if self.adam else 1)
        self.beta1 = keys.get("momentum", 0.9 if self.adam else 0)
        self.beta2 = keys.get("beta2", 0.99)
        self.tau = keys.get("epsilon", 0.001)
        self.m = {k: torch.zeros_like(v) for k, v in state.items()}
        self.v = {k: torch.full_like(v, self.tau**2) for k, v in state.items()}

    def step(self, name: str, mean: Tensor, trained: Tensor) -> Tensor:
        if "running" in name:
            return mean
        m = self.beta1 * self.m[name] + (1 - self.beta1 if self.adam else 1) * mean
        v = self.beta2 * self.v[name] + (1 - self.beta2) * mean**2
        self.m[name] = m.where(trained, self.m[name])
        self.v[name] = v.where(trained, self.v[name])
        return self.rate * trained * (m / (v.sqrt() + self.tau) if self.adam else m)


def case(name: str, spec: Json, sizes: list[int], batch: int, uniform: bool = False, keep: float = 1.0,
         feedback: bool = False, widths: tuple[float, ...] = (), levels: tuple[int, ...] = (), distill: float = 0.0,
         clients: tuple[list[int], ...] = (), **keys: object) -> Json:
    """Two rounds with all clients, or a round for each list in `clients`. `keys` are further ones of [federated].

    Distillation is off in the first of two rounds, as it is in the first quarter of any run.
    """
    start = values(fill(model_of(spec)))
    state, residuals = dict(start), [dict[str, Tensor]() for _ in sizes]
    federated: Json = keys
    server = Server(start, federated)
    for t, present in enumerate(clients or [range(len(sizes))] * 2):
        total, weight = ({k: torch.zeros_like(v) for k, v in state.items()} for _ in range(2))
        for client in present:
            size = sizes[client]
            level = levels[client] if levels else 0
            model = model_of({**spec, "width": widths[level]} if widths else spec).double()
            changes = local_change(model, state, spec, range(100 * client, 100 * client + size), batch, level + 1, t * distill,
                                   federated.get("proximal", 0))
            for k, change in changes.items():
                owed = change + residuals[client].get(k, 0)
                sent = largest(k, owed, keep)
                if feedback:
                    residuals[client][k] = owed - sent
                total[k][corner(sent.shape)] += (1 if uniform else size) * sent
                weight[k][corner(sent.shape)] += 1 if uniform else size
        state = {k: v + server.step(k, total[k] / weight[k].clamp(min=1), weight[k] > 0) for k, v in state.items()}
    return {"Name": name, "Spec": spec, "Sizes": sizes, "Batch": batch, "Uniform": uniform, "Keep": keep, "Feedback": feedback,
            "Widths": widths, "Levels": levels, "Distill": distill, **({"Clients": clients, "Keys": keys} if keys else {}),
            "Change": digest({k: v - start[k] for k, v in state.items()})}


if __name__ == "__main__":
    mlp = spec_of("mlp", [1, 6, 6], 4, hidden=[15])
    normed = spec_of("resnet8", [1, 8, 8], 4, width=0.25)
    everyone = ([0, 1, 2],) * 4
    print_lines([
        case("by samples", mlp, [3, 10, 12], 4),
        case("uniform", mlp, [3, 10, 12], 4, uniform=True),
        case("sparse", mlp, [3, 10, 12], 4, keep=0.2),
        case("error feedback", mlp, [3, 10, 12], 4, keep=0.2, feedback=True),
        case("sparse with batch norm", normed, [8, 8], 8, keep=0.3),
        case("ScaleFL", spec_of("resnet14", [1, 8, 8], 4, exits=[3, 4], batch_stats=True), [12, 12, 12, 12], 12,
             uniform=True, widths=(0.7, 0.75, 1.0), levels=(1, 0, 2, 1), distill=5.0),
        case("FedProx", mlp, [3, 10, 12], 4, clients=everyone, proximal=20),
        case("a server rate alone", mlp, [3, 10, 12], 4, clients=everyone, lr=2.5),
        case("FedAvgM", mlp, [3, 10, 12], 4, clients=([0, 1, 2], [0, 2], [], [1]), momentum=0.9, lr=0.7),
        case("FedAdam", mlp, [3, 10, 12], 4, clients=everyone, optimizer="adam"),
        case("FedAdam, sparse", mlp, [3, 10, 12], 4, keep=0.2, clients=everyone, optimizer="adam", lr=0.03, momentum=0.5,
             beta2=0.8, epsilon=0.01),
        case("FedProx and FedAvgM with batch norm", normed, [16, 8], 8, clients=([0, 1],) * 3, proximal=20, momentum=0.9),
        case("ScaleFL with FedProx and FedAdam", spec_of("resnet8", [1, 8, 8], 4, width=0.5, exits=[1], batch_stats=True),
             [16, 16], 8, uniform=True, widths=(0.25, 0.5), levels=(0, 1), clients=([0, 1], [0], [0, 1]), proximal=20,
             optimizer="adam", lr=0.003),
    ])
