"""Scores a learner on other samples than its test set, as data.validation and eval.train ask."""

from collections.abc import Sequence
from typing import Any

from starling import _metrics
from starling._errors import Error
from starling._node import Samples

_PART_OF_KEY = {"data.validation": "validation", "eval.train": "shard"}


def needed_parts(learner: Any, keys: Sequence[str], parts: dict[str, Samples]) -> dict[str, Samples]:
    """Returns those of a node's parts that the config's keys ask for, or refuses a learner that cannot score them."""
    for key in keys:
        if not parts:
            raise Error(
                f"{key} scores samples of the data that the config names, and make has not called node.data(); "
                f"remove the key, and have evaluate return that score under a name such as {_PART_OF_KEY[key]}_loss"
            )
        if not callable(getattr(learner, "evaluate_on", None)):
            raise Error(
                f"{key} needs a method evaluate_on(inputs, labels) that returns a dict as evaluate does, "
                f"and the learner, a {type(learner).__name__}, has none; add it, or remove the key"
            )
    return {_PART_OF_KEY[key]: parts[_PART_OF_KEY[key]] for key in keys}


def evaluate_on(learner: Any, samples: Samples) -> dict[str, float]:
    """Returns the learner's metrics on the samples, with their number as `samples`."""
    metrics, _ = _metrics.read("evaluate_on", learner.evaluate_on(*samples))
    if "loss" not in metrics:
        raise Error('evaluate_on must return a metric named "loss"')
    return {**metrics, "samples": len(samples[1])}
