"""Measure what delta, many nodes and the first build cost, and print the figures as Markdown tables.

usage: sharing_speed.py [--starling BINARY] [--turns N] [--since COMMIT] SECTION...

It needs Linux and Fashion-MNIST. Each figure is a median over the turns, and what is compared runs alternately.
Run it with nothing else at work. A turn of the section build takes four builds of a minute or two each.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from figures import MEMORY, Bench, row, table

SECTIONS = ["delta_time", "swarm", "build"]
ROOT = Path(__file__).resolve().parent.parent


class Times(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def timed(start_and_wait: Callable[[], object]) -> Times:
    """The seconds that some child processes take."""
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    wall_before, cpu_before = time.perf_counter(), cpu()
    start_and_wait()
    return Times(time.perf_counter() - wall_before, cpu() - cpu_before)


class SharingSpeed(Bench):
    turns = 5
    since = ""

    def compare(self, name: str, first: Callable[[], Times], second: Callable[[], Times]) -> None:
        """Prints a row with the times of both, and the second's over the first's."""
        pairs = [(first(), second()) for _ in range(self.turns)]
        old, new = (Times(statistics.median(t.wall for t in side), statistics.median(t.cpu for t in side))
                    for side in zip(*pairs, strict=True))
        row(name, old, new, f"{new.wall / old.wall:.2f} ({new.cpu / old.cpu:.2f})")

    def process(self, settings: str) -> Times:
        folders = []
        times = timed(lambda: folders.append(self.run("reference", settings)["out"]))
        shutil.rmtree(folders[0])  # a thousand nodes leave gigabytes
        return times

    def delta_time(self) -> None:
        table("reference workload, whole process", "`full`", "`delta`", "ratio")
        for name, settings in [("in memory", MEMORY), ("over libp2p", "")]:
            self.compare(name, partial(self.process, settings), partial(self.process, f"{settings} sharing.strategy=delta"))

    def swarm(self) -> None:
        table("libp2p, whole process", "100 nodes, 100 rounds", "1,000 nodes, 10 rounds", "ratio")
        common = "model.name=cnn graph.degree=4 sharing.strategy=wavelet train.steps=1 eval.samples=10"
        self.compare("cnn, 4-regular, wavelet, one step a round",
                     partial(self.process, f"{common} nodes=100 rounds=100"), partial(self.process, f"{common} nodes=1000 rounds=10"))

    def checkout(self, commit: str) -> Path:
        source = Path(tempfile.mkdtemp(dir=self.folder))
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
        subprocess.check_call(["go", "mod", "download"], cwd=source)
        return source

    def first_build(self, source: Path, command: list[str]) -> Times:
        shutil.rmtree(source / "bin", ignore_errors=True)  # or Go would find the binary up to date, and build nothing
        with tempfile.TemporaryDirectory(dir=self.folder) as cache:
            environment = os.environ | {"GOCACHE": cache, "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0"}
            return timed(lambda: subprocess.check_call(command, cwd=source, env=environment, stdout=subprocess.DEVNULL))

    def build(self) -> None:
        table("from an empty cache", self.since, "HEAD", "ratio")
        old, new = self.checkout(self.since), self.checkout("HEAD")
        for command in ["./run.sh --help", "go build -o bin/starling ./cmd/starling"]:
            self.compare(f"`{command}`", partial(self.first_build, old, command.split()), partial(self.first_build, new, command.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--starling", default="starling")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--since", default="64dbea0", help="the commit whose build HEAD's is compared with")
    arguments = parser.parse_args()
    for name in arguments.sections:
        with tempfile.TemporaryDirectory() as folder:
            bench = SharingSpeed(arguments.starling, "", Path(folder))
            bench.turns = arguments.turns
            bench.since = arguments.since
            getattr(bench, name)()


if __name__ == "__main__":
    main()
