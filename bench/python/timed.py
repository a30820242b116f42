"""The mlp example's learner, which also reports how long each of its calls took."""

import runpy
import time
from collections.abc import Callable
from pathlib import Path

import starling
from safetensors.torch import save_file

EXAMPLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/python/mlp/task.py"))


def timed(call: Callable[[], dict[str, float]]) -> dict[str, float]:
    """A call's metrics and its time. Time on a core leaves out any wait for one, which would flatter the caller."""
    start = time.perf_counter()
    start_on_core = time.thread_time()
    metrics = call()
    return metrics | {"on_core": time.thread_time() - start_on_core, "elapsed": time.perf_counter() - start}


class Timed:
    def __init__(self, node: starling.Node) -> None:
        self.learner = EXAMPLE["make"](node)
        self.model = self.learner.model
        self.optimizer = self.learner.optimizer
        self.samples = self.learner.samples

    def train(self, round: int) -> dict[str, float]:
        return timed(lambda: self.learner.train(round))

    def evaluate(self) -> dict[str, float]:
        return timed(self.learner.evaluate)


def export(node: starling.Node) -> Timed:
    """Also write the node's data to the folder in the options, so that Flower's clients get the same shards."""
    folder = Path(node.options["folder"])
    data = node.data()
    save_file({"x": data.train[0], "y": data.train[1]}, folder / f"{node.id}.safetensors")
    if node.id == 0:
        save_file({"x": data.test[0], "y": data.test[1]}, folder / "test.safetensors")
    return Timed(node)
