"""Makes Hugging Face's Trainer one machine's node, by advancing a Peer's loop from the Trainer's events."""

import contextlib
import inspect
import itertools
import math
import numbers
import os
import sys
import warnings
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from starling import _seeds
from starling._config import Config
from starling._errors import Error, Refused
from starling._peer import Peer

# In a run's logs, "loss" is that of an evaluation.
_RENAMED = {"loss": "train_loss", "eval_loss": "loss"}
# The Trainer's "train_loss" is its closing mean over all steps, and so belongs to no round.
_NOT_LOGGED = ("train_loss", "epoch", "total_flos")
_TIMINGS = ("_runtime", "_per_second", "_preparation_time")


class PeerCallback(TrainerCallback):
    """Shares a Trainer's model with the other machines of a config.

        with starling.PeerCallback("run.toml", out="runs/mine", machine=0) as callback:
            Trainer(model, args, train_dataset=data, callbacks=[callback]).train()

    The Trainer's steps are spread evenly over the config's rounds, unless `steps` gives the optimizer steps of a round.
    The other arguments are those of Peer. If `out` holds a run, train() goes on from its checkpoint; the model must be
    built anew for that, from the same seed.

    A Trainer does not tell its callbacks of an exception. The `with` does, and so ends this machine's part at once.
    Without it, that happens when Python exits or train() is called again.
    """

    folder: Path | None = None
    """The run folder, once train() has returned."""

    def __init__(
        self,
        config: Config,
        *,
        out: str | os.PathLike[str] | None = None,
        machine: int | None = None,
        without: Sequence[int | str] = (),
        steps: int | None = None,
        private: Sequence[str] | None = None,
        metrics: str | None = None,
    ) -> None:
        if steps is not None and (not isinstance(steps, int) or steps < 1):
            raise Refused(f"steps must be a whole number from 1 up, or None, not {steps!r}")
        self._config = config
        self._out = out
        self._machine = machine
        self._without = without
        self._steps = steps
        self._private = private
        self._metrics_address = metrics
        self._peer: Peer | None = None  # while it has a run

    def __enter__(self) -> "PeerCallback":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._close(error or Error("train() did not finish"))

    def _close(self, error: BaseException | None) -> None:
        """Leaves the Peer's `with`, if that is still open."""
        peer = self._peer
        if peer is None:
            return
        self._peer = None
        peer.__exit__(None if error is None else type(error), error, None)
        self.folder = peer.folder

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._close(error)
            raise

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any
    ) -> None:
        self._close(Error("train() did not finish"))
        if args.world_size > 1:
            raise Refused(f"PeerCallback needs one training process a machine, and this Trainer has {args.world_size}")
        if state.global_step > 0:
            raise Refused("PeerCallback resumes from its own `out` folder, so call train() without a checkpoint")

        loader = trainer["train_dataloader"]
        self._trained = _StepCount()
        self._loss = _LossCorrection()
        self._peer = Peer(
            trainer["model"],
            self._config,
            optimizer=trainer["optimizer"],
            scheduler=trainer["lr_scheduler"],
            state=self._trained,
            out=self._out,
            machine=self._machine,
            without=self._without,
            samples=len(loader.dataset) if isinstance(loader.dataset, Sized) else None,
            private=self._private,
            metrics=self._metrics_address,
        ).__enter__()
        with self._closing_on_error():
            self._node = self._peer.id
            self._total = self._peer.total
            self._limit_steps(state)
            self._rounds = self._peer.rounds()
            self._begin_round(state, trainer["lr_scheduler"])
            if self._peer is not None and self._trained.steps > 0:
                _continue_batches(loader, self._trained.steps, args.gradient_accumulation_steps)

    def _limit_steps(self, state: TrainerState) -> None:
        if self._steps is None:
            return
        needed = self._steps * self._total
        if needed > state.max_steps:
            raise Refused(
                f"{self._total} rounds of {self._steps} steps are {needed}, and the Trainer has {state.max_steps}; "
                f"set max_steps={needed} in its arguments, or leave `steps` out"
            )
        state.max_steps = needed

    def _begin_round(self, state: TrainerState, scheduler: Any) -> None:
        """Ends any round in hand, and moves the Trainer to the next one that has steps, or else to its last step."""
        for round in self._rounds:
            first = round * state.max_steps // self._total
            self._round_end = (round + 1) * state.max_steps // self._total
            if first < self._round_end:  # With fewer steps than rounds, some rounds only share.
                self._skip_to(first, state, scheduler)
                return
        self._close(None)
        self._skip_to(state.max_steps - 1, state, scheduler)

    def _skip_to(self, step: int, state: TrainerState, scheduler: Any) -> None:
        """Rounds are skipped at a resume, after a fault, and when FedAvg does not sample this client."""
        if step == state.global_step:
            return
        self._loss.skipped += step - state.global_step
        state.global_step = step
        if "metrics" in inspect.signature(scheduler.step).parameters:  # It follows evaluations, and not steps.
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of `lr_scheduler.step")
            for _ in range(scheduler.last_epoch, step):
                scheduler.step()

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any
    ) -> None:
        # A round ends here and not after its last step, since the Trainer logs and evaluates in between.
        if self._peer is not None and state.global_step >= self._round_end:
            with self._closing_on_error():
                self._begin_round(state, trainer["lr_scheduler"])
        if self._peer is None:
            # The run is over, but a Trainer can be stopped only after a step. So this one must change nothing.
            self._buffers = {name: buffer.clone() for name, buffer in trainer["model"].named_buffers()}
            return
        # A loader draws a number as each epoch starts, and a resume moves those starts. That must not change dropout.
        _seeds.seed_call(args.seed, "step", self._node, state.global_step, accelerated=args.device.type != "cpu")

    def on_pre_optimizer_step(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any
    ) -> None:
        if self._peer is None:
            trainer["model"].zero_grad(set_to_none=True)  # An optimizer passes over parameters without a gradient.

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any
    ) -> None:
        if self._peer is not None:
            self._trained.steps += 1
            return
        for name, buffer in self._buffers.items():
            module, _, key = name.rpartition(".")
            setattr(trainer["model"].get_submodule(module), key, buffer)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any) -> None:
        if self._peer is None:  # such as for evaluate() after train()
            return
        logs = trainer["logs"]
        if "loss" in logs:
            self._loss.correct(logs, state)
        self._peer.log(**{_RENAMED.get(name, name): value for name, value in logs.items() if _is_metric(name, value)})

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **trainer: Any
    ) -> None:
        with self._closing_on_error():
            if self._peer is not None and self._round_end == state.max_steps:
                next(self._rounds, None)  # shares the last round
        self._close(None)  # Before the last round, this is a `break`: it saves the run, and stops every machine.


def _is_metric(name: str, value: object) -> bool:
    return isinstance(value, numbers.Real) and name not in _NOT_LOGGED and not name.endswith(_TIMINGS)


@dataclass
class _StepCount:
    """The steps that this machine has really taken, which say how far it is through its data. Checkpoints hold it."""

    steps: int = 0

    def state_dict(self) -> dict[str, int]:
        return {"steps": self.steps}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.steps = state["steps"]


@dataclass
class _LossCorrection:
    """The Trainer divides its sum of losses by how far global_step has moved, which counts the skipped steps too."""

    logged_at: int = 0
    skipped: int = 0  # since then

    def correct(self, logs: dict[str, Any], state: TrainerState) -> None:
        moved = state.global_step - self.logged_at
        if self.skipped != 0 and moved > self.skipped:
            logs["loss"] *= moved / (moved - self.skipped)
            state.log_history[-1]["loss"] = logs["loss"]
        self.logged_at = state.global_step
        self.skipped = 0


def _continue_batches(loader: Any, steps: int, accumulation: int) -> None:
    """Makes a loader go on after so many steps. A callback cannot keep the Trainer from starting at its first epoch."""
    if isinstance(loader.dataset, torch.utils.data.IterableDataset) or loader.batch_sampler is None:
        print("starling: this data set has no order to go on from, so it is read from its start", file=sys.stderr)
        return
    epoch, steps_into_it = divmod(steps, math.ceil(len(loader) / accumulation))
    plain = getattr(loader, "base_dataloader", loader)  # inside accelerate's wrapper
    # A DataLoader refuses the assignment, in case it has been iterated. This one has not.
    vars(plain)["batch_sampler"] = _LaterBatches(plain.batch_sampler, epoch, steps_into_it * accumulation)


class _LaterBatches:
    """A batch sampler's batches from some way into an epoch, cut into epochs of the usual length."""

    def __init__(self, sampler: Any, epoch: int, skip: int) -> None:
        self._length = len(sampler)
        self._batches = itertools.islice(self._epochs_from(sampler, epoch), skip, None)

    @staticmethod
    def _epochs_from(sampler: Any, first: int) -> Iterator[list[int]]:
        for epoch in itertools.count(first):
            for shuffler in (sampler, getattr(sampler, "sampler", None)):
                if shuffler is not None and hasattr(shuffler, "set_epoch"):
                    shuffler.set_epoch(epoch)
            yield from sampler

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[list[int]]:
        return itertools.islice(self._batches, self._length)
