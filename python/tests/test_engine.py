"""The link between Python and the binary."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import starling
from starling._engine import Engine

SMALL = {"nodes": 2, "graph.kind": "full", "model.name": "linear", "network.transport": "memory", "rounds": 3}
ENDLESS = {**SMALL, "rounds": 100_000_000}


def status(folder):
    return json.loads((folder / "summary.json").read_text())["status"]


def training_engine(out):
    training = threading.Event()
    engine = Engine(ENDLESS, out=out, on_progress=lambda progress: progress.round > 0 and training.set())
    training.wait()
    return engine


def fake_binary(folder, monkeypatch, script):
    (folder / "starling").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "starling").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def test_importing_loads_nothing_heavy():
    code = "import sys, starling._binary; print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_run_reports_progress_and_its_folder(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    seen = []
    engine = Engine(SMALL, on_progress=seen.append)
    folder = engine.wait()
    assert engine.wait() == folder
    assert folder.parent == tmp_path / "runs"
    assert folder.name.startswith("python-")
    summary = json.loads((folder / "summary.json").read_text())
    last = seen[-1]
    assert (last.round, last.rounds, last.unit, last.bytes_sent) == (3, 3, "rounds", summary["bytes_sent"])
    assert last.metrics["accuracy"] == pytest.approx(summary["accuracy_mean"])
    assert capfd.readouterr() == ("", "")


def test_notices_reach_stderr(tmp_path, capsys):
    Engine({**SMALL, "log.checkpoint_every": 1}, out=tmp_path).wait()
    (tmp_path / "nodes/0/checkpoint-3.bin").write_bytes(b"damaged")
    Engine({**SMALL, "rounds": 4}, out=tmp_path, resume=True).wait()
    assert "checkpoint-3.bin" in capsys.readouterr().err


@pytest.mark.parametrize(
    "config, arguments, message",
    [
        ({"train": {"lrr": 1}}, {}, 'did you mean "train.lr"'),
        ("-missing.toml", {}, "-missing.toml: no such file"),
        (SMALL, {"machine": "first"}, 'invalid argument "first"'),
        ({**SMALL, "data.path": "missing.csv"}, {}, "missing.csv"),
    ],
)
def test_bad_input_is_refused_in_any_phase(tmp_path, capsys, config, arguments, message):
    with pytest.raises(starling.Refused, match=message) as caught:
        Engine(config, out=tmp_path / "run", **arguments).wait()
    assert caught.value.folder is None
    assert capsys.readouterr().err == ""


def test_a_failure_is_not_a_refusal(tmp_path):
    with pytest.raises(starling.Error, match="train.lr") as caught:
        Engine({**SMALL, "model.name": "mlp", "train.lr": 1e30}, out=tmp_path).wait()
    assert type(caught.value) is starling.Error
    assert status(caught.value.folder) == "failed"


def test_an_interrupt_saves(tmp_path):
    engine = training_engine(tmp_path)
    engine.interrupt()
    with pytest.raises(starling.Interrupted, match="resume=True") as caught:
        engine.wait()
    assert status(caught.value.folder) == "interrupted"
    assert list(tmp_path.glob("nodes/0/checkpoint-*.bin"))
    engine.interrupt()


def test_a_kill_is_named(tmp_path):
    engine = training_engine(tmp_path)
    engine.kill()
    with pytest.raises(starling.Error, match="signal 9"):
        engine.wait()


def test_a_callback_that_raises_stops_the_run(tmp_path):
    with pytest.raises(ZeroDivisionError):
        Engine(ENDLESS, out=tmp_path, on_progress=lambda progress: 1 / 0).wait()
    assert status(tmp_path) == "interrupted"


def test_the_run_saves_when_its_parent_dies_and_a_forked_child_lives(tmp_path):
    # Only the binary holds the pipe's other end, so the end of the pipe is the end of the binary.
    ended, held = os.pipe()
    script = f"""
import os, sys, threading
from starling._engine import Engine
training = threading.Event()
Engine({ENDLESS}, out=sys.argv[1], pass_fds=[{held}], on_progress=lambda progress: training.set())
os.close({held})
training.wait()
if os.fork() == 0:
    print("forked", flush=True)
sys.stdin.read()
"""
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[held]) as parent:
        os.close(held)
        assert parent.stdout.readline() == b"forked\n"
        parent.send_signal(signal.SIGKILL)
        assert os.read(ended, 1) == b""
    os.close(ended)
    assert status(tmp_path) == "interrupted"


def test_a_peers_binary_exits_at_once_when_its_parent_dies(tmp_path):
    # Reading the graph blocks, so nothing but the end of stdin can end this run.
    os.mkfifo(tmp_path / "graph")
    command = ["starling", "run", "--attached=1", "--set=python.learner=peer", "--set=graph.file=graph"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"")


def test_another_protocol_is_refused(monkeypatch):
    monkeypatch.setattr("starling._engine._PROTOCOL", 2)
    with pytest.raises(starling.Refused, match="do not match"):
        Engine(SMALL).wait()


def test_a_binary_from_before_the_package_is_refused(tmp_path, monkeypatch):
    fake_binary(tmp_path, monkeypatch, "echo 'starling: unknown flag: --attached' >&2; exit 2")
    with pytest.raises(starling.Refused, match="do not match"):
        Engine(SMALL).wait()


def test_a_missing_binary_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(starling.Error, match="none called `starling` on the PATH"):
        Engine(SMALL)


def test_a_process_left_behind_does_not_hold_up_the_end(tmp_path, monkeypatch):
    # The leftover holds stderr until stdin is closed, which comes after the end.
    fake_binary(tmp_path, monkeypatch, "exec 3<&0; cat <&3 >/dev/null & echo last words >&2; exit 7")
    with pytest.raises(starling.Error, match="status 7: last words"):
        Engine(SMALL).wait()


def test_workers_find_this_interpreter_and_package(tmp_path, monkeypatch, capsys):
    report = "import starling, sys; print(sys.executable, starling.__file__, file=sys.stderr)"
    fake_binary(tmp_path, monkeypatch, f'cd /; "$STARLING_PYTHON" -c "{report}"')
    monkeypatch.delenv("PYTHONPATH")
    with pytest.raises(starling.Error):
        Engine(SMALL).wait()
    assert capsys.readouterr().err == f"{sys.executable} {Path(starling.__file__)}\n"
