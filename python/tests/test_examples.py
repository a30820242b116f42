"""Runs each example for a few rounds, which must be enough to beat a trivial guess."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import runs

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "python"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def run(name, out, *sets):
    settings = [f"--set={setting}" for setting in ("python.workers=1", *sets)]
    command = ["starling", "run", EXAMPLES / name / f"{name}.toml", "--out", out, *settings]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "initial values" not in done.stderr  # An example must also work on several machines.
    result = runs.summary(out)
    assert result["status"] == "complete"
    return result


def floats_a_message(result, neighbours):
    return result["nodes"][0]["bytes_sent"] / (4 * result["rounds"] * neighbours)


def test_mlp(tmp_path):
    result = run("mlp", tmp_path, "nodes=4", "rounds=20")
    assert result["accuracy_min"] > 45  # A guess gets 10.
    assert floats_a_message(result, 3) == pytest.approx(199_210, rel=0.001)  # the reference mlp's parameters


def test_transformer(tmp_path):
    result = run("transformer", tmp_path, "nodes=2", "rounds=12")
    # The characters' frequencies alone give 3.15. A loss near 0 would mean that the model sees what it must predict.
    assert 2 < result["nodes"][0]["loss"] < 2.8


def test_recommender(tmp_path):
    result = run("recommender", tmp_path, "nodes=4", "rounds=60")
    assert result["metrics"]["rmse"] < 0.85  # The mean rating gives about 1.
    assert floats_a_message(result, 3) == pytest.approx(2500, rel=0.02)  # only the items' rows


def test_lora(tmp_path):
    result = run("lora", tmp_path, "nodes=2", "rounds=20")
    assert result["accuracy_min"] > 2  # A guess is right once in 100,000 times.
    assert floats_a_message(result, 1) == pytest.approx(13_400, rel=0.01)  # only the adapters


def test_scalefl(tmp_path):
    result = run("scalefl", tmp_path, "nodes=3", "federated.sample_rate=1", "rounds=6")
    assert len(result["level_accuracy"]) == 3
    assert min(result["level_accuracy"]) > 25  # A guess gets 10.


def test_private(tmp_path):
    pytest.importorskip("opacus")
    result = run("private", tmp_path, "nodes=2", "rounds=10")
    assert result["accuracy_min"] > 40  # A guess gets 10.
    assert 0.5 < result["metrics"]["epsilon"] < 0.7  # of 50 steps at the rate 128/3000 and the noise 2


def test_mlp_with_privacy_for_each_node(tmp_path):
    privacy = ("privacy.unit=node", "privacy.noise=0.01", "privacy.seeded=true")
    result = run("mlp", tmp_path, "mode=fedavg", "nodes=4", "rounds=8", *privacy)
    assert result["accuracy_min"] > 25  # A guess gets 10.
    assert result["privacy"]["noise"] == 0.01
    assert "loss" not in (tmp_path / "nodes" / "coordinator" / "metrics.jsonl").read_text()


def test_peer(tmp_path):
    machines, _ = runs.cluster(tmp_path, 2)
    config = (EXAMPLES / "peer" / "peer.toml").read_text()
    config = re.sub(r"(?m)^machines = .*", machines.removeprefix("cluster."), config)
    config = re.sub(r"(?m)^rounds = .*", "rounds = 200", config)
    (tmp_path / "peer.toml").write_text(config)
    subprocess.run(["starling", "keygen", tmp_path / "cluster.secret"], check=True)

    command = [sys.executable, EXAMPLES / "peer" / "train.py", "--config", "peer.toml", "--machine"]
    scripts = [runs.start([*command, str(machine)], cwd=tmp_path) for machine in range(2)]
    try:
        for script in scripts:
            assert "right on all 4 arms" in runs.finish(script)
    finally:
        for script in scripts:
            script.kill()
    assert runs.summary(tmp_path / "runs" / "peer")["accuracy_min"] > 70  # A machine's own arms are half of them.
