"""Turns a tree of plain values and tensors into bytes, and back, without pickle.

The bytes are the length of the tree's JSON as a little-endian 64-bit number, that JSON, and a safetensors file.
In the JSON, a value that JSON has no type for is a list of a tag and its parts.
"""

import json
import struct
from collections import Counter, OrderedDict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch

from starling._errors import Error

FORMAT = 1

_LENGTH = struct.Struct("<Q")
# A subclass comes before its base, as the first that fits is taken.
_MAPPINGS: dict[str, Any] = {"counter": Counter, "ordered": OrderedDict, "dict": dict}
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def dump(state: dict[str, Any]) -> bytes:
    encoder = _Encoder()
    tree = {name: encoder.encode(value, name) for name, value in state.items()}
    text = json.dumps({"format": FORMAT, "state": tree}).encode()
    return b"".join([_LENGTH.pack(len(text)), text, safetensors.torch.save(encoder.tensors)])


def load(content: bytes | bytearray, device: torch.device) -> dict[str, Any]:
    """Undoes `dump`. Tensors that were not on the CPU go to `device`."""
    end = _LENGTH.size + _LENGTH.unpack_from(content)[0]
    document = json.loads(content[_LENGTH.size : end])
    if document["format"] > FORMAT:
        raise Error(
            f"its state has format {document['format']}, and this Starling reads up to {FORMAT}; use a newer one"
        )
    decoder = _Decoder(safetensors.torch.load(bytes(memoryview(content)[end:])), device)
    return {name: decoder.decode(value) for name, value in document["state"].items()}


class _Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}

    def encode(self, value: object, place: str) -> object:
        """`place` names the value in an error."""
        # NumPy comes first, as its float64 is also a float.
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return [tag, self._store_bytes(value.tobytes()), value.dtype.str, value.shape]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, torch.Tensor):
            return self._encode_tensor(value.detach())
        if isinstance(value, bytes):
            return ["bytes", self._store_bytes(value)]
        if isinstance(value, deque):
            return ["deque", self.encode(list(value), place), value.maxlen]
        if isinstance(value, Mapping):
            tag = next((tag for tag, kind in _MAPPINGS.items() if isinstance(value, kind)), "dict")
            return [tag, [[self.encode(k, place), self.encode(v, f"{place}[{k!r}]")] for k, v in value.items()]]
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return [tag, [self.encode(entry, f"{place}[{i}]") for i, entry in enumerate(value)]]
        raise Error(
            f"{place} is a {type(value).__name__}, which a checkpoint cannot hold, as nothing is pickled; "
            "use tensors, arrays, numbers, strings, lists and dicts"
        )

    def _encode_tensor(self, tensor: torch.Tensor) -> object:
        if tensor.layout != torch.strided:
            entries = tensor.to_sparse_coo()  # not coalesced, which would change the order of later sums
            parts = [self._encode_tensor(entries._indices()), self._encode_tensor(entries._values())]
            return ["sparse", *parts, tensor.shape, entries.is_coalesced(), str(tensor.layout).removeprefix("torch.")]
        if tensor.is_complex():
            return ["complex", self._encode_tensor(torch.view_as_real(tensor.resolve_conj()))]
        # A fused optimizer takes for granted that its moments lie in memory as their parameter does.
        order = sorted(range(tensor.dim()), key=lambda dimension: -tensor.stride()[dimension])
        if order != sorted(order):
            back = [order.index(dimension) for dimension in range(tensor.dim())]
            return ["permuted", self._encode_tensor(tensor.permute(order)), back]
        # The copy also parts tensors that share memory, which safetensors refuses.
        copy = tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        return ["tensor", self._store(copy), tensor.device.type != "cpu"]

    def _store_bytes(self, content: bytes) -> str:
        return self._store(torch.from_numpy(np.frombuffer(content, np.uint8).copy()))

    def _store(self, tensor: torch.Tensor) -> str:
        key = str(len(self.tensors))
        self.tensors[key] = tensor
        return key


class _Decoder:
    def __init__(self, tensors: dict[str, torch.Tensor], device: torch.device) -> None:
        self._tensors = tensors
        self._device = device

    def decode(self, value: Any) -> Any:
        match value:
            case ["tensor", key, accelerated]:
                return self._tensors[key].to(self._device if accelerated else "cpu", copy=True)
            case ["complex", parts]:
                return torch.view_as_complex(self.decode(parts))
            case ["sparse", indices, values, shape, coalesced, layout]:
                entries = torch.sparse_coo_tensor(
                    self.decode(indices), self.decode(values), shape, check_invariants=True
                )
                return entries._coalesced_(coalesced).to_sparse(layout=getattr(torch, layout))
            case ["permuted", stored, order]:
                return self.decode(stored).permute(order)
            case ["bytes", key]:
                return self._bytes(key)
            case ["array", key, dtype, shape]:
                return np.frombuffer(self._bytes(key), dtype).reshape(shape).copy()
            case ["scalar", key, dtype, _]:
                return np.frombuffer(self._bytes(key), dtype)[0]
            case ["deque", entries, limit]:
                return deque(self.decode(entries), limit)
            case [tag, pairs] if tag in _MAPPINGS:
                return _MAPPINGS[tag]({self.decode(key): self.decode(entry) for key, entry in pairs})
            case [tag, entries]:
                return _COLLECTIONS[tag](self.decode(entry) for entry in entries)
        return value

    def _bytes(self, key: str) -> bytes:
        return self._tensors[key].numpy().tobytes()
