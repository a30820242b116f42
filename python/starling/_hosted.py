"""One node's learner, as the engine's requests see it. A worker has several, and a Peer one."""

from typing import Any

import torch
from torch import nn

from starling import _advice, _metrics, _proximal, _scoring, _seeds, _weights
from starling._channel import Channel, Header
from starling._checkpoint import Checkpoints
from starling._errors import Error
from starling._node import Samples
from starling._steps import Steps, rate_of
from starling._tensors import Slot, Tensors


class Hosted:
    """`setup` is the engine's first request. With `script`, the model is the user's to keep after the run."""

    def __init__(
        self, learner: Any, node: int, setup: Header, channel: Channel, level: int = 0, script: bool = False
    ) -> None:
        model = getattr(learner, "model", None)
        if not isinstance(model, nn.Module):
            raise Error(f"the learner needs an attribute `model` that is a torch.nn.Module, and it has {model!r:.80}")
        self.learner = learner
        self._node = node
        self._seed = setup["seed"]
        self._channel = channel
        self.tensors = Tensors(model, setup["private"] or [])
        if setup["init"]:
            _weights.read(setup["init"], self.tensors, smaller=level < setup["levels"] - 1)
        devices = [slot.tensor.device for slot in self.tensors.all if slot.tensor is not None]
        self._device = next((device for device in devices if device.type != "cpu"), torch.device("cpu"))
        whole = script or (setup["led"] and bool(self.tensors.private))
        self._checkpoints = Checkpoints(learner, self.tensors, whole)
        self._checkpoints.save()  # a state that cannot be saved is refused now, and not after the first minute
        self._as_made: list[tuple[Slot, torch.Tensor]] = []
        self._samples = 1
        self._proximal = setup["proximal"]
        self._watches_steps = bool(self._proximal or setup["measure_rate"])
        self._steps: Steps | None = None  # during a round that is watched
        if self._proximal:
            for optimizer in self._checkpoints.optimizers():
                _proximal.check_optimizer(optimizer, self.tensors.shared)
        self.parts: dict[str, Samples] = {}  # what it is scored on besides its test set, by the engine's name

    def remember_as_made(self) -> None:
        """Keeps the buffers that are not averaged, such as masks, without which a coordinator's file would not load."""
        self._as_made = [
            (slot, slot.tensor.detach().to("cpu", copy=True))
            for slot in self.tensors.local
            if slot.persistent and slot.tensor is not None
        ]

    def describe(self) -> Header:
        notes = _advice.notes(self.learner, self.tensors, self._checkpoints)
        return {"model": {**self.tensors.describe(), "notes": notes}, **self._standing(None)}

    def _standing(self, trained_on: float | None) -> Header:
        """Returns the node's weight under FedAvg, and its learning rate."""
        declared = getattr(self.learner, "samples", None)
        if declared is not None:
            self._samples = _metrics.whole_samples(_metrics.sample_count("the learner's `samples`", declared))
        elif trained_on is not None:
            self._samples = _metrics.whole_samples(trained_on)
        groups = [group for optimizer in self._checkpoints.optimizers() for group in optimizer.param_groups]
        return {"samples": self._samples, "rate": rate_of(groups[0]) if groups else 0.0}

    def _vector(self) -> torch.Tensor:
        return self._channel.vector(self.tensors.size)

    def _begin(self, purpose: str, request: Header) -> None:
        self.tensors.load(self._vector())
        accelerated = self._device.type != "cpu" or torch.cuda.is_initialized()
        _seeds.seed_call(self._seed, purpose, self._node, request["round"], accelerated)

    def begin_round(self, request: Header) -> None:
        if request.get("reset"):
            self._checkpoints.reset_optimizers()
        self._begin("train", request)
        if self._watches_steps:
            self._steps = Steps(self.tensors, self._proximal)

    def abandon_round(self) -> None:
        """Leaves the optimizers alone again, if a round was begun and has not ended."""
        if self._steps is not None:
            self._steps.close()
            self._steps = None

    def end_round(self, metrics: dict[str, float], weight: float | None) -> Header:
        if self.learner.model is not self.tensors.model:
            raise Error("the learner's `model` was replaced, and only the first is shared; change it in place")
        self.tensors.check_after_training()
        self.tensors.store_changes(self._vector())
        reply = {**_metrics.reply(metrics, weight), **self._standing(weight)}
        # By now a scheduler may have set the next round's rate, so the one that the steps had is better.
        if self._steps is not None and (rate := self._steps.finish()) is not None:
            reply["rate"] = rate
        self._steps = None
        return reply

    def handle(self, request: Header, body: bytearray) -> tuple[Header, bytes]:
        """Answers a request about this learner."""
        match request["do"]:
            case "train":
                self.begin_round(request)
                try:
                    return self.end_round(*_metrics.read("train", self.learner.train(request["round"]))), b""
                finally:
                    self.abandon_round()
            case "evaluate":
                return self._evaluate(request), b""
            case "save":
                if request.get("reset"):
                    self._checkpoints.reset_optimizers()
                return {}, self._checkpoints.save()
            case "restore":
                self._checkpoints.restore(body, self._device)
            case "read":
                self.tensors.store(self._vector())
            case "write own":
                if request.get("vector"):
                    self.tensors.load(self._vector())
                _weights.write_own(request["path"], self.tensors)
            case "write global":
                self._write_global(request["path"])
        return {}, b""

    def _write_global(self, path: str) -> None:
        """A coordinator's file gets published, so it has nothing private, and nothing that this node learnt alone."""
        changed = {slot.name for slot in self._checkpoints.changed_frozen()}
        frozen = [(slot, slot.tensor) for slot in self.tensors.frozen if slot.name not in changed]
        _weights.write_only(path, [*self.tensors.values_in(self._vector()), *frozen, *self._as_made])

    def _evaluate(self, request: Header) -> Header:
        self._begin("evaluate", request)
        model = self.tensors.model
        # The modes are put back, so that how often a run evaluates cannot change how it trains.
        modes = [(module, module.training) for module in model.modules()]
        model.eval()
        part = request.get("part")
        result = _scoring.evaluate_on(self.learner, self.parts[part]) if part else self.learner.evaluate()
        model.train(modes[0][1])  # some modules do more in train() than set a flag
        for module, training in modes:
            module.training = training
        metrics, weight = _metrics.read("evaluate", result)
        _advice.check_accuracy(metrics)
        return _metrics.reply(metrics, weight)
