"""What the user's `make` is told about its node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from starling._channel import Channel
from starling._errors import Error

Labels = Sequence[Any] | npt.NDArray[Any] | torch.Tensor
Samples = tuple[torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class Data:
    """A node's part of the data that the config's [data] table names.

    `train` and `test` are each a pair of inputs and labels. Inputs are scaled float32, as N×C×H×W for images and N×F
    for tables. Labels are int64 indices into `classes`. Nodes may share their test tensors, so do not change those.

    A regression has no classes. In place of labels it has scaled targets, as N×1 float32 like a model's output, and
    `target` has their `mean` and `std`: a scaled y stands for y·std + mean.
    """

    train: Samples
    test: Samples
    classes: list[str]
    target: dict[str, float] | None = None


class Questions:
    """Asks the engine on behalf of a worker's nodes."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._common_test: Samples | None = None
        self._common_validation: Samples | None = None
        self._parts: dict[int, dict[str, Samples]] = {}

    def take_parts(self, node: int) -> dict[str, Samples]:
        """Hands over what a node can be scored on besides its test set. It is empty unless `make` has called data()."""
        return self._parts.pop(node, {})

    def partition(self, node: int, labels: Labels) -> list[int]:
        values = labels.detach().cpu().numpy() if isinstance(labels, torch.Tensor) else np.asarray(labels)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise Error(
                f"partition needs a list with one label for each sample, and this has the shape {values.shape}; "
                "for samples without labels, give it range(n)"
            )
        _, numbers = np.unique(values, return_inverse=True)
        _, indices = self._channel.ask({"ask": "partition", "node": node}, numbers.astype("<i4").tobytes())
        return [int(index) for index in np.frombuffer(indices, "<i4")]

    def data(self, node: int) -> Data:
        answer, content = self._channel.ask({"ask": "data", "node": node, "cached": self._common_test is not None})
        regression = answer["target"] is not None
        train, rest = _take_samples(memoryview(content), answer["train"], answer["shape"], regression)
        test, rest = _take_samples(rest, answer["test"], answer["shape"], regression)
        if answer["common"]:
            self._common_test = self._common_test or test
            test = self._common_test
        validation, _ = _take_samples(rest, answer["validation"], answer["shape"], regression)
        if answer["common_validation"]:
            self._common_validation = self._common_validation or validation
            validation = self._common_validation
        self._parts[node] = {"validation": validation, "shard": train}
        if regression:
            return Data(train, test, [], {name: float(value) for name, value in answer["target"].items()})
        return Data(train, test, answer["classes"])


def _take_samples(content: memoryview, count: int, shape: list[int], regression: bool) -> tuple[Samples, memoryview]:
    """Reads channels-last values and then labels or targets, and returns them with the rest of the content."""
    channels, height, width = shape
    values = np.frombuffer(content, "<f4", count * channels * height * width)
    labels = np.frombuffer(content, "<f4" if regression else "<i4", count, offset=values.nbytes)
    inputs = torch.from_numpy(values).view(count, height, width, channels).permute(0, 3, 1, 2).contiguous()
    if height == width == 1:
        inputs = inputs.flatten(1)
    # With the shape N, mse_loss would broadcast the targets against N×1 outputs, and the model would learn their mean.
    wanted = torch.tensor(labels).view(count, 1) if regression else torch.from_numpy(labels).long()
    return (inputs, wanted), content[values.nbytes + labels.nbytes :]


@dataclass(frozen=True)
class Node:
    """The argument of `make`."""

    id: int
    """From 0 to `count` − 1."""
    count: int
    """The nodes of all machines. A coordinator is not one of them."""
    seed: int
    """The run's seed, which is the same for every node."""
    options: dict[str, Any]
    """The config's [python.options]."""
    device: torch.device
    """Where to put the model and the batches: a GPU if there is one, and otherwise the CPU."""
    level: int
    """Under ScaleFL, the index in federated.widths of this node's sub-model. Otherwise 0."""
    width: float
    """That entry of federated.widths, or 1.0."""
    stand_in: bool
    """The learner is made only to show what its model is, and is never trained or evaluated."""
    _questions: Questions = field(repr=False)
    site: str | None = None
    """This machine's name in cluster.sites, or None without a roster."""

    def partition(self, labels: Labels) -> list[int]:
        """Returns the indices of this node's samples under data.partition, given the labels of all samples.

        Labels may be numbers or strings. The partition "natural" takes them for users, and keeps each user whole.
        """
        return self._questions.partition(self.id, labels)

    def data(self) -> Data:
        """Returns this node's part of the data that the config names. It works only inside `make`."""
        return self._questions.data(self.id)
