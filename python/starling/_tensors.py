"""Sorts a model's tensors by whether they are shared, and moves those that are to and from a vector."""

import fnmatch
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from starling._errors import Error

_HALVES = (torch.float16, torch.bfloat16)


def plain_name(name: str) -> str:
    """Drops the parts that torch.compile adds, so that a model has the same names with it and without."""
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def matches(name: str, pattern: str) -> bool:
    """A pattern of python.private names tensors, or modules with all that is in them."""
    pattern = pattern.removesuffix(".")
    return fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"{pattern}.*")


@dataclass
class Slot:
    """A place in a model that holds a tensor. It is looked up at every use, as code may put another tensor there."""

    names: list[str]  # more than one if the tensor is tied
    table: dict[str, Any]  # a module's parameters, or its buffers
    key: str
    buffer: bool
    persistent: bool
    shape: tuple[int, ...] = field(default=())

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def tensor(self) -> Any:
        return self.table[self.key]


class Tensors:
    """A model's slots, by what becomes of them."""

    def __init__(self, model: nn.Module, private: Sequence[str]) -> None:
        self.model = model
        self.all = _find_slots(model)
        self.shared: list[Slot] = []
        self.frozen: list[Slot] = []
        self.private: list[Slot] = []
        self.local: list[Slot] = []
        for slot in self.all:
            self._kind_of(slot, private).append(slot)
        for slot in self.shared:
            slot.shape = tuple(_real(slot.tensor).shape)
        self._sizes = [_real(slot.tensor).numel() for slot in self.shared]
        self.size = sum(self._sizes)
        self._structure = [
            (name, module, dict(module._modules), set(module._parameters)) for name, module in model.named_modules()
        ]
        names = [name for slot in self.all for name in slot.names]
        self._unmatched = [pattern for pattern in private if not any(matches(name, pattern) for name in names)]

    def _kind_of(self, slot: Slot, private: Sequence[str]) -> list[Slot]:
        tensor = slot.tensor
        if tensor is None or tensor.numel() == 0:
            return self.local
        if any(matches(name, pattern) for name in slot.names for pattern in private):
            return self.private
        if slot.buffer:
            return self.shared if slot.persistent and _can_be_averaged(tensor) else self.local
        return self.shared if tensor.requires_grad else self.frozen

    def describe(self) -> dict[str, Any]:
        def entries(slots: list[Slot]) -> list[dict[str, Any]]:
            return [{"name": slot.name, "shape": slot.tensor.shape} for slot in slots if slot.tensor is not None]

        frozen = zip(entries(self.frozen), self.frozen, strict=True)
        return {
            "class": type(getattr(self.model, "_orig_mod", self.model)).__name__,
            "shared": [{"name": slot.name, "shape": slot.shape, "buffer": slot.buffer} for slot in self.shared],
            "frozen": [{**entry, "digest": _digest(slot.tensor)} for entry, slot in frozen],
            "private": entries(self.private),
            "local": entries(self.local),
            "tied": [f"{name} = {slot.name}" for slot in self.all for name in slot.names[1:]],
            "unmatched": self._unmatched,
        }

    def _parts(self, vector: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yields each shared tensor with its part of a vector."""
        for slot, part in zip(self.shared, vector.split(self._sizes), strict=True):
            tensor = None if slot.tensor is None else _real(slot.tensor.detach())
            if tensor is None or tensor.shape != slot.shape:
                raise Error(
                    f"{slot.name} no longer has the shape {slot.shape}; to let it change, name it in python.private"
                )
            yield tensor, part.view(slot.shape)

    def load(self, vector: torch.Tensor) -> None:
        """Puts a vector into the model, in place, so that optimizers and compiled code keep their tensors."""
        for tensor, part in self._parts(vector):
            tensor.copy_(part)

    def store(self, vector: torch.Tensor) -> None:
        for tensor, part in self._parts(vector):
            part.copy_(tensor)

    def store_changes(self, vector: torch.Tensor) -> None:
        """Is `store` for the vector that was loaded last."""
        for tensor, part in self._parts(vector):
            if tensor.dtype in _HALVES:
                # The vector keeps the digits that 16 bits cannot. Rounding it in every round would undo
                # small steps towards the neighbours, and would look like a change that needs sending.
                part += tensor.cpu().float() - part.to(tensor.dtype).float()
            else:
                part.copy_(tensor)

    def values_in(self, vector: torch.Tensor) -> Iterator[tuple[Slot, torch.Tensor]]:
        """Yields what `load` would put in each shared slot."""
        for slot, (tensor, part) in zip(self.shared, self._parts(vector), strict=True):
            value = part.to(tensor.dtype, copy=True)
            yield slot, torch.view_as_complex(value) if slot.tensor.is_complex() else value

    def changed_part(self) -> str | None:
        """Names a module or a parameter that has been added, removed or replaced. The slots would miss it."""
        for name, module, children, parameters in self._structure:
            if module._modules != children or module._parameters.keys() != parameters:
                changed = {key for key, _ in module._modules.items() ^ children.items()}
                return plain_name(f"{name}.{min(changed | (module._parameters.keys() ^ parameters))}".lstrip("."))
        return None

    def check_after_training(self) -> None:
        """Refuses what would otherwise make nodes drift apart, or a resume differ, in silence."""
        if part := self.changed_part():
            raise Error(f"the model's {part} was added, removed or replaced; its structure must stay as it began")
        for slot in self.private:  # the engine checks the shared ones
            if not slot.buffer and not slot.tensor.detach().abs().max().isfinite():
                raise Error(f"the private {slot.name} has diverged to NaN or infinity; try a lower learning rate")
        for slot in self.frozen:
            if slot.tensor.requires_grad:
                raise Error(
                    f"{slot.name} was frozen at the start, so it is not shared, and now it is being trained; "
                    "leave it trainable at the start and freeze it in the first round, or name it in python.private"
                )


def _find_slots(model: nn.Module) -> list[Slot]:
    """Lists the slots in the order of state_dict(). Those of one tensor become one."""
    found: dict[object, Slot] = {}
    for prefix, module in model.named_modules(remove_duplicate=False):
        tables: list[tuple[bool, dict[str, Any]]] = [(False, module._parameters), (True, module._buffers)]
        for buffer, table in tables:
            for key, tensor in table.items():
                name = plain_name(f"{prefix}.{key}" if prefix else key)
                if tensor is None and not buffer:  # a bias that was left out; a buffer may be filled in later
                    continue
                persistent = key not in module._non_persistent_buffers_set
                slot = found.setdefault(_identity(name, tensor), Slot([], table, key, buffer, persistent))
                slot.names.append(name)
    return list(found.values())


def _identity(name: str, tensor: torch.Tensor | None) -> object:
    """Returns what tied tensors have in common: they may be two objects over the same memory."""
    if tensor is None:
        return name
    if nn.parameter.is_lazy(tensor):
        raise Error(f"{name} has no shape yet, as its module is lazy; pass one batch through the model first")
    if tensor.is_meta:
        raise Error(f"{name} is on the meta device, so it has no values; load it onto a real one")
    if tensor.layout != torch.strided or tensor.data_ptr() == 0:
        return id(tensor)
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.requires_grad


def _real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def is_writable(tensor: torch.Tensor) -> bool:
    """Reports whether each value has its own memory, which is not so after expand()."""
    if tensor.layout != torch.strided:
        return False
    return all(stride != 0 or length == 1 for length, stride in zip(tensor.shape, tensor.stride(), strict=True))


def _can_be_averaged(buffer: torch.Tensor) -> bool:
    if not (buffer.is_floating_point() or buffer.is_complex()) or not is_writable(buffer):
        return False
    values = _real(buffer).float()
    # Masks hold −inf, or else the lowest number of their type, and averaging either is of no use.
    return bool((values.abs() < torch.finfo(torch.bfloat16).max).all())


def raw_bytes(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
    # A tensor of one value counts as contiguous whatever its stride, and view() would refuse that stride.
    return dense.contiguous().as_strided([dense.numel()], [1]).view(torch.uint8)


def _digest(tensor: torch.Tensor) -> str:
    return f"{tensor.dtype} {hashlib.sha256(raw_bytes(tensor).cpu().numpy().data).hexdigest()[:32]}"
