"""Time the reference workload with the PyTorch mlp against its own train calls, and print a Markdown table.

It needs Linux, Fashion-MNIST and nothing else at work. The workers use the interpreter that runs this script.
With --flower, that interpreter also needs flwr and ray, and the system needs `unshare` and `ip`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NODES = 16
SAMPLE_SECONDS = 0.5  # between two readings of the memory


@dataclass
class Result:
    seconds: float  # of the rounds and the final evaluation
    elapsed: float  # in all train calls together
    on_core: float  # the same, less their waits for a core
    accuracy: float
    process_seconds: float
    peak_megabytes: float


def process_tree(root: int) -> list[int]:
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = stat.read_text().rpartition(")")[2].split()[1]
        except OSError:  # The process has just ended.
            continue
        children[int(parent)].append(int(stat.parent.name))
    tree = [root]
    for pid in tree:
        tree.extend(children[pid])
    return tree


def megabytes(pid: int) -> float:
    """A process's proportional set size, in which a page that several processes share is divided between them."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:  # The process has just ended.
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6


def watch(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Run a command, and return its seconds and the peak megabytes of it and its descendants."""
    path = os.pathsep.join([str(ROOT / "python"), str(HERE)])
    peak = 0.0
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment | {"PYTHONPATH": path})
        while process.returncode is None:
            try:
                process.wait(SAMPLE_SECONDS)
            except subprocess.TimeoutExpired:
                peak = max(peak, sum(map(megabytes, process_tree(process.pid))))
        if process.returncode:
            log.seek(0)
            raise SystemExit("".join(log.readlines()[-40:]))
    return time.perf_counter() - start, peak


class Bench:
    def __init__(self, binary: str, rounds: int, folder: Path) -> None:
        self.binary = binary
        self.rounds = rounds
        self.folder = folder

    def command(self, out: Path, *settings: str) -> list[str]:
        command = [self.binary, "run", str(ROOT / "examples/python/mlp/mlp.toml"), "--out", str(out)]
        for setting in ["data.name=fashion-mnist", f"python.interpreter={sys.executable}", *settings]:
            command += ["--set", setting]
        return command

    def starling(self, mode: str, transport: str, workers: int) -> Result:
        out = Path(tempfile.mkdtemp(dir=self.folder))
        command = self.command(
            out,
            f"python.learner={HERE}/timed.py:Timed",
            f"python.workers={workers}",
            f"mode={mode}",
            f"network.transport={transport}",
            f"rounds={self.rounds}",
        )
        process_seconds, peak = watch(command, {})
        summary = json.loads((out / "summary.json").read_text())
        calls = [json.loads(line)["metrics"] for node in range(NODES) for line in (out / f"nodes/{node}/metrics.jsonl").read_text().splitlines()]
        elapsed = sum(call["train_elapsed"] for call in calls)
        on_core = sum(call["train_on_core"] for call in calls)
        return Result(summary["seconds"], elapsed, on_core, summary["accuracy_mean"], process_seconds, peak)

    def export_shards(self) -> None:
        settings = [f"python.learner={HERE}/timed.py:export", f"python.options.folder={self.folder}", "rounds=1"]
        watch(self.command(self.folder / "export", *settings), {})

    def flower(self, actors: int) -> Result:
        # Even with its statistics off, Ray asks the clouds' metadata addresses where it is, unless this file tells it.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {
            "HOME": str(self.folder),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps Ray on 127.0.0.1.
        }
        only_loopback = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        simulation = [sys.executable, HERE / "flower_simulation.py", self.folder, NODES, self.rounds, actors]
        process_seconds, peak = watch([*only_loopback, *map(str, simulation)], environment)
        result = json.loads((self.folder / "result.json").read_text())
        return Result(**result, process_seconds=process_seconds, peak_megabytes=peak)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def report(name: str, workers: int, measure: Callable[[int], Result]) -> None:
    """Print one run. With nothing else to do, it would take the train calls' time divided by the workers."""
    result = measure(workers)
    row(
        name,
        workers,
        f"{result.seconds:.1f} s",
        f"{result.elapsed / workers:.1f} s",
        f"{result.seconds * workers / result.elapsed:.2f}",
        f"{result.seconds * workers / result.on_core:.2f}",
        f"{result.process_seconds:.1f} s",
        f"{result.peak_megabytes:,.0f} MB",
        f"{result.accuracy:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starling", default="starling", help="the binary")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--flower", action="store_true", help="also run Flower's simulation")
    args = parser.parse_args()

    heads = ["run", "workers", "rounds", "train calls, a worker", "ratio", "ratio to their time on a core"]
    heads += ["with start-up", "peak memory", "accuracy"]
    row(*heads)
    row(*["---"] * len(heads))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.starling, args.rounds, Path(folder))
        if args.flower:
            bench.export_shards()
        for workers in (1, 2):
            for mode, transport in [("gossip", "memory"), ("gossip", "libp2p"), ("fedavg", "libp2p")]:
                report(f"{mode}, {transport}", workers, partial(bench.starling, mode, transport))
            if args.flower:
                report("Flower's FedAvg", workers, bench.flower)


if __name__ == "__main__":
    main()
