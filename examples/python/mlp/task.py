"""The mlp of the reference workload, as a PyTorch learner."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import starling

STEPS = 5  # in a round
BATCH = 16


class MLP(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(features, 200)
        self.fc2 = nn.Linear(200, 200)
        self.fc3 = nn.Linear(200, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self.fc1(x.flatten(1)))
        x = F.relu(self.fc2(x))
        logits: Tensor = self.fc3(x)
        return logits


class Learner:
    def __init__(self, node: starling.Node) -> None:
        self.device = node.device
        self.data = node.data()  # this node's part of what [data] names
        x, _ = self.data.train
        self.samples = len(x)  # FedAvg weighs the node by this
        self.model = MLP(x[0].numel(), len(self.data.classes)).to(node.device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=node.options["lr"])

    def train(self, round: int) -> dict[str, float]:
        x, y = self.data.train
        total = 0.0
        for _ in range(STEPS):
            # Starling seeds the generators before each call, so a resumed run draws the same batches.
            batch = torch.randint(len(x), (BATCH,))
            loss = F.cross_entropy(self.model(x[batch].to(self.device)), y[batch].to(self.device))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        return {"loss": total / STEPS}

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        x, y = self.data.test
        logits = self.model(x.to(self.device)).cpu()
        right = logits.argmax(1) == y
        return {"loss": F.cross_entropy(logits, y).item(), "accuracy": 100 * right.float().mean().item()}


def make(node: starling.Node) -> Learner:
    return Learner(node)
