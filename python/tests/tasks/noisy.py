"""A learner with all that a resume can get wrong: moments, a schedule, dropout, three generators and its own state."""

import random

import numpy as np
import torch
from torch import nn


class Learner:
    def __init__(self, node):
        self.id = node.id
        self.device = node.device
        layers = [nn.Linear(8, 32), nn.BatchNorm1d(32, momentum=None), nn.ReLU(), nn.Dropout(0.3), nn.Linear(32, 3)]
        self.model = nn.Sequential(*layers).to(node.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 0.01)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [5, 20, 40], 0.5)
        self.shift = np.zeros(1)
        self.scale = sum(i * len(word) for i, word in enumerate({"a", "bb", "ccc", "dddd"})) / 10  # the order of a set

    def loss(self):
        x = torch.randn(16, 8, device=self.device) * self.scale + random.random() + float(self.shift[0])
        return nn.functional.cross_entropy(self.model(x), x[:, :3].argmax(1))

    def train(self, round):
        print("training", self.id, round)
        for _ in range(2):
            self.shift += np.random.normal(size=1) / 100
            loss = self.loss()
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.scheduler.step()
        return {"loss": loss}

    def evaluate(self):
        return {"loss": self.loss()}

    def state_dict(self):
        return {"shift": self.shift}

    def load_state_dict(self, state):
        self.shift = state["shift"]


make = Learner
