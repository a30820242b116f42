"""Deterministic models and samples, and digests of tensors. Package internal/numeric/golden is the Go side."""

import numpy as np
import torch
from torch import Tensor, nn

from models import Shape, tensors


def noise(stream: int, count: int) -> Tensor:
    """Values in [-1, 1) from SplitMix64."""
    z = np.arange(count, dtype=np.uint64) + np.uint64(((stream << 32) + 0x9E3779B97F4A7C15) % 2**64)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return torch.from_numpy(((z ^ z >> np.uint64(31)) >> np.uint64(40)) / 2**23 - 1)


def fill(model: nn.Module) -> nn.Module:
    """Give the model its starting values, and widen it to float64 so that the reference has no error of its own."""
    for stream, (name, tensor) in enumerate(tensors(model).items()):
        centre, spread = 0.0, 0.1
        if tensor.dim() > 1:
            spread = 2 / tensor[0].numel() ** 0.5
        elif not name.endswith(("bias", "mean")):
            centre = 1.0
        tensor.copy_((centre + spread * noise(stream, tensor.numel())).view_as(tensor))
    return model.double()


def samples(shape: Shape, classes: int, indices: range) -> tuple[Tensor, Tensor]:
    x = torch.stack([noise(10_000 + i, shape[0] * shape[1] * shape[2]).view(shape) for i in indices])
    return x, torch.tensor([7 * i % classes for i in indices])


def rounded(values: Tensor) -> list[float]:
    return [float(f"{v:.7g}") for v in values.flatten().tolist()]


def digest(named: dict[str, Tensor]) -> dict[str, list[float]]:
    """Each tensor's norm, and its dot products with two streams of noise."""
    return {name: rounded(torch.stack([t.norm(), *(t.flatten() @ noise(20_000 + k, t.numel()) for k in (1, 2))]))
            for name, t in named.items()}


def values(model: nn.Module) -> dict[str, Tensor]:
    """A copy of the model's floating-point state."""
    return {k: v.clone() for k, v in model.state_dict().items() if v.is_floating_point()}
