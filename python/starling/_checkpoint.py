"""Saves and restores all that a learner has besides the shared vector."""

import copy
from typing import Any

import torch
from torch import nn

from starling import _state
from starling._errors import Error
from starling._tensors import Slot, Tensors, is_writable, plain_name, raw_bytes

_PARTS = ("optimizer", "scheduler")


def as_list(value: Any) -> list[Any]:
    """A learner may have no optimizer or scheduler, or several."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


class Checkpoints:
    """A learner's state. With `whole`, that includes the shared tensors, as the engine has no vector of this node's."""

    def __init__(self, learner: Any, tensors: Tensors, whole: bool) -> None:
        self._learner = learner
        self._tensors = tensors
        self._kept = tensors.private + tensors.local + (tensors.shared if whole else [])
        self._frozen_sums = [_checksum(slot.tensor) for slot in tensors.frozen]
        # One that appears later is made anew in each round, and a restored learner would have nowhere to put its state.
        self._parts = [part for part in _PARTS if as_list(getattr(learner, part, None))]
        self._has_own = hasattr(learner, "state_dict")
        if self._has_own != hasattr(learner, "load_state_dict"):
            raise Error("the learner has only one of state_dict() and load_state_dict(), and a resume needs both")
        for part in self._parts:
            for holder in as_list(getattr(learner, part)):
                if not hasattr(holder, "state_dict"):
                    raise Error(f"the learner's `{part}` must be PyTorch's, or a list of those, not {holder!r:.80}")
        self._first_groups = [len(optimizer.param_groups) for optimizer in self.optimizers()]
        # Most optimizers start with no state, but not Adagrad.
        self._first_states = [
            [copy.deepcopy(optimizer.state.get(parameter)) for parameter in _parameters_of(optimizer)]
            for optimizer in self.optimizers()
        ]

    def optimizers(self) -> list[Any]:
        return as_list(self._learner.optimizer) if "optimizer" in self._parts else []

    def outside_parameters(self) -> list[torch.Tensor]:
        """Returns what the optimizers train besides the model, such as the temperature of a loss."""
        inside = {id(parameter) for parameter in self._tensors.model.parameters()}
        trained = [parameter for optimizer in self.optimizers() for parameter in _parameters_of(optimizer)]
        return [parameter for parameter in trained if id(parameter) not in inside]

    def changed_frozen(self) -> list[Slot]:
        """Returns the frozen parameters that change all the same, as a teacher's do."""
        sums = zip(self._tensors.frozen, self._frozen_sums, strict=True)
        return [slot for slot, first in sums if _checksum(slot.tensor) != first]

    def reset_optimizers(self) -> None:
        """Forgets their steps. Their rates stay as the schedule has left them."""
        for optimizer, first_states in zip(self.optimizers(), self._first_states, strict=False):
            optimizer.state.clear()
            for parameter, first in zip(_parameters_of(optimizer), first_states, strict=False):
                if first:
                    optimizer.state[parameter] = copy.deepcopy(first)

    def save(self) -> bytes:
        state = self._model_state()
        if "optimizer" in self._parts:
            state["optimizer"] = [optimizer.state_dict() for optimizer in self.optimizers()]
            state["outside"] = self.outside_parameters()
            state["added groups"] = self._added_groups()
        if "scheduler" in self._parts:
            state["scheduler"] = [_without_code(each.state_dict()) for each in as_list(self._learner.scheduler)]
        if self._has_own:
            state["state_dict()"] = self._learner.state_dict()
        return _state.dump(state)

    def _added_groups(self) -> list[list[list[str]]]:
        """Returns for each optimizer the groups that it has been given since it was made, as names."""
        names = {id(slot.tensor): slot.name for slot in self._tensors.all}
        firsts = zip(self.optimizers(), self._first_groups, strict=False)
        added = [[group["params"] for group in optimizer.param_groups[first:]] for optimizer, first in firsts]
        try:
            return [[[names[id(parameter)] for parameter in group] for group in groups] for groups in added]
        except KeyError:
            raise Error(
                "an optimizer was given a parameter that the model lacks, which a resume could not find"
            ) from None

    def _restore_groups(self, added: list[list[list[str]]]) -> None:
        slots = {slot.name: slot for slot in self._tensors.all}
        for optimizer, first, groups in zip(self.optimizers(), self._first_groups, added, strict=False):
            del optimizer.param_groups[first:]
            for names in groups:
                optimizer.add_param_group({"params": [slots[name].tensor for name in names]})

    def _model_state(self) -> dict[str, Any]:
        tensors = self._tensors
        changed = self.changed_frozen()  # the rest can be most of a model, and are made again
        parameters = [slot for slot in tensors.all if not slot.buffer]
        modules = self._modules()
        return {
            "tensors": {slot.name: slot.tensor for slot in self._kept + changed},
            # A loop may add up gradients over rounds, freeze layers for a while, or leave some in eval mode.
            "gradients": {slot.name: slot.tensor.grad for slot in parameters if slot.tensor.grad is not None},
            "frozen": [slot.name for slot in parameters if not slot.tensor.requires_grad],
            "evaluating": [name for name, module in modules if not module.training],
            "extra": {name: module.get_extra_state() for name, module in modules if _has_extra_state(module)},
        }

    def _modules(self) -> list[tuple[str, nn.Module]]:
        return [(plain_name(name), module) for name, module in self._tensors.model.named_modules()]

    def restore(self, content: bytes | bytearray, device: torch.device) -> None:
        state = _state.load(content, device)
        now = {part: len(as_list(getattr(self._learner, part))) for part in self._parts}
        for part in _PARTS:
            if now.get(part, 0) != len(state.get(part, [])):
                raise Error(
                    f"the learner has {now.get(part, 0)} of {part}, and the checkpoint {len(state.get(part, []))}"
                )
        if self._has_own != ("state_dict()" in state):
            raise Error("only one of the learner and its checkpoint has a state_dict()")
        self._restore_model(state)
        if "optimizer" in self._parts:
            self._restore_groups(state["added groups"])
            for parameter, saved in zip(self.outside_parameters(), state["outside"], strict=True):
                parameter.detach().copy_(saved)
        for part in self._parts:
            for holder, saved in zip(as_list(getattr(self._learner, part)), state[part], strict=True):
                holder.load_state_dict(saved)
        if self._has_own:
            self._learner.load_state_dict(state["state_dict()"])

    def _restore_model(self, state: dict[str, Any]) -> None:
        frozen = set(state["frozen"])
        for slot in self._kept:
            if slot.name not in state["tensors"]:
                raise Error(f"the model has {slot.name}, and the checkpoint does not")
        for slot in self._tensors.all:
            if slot.name in state["tensors"]:
                _put(slot, state["tensors"][slot.name])
            if not slot.buffer:
                slot.tensor.requires_grad_(slot.name not in frozen)
                slot.tensor.grad = _like(slot.tensor, state["gradients"].get(slot.name))
        evaluating = set(state["evaluating"])
        for name, module in self._modules():
            module.training = name not in evaluating
            if _has_extra_state(module):
                module.set_extra_state(state["extra"][name])


def _put(slot: Slot, value: torch.Tensor | None) -> None:
    live = slot.tensor
    if value is not None and live is not None and live.shape == value.shape and is_writable(live):
        live.detach().copy_(value)
    elif slot.buffer:  # such as a cache that has grown
        slot.table[slot.key] = value
    else:
        shape = None if value is None else tuple(value.shape)
        raise Error(f"{slot.name} is {tuple(live.shape)} in the model, and {shape} in the checkpoint")


def _like(parameter: torch.Tensor, gradient: torch.Tensor | None) -> torch.Tensor | None:
    return None if gradient is None else gradient.to(parameter.device)


def _parameters_of(optimizer: Any) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _without_code(state: Any) -> Any:
    """A scheduler's state is all its attributes, and those of any within it. A restored one has its functions again."""
    if type(state) is dict:
        return {name: _without_code(value) for name, value in state.items() if not callable(value)}
    if type(state) is list:
        return [_without_code(value) for value in state]
    return state


def _has_extra_state(module: nn.Module) -> bool:
    return type(module).get_extra_state is not nn.Module.get_extra_state


def _checksum(tensor: torch.Tensor) -> int:
    """Shows a change at the speed of memory, on the tensor's own device."""
    content = raw_bytes(tensor)
    aligned = len(content) % 8 == 0 and content.storage_offset() % 8 == 0
    return int((content.view(torch.int64) if aligned else content).sum())
