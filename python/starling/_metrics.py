"""Checks the numbers that the user's code reports, and words them for the engine."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from starling._channel import Header
from starling._errors import Error

_MOST_SAMPLES = 2**32 - 1  # a client reports them in 32 bits


def number(name: str, value: Any) -> float:
    """Takes Python's numbers, NumPy's, and tensors of one value."""
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()  # float() would warn about one that requires a gradient
    if not isinstance(value, str | bytes):
        try:
            return float(value)
        except (TypeError, ValueError, RuntimeError):
            pass
    raise Error(f"{name} must be one number, not {value!r:.80}")


def sample_count(name: str, value: Any) -> float:
    count = number(name, value)
    if not 0 <= count <= _MOST_SAMPLES:
        raise Error(f"{name} must be from 0 to {_MOST_SAMPLES:,}, not {value}")
    return count


def whole_samples(count: float) -> int:
    """Returns a weight for FedAvg, in which every client counts for something."""
    return max(1, math.ceil(count))


def read(source: str, result: object) -> tuple[dict[str, float], float | None]:
    """Returns the metrics that a call has returned, and their weight if it gave one."""
    if result is None:
        return {}, None
    if not isinstance(result, Mapping):
        raise Error(f'{source} must return a dict of numbers, such as {{"loss": 0.3}}, not {result!r:.80}')
    metrics = {}
    for name, value in result.items():
        if not isinstance(name, str):
            raise Error(f"{source} gave a metric the name {name!r:.80}, which is not a string")
        if name != "samples" and value is not None:
            metrics[name] = number(f"{name!r} from {source}", value)
    if "samples" not in result:
        return metrics, None
    return metrics, sample_count(f"'samples' from {source}", result["samples"])


def reply(metrics: Mapping[str, float], weight: float | None) -> Header:
    """A mean over no samples says nothing, and is left out."""
    if weight == 0:
        return {}
    return {"metrics": [[name, repr(value)] for name, value in metrics.items()], "weight": weight or 1}
