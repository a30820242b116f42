"""Measure the figures in the docs, and print them as Markdown tables.

usage: figures.py [--starling BINARY] [--python PYTHON_WITH_TORCH] [--jax PYTHON_WITH_JAX] [--before OLDER_BINARY] SECTION...

It needs Linux and Fashion-MNIST. The sections traffic, strategies, delta, skew, correction, federated, liars and defences
give the same figures every time. The others measure time, so run them with nothing else at work.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SECTIONS = ["speed", "runs", "cores", "scale", "growth", "traffic", "allocation",
            "strategies", "delta", "skew", "correction", "bandwidth", "federated", "coded", "serving", "liars", "defences"]
SPEED_CASES = ["mlp:8", "mlp:16", "mlp:32", "cnn:8", "cnn:32", "lenet:8", "lenet:32", "resnet14:32", "resnet20:16", "resnet18:16"]
TURN_SECONDS = 0.4
MEMORY = "network.transport=memory"
DELTA_MAX = "sharing.strategy=delta sharing.dead_zone=0.5 sharing.shrink=0.5 sharing.gain=1.25"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*heads: str) -> None:
    print()
    row(*heads)
    row(*["---"] * len(heads))


def flags(settings: str) -> list[str]:
    return [word for setting in settings.split() for word in ("--set", setting)]


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this process to one core, and with it those that it starts."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def library(python: str, script: str) -> Iterator[Callable[[str], Json]]:
    """Gives a function that times a case in PyTorch or JAX. Their process waits between turns, and so compiles a case once."""
    command = [python, str(Path(__file__).parent / script), f"--seconds={TURN_SECONDS}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        def measure(case: str) -> Json:
            assert process.stdin and process.stdout
            print(case, file=process.stdin, flush=True)
            line = process.stdout.readline()
            if not line:
                raise SystemExit(f"{script} failed under {python}; --python must have PyTorch, and --jax must have JAX")
            result: Json = json.loads(line)
            return result

        yield measure


def starling_bench(binary: str, case: str, seconds: float = TURN_SECONDS) -> Json:
    result: Json = json.loads(subprocess.check_output([binary, "bench", f"--time={seconds}s", case]))
    return result


class Bench:
    def __init__(self, starling: str, python: str, folder: Path, jax: str = "", before: str = "") -> None:
        self.starling, self.python, self.folder = starling, python, folder
        self.jax = jax or python
        self.before = before

    def run(self, config: str, settings: str = "", cores: int = 0) -> Json:
        """A run's summary, with its folder, and the process's wall seconds and peak megabytes."""
        out = Path(tempfile.mkdtemp(dir=self.folder))
        environment = os.environ | ({"GOMAXPROCS": str(cores)} if cores else {})
        start = time.perf_counter()
        with (out / "stderr").open("w") as log:
            process = subprocess.Popen([self.starling, "run", config, "--out", str(out), *flags(settings)],
                                       stdout=subprocess.DEVNULL, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit((out / "stderr").read_text())
        summary: Json = json.loads((out / "summary.json").read_text())
        return summary | {"wall": time.perf_counter() - start, "peak": usage.ru_maxrss * 1024 / 1e6, "out": out}

    def predicted(self, what: str, settings: str) -> str:
        plan = subprocess.check_output([self.starling, "check", "reference", *flags(settings)], text=True)
        return " ".join(next(line for line in plan.splitlines() if line.startswith(what)).split()[2:4])

    def median_run(self, settings: str, cores: int = 0) -> Json:
        """The middle one, by time, of three runs of the reference workload."""
        return sorted((self.run("reference", settings, cores) for _ in range(3)), key=lambda r: r["wall"])[1]

    def torch_rate(self, case: str) -> float:
        command = [self.python, str(Path(__file__).parent / "torch/bench.py"), case]
        return float(json.loads(subprocess.check_output(command))["samples_per_second"])

    def speed(self) -> None:
        table("case", "PyTorch, samples/s", "JAX", "Starling", "times PyTorch", "times JAX", "share of the peak",
              *(["times before"] if self.before else []))
        peaks = []
        with one_core(), library(self.python, "torch/bench.py") as in_torch, library(self.jax, "jax/bench_jax.py") as in_jax:
            binaries = [self.starling, self.before] if self.before else [self.starling]
            for case in SPEED_CASES:
                turns = []
                for _ in range(5):
                    turns.append([in_torch(case), in_jax(case), *(starling_bench(binary, case) for binary in binaries)])
                    peaks.append(starling_bench(self.starling, "peak", 0.05)["peak_gflops"])
                model, jax_model = turns[0][:2]
                if model["parameters"] != jax_model["parameters"]:
                    raise SystemExit(f"{case} has {model['parameters']} parameters in PyTorch, and {jax_model['parameters']} in JAX")
                torch, jax, ours, *before = (statistics.median(r["samples_per_second"] for r in results) for results in zip(*turns, strict=True))
                share = ours * model["operations_per_sample"] / (1e9 * statistics.median(peaks[-5:]))
                row(case, f"{torch:,.0f}", f"{jax:,.0f}", f"{ours:,.0f}", f"{ours / torch:.2f}", f"{ours / jax:.2f}", f"{share:.0%}",
                    *(f"{ours / rate:.2f}" for rate in before))
        print(f"\nThe core's peak is {statistics.median(peaks):.0f} GFLOP/s.")

    def runs(self) -> None:
        unit = 256_000 / statistics.median(self.torch_rate("mlp:16") for _ in range(5)) / 2
        table("reference workload", "process time", f"in F = {unit:.2f} s", "peak memory", "predicted")
        for name, settings in [("full, memory", MEMORY), ("wavelet, libp2p", "sharing.strategy=wavelet"), ("full, libp2p", "")]:
            r = self.median_run(settings)
            row(name, f"{r['wall']:.1f} s", f"{r['wall'] / unit:.2f}", f"{r['peak']:.0f} MB", self.predicted("memory", settings))

    def cores(self) -> None:
        table("reference workload", "rounds on one core", "on two", "gain")
        for name, settings in [("full, memory", MEMORY), ("wavelet, libp2p", "sharing.strategy=wavelet"), ("full, libp2p", "")]:
            pairs = [[self.run("reference", settings, cores)["seconds"] for cores in (1, 2)] for _ in range(5)]
            one, two = (statistics.median(times) for times in zip(*pairs, strict=True))
            row(name, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}")

    def growth(self) -> None:
        table("run", "time in rounds", "peak memory", "predicted")
        for name, settings in [
            ("16 nodes, 24 edges, 199,210 parameters", ""), ("160 nodes, 240 edges", "nodes=160"),
            ("32 nodes, 48 edges", "nodes=32"), ("32 nodes, 480 edges", "nodes=32 graph.degree=30"),
            ("16 nodes, 1,972,210 parameters", "model.hidden=[2000,200]"),
        ]:
            settings += " rounds=20 eval.samples=100"
            r = self.median_run(settings)
            row(name, f"{r['seconds']:.1f} s", f"{r['peak']:,.0f} MB", self.predicted("memory", settings))

    def traffic(self) -> None:
        table("strategy", "sent", "predicted")
        for name in ["full", "topk", "lowerbound", "wavelet", "jwins", "random", "choco"]:
            settings = f"sharing.strategy={name} {MEMORY}"
            row(name, f"{self.run('reference', settings)['bytes_sent'] / 1e6:,.0f} MB", self.predicted("traffic", settings))

    def scale(self) -> None:
        table("run", "outside the rounds", "a node's round", "peak memory", "predicted")
        swarm = "model.name=cnn graph.degree=4 sharing.strategy=wavelet rounds=3 eval.samples=10"
        for name, settings in [
            ("100 libp2p nodes: cnn, 4-regular, wavelet", f"nodes=100 {swarm}"),
            ("1,000 of them", f"nodes=1000 {swarm}"),
            ("10,000 nodes in memory: linear", f"nodes=10000 model.name=linear rounds=5 eval.samples=10 data.partition=iid {MEMORY}"),
            ("8 libp2p nodes: resnet18", "nodes=8 model.name=resnet18 rounds=6 train.steps=1 train.batch=4 eval.samples=4"),
            ("1,000 libp2p FedAvg clients, a tenth a round: mlp", "mode=fedavg nodes=1000 federated.sample_rate=0.1 rounds=5"),
        ]:
            r = self.run("reference", settings)
            row(name, f"{r['wall'] - r['seconds']:.1f} s", f"{1e3 * r['seconds'] / r['rounds'] / len(r['nodes']):.1f} ms",
                f"{r['peak']:,.0f} MB", self.predicted("memory", settings))

    def allocation(self) -> None:
        subprocess.check_call(["go", "test", "-run=^$", "-bench=SteadyAllocation", "-benchtime=1x", "./experiment"], cwd=Path(__file__).parent.parent)

    def strategies(self) -> None:
        table("strategy", "accuracy", "by seed", "MB a node", "times fewer bytes")
        full = 0.0
        for name in ["full", "topk", "lowerbound", "wavelet", "jwins", "random", "choco", "delta", "delta-max"]:
            settings = DELTA_MAX if name == "delta-max" else f"sharing.strategy={name}"
            runs = [self.run("reference", f"{settings} seed={seed} {MEMORY}") for seed in (1, 2, 3)]
            accuracies, sent = [r["accuracy_mean"] for r in runs], statistics.mean(r["bytes_sent"] for r in runs)
            full = full or sent
            row(name, f"{statistics.mean(accuracies):.2f}", ", ".join(f"{a:.1f}" for a in accuracies), f"{sent / 16e6:.1f}", f"{full / sent:.1f}")

    def delta(self) -> None:
        table("change to the reference workload", "full", "delta", "delta-max")
        for settings in ["graph.kind=ring", "graph.kind=torus", "graph.kind=star", "train.momentum=0.9", "train.optimizer=adam train.lr=0.001",
                         "data.partition=dirichlet data.alpha=0.1", "model.name=cnn", "rounds=2000"]:
            full, *others = (self.run("reference", f"{settings} {MEMORY} {s}") for s in ("", "sharing.strategy=delta", DELTA_MAX))
            row(f"`{settings}`", f"{full['accuracy_mean']:.2f}",
                *(f"{r['accuracy_mean'] - full['accuracy_mean']:+.2f}, {full['bytes_sent'] / r['bytes_sent']:.1f}×" for r in others))

    def skew(self) -> None:
        table("run", "seeds 1 to 3", "times fewer bytes", "seeds 4 to 6", "times fewer bytes")
        full: dict[int, float] = {}
        for config, settings in [
            ("reference", ""), ("reference", "data.partition=iid"), ("reference", "sharing.correction=0.05"),
            ("reference", "sharing.outer_momentum=0.8"), ("reference", "sharing.tracking=true"),
            ("skewed", ""), ("skewed", "data.partition=iid sharing.strategy=full"), ("frugal", ""), ("frugal", "sharing.strategy=delta"),
        ]:
            cells = []
            for first in (1, 4):
                runs = [self.run(config, f"{settings} seed={seed} {MEMORY}") for seed in range(first, first + 3)]
                sent = sum(r["bytes_sent"] for r in runs)
                cells.append(f"{statistics.mean(r['accuracy_mean'] for r in runs):.1f}")
                cells.append(f"{full.setdefault(first, sent) / sent:,.1f}")
            row(f"`{config} {settings}`", *cells)

    def correction(self) -> None:
        table("change to the reference workload", "without", "0.02", "0.05", "0.2")
        for settings in [
            "data.partition=iid", "graph.kind=ring", "graph.kind=torus", "graph.kind=star", "graph.kind=dynamic", "graph.kind=exponential",
            "data.partition=dirichlet data.alpha=0.1", "train.optimizer=adam train.lr=0.001", "sharing.strategy=topk",
            "sharing.strategy=wavelet", "sharing.outer_momentum=0.9 graph.kind=ring", "model.name=cnn",
        ]:
            cells = []
            for correction in (0, 0.02, 0.05, 0.2):
                try:
                    cells.append(f"{self.run('reference', f'{settings} sharing.correction={correction} {MEMORY}')['accuracy_mean']:.1f}")
                except SystemExit as failure:
                    if "diverged" not in str(failure):
                        raise
                    cells.append("diverges")
            row(f"`{settings}`", *cells)

    def bandwidth(self) -> None:
        table("at 50 Mbit/s", "process time")
        for name in ["full", "delta"]:
            row(name, f"{self.run('reference', f'sharing.strategy={name} network.bandwidth=50Mbit')['wall']:.1f} s")

    def federated(self) -> None:
        table("run", "accuracy", "uploaded by clients")
        smallest = "mode=fedavg model.width=0.7 model.running_stats=false"
        for name, config, settings in [
            ("FedAvg", "fedavg-reference", ""), ("FedAvg, keep = 0.1", "fedavg-reference", "federated.keep=0.1"),
            ("ScaleFL", "scalefl-reference", ""),
            ("FedAvg on level 0's sub-model", "scalefl-reference", "federated.shares=1,0,0,0"),
            ("FedAvg on the whole depth at width 0.7", "scalefl-reference", smallest),
        ]:
            r = self.run(config, settings)
            accuracies = r["level_accuracy"] if name == "ScaleFL" else [r["accuracy_mean"]]
            row(name, ", ".join(f"{a:.1f}" for a in accuracies), f"{sum(n['bytes_sent'] for n in r['nodes']) / 1e6:.1f} MB")

    def coded(self) -> None:
        table("(s, T)", "30% stragglers", "waits", "no stragglers")
        common = "model.name=mlp train.batch=64 rounds=300 eval.every=0 faults.straggle_delay=500ms"
        for s, delay in [(0, 0), (2, 0), (2, 2)]:
            slow, calm = (self.run("coded-train", f"{common} coded.stragglers={s} coded.delay={delay} faults.straggle={p}") for p in (0.3, 0))
            row(f"({s}, {delay})", f"{slow['seconds']:.1f} s", slow["waits"], f"{calm['seconds']:.1f} s")

    def serving(self) -> None:
        table("scheme", "workers", "p50", "p99", "p99.9", "accuracy", "reconstructed", "degraded_accuracy")
        common = "data.name=fashion-mnist serve.queries=5000 serve.train_steps=10000"
        for name, settings in [
            ("none", "serve.scheme=none"), ("replicate", "serve.scheme=replicate"), ("parity", ""), ("berrut", "serve.scheme=berrut"),
            ("berrut, E = 1", "serve.scheme=berrut serve.errors=1"),
            ("the same, one worker lying", "serve.scheme=berrut serve.errors=1 faults.corrupt=1"),
        ]:
            r = self.run("coded-serve", f"{common} {settings}")
            if name == "none":  # it has trained the model
                common += f" model.init={r['out']}/nodes/coordinator/model.safetensors"
            degraded = f"{r['degraded_accuracy']:.1f}" if "degraded_accuracy" in r else ""
            row(name, len(r["nodes"]), *(f"{r['latency_ms'][p]:.1f} ms" for p in ("p50", "p99", "p999")),
                f"{r['accuracy_mean']:.1f}", r["reconstructed"], degraded)

    def honest_accuracy(self, settings: str, attack: str, seeds: tuple[int, ...]) -> str:
        """The mean over some seeds of the example `liars`, under an attack or with no liar."""
        liars = "faults.liars=[]" if attack == "no liar" else f"faults.attack={attack}"

        def accuracy(seed: int) -> float:
            r = self.run("liars", f"{MEMORY} eval.every=0 seed={seed} {liars} {settings}", cores=1)
            shutil.rmtree(r["out"])
            return float(r["accuracy_mean"])

        try:
            with ThreadPoolExecutor() as pool:
                return f"{statistics.mean(pool.map(accuracy, seeds)):.1f}"
        except SystemExit as failure:
            if "diverged" not in str(failure):
                raise
            return "diverges"

    def liars(self) -> None:
        attacks = ["no liar", "flip", "noise", "reverse", "anchor", "sly", "alie", "labels"]
        table("robust.rule", *attacks)
        for rule in ["none", "filter", "clip", "median", "trimmed", "krum"]:
            row(f"`{rule}`", *(self.honest_accuracy(f"robust.rule={rule} robust.liars=3", a, (1, 2, 3)) for a in attacks))

    def defences(self) -> None:
        table("settings", "no rule, no liar", "no rule, flip", "filter, no liar", "filter, flip", "filter, sly")
        cases = [("none", "no liar"), ("none", "flip"), ("filter", "no liar"), ("filter", "flip"), ("filter", "sly")]
        for settings in [
            "robust.tolerance=1.25", "sharing.strategy=delta", "sharing.correction=0.05",
            "sharing.synchronous=false network.clock=virtual network.latency=10ms faults.slow=0.2 rounds=10000 duration=20s",
            "data.partition=shards", "mode=fedavg", "mode=fedavg federated.buffer=10 network.clock=virtual",
        ]:
            row(f"`{settings}`", *(self.honest_accuracy(f"{settings} robust.rule={rule}", a, (1,)) for rule, a in cases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--starling", default="starling")
    parser.add_argument("--python", default="python3")
    parser.add_argument("--jax", default="", help="for speed; the same as --python unless given")
    parser.add_argument("--before", default="", help="another starling, which speed then times too")
    arguments = parser.parse_args()
    for name in arguments.sections:
        with tempfile.TemporaryDirectory() as folder:
            section: Callable[[], None] = getattr(Bench(arguments.starling, arguments.python, Path(folder), arguments.jax, arguments.before), name)
            section()


if __name__ == "__main__":
    main()
