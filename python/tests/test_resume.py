"""The same bits, whatever the workers, the machines and the kills."""

import random
import shutil
import signal
from pathlib import Path

import pytest
import torch
from runs import cluster, command, finish, hashes, log, read_until, run, starling, start, summary, task, weights

ROUNDS = 30
NOISY = [
    task("noisy"),
    "nodes=4",
    f"rounds={ROUNDS}",
    "eval.every=4",
    "log.checkpoint_every=3",
    "python.private=4.bias",
]
MODES = {"delta": ["sharing.strategy=delta"], "fedavg": ["mode=fedavg", "federated.sample_rate=0.75"]}
# Latency changes no bit, and keeps a run from ending before the signal that is on its way.
SLOW = "network.latency=20ms"


def outcome(out):
    """Returns the models' hashes, each node's own tensors, and every loss that was logged."""
    files = [{name: tensor.tolist() for name, tensor in weights(out, node).items()} for node in range(4)]
    losses = [
        [(line["round"], line.get("train_loss"), line.get("loss")) for line in log(out, node)] for node in range(4)
    ]
    return hashes(summary(out)), files, losses


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    outcomes = {}
    for mode, sets in MODES.items():
        out = tmp_path_factory.mktemp(mode)
        run(out, *NOISY, *sets)
        outcomes[mode] = outcome(out)
    return outcomes


@pytest.mark.parametrize(("mode", "workers"), [("delta", 1), ("delta", 2), ("fedavg", 2)])
def test_a_run_that_is_killed_at_random_has_the_bits_of_an_unbroken_one(tmp_path, unbroken, mode, workers):
    sets = [*NOISY, *MODES[mode], f"python.workers={workers}"]
    moments = random.Random(f"{mode} {workers}")
    for _ in range(3):
        process = start(command("run", *sets, SLOW, out=tmp_path, flags=["--resume"]))
        for _ in range(moments.randint(12, 24)):
            read_until(process, "training")
        process.kill()
        finish(process, -signal.SIGKILL)
    last = starling("run", *sets, out=tmp_path, flags=["--resume"])
    assert "resuming after round" in last.stderr
    assert outcome(tmp_path) == unbroken[mode]


@pytest.mark.parametrize(("mode", "shares"), [("delta", "1,3"), ("fedavg", "0,4")])
def test_a_cluster_has_the_bits_of_one_machine(tmp_path, unbroken, mode, shares):
    sets = [*NOISY, *MODES[mode], *cluster(tmp_path, 2), f"cluster.nodes_per_machine={shares}"]
    machines = [start(command("run", *sets, out=tmp_path / "run", flags=[f"--machine={m}"])) for m in range(2)]
    for machine in machines:
        finish(machine)
    assert outcome(tmp_path / "run") == unbroken[mode]


def test_clients_forget_the_rounds_that_a_killed_coordinator_had_not_saved(tmp_path, unbroken):
    sets = [*NOISY, *MODES["fedavg"], *cluster(tmp_path, 2), "cluster.nodes_per_machine=0,4", "log.checkpoint_every=0"]
    out = tmp_path / "run"
    coordinator = start(command("run", *sets, SLOW, out=out, flags=["--machine=0"]))
    clients = start(command("run", *sets, out=out, flags=["--machine=1"]))
    for _ in range(9):
        read_until(clients, "training")
    coordinator.kill()
    finish(coordinator, -signal.SIGKILL)
    starling("run", *sets, out=out, flags=["--machine=0", "--resume"])
    finish(clients)
    assert outcome(out) == unbroken["fedavg"]


def test_a_resume_refuses_other_options_by_name(tmp_path):
    run(tmp_path, task("nested"), "python.options={a = 1, rate = 0.5}")
    changed = "python.options={a = 1, rate = 0.25}"
    refused = starling("run", task("nested"), changed, out=tmp_path, flags=["--resume"], status=2)
    assert "python.options.rate is 0.25 here and 0.5 in the earlier run" in refused.stderr


def test_a_stored_run_goes_on(tmp_path):
    """testdata/run-1 has format 1 of a learner's state, and is never made again."""
    stored = Path(__file__).parent / "testdata" / "run-1"
    shutil.copytree(stored, tmp_path / "old")
    sets = [task("stored"), "sharing.strategy=topk", "python.private=bias", "rounds=6"]
    resumed = starling("run", *sets, out=tmp_path / "old", flags=["--resume"])
    assert "resuming after round 3" in resumed.stderr
    run(tmp_path / "new", *sets)
    for node in range(2):
        torch.testing.assert_close(weights(tmp_path / "old", node), weights(tmp_path / "new", node))
