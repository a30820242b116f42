"""Measure what one node gains from a second core, and print it as a Markdown table.

usage: second_core.py [--starling BINARY] [MODEL:BATCH ...]

It needs Linux and Fashion-MNIST. It measures time, so run it with nothing else at work.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from figures import MEMORY, Bench, row, starling_bench, table

CASES = ["resnet14:32", "lenet:32", "resnet18:16", "cnn:32", "mlp:32"]
TURNS = 5
ONE_NODE = f"nodes=1 graph.kind=ring data.partition=iid rounds=1 eval.every=0 {MEMORY}"


def compare(bench: Bench, name: str, settings: str, samples: int) -> None:
    """Print the rates on one core and on two, taken in turns. All the runs must give one model and one loss."""
    turns = [[bench.run("reference", settings, cores) for cores in (1, 2)] for _ in range(TURNS)]
    if len({(run["nodes"][0]["model_sha256"], run["metrics"]["loss"]) for turn in turns for run in turn}) != 1:
        raise SystemExit(f"{name}: the result depends on the cores")
    one, two = (samples / statistics.median(run["seconds"] for run in runs) for runs in zip(*turns, strict=True))
    row(name, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}")


def second_core(bench: Bench, cases: list[str]) -> None:
    table("one node", "samples/s on one core", "on two", "gain")
    for case in cases:
        model, batch = case.split(":")
        common = f"{ONE_NODE} model.name={model} train.batch={batch} train.lr=0.01"
        rate = starling_bench(bench.starling, case)["samples_per_second"]
        steps = max(1, round(3 * rate / int(batch)))  # about three seconds on one core
        compare(bench, f"{case}, training", f"{common} train.steps={steps} eval.samples=1", steps * int(batch))
        # Each round has one step of two samples, and then evaluates. Evaluating is about three times as fast as training.
        samples = min(10_000, round(9 * rate))
        rounds = round(9 * rate / samples)
        evaluating = f"{common} train.batch=2 train.steps=1 rounds={rounds} eval.every=1 eval.samples={samples}"
        compare(bench, f"{model}, evaluation", evaluating, rounds * samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--starling", default="starling")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        second_core(Bench(arguments.starling, "", Path(folder)), arguments.cases)


if __name__ == "__main__":
    main()
