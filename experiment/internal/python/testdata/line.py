"""Fits a line with momentum. Nodes whose ids are both odd or both even are alike."""

import torch

import starling


class Learner:
    def __init__(self, node: starling.Node) -> None:
        self.model = torch.nn.Linear(3, 1)
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.05, momentum=0.5)
        self.x = torch.randn(2, 20, 3)[node.id % 2]

    def evaluate(self) -> dict[str, torch.Tensor]:
        return {"loss": (self.model(self.x) - self.x[:, :1]).square().mean()}

    def train(self, round: int) -> dict[str, torch.Tensor]:
        self.optimizer.zero_grad()
        metrics = self.evaluate()
        metrics["loss"].backward()
        self.optimizer.step()
        return metrics
