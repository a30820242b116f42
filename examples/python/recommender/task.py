"""Matrix factorisation. The nodes learn the items' rows together, and each keeps its own users' rows."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import starling

USERS = 800
ITEMS = 500
RANK = 5
STEPS = 5  # in a round
BATCH = 256


def invent_ratings() -> tuple[Tensor, Tensor, Tensor]:
    """Users, items and stars, in random order: 50 ratings a user, from hidden tastes plus noise of deviation 0.3."""
    generator = torch.Generator().manual_seed(0)
    tastes = torch.randn(USERS, RANK, generator=generator)
    traits = torch.randn(ITEMS, RANK, generator=generator)
    stars = 3 + tastes @ traits.T / RANK**0.5 + 0.3 * torch.randn(USERS, ITEMS, generator=generator)
    rated = torch.randperm(USERS * ITEMS, generator=generator)[: 50 * USERS]
    return rated // ITEMS, rated % ITEMS, stars.flatten()[rated]


class Factorisation(nn.Module):
    def __init__(self, users: int) -> None:
        super().__init__()
        # The shared rows are drawn first. After the users', whose number varies, they would differ between nodes.
        self.items = nn.Parameter(0.1 * torch.randn(ITEMS, RANK))
        self.users = nn.Parameter(0.1 * torch.randn(users, RANK))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return 3 + (self.users[users] * self.items[items]).sum(1)


class Learner:
    def __init__(self, node: starling.Node) -> None:
        users, items, stars = invent_ratings()
        mine = sorted(node.partition(users))  # A natural partition deals out whole users.
        ids, rows = users[mine].unique(return_inverse=True)
        self.users = rows.to(node.device)
        self.items = items[mine].to(node.device)
        self.stars = stars[mine].to(node.device)
        self.samples = len(mine) * 4 // 5  # The ratings after these are held out.

        self.model = Factorisation(len(ids)).to(node.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=node.options["lr"])

    def error(self, ratings: Tensor) -> Tensor:
        return F.mse_loss(self.model(self.users[ratings], self.items[ratings]), self.stars[ratings])

    def train(self, round: int) -> dict[str, float]:
        total = 0.0
        for _ in range(STEPS):
            loss = self.error(torch.randint(self.samples, (BATCH,)))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        return {"loss": total / STEPS}

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        held_out = torch.arange(self.samples, len(self.stars))
        loss = self.error(held_out)
        return {"loss": loss.item(), "rmse": loss.sqrt().item(), "samples": len(held_out)}


def make(node: starling.Node) -> Learner:
    return Learner(node)
