"""Decentralized and federated learning of PyTorch models, on Starling's peers."""

import importlib
from typing import TYPE_CHECKING

from starling._errors import Error, Interrupted, Refused

__version__ = "0.1.0"

__all__ = ["Data", "Error", "Interrupted", "Node", "Peer", "PeerCallback", "Refused", "load", "load_model", "run"]

# These are imported on first use: the `starling` command starts through this package, and must not wait for PyTorch.
_MODULES = {
    "Data": "_node",
    "Node": "_node",
    "Peer": "_peer",
    "PeerCallback": "_trainer",
    "load": "_load",
    "load_model": "_model_file",
    "run": "_run",
}

if TYPE_CHECKING:
    from starling._load import load
    from starling._model_file import load_model
    from starling._node import Data, Node
    from starling._peer import Peer
    from starling._run import run
    from starling._trainer import PeerCallback
else:  # A type checker that saw __getattr__ would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
