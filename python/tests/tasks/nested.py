"""Sub-models for ScaleFL. A tensor shrinks in three dimensions, and each level has a head that no other has."""

import torch
from torch import nn


class Learner:
    def __init__(self, node):
        n = int(4 * node.width)
        self.id = node.id
        self.model = nn.ParameterDict({"cube": torch.randn(n, n, n), f"head{node.level}": torch.randn(n)})

    def train(self, round):
        with torch.no_grad():
            for parameter in self.model.parameters():
                parameter += (parameter + self.id + round).sin() / 10
        return {}

    def evaluate(self):
        return {"accuracy": 10 * self.id, "mean": self.model["cube"].mean()}


make = Learner
