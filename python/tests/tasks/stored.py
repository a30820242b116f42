"""The learner of testdata/run-1. It draws nothing at random, so that it is the same under every PyTorch."""

import numpy as np
import torch
from torch import nn


class Learner:
    def __init__(self, node):
        self.model = nn.Linear(5, 2)
        nn.init.constant_(self.model.weight, 0.5)
        nn.init.zeros_(self.model.bias)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 0.1)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [2, 4])
        self.inputs = np.arange(5, dtype=np.float32) + node.id

    def train(self, round):
        self.inputs += 1
        self.optimizer.zero_grad()
        loss = (self.model(torch.from_numpy(self.inputs)) - torch.tensor([1.0, 2.0])).square().sum()
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()
        return {"loss": loss}

    def evaluate(self):
        return {}

    def state_dict(self):
        return {"inputs": self.inputs}

    def load_state_dict(self, state):
        self.inputs = state["inputs"]


make = Learner
