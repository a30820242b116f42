"""Reads and writes a learner's model as a safetensors file, under the names of its state_dict()."""

import os
from collections.abc import Iterable

import safetensors.torch
import torch

from starling._errors import Error
from starling._tensors import Slot, Tensors, is_writable, plain_name

# PyTorch's wrappers keep a module under these attributes. They may wrap one layer, and so stand anywhere in a name.
_WRAPPERS = ("module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")


def write_own(path: str, tensors: Tensors) -> None:
    """Writes the whole state_dict(), so that it loads strictly."""
    state = tensors.model.state_dict()  # it may also hold a module's extra state
    _write(path, {plain_name(name): value for name, value in state.items() if isinstance(value, torch.Tensor)})


def write_only(path: str, values: Iterable[tuple[Slot, torch.Tensor]]) -> None:
    """Writes these values under their slots' names, and takes nothing from the model."""
    _write(path, {name: value for slot, value in values for name in slot.names})


def _write(path: str, values: dict[str, torch.Tensor]) -> None:
    content = {}
    storages = set()
    for name, given in values.items():
        value = given.detach().to_dense().cpu().contiguous()
        # safetensors refuses tensors that share memory, as tied ones do. Copying all would double a large model.
        storage = value.untyped_storage().data_ptr()
        content[name] = value.clone() if storage in storages else value
        storages.add(storage)
    try:
        # safetensors replaces the file with one that only its owner can read, so the usual mode is found first.
        with open(path, "xb") as file:
            mode = os.fstat(file.fileno()).st_mode
        safetensors.torch.save_file(content, path, metadata={"format": "pt"})
        os.chmod(path, mode)
    except (OSError, safetensors.SafetensorError) as error:
        raise Error(str(error)) from None


def read(path: str, tensors: Tensors, smaller: bool) -> None:
    """Loads a file, which must have every shared tensor.

    A `smaller` level of ScaleFL takes corners from the largest level's file, and keeps the tensors that are its own.
    """
    try:
        stored = {plain_name(name): value for name, value in safetensors.torch.load_file(path).items()}
    except (OSError, safetensors.SafetensorError) as error:
        raise Error(f"{path} cannot be read as a safetensors file: {error}") from None
    known = {plain_name(name) for name in tensors.model.state_dict()}
    stored = _unwrap(stored, known)
    for slot in tensors.shared:
        if not smaller and not any(name in stored for name in slot.names):
            raise Error(f"{path}: the tensor {slot.name} is missing; is this a file of another model?")
    if (unknown := sorted(stored.keys() - known)) and not smaller:
        raise Error(f"{path}: the tensor {unknown[0]} is not part of the model")
    # These may have been another node's, with a shape of its own.
    optional = {slot.name for slot in tensors.private + tensors.local}
    for slot in tensors.all:
        value = next((stored[name] for name in slot.names if name in stored), None)
        if value is None or slot.tensor is None or not is_writable(slot.tensor):
            continue
        shape = slot.tensor.shape
        if smaller and value.dim() == len(shape):
            value = value[tuple(slice(length) for length in shape)]
        if value.shape == shape:
            slot.tensor.detach().copy_(value)
        elif slot.name not in optional:
            raise Error(f"{path}: the tensor {slot.name} is {tuple(value.shape)}, but the model needs {tuple(shape)}")


def _unwrap(stored: dict[str, torch.Tensor], known: set[str]) -> dict[str, torch.Tensor]:
    """Gives a file's tensors the model's names, if they differ only by wrappers and by a prefix that all have."""
    if stored.keys() <= known:
        return stored
    ours = {_without_wrappers(name): name for name in known}
    theirs = {_without_wrappers(name): value for name, value in stored.items()}
    if len(ours) < len(known) or len(theirs) < len(stored):  # two names have become one, and either could be meant
        return stored
    parts = min(theirs).split(".")
    for length in range(len(parts)):
        prefix = "".join(f"{part}." for part in parts[:length])
        if all(name.startswith(prefix) and name.removeprefix(prefix) in ours for name in theirs):
            return {ours[name.removeprefix(prefix)]: value for name, value in theirs.items()}
    return stored


def _without_wrappers(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)
