"""DP-SGD in a PyTorch learner: Opacus clips each sample's gradient, and keeps the account."""

import secrets
import warnings

import torch
import torch.nn.functional as F
from opacus import GradSampleModule
from opacus.accountants import PRVAccountant
from opacus.optimizers import DPOptimizer
from torch import Tensor, nn

import starling

STEPS = 5  # in a round
BATCH = 128  # on average
CLIP = 1.0
DELTA = 1e-5

# Opacus hooks into the first layer too, whose input needs no gradient.
warnings.filterwarnings("ignore", "Full backward hook is firing")


def secret_uniform(count: int) -> Tensor:
    """Values in (0, 1) from the operating system. PyTorch's generators follow from the run's seed, which is public."""
    words = torch.frombuffer(bytearray(secrets.token_bytes(8 * count)), dtype=torch.int64)
    return ((words & (2**52 - 1)).double() + 0.5) / 2**52


class SecretNoise(DPOptimizer):
    def add_noise(self) -> None:
        for p in self.params:
            normal = torch.special.ndtri(secret_uniform(p.numel())).view(p.shape).to(p)
            p.grad = p.summed_grad + self.noise_multiplier * self.max_grad_norm * normal


class Learner:
    def __init__(self, node: starling.Node) -> None:
        self.data = node.data()
        x, _ = self.data.train
        self.samples = len(x)
        self.rate = min(1.0, BATCH / len(x))
        self.noise = node.options["noise"]
        self.steps = 0
        self.model = nn.Sequential(nn.Flatten(), nn.Linear(x[0].numel(), len(self.data.classes)))
        self.measured = GradSampleModule(self.model, loss_reduction="sum")  # the same parameters
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=node.options["lr"])
        self.private = SecretNoise(
            self.optimizer, noise_multiplier=self.noise, max_grad_norm=CLIP, expected_batch_size=min(BATCH, len(x)))

    def train(self, round: int) -> dict[str, float]:
        x, y = self.data.train
        for _ in range(STEPS):
            taken = secret_uniform(len(x)) < self.rate
            self.private.zero_grad()
            F.cross_entropy(self.measured(x[taken]), y[taken], reduction="sum").backward()
            self.private.step()
            self.steps += 1
        return {}  # Metrics go to other machines, and a training loss is not covered by ε.

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        x, y = self.data.test  # the test set that all nodes have
        accountant = PRVAccountant()
        accountant.history = [(self.noise, self.rate, self.steps)]
        epsilon = accountant.get_epsilon(DELTA) if self.steps else 0.0
        return {"accuracy": 100 * (self.model(x).argmax(1) == y).float().mean().item(), "epsilon": epsilon}

    def state_dict(self) -> dict[str, int]:
        return {"steps": self.steps}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.steps = state["steps"]


def make(node: starling.Node) -> Learner:
    return Learner(node)
