"""A worker process: it makes some nodes' learners with the user's function, and calls them as the engine asks."""

import difflib
import importlib
import importlib.util
import json
import os
import platform
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from starling import _scoring, _seeds
from starling._channel import PROTOCOL, Channel, Closed, Header
from starling._errors import Error
from starling._hosted import Hosted
from starling._node import Node, Questions
from starling._signals import STOP_SIGNALS


def main(requests: int, replies: int, memory: int) -> None:
    _outlast_stop_signals()
    channel = Channel(requests, replies, memory)
    worker = _Worker(channel)
    try:
        channel.send({"protocol": PROTOCOL})
        while True:
            channel.send(*worker.answer(*channel.receive()))
    except Closed:
        channel.close()


def _outlast_stop_signals() -> None:
    """A scheduler signals every process of a job. The engine then asks for a checkpoint, which needs the worker."""

    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the programs that the user's code starts
    # A forked child, such as a DataLoader's, must outlast them too. But multiprocessing ends its own with SIGTERM.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


class _Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._questions = Questions(channel)
        self._hosted: dict[int, Hosted] = {}
        self._places: set[tuple[int, str]] = set()  # of the tensors that a node must have to itself
        self._levels: set[int] = set()  # of the learners here

    def answer(self, request: Header, body: bytearray) -> tuple[Header, bytes]:
        try:
            if request["do"] == "setup":
                return self._set_up(request["setup"]), b""
            if request["do"] == "make":
                return self._make(request), b""
            return self._hosted[request["slot"]].handle(request, body)
        except Closed:
            raise
        except BaseException as error:  # sys.exit() in the user's code is a fault like any other
            return {"error": explain(error)}, b""

    def _set_up(self, setup: Header) -> Header:
        self._setup = setup
        self._device = torch.device("cpu")
        if torch.cuda.is_available():
            self._device = torch.device("cuda", setup["worker"] % torch.cuda.device_count())
            torch.cuda.set_device(self._device)
        torch.set_num_threads(setup["threads"])
        _seeds.seed_run(setup["seed"])  # a module may draw its data as it is imported
        self._function = _find_function(setup["learner"])
        return {"runtime": describe_runtime(self._device)}

    def _make(self, request: Header) -> Header:
        setup = self._setup
        node = Node(
            id=request.get("node", 0),
            count=setup["count"],
            seed=setup["seed"],
            options=json.loads(setup["options"]),  # each node gets its own, which it may change
            device=self._device,
            level=request.get("level", 0),
            width=float(request["width"]),
            stand_in=request.get("stand_in", False),
            _questions=self._questions,
            site=setup.get("site"),
        )
        _seeds.seed_run(node.seed)
        learner = self._function(node)
        if learner is None:
            raise Error(f"{setup['learner']} returned None; it must return an object with model, train and evaluate")
        hosted = Hosted(learner, node.id, setup, self._channel, node.level)
        for method in ("train", "evaluate"):
            if not node.stand_in and not callable(getattr(learner, method, None)):
                raise Error(f"the learner, a {type(learner).__name__}, has no method `{method}`")
        parts = self._questions.take_parts(node.id)
        if not node.stand_in:
            hosted.parts = _scoring.needed_parts(learner, setup.get("scoring", []), parts)
        self._check_apart(hosted)
        # Only a level's first writes the coordinator's files, or the mean of the nodes' models.
        if (setup["led"] or setup.get("average")) and node.level not in self._levels:
            hosted.remember_as_made()
        self._levels.add(node.level)
        self._hosted[request["slot"]] = hosted
        return hosted.describe()

    def _check_apart(self, new: Hosted) -> None:
        """Refuses a model of which an earlier node has a part that is not frozen."""
        remedy = "give each node a new model, or a copy.deepcopy of one"
        earlier = next(reversed(self._hosted.values()), None)
        if earlier is not None and (part := earlier.tensors.changed_part()):
            raise Error(f"make has replaced {part} in an earlier node's model; {remedy}")
        tensors = new.tensors
        parameters = [slot for slot in tensors.shared + tensors.private if not slot.buffer]
        places = {(id(slot.table), slot.key): slot.name for slot in tensors.private}
        places |= {(slot.tensor.data_ptr(), ""): slot.name for slot in parameters}
        for place, name in places.items():
            if place in self._places:
                raise Error(f"make gave two nodes the same tensor as {name}; {remedy}")
        self._places.update(places)


def describe_runtime(device: torch.device) -> str:
    return f"{sys.executable} {platform.python_version()}, PyTorch {torch.__version__} on {device.type}"


def _find_function(reference: str) -> Callable[[Node], Any]:
    source, _, name = reference.rpartition(":")
    module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    function = getattr(module, name, None)
    if function is None:
        defined = [key for key, value in vars(module).items() if callable(value)]
        hint = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(name, defined, n=1))
        raise Error(f"{source} defines nothing named {name}{hint}")
    if not callable(function):
        raise Error(f"{name} in {source} is a {type(function).__name__}, and not a function that takes a node")
    return function


def _import_module(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())  # as for `python -m`
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # it is something that the module imports
            raise
        raise Error(
            f"{sys.executable} finds no module {name}, installed or in {Path.cwd()}; "
            'to name a file, relative to the config, write it as in "task.py:make"'
        ) from None


def _import_file(path: Path) -> ModuleType:
    """Imports a file as if it were run, with its neighbours importable, but not as __main__."""
    if not path.is_file():
        raise Error(f"there is no file {path}")
    sys.path.insert(0, str(path.parent))
    # Under its own name, the processes of a DataLoader can import it too. But it must not replace another module.
    name = "starling_task" if path.stem in sys.modules or "." in path.stem else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # as for every path that ends in .py
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def explain(error: BaseException) -> str:
    """Returns the traceback from the user's code on, or one sentence if it is we who refuse something."""
    ours = (str(Path(__file__).parent) + os.sep, "<frozen importlib", str(Path(importlib.__file__).parent))
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    if frames is None and isinstance(error, Error):
        return str(error)
    if frames is None and not isinstance(error, SyntaxError | TypeError):  # a TypeError is a wrong signature
        frames = error.__traceback__
    lines = traceback.format_exception(type(error), error, frames)
    if isinstance(error, ModuleNotFoundError):
        lines.append(f"Install {error.name} for {sys.executable}, or set python.interpreter to one that has it.")
    return f"{type(error).__name__} was raised\n{''.join(lines)}"
