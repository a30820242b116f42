"""Seeds the global generators, so that a call's random numbers do not depend on what the process did before it."""

import hashlib
import random

import numpy as np
import torch


def seed_run(seed: int) -> None:
    """Seeds what must come out the same for every node."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def seed_call(seed: int, purpose: str, node: int, round: int, accelerated: bool) -> None:
    """Seeds one call of `train` or `evaluate`."""
    digest = hashlib.sha256(f"{seed} {purpose} {node} {round}".encode()).digest()
    own = int.from_bytes(digest[:8], "little")
    random.seed(own)
    np.random.seed(own >> 32)  # PyTorch takes the low half, and has the same algorithm
    if accelerated:
        torch.manual_seed(own)
    else:  # manual_seed records a stack trace for each kind of device that is not in use, which is slow
        torch.default_generator.manual_seed(own)
