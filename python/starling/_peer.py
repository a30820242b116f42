"""Makes a training script one machine's node. The script is the engine's worker, and its loop is `train`."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace, TracebackType
from typing import Any

import torch
from torch import nn

from starling import _metrics
from starling._channel import PROTOCOL, Channel, Closed, Header
from starling._config import Config
from starling._engine import Engine
from starling._errors import Error, Interrupted
from starling._hosted import Hosted
from starling._node import Labels, Questions
from starling._signals import forward_stop_signals
from starling._worker import describe_runtime


class Peer:
    """Shares a model with the other machines of a config after each pass of a loop.

        with starling.Peer(model, "run.toml", optimizer=optimizer, out="runs/mine", machine=0) as peer:
            for t in peer.rounds():
                ...  # train as usual
                peer.log(loss=loss)

    `config` is a path or a dict. Every machine must build the same initial model, so seed PyTorch first.
    If `out` holds a run, that one goes on from its checkpoint. Checkpoints have the model, the `optimizer`, the
    `scheduler`, and `state`, which is any object with state_dict() and load_state_dict(). `without` lists the
    machines that such a resume goes on without.

    `evaluate` is called without arguments on the merged model, every eval.every rounds, and returns a dict of numbers.
    `samples` is this node's weight under FedAvg, and under gossip if sharing.weighting asks for that.
    `private` replaces the config's python.private. `metrics` is a "host:port" on which to serve Prometheus metrics.
    A site of cluster.sites is found by its key, and needs no `machine`.
    """

    id: int
    """This node's, from 0 to `count` − 1."""
    count: int
    """The nodes of the run."""
    site: str | None
    """This machine's name in cluster.sites, or None without a roster."""
    total: int
    """The rounds of the run."""
    folder: Path | None = None
    """The run folder, once the loop has ended."""

    def __init__(
        self,
        model: nn.Module,
        config: Config,
        *,
        optimizer: Any = None,
        out: str | os.PathLike[str] | None = None,
        machine: int | None = None,
        without: Sequence[int | str] = (),
        scheduler: Any = None,
        state: Any = None,
        evaluate: Callable[[], Mapping[str, Any] | None] | None = None,
        samples: int | None = None,
        private: Sequence[str] | None = None,
        metrics: str | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(f"Peer takes a torch.nn.Module first and then the config, not a {type(model).__name__}")
        self._learner = SimpleNamespace(
            model=model, optimizer=optimizer, scheduler=scheduler, samples=samples, evaluate=evaluate or dict
        )
        if state is not None:
            self._learner.state_dict = state.state_dict
            self._learner.load_state_dict = state.load_state_dict
        self._evaluates = evaluate is not None
        self._config = config
        self._out = out
        self._machine = machine
        self._without = without
        self._metrics_address = metrics
        self._overrides: dict[str, Any] = {"python.learner": "peer"}
        if private is not None:
            self._overrides["python.private"] = [private] if isinstance(private, str) else list(private)

        self._stack = contextlib.ExitStack()
        self._hosted: Hosted | None = None
        self._owed: str | None = None  # the kind of request that the engine is waiting on
        self._log = _Log()
        self._entered = False
        self._leaving = False
        self._loaded = False  # the engine has put a model of the run into ours

    def __enter__(self) -> "Peer":
        """Starts the engine, which checks the config. It meets the other machines only when the loop begins."""
        if self._entered:
            raise Error("a Peer serves one `with`; make another to go on with its run")
        self._entered = True
        try:
            self._start_engine()
            self._stack.enter_context(forward_stop_signals(self._ask_to_stop))
            self._await_make()
        except BaseException:
            self._stack.close()
            raise
        return self

    def _ask_to_stop(self) -> None:
        self._leaving = True  # the signal alone might reach the engine only after the next pass has begun
        self._engine.interrupt()

    def _start_engine(self) -> None:
        requests, their_requests = os.pipe()
        their_replies, replies = os.pipe()
        memory = _unnamed_file()
        self._channel = Channel(requests, replies, memory)
        self._stack.callback(self._channel.close)
        descriptors = (their_requests, their_replies, memory)
        try:
            self._engine = Engine(
                self._config,
                out=self._out,
                machine=self._machine,
                resume=self._out is not None,
                without=self._without,
                metrics=self._metrics_address,
                overrides=self._overrides,
                env={"STARLING_PEER": " ".join(map(str, descriptors))},
                pass_fds=descriptors,
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self._stack.callback(self._end_engine)

    def _end_engine(self) -> None:
        self._engine.kill()  # in the usual case it has exited
        with contextlib.suppress(Error):  # the script has been told already, or has an exception of its own
            self._engine.wait()

    def _await_make(self) -> None:
        try:
            self._channel.send({"protocol": PROTOCOL})
            self._setup = self._channel.receive()[0]["setup"]
            device = next(self._learner.model.parameters(), torch.empty(0)).device
            self._channel.send({"runtime": describe_runtime(device)})
            self.id = self._channel.receive()[0].get("node", 0)
        except Closed:
            self._engine.wait()
            raise Error("the engine has ended before the run began") from None
        self._owed = "make"
        self.count = self._setup["count"]
        self.site = self._setup.get("site")
        self.total = self._setup["rounds"]

    def partition(self, labels: Labels) -> list[int]:
        """Returns the indices of this node's samples under data.partition, given the labels of all samples."""
        if self._owed not in ("make", "train"):
            raise Error("peer.partition works inside `with`, before the loop or in it")
        return Questions(self._channel).partition(self.id, labels)

    def log(self, **metrics: Any) -> None:
        """Records numbers for this round. A name that is logged again gets the mean, weighted by `samples` if given."""
        if self._owed is None:
            raise Error(
                "peer.log works inside `with`, before the loop has ended; to score the merged model, use evaluate="
            )
        self._log.add(*_metrics.read("peer.log", metrics))

    def rounds(self) -> Iterator[int]:
        """Yields the rounds that are left, counted from 0. After each pass the model is shared, and merged in place.

        If the run is stopped, by Ctrl-C or on another machine, it is saved and this raises Interrupted.
        """
        if self._owed != "make":
            raise Error("peer.rounds() works once, inside `with starling.Peer(...) as peer:`")
        hosted = Hosted(self._learner, self.id, self._setup, self._channel, script=True)
        self._hosted = hosted
        self._stack.callback(hosted.abandon_round)
        if self._setup["led"]:
            hosted.remember_as_made()
        reply = hosted.describe()
        while (request := self._serve(hosted, reply)) is not None:
            hosted.begin_round(request)
            yield request["round"]
            reply = self._end_pass(hosted)
        self._conclude()

    def _end_pass(self, hosted: Hosted) -> Header:
        log = self._log
        self._log = _Log()
        metrics = log.means()
        if "loss" in metrics:
            metrics.setdefault("train_loss", metrics["loss"])
        if self._evaluates:  # the plain names are then for its scores
            metrics.pop("loss", None)
            if "accuracy" in metrics:
                metrics["train_accuracy"] = metrics.pop("accuracy")
        return {**hosted.end_round(metrics, log.samples), "leaving": self._leaving}

    def _serve(self, hosted: Hosted, reply: Header) -> Header | None:
        """Sends the reply that is owed, and answers requests until one is for a round. It returns None at the end."""
        body = b""
        try:
            while True:
                self._owed = None
                self._channel.send(reply, body)
                request, content = self._channel.receive()
                self._owed = request["do"]
                self._loaded |= request["do"] in ("train", "evaluate", "restore") or request.get("vector", False)
                if request["do"] == "train":
                    return request
                reply, body = hosted.handle(request, content)
        except Closed:
            return None

    def _conclude(self) -> None:
        self.folder = self._engine.wait()
        if not self._loaded:
            raise Error("the run has finished without this machine, which has no model of it", self.folder)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._stack:
            if error is not None:
                self._fail(error)
            elif self._owed == "train" and self._hosted is not None:
                self._leave(self._hosted)

    def _leave(self, hosted: Hosted) -> None:
        """Stops the run after a `break`. In the rounds until all machines can stop, the model is shared untrained."""
        self._leaving = True
        while (request := self._serve(hosted, self._end_pass(hosted))) is not None:
            hosted.begin_round(request)
        try:
            self._conclude()
        except Interrupted as stop:
            self.folder = stop.folder

    def _fail(self, error: BaseException) -> None:
        """Lets the engine record the failure, and tell the other machines. The traceback is Python's to print."""
        if self._owed is None:
            return
        self._owed = None
        with contextlib.suppress(Closed, Error):
            self._channel.send({"error": f"the script raised {type(error).__name__}: {error}"})
            self._channel.close()
            self._engine.wait()


class _Log:
    """What has been logged in one pass."""

    def __init__(self) -> None:
        self.samples: float | None = None
        self._sums: dict[str, float] = {}
        self._weights: dict[str, float] = {}

    def add(self, metrics: dict[str, float], samples: float | None) -> None:
        if samples is not None:
            self.samples = (self.samples or 0) + samples
        weight = 1 if samples is None else samples
        for name, value in metrics.items():
            if weight > 0:
                self._sums[name] = self._sums.get(name, 0) + weight * value
                self._weights[name] = self._weights.get(name, 0) + weight

    def means(self) -> dict[str, float]:
        return {name: total / self._weights[name] for name, total in self._sums.items()}


def _unnamed_file() -> int:
    """Returns the descriptor of a file that goes with the last process to hold it."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("starling")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
