"""What the scripts that time PyTorch and JAX share: their arguments, their clock and their JSON lines."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Trains for one call, waits for the result, and returns how many samples that was.
Way = Callable[[], int]
# A way that is slower than this share of the best one is not timed again. Noise does not explain such a gap.
WORTH_KEEPING = 0.75


@dataclass
class Case:
    """The ways in which a library can train one model at one batch size, each warmed up, and facts to print with its speed."""

    ways: list[Way]
    facts: dict[str, int] = field(default_factory=dict)

    def best_rate(self, seconds: float) -> float:
        rates = [samples_per_second(way, seconds) for way in self.ways]
        self.ways = [way for way, rate in zip(self.ways, rates, strict=True) if rate >= WORTH_KEEPING * max(rates)]
        return max(rates)


def samples_per_second(way: Way, seconds: float) -> float:
    start = time.perf_counter()
    samples = way()
    while time.perf_counter() - start < seconds:
        samples += way()
    return samples / (time.perf_counter() - start)


def serve(description: str | None, prepare: Callable[[str, int], Case]) -> None:
    """Times each case in the arguments, or else each line of the standard input. A case that repeats the last is not prepared again."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", metavar="MODEL:BATCH")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long to time each way of training")
    arguments = parser.parse_args()
    prepared: dict[str, Case] = {}
    for text in arguments.cases or map(str.strip, sys.stdin):
        name, _, batch = text.partition(":")
        if not batch.isdigit() or int(batch) < 1:
            parser.error(f"{text!r} is not MODEL:BATCH, as in cnn:32")
        if text not in prepared:
            try:
                prepared = {text: prepare(name, int(batch))}
            except ValueError as problem:
                parser.error(str(problem))
        case = prepared[text]
        rate = case.best_rate(arguments.seconds)
        print(json.dumps({"model": name, "batch": int(batch), "samples_per_second": round(rate, 1)} | case.facts), flush=True)
