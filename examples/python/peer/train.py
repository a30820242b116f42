"""A plain training script that is one machine's node. Each machine sees only two of four spiral arms."""

import argparse
import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import starling

ARMS = 4
STEPS = 5  # in a round
BATCH = 64


def spirals(count: int) -> tuple[Tensor, Tensor]:
    """Points in the plane, and the arm that each lies on."""
    arm = torch.arange(count) % ARMS
    radius = 0.2 + 2 * torch.rand(count)
    angle = 2 * math.pi * arm / ARMS + 2 * radius + 0.2 * torch.randn(count)
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1), arm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", type=int, required=True, help="this machine's place in cluster.machines")
    parser.add_argument("--config", type=Path, default=Path(__file__).with_name("peer.toml"))
    parser.add_argument("--out", type=Path, default=Path("runs/peer"), help="the run folder, to start or to resume")
    args = parser.parse_args()

    torch.set_num_threads(1)  # More do not help so small a model, and both scripts may share one computer.
    torch.manual_seed(0)  # Every machine must start from the same model.
    model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, ARMS))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x, y = spirals(4000)
    test_x, test_y = spirals(1000)

    @torch.no_grad()
    def evaluate() -> dict[str, float]:
        logits = model(test_x)
        right = logits.argmax(1) == test_y
        return {"loss": F.cross_entropy(logits, test_y).item(), "accuracy": 100 * right.float().mean().item()}

    peer = starling.Peer(model, args.config, optimizer=optimizer, evaluate=evaluate, out=args.out, machine=args.machine)
    with peer:
        mine = torch.tensor(peer.partition(y))
        for _ in peer.rounds():  # After each pass, the model is shared and averaged in place.
            for _ in range(STEPS):
                batch = mine[torch.randint(len(mine), (BATCH,))]
                loss = F.cross_entropy(model(x[batch]), y[batch])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                peer.log(train_loss=loss)  # The round's log gets the mean.

    print(f"machine {args.machine}: {evaluate()['accuracy']:.1f}% right on all {ARMS} arms")


if __name__ == "__main__":
    main()
