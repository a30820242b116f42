"""A script with Peer, against the same learner when Starling drives it."""

import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from runs import (
    TASKS,
    await_exit,
    cluster,
    descendants,
    finish,
    hashes,
    log,
    read_until,
    run,
    start,
    summary,
    task,
    weights,
)
from safetensors.torch import load_file

import starling

COMMON = {"rounds": 12, "eval.every": 4, "log.checkpoint_every": 2}
MODES = {"delta": {"sharing.strategy": "delta"}, "fedavg": {"mode": "fedavg"}}


def machines_of(folder):
    machines, secret = (setting.split("=")[1] for setting in cluster(folder, 2))
    return {"cluster": {"machines": json.loads(machines), "secret_file": secret}}


def script(folder, config, machine=0, **mishaps):
    settings = {
        "config": config,
        "out": str(folder / "run"),
        "machine": machine,
        "final": str(folder / f"final-{machine}"),
    }
    env = os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}  # as in a worker
    return start(
        [sys.executable, "-u", TASKS / "script.py", json.dumps(settings | mishaps)], stdin=subprocess.PIPE, env=env
    )


def driven(folder, config, nodes):
    return run(folder / "driven", task("noisy"), f"nodes={nodes}", *(f"{key}={value}" for key, value in config.items()))


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


@pytest.mark.parametrize("mode", MODES)
def test_scripts_that_are_killed_and_run_again_have_the_bits_of_a_driven_run(tmp_path, mode):
    expected = driven(tmp_path, COMMON | MODES[mode], nodes=2)
    config = COMMON | MODES[mode] | machines_of(tmp_path)
    scripts = [script(tmp_path, config, machine, wait=7) for machine in range(2)]
    for process in scripts:
        read_until(process, "waiting")
    engines = [engine for process in scripts for engine in descendants(process)]
    for process in scripts:
        process.kill()
    for process in scripts:
        finish(process, -signal.SIGKILL)
    await_exit(engines)

    # The second time the run has finished, and the scripts must still end up with its model.
    for passes in (6, 0):
        for process in [script(tmp_path, config, machine) for machine in range(2)]:
            output = finish(process)
            assert output.count("training") == passes and "24 steps" in output
        assert hashes(summary(tmp_path / "run")) == hashes(expected)
        for machine in range(2):
            final = load_file(tmp_path / f"final-{machine}")
            merged = weights(tmp_path / "driven", machine if mode == "delta" else "coordinator")
            assert final.pop("1.num_batches_tracked") == 24
            assert_same(final, {name: merged[name] for name in final})
    lines = log(tmp_path / "run", 1)
    assert [line["train_loss"] for line in lines] == [line["train_loss"] for line in log(tmp_path / "driven", 1)]
    assert [line["round"] for line in lines if "loss" in line] == [4, 8, 12]
    assert summary(tmp_path / "run")["metrics"]["step"] == 1.5
    assert summary(tmp_path / "run")["metrics"]["loss"] == expected["metrics"]["loss"]


def test_a_break_an_interrupt_and_an_exception_each_leave_a_run_that_goes_on(tmp_path):
    out = tmp_path / "run"
    finish(script(tmp_path, COMMON, **{"break": 2}))
    assert (summary(out)["status"], summary(out)["rounds"]) == ("interrupted", 3)

    failed = finish(script(tmp_path, COMMON, **{"raise": 5}), 1)
    assert failed.endswith("ValueError: the disk is on fire\n")
    assert summary(out)["error"] == "node 0 failed in round 6: the script raised ValueError: the disk is on fire"

    process = script(tmp_path, COMMON, wait=6)
    read_until(process, "waiting")
    process.send_signal(signal.SIGINT)
    read_until(process, "stopping once this round is saved")
    process.stdin.write("\n")
    process.stdin.flush()
    assert "starling.Interrupted" in finish(process, 1)
    assert (summary(out)["status"], summary(out)["rounds"]) == ("interrupted", 7)

    finish(script(tmp_path, COMMON))
    assert hashes(summary(out)) == hashes(driven(tmp_path, COMMON, nodes=1))


def test_a_script_goes_on_without_a_machine_that_is_gone(tmp_path):
    config = COMMON | machines_of(tmp_path)
    for process in [script(tmp_path, config | {"rounds": 4}, machine) for machine in range(2)]:
        finish(process)
    output = finish(script(tmp_path, config, without=[1]))
    assert output.count("training") == 8
    assert summary(tmp_path / "run")["status"] == "degraded"


def test_scripts_with_other_initial_models_are_told_to_seed(tmp_path):
    config = COMMON | machines_of(tmp_path)
    for process in [script(tmp_path, config, machine, seed=machine) for machine in range(2)]:
        assert "build it from the same seed everywhere" in finish(process, 1)


@pytest.mark.parametrize(
    ("config", "message"),
    [({"nodes": 4}, "a Peer is one node"), ({"mode": "scalefl"}, "use python.learner"), ({"ruonds": 1}, '"rounds"')],
)
def test_a_wrong_config_is_refused_on_entering(tmp_path, config, message):
    with pytest.raises(starling.Refused, match=message), starling.Peer(torch.nn.Linear(1, 1), config, out=tmp_path):
        pass


def test_a_script_needs_to_log_nothing_and_leaves_no_handler(tmp_path):
    before = signal.getsignal(signal.SIGINT)
    with starling.Peer(torch.nn.Linear(1, 1), {"rounds": 3}, out=tmp_path) as peer:
        assert sorted(peer.partition(range(5))) == [0, 1, 2, 3, 4]
        assert list(peer.rounds()) == [0, 1, 2]
    assert summary(peer.folder)["status"] == "complete"
    assert signal.getsignal(signal.SIGINT) is before
    with pytest.raises(starling.Error, match="before the loop has ended"):
        peer.log(loss=1)
