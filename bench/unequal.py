"""Measure the figures in docs/time.md, and print them as Markdown tables.

usage: unequal.py [--starling BINARY] SECTION...

It needs Linux and Fashion-MNIST. The sections sooner, equal and losses give the same figures every time.
The others measure real time, so run them with nothing else at work.
"""

import argparse
import json
import secrets
import statistics
import subprocess
import tempfile
from pathlib import Path

from figures import MEMORY, Bench, Json, flags, row, table

SECTIONS = ["sooner", "equal", "losses", "processes", "fidelity", "thousand"]
SEEDS = (1, 2, 3)
VIRTUAL = "network.clock=virtual"
NO_BARRIER = "sharing.synchronous=false"
ENDLESS = "rounds=1000000"


def seconds_to(run: Json, target: float) -> float:
    """The first time at which the mean of the nodes' latest accuracies is at the target."""
    scores = []
    for node in run["nodes"]:
        lines = (run["out"] / "nodes" / str(node["id"]) / "metrics.jsonl").read_text().splitlines()
        scores += [(line["seconds"], node["id"], line["accuracy"]) for line in map(json.loads, lines) if "accuracy" in line]
    latest = dict.fromkeys((node["id"] for node in run["nodes"]), 0.0)
    scores.sort()
    for place, (seconds, node, accuracy) in enumerate(scores):
        latest[node] = accuracy
        more_at_once = place + 1 < len(scores) and scores[place + 1][0] == seconds
        if not more_at_once and statistics.mean(latest.values()) >= target:
            return float(seconds)
    return float("inf")


class Unequal(Bench):
    def seeds(self, settings: str) -> list[Json]:
        return [self.run("reference", f"{VIRTUAL} {settings} seed={seed}") for seed in SEEDS]

    def sooner(self) -> None:
        table("data", "the barrier at 100 s", "reached without it at", "times sooner")
        for partition, duration in [("iid", 16), ("shards", 25)]:
            common = f"data.partition={partition} faults.slow=0.25"
            barrier = self.seeds(f"{common} rounds=100")
            without = self.seeds(f"{common} {NO_BARRIER} {ENDLESS} duration={duration}s eval.every=10")
            times = [seconds_to(run, goal["accuracy_mean"]) for run, goal in zip(without, barrier, strict=True)]
            gain = statistics.mean(run["seconds"] for run in barrier) / statistics.mean(times)
            row(partition, f"{accuracy(barrier):.1f}", ", ".join(f"{t:.0f} s" for t in times), f"{gain:.1f}")

    def equal(self) -> None:
        table("data", "the barrier", "without", "without, at 1 ms of latency")
        for partition in ("iid", "shards"):
            cases = ["", NO_BARRIER, f"{NO_BARRIER} network.latency=1ms"]
            row(partition, *(f"{accuracy(self.seeds(f'data.partition={partition} rounds=100 {case}')):.1f}" for case in cases))

    def losses(self) -> None:
        table("barrier", "`full`", "`delta`", "times fewer bytes")
        for name, schedule in [("with", ""), ("without", NO_BARRIER)]:
            common = f"faults.churn=0.2 faults.drop=0.1 {schedule}"
            full, delta = self.seeds(common), self.seeds(f"{common} sharing.strategy=delta")
            fewer = sum(r["bytes_sent"] for r in full) / sum(r["bytes_sent"] for r in delta)
            row(name, f"{accuracy(full):.1f}", f"{accuracy(delta):.1f}", f"{fewer:.1f}")

    def cluster(self, settings: str) -> Json:
        """The summary of three processes with a node each, over libp2p on loopback."""
        out = Path(tempfile.mkdtemp(dir=self.folder))
        secret = self.folder / "secret"
        secret.write_text(secrets.token_hex(32))
        machines = ",".join(f"127.0.0.1:{port}" for port in (7310, 7320, 7330))
        common = f"nodes=3 graph.kind=ring cluster.machines={machines} cluster.secret_file={secret}"
        command = [self.starling, "run", "reference", "--out", str(out), *flags(f"{common} {settings}")]
        processes = [subprocess.Popen([*command, "--machine", str(m)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                     for m in range(3)]
        if max(process.wait() for process in processes):
            raise SystemExit(f"a machine failed: {' '.join(command)}")
        summary: Json = json.loads((out / "summary.json").read_text())
        return summary

    def processes(self) -> None:
        shares = (10, 7, 5, 3)
        table("the barrier, 100 rounds", *(f"without, in 1/{share} of that time" for share in shares))
        common = "data.partition=iid faults.slow=0.33 train.steps=20"
        barrier = [self.cluster(f"{common} rounds=100 seed={seed}") for seed in SEEDS]
        cells = []
        for share in shares:
            durations = [f"duration={run['seconds'] / share:.3f}s seed={seed}" for run, seed in zip(barrier, SEEDS, strict=True)]
            cells.append(f"{accuracy([self.cluster(f'{common} {NO_BARRIER} {ENDLESS} {each}') for each in durations]):.1f}")
        row(f"{accuracy(barrier):.1f} in {statistics.mean(run['seconds'] for run in barrier):.1f} s", *cells)

    def fidelity(self) -> None:
        table("run", "emulated", "simulated")
        common = "model.name=linear rounds=20 eval.samples=200 network.round_time=1ms network.latency=50ms network.bandwidth=2Mbit"
        for name, settings in [("gossip", ""), ("FedAvg", "mode=fedavg nodes=4")]:
            clocks = (f"{MEMORY} network.clock=real", VIRTUAL)
            row(name, *(f"{self.run('reference', f'{common} {settings} {clock}')['seconds']:.2f} s" for clock in clocks))

    def thousand(self) -> None:
        table("barrier", "rounds", "whole process", "peak memory")
        common = (f"{VIRTUAL} nodes=1000 model.name=linear data.partition=iid network.bandwidth=1Mbit "
                  f"network.round_time=10s {ENDLESS} duration=1h")
        for name, schedule in [("with", ""), ("without", NO_BARRIER)]:
            run = self.run("reference", f"{common} {schedule}")
            row(name, run["rounds"], f"{run['wall']:.0f} s", f"{run['peak']:.0f} MB")


def accuracy(runs: list[Json]) -> float:
    return float(statistics.mean(run["accuracy_mean"] for run in runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--starling", default="starling")
    arguments = parser.parse_args()
    for name in arguments.sections:
        with tempfile.TemporaryDirectory() as folder:
            getattr(Unequal(arguments.starling, "", Path(folder)), name)()


if __name__ == "__main__":
    main()
