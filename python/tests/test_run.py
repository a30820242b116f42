"""starling.run, and its display."""

import io
import os
import signal
import subprocess
import sys

import pytest

import starling
from starling._display import Display
from starling._engine import Progress

SMALL = {"nodes": 2, "graph.kind": "full", "model.name": "linear", "network.transport": "memory", "rounds": 3}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_run_needs_no_other_package(tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["pandas", "tqdm", "torch", "numpy"]))  # importing these now fails
sys.stderr.isatty = lambda: True
import starling
run = starling.run({SMALL}, sys.argv[1])
print(run)
run.metrics
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert f"{tmp_path}: complete, 3 rounds, accuracy" in done.stdout
    assert "round 3/3  accuracy" in done.stderr
    assert done.stderr.endswith("ImportError: Starling's data frames need pandas; run `pip install pandas`\n")


def test_progress_can_be_turned_off(tmp_path, capsys):
    assert starling.run("quickstart", tmp_path, overrides=SMALL, progress=False).summary["rounds"] == 3
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "sent, last_words", [(signal.SIGINT, "starling.Interrupted: interrupted"), (signal.SIGTERM, "the handler's exit")]
)
def test_a_signal_to_the_script_saves_the_run_before_it_goes_on(tmp_path, sent, last_words):
    script = f"""
import signal, sys, starling
signal.signal(signal.SIGTERM, lambda *_: sys.exit("the handler's exit"))
try:
    starling.run({SMALL}, sys.argv[1], overrides={{"rounds": 100_000_000}})
finally:
    print(starling.load(sys.argv[1]).status)
"""
    command = [sys.executable, "-c", script, tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as child:
        assert child.stderr.readline().startswith("round ")
        os.killpg(child.pid, sent)  # as a terminal and a notebook do
        stdout, stderr = child.communicate()
    assert stdout == "interrupted\n"
    assert last_words in stderr.splitlines()[-1]


def test_a_folder_is_used_again_only_to_resume(tmp_path):
    first = starling.run(SMALL, tmp_path, resume=True)
    with pytest.raises(starling.Refused, match="earlier run.*--resume is resume=True and --out is out="):
        starling.run(SMALL, tmp_path)
    assert starling.run(SMALL, tmp_path, resume=True).summary == first.summary


def test_machines_are_left_out_only_of_a_resume(tmp_path):
    with pytest.raises(starling.Refused, match="needs --resume.*--without is without="):
        starling.run(SMALL, tmp_path, without=[1])


def test_output_does_not_run_into_the_bar(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    display = Display()
    display.progress(Progress(4, 10, "rounds", 0, {}))
    display.output("half a ")
    display.progress(Progress(10, 10, "rounds", 999_700, {"loss": 0.5, "train_a": 1.0, "z": 2.0, "y\n": 3.0}))
    display.output("line\nno newline")
    display.close()
    visible = [line.rpartition("\r")[2] for line in terminal.getvalue().split("\n")]
    assert (visible[0], visible[2]) == ("half a line", "no newline")
    assert "10/10" in visible[1]
    assert "loss 0.5  'y\\n' 3  z 2  sent 1 MB" in visible[1]
