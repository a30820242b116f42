"""Print the golden values of schedules, restarts, crops and flips.

python golden_training.py > ../../models/internal/native/testdata/training.json
"""

import hashlib
import itertools
import struct
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

from digest import digest, fill, rounded, samples, values
from golden import Json, print_lines, spec_of
from models import model_of

SEED, NODE = 1, 3
SAMPLES, BATCH, ROUNDS = 11, 4, 6  # an epoch has three batches, and the last is short
MEAN, STD = [0.5, 0.25, 0.1], [0.5, 1.0, 2.0]


def random_words(purpose: str, *keys: int) -> Iterator[int]:
    """The 64-bit numbers of rng.New: PCG with the DXSM output, from a hash of the seed, the purpose and the keys."""
    key = struct.pack("<q", SEED) + purpose.encode() + b"\0" + struct.pack(f"<{len(keys)}q", *keys)
    high, low = struct.unpack("<2Q", hashlib.sha256(key).digest()[:16])
    state = high << 64 | low
    while True:
        state = (state * 0x2360ED051FC65DA44385DF649FCCF645 + 0x5851F42D4C957F2D14057B7EF767814F) % 2**128
        high, low = divmod(state, 2**64)
        high = (high ^ high >> 32) * 0xDA942042E4DD58B5 % 2**64
        yield (high ^ high >> 48) * (low | 1) % 2**64


def augmented(image: Tensor, padding: int, flip: bool, words: Iterator[int]) -> Tensor:
    """RandomCrop(size, padding), then RandomHorizontalFlip(), then Normalize(MEAN, STD), as torchvision orders them."""
    mean, std = (torch.tensor(each, dtype=torch.float64).view(-1, 1, 1) for each in (MEAN, STD))
    pixels = image * std + mean
    if padding:
        top, left = (next(words) * (2 * padding + 1) >> 64 for _ in range(2))
        pixels = F.pad(pixels, [padding] * 4)[:, top:top + image.shape[1], left:left + image.shape[2]]
    if flip and next(words) % 2:
        pixels = pixels.flip(2)
    return (pixels - mean) / std


def scheduler_of(optimizer: torch.optim.Optimizer, keys: Json) -> lr_scheduler.LRScheduler:
    warmup = keys.get("warmup", 0)
    rising = lr_scheduler.LinearLR(optimizer, 1 / (warmup + 1), total_iters=warmup)
    if keys.get("schedule") != "cosine":
        return lr_scheduler.ChainedScheduler([rising, lr_scheduler.MultiStepLR(optimizer, keys.get("lr_steps", []))])
    falling = lr_scheduler.CosineAnnealingLR(optimizer, ROUNDS - warmup)
    return lr_scheduler.SequentialLR(optimizer, [rising, falling], [warmup]) if warmup else falling


def case(spec: Json, **given: object) -> Json:
    keys: Json = {"lr": 0.05, "momentum": 0.9, "steps": 2, **given}
    model = fill(model_of(spec))
    before = values(model)
    optimizer = torch.optim.SGD(model.parameters(), keys["lr"], keys["momentum"])
    scheduler = scheduler_of(optimizer, keys)
    loader = DataLoader(TensorDataset(*samples(tuple(spec["input"]), spec["classes"], range(SAMPLES))), BATCH)
    batches = itertools.cycle(loader)
    rates = []
    for t in range(ROUNDS):
        if keys.get("restart"):
            batches = itertools.cycle(loader)
        words = random_words("augment", NODE, t)
        for x, y in itertools.islice(batches, keys["steps"]):
            x = torch.stack([augmented(image, keys.get("crop", 0), keys.get("flip", False), words) for image in x])
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
        rates.append(optimizer.param_groups[0]["lr"])
        scheduler.step()
    return {
        "Spec": spec, "Node": NODE, "Samples": SAMPLES, "Mean": MEAN, "Std": STD,
        "Keys": {"batch": BATCH, "shuffle": False, **keys}, "Rates": rounded(torch.tensor(rates, dtype=torch.float64)),
        "Change": digest({k: v - before[k] for k, v in values(model).items()}),
    }


if __name__ == "__main__":
    mlp = spec_of("mlp", [3, 5, 7], 4, hidden=[9])
    print_lines([
        case(mlp, schedule="cosine"),
        case(mlp, schedule="cosine", warmup=2),
        case(mlp, warmup=3, lr_steps=[2, 5]),
        case(mlp, restart=True),
        case(mlp, restart=True, steps=4),
        case(mlp, crop=2),
        case(mlp, flip=True),
        case(spec_of("cnn", [3, 9, 8], 4), crop=4, flip=True),
    ])
