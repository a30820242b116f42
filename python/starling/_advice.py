"""Notes on what a learner may do, but probably does not mean."""

import functools
import random
import sys
from typing import Any

import numpy as np
import torch
from torch import nn

from starling._checkpoint import Checkpoints, as_list
from starling._tensors import Tensors

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def notes(learner: Any, tensors: Tensors, checkpoints: Checkpoints) -> list[str]:
    found = [
        f"the learner's `{name}` is not in checkpoints, so a resume would start it anew; save it in state_dict(), "
        "or if it is one, name it `optimizer` or `scheduler`"
        for name in _unsaved(learner)
    ]
    if outside := checkpoints.outside_parameters():
        found.append(f"the optimizer has parameters outside the model ({len(outside)}), and those are not shared")
    if wide := [slot.name for slot in tensors.shared if slot.tensor.dtype in (torch.float64, torch.complex128)]:
        found.append(f"values are shared as float32, so the 64-bit tensors are rounded, such as {wide[0]}")
    return found


def _unsaved(learner: Any) -> list[str]:
    """Lists the attributes that have a state, if the learner has no state_dict() to save it in."""
    if hasattr(learner, "state_dict"):
        return []
    attributes = getattr(learner, "__dict__", {})
    saved = [each for part in ("optimizer", "scheduler") for each in as_list(getattr(learner, part, None))]

    def has_state(value: object) -> bool:
        # Other modules are mostly losses, and parts of the model.
        stateful = hasattr(value, "load_state_dict") and not isinstance(value, nn.Module)
        return (stateful or isinstance(value, _GENERATORS)) and not any(value is each for each in saved)

    # A list of optimizers shows in its first entry, and a list of samples may be long.
    return [name for name, value in attributes.items() if any(map(has_state, as_list(value)[:1]))]


def check_accuracy(metrics: dict[str, float]) -> None:
    if 0 < metrics.get("accuracy", 0) <= 1:
        _say_once(
            "`accuracy` is read in percent, and evaluate gave 1 or less; if that is a fraction, multiply it by 100"
        )


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
