"""A model with a tensor of every kind. Nothing in its training is random, so that a simulation can repeat it."""

import torch
from torch import nn

WORDS = 7
LENGTH = 4


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, 6)
        self.fixed = nn.Linear(6, 6).requires_grad_(False)
        self.norm = nn.BatchNorm1d(6)  # running statistics, and an integer count
        self.hidden = nn.Linear(6, 6)
        self.head = nn.Linear(6, WORDS)
        self.head.weight = self.embed.weight
        self.register_buffer("position", torch.rand(LENGTH, 6))
        self.register_buffer("mask", torch.full((LENGTH, LENGTH), -torch.inf).triu(1))
        self.register_buffer("seen", torch.zeros(()), persistent=False)

    def forward(self, words):
        h = self.fixed(self.embed(words) + self.position)
        h = (h @ h.mT + self.mask).softmax(-1) @ h
        h = self.hidden(self.norm(h.flatten(0, 1))).tanh()
        return self.head(h) / (1 + self.seen)


class Learner:
    def __init__(self, node, device="cpu"):
        self.id = node
        self.model = Model().to(device)
        self.optimizer = torch.optim.SGD([p for p in self.model.parameters() if p.requires_grad], 0.1, momentum=0.5)
        self.samples = 8 + 5 * node
        text = torch.randint(WORDS, (self.samples, LENGTH), generator=torch.Generator().manual_seed(node))
        self.text = text.to(device)

    def loss(self, text):
        return nn.functional.cross_entropy(self.model(text), ((text + self.id) % WORDS).flatten())

    def train(self, round):
        for step in range(2):
            loss = self.loss(self.text.roll(round + step, 0)[:6])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        self.model.seen += 0.01 * self.id
        return {"loss": loss, "place": self.id, "samples": 1 + self.id}

    def evaluate(self):
        loss = self.loss(self.text)
        return {"loss": loss, "perplexity": loss.exp(), "samples": self.samples}


def make(node):
    return Learner(node.id, node.device)
