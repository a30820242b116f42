"""Sees the steps that a round's optimizers take on the shared parameters, without any help from the user's code."""

import math
import statistics
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from starling._errors import Error
from starling._proximal import Proximal
from starling._tensors import Tensors

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Steps:
    """Notes the learning rate of each step of one round, and adds FedProx's term if `proximal` is not 0.

    The hooks are PyTorch's global ones, since a learner may make a new optimizer in each round.
    """

    def __init__(self, tensors: Tensors, proximal: float) -> None:
        slots = [slot for slot in tensors.shared if not slot.buffer]
        self._shared = {id(slot.tensor) for slot in slots}
        self._proximal = Proximal(slots, proximal) if proximal else None
        self._rates: list[float] = []
        # One optimizer's step may call another's, or that of its base class. Together they are one step.
        self._depth = 0
        self._hooks = [register_optimizer_step_pre_hook(self._before), register_optimizer_step_post_hook(self._after)]

    def _groups_of(self, optimizer: Any) -> list[dict[str, Any]]:
        return [group for group in optimizer.param_groups if not self._shared.isdisjoint(map(id, group["params"]))]

    def _before(self, optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments | None:
        groups = self._groups_of(optimizer)
        if not groups:
            return None
        self._depth += 1
        if self._depth > 1:
            return None
        self._rates.append(rate_of(groups[0]))
        if self._proximal is None:
            return None
        # With a closure, the gradients are computed within the step, and perhaps several times. args[0] is `self`.
        if callable(kwargs.get("closure")):
            return args, {**kwargs, "closure": self._proximal.around(kwargs["closure"], optimizer)}
        if len(args) > 1 and callable(args[1]):
            return (args[0], self._proximal.around(args[1], optimizer), *args[2:]), kwargs
        self._proximal.add_to_gradients(optimizer)
        return None

    def _after(self, optimizer: torch.optim.Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self._groups_of(optimizer):
            self._depth -= 1

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def finish(self) -> float | None:
        """Ends the round, and returns the mean learning rate of its steps, or None if it had none."""
        self.close()
        if self._proximal is not None:
            if self._depth != 0:
                raise Error("an optimizer's step() raised an exception, after which federated.proximal was not applied")
            self._proximal.check_complete()
        return statistics.mean(self._rates) if self._rates else None  # exact, so equal rates give that very rate


def rate_of(group: dict[str, Any]) -> float:
    """Returns the learning rate of an optimizer's group, or 0 if it has none."""
    rate = float(group.get("lr") or 0)
    return rate if math.isfinite(rate) else 0.0
