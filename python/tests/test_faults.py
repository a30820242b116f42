"""Each thing that can go wrong has its own message, and leaves nothing behind."""

import os
import signal
import sys
import venv
from pathlib import Path

import pytest
from runs import (
    await_exit,
    cluster,
    command,
    descendants,
    finish,
    read_until,
    run,
    starling,
    start,
    summary,
    write_task,
)


def test_an_exception_shows_the_traceback_and_keeps_the_checkpoints(tmp_path):
    code = """
    class make(Learner):
        def train(self, round):
            if (self.node.id, round) == (1, {round}):
                raise KeyError("no such column")
    """
    sets = ["rounds=8", "log.checkpoint_every=2"]
    out = tmp_path / "run"
    failed = starling("run", write_task(tmp_path, code.format(round=5)), *sets, out=out, status=1).stderr
    assert "node 1 failed in round 6 (train was given round 5" in failed
    assert f'File "{tmp_path / "task.py"}", line 21, in train' in failed
    assert "KeyError: 'no such column'" in failed
    assert "_worker.py" not in failed
    assert summary(out)["status"] == "failed"

    mended = starling("run", write_task(tmp_path, code.format(round=-1)), *sets, out=out, flags=["--resume"])
    assert "resuming after round 4" in mended.stderr


def test_printing_and_reading_are_harmless(tmp_path):
    code = """
    print("importing")
    class make(Learner):
        def train(self, round):
            os.write(1, b"\\xff\\x00" * 100_000)
            os.system("echo from a child")
            assert sys.stdin.read() == ""
    """
    done = starling("run", write_task(tmp_path, code), out=tmp_path / "run", errors="replace")
    assert done.stdout.startswith("status    complete")
    assert done.stderr.count("from a child") == 4


def test_a_missing_interpreter_is_named(tmp_path):
    refused = starling("check", write_task(tmp_path), "python.interpreter=python0", status=2).stderr
    assert 'the Python interpreter "python0" was not found' in refused


def test_missing_packages_are_named(tmp_path):
    venv.create(tmp_path / "bare")
    sets = [write_task(tmp_path), "python.interpreter=bare/bin/python"]
    refused = starling("check", *sets, status=2, cwd=tmp_path, env={**os.environ, "PYTHONPATH": ""}).stderr
    assert (
        f"{tmp_path}/bare/bin/python cannot run a learner: it lacks starling-learn, torch, numpy, safetensors"
        in refused
    )


def changed(change):
    return f"def make(node):\n    learner = Learner(node)\n    {change}\n    return learner"


@pytest.mark.parametrize(
    ("code", "sets", "message"),
    [
        ("import scipi", [], f"Install scipi for {Path(sys.executable).parent}"),
        (
            "import starling; starling.run({'rounds': 1}, os.path.dirname(__file__) + '/inner')",
            [],
            "put that under `if",
        ),
        ("one = nn.Linear(1, 1)\n" + changed("learner.model.part = one"), [], "the same tensor as part.weight"),
        ("one = nn.Module()\n" + changed("one.new = learner.model; learner.model = one"), [], "has replaced new in"),
        ("def make(:", [], "SyntaxError"),
        ("del make; maker = Learner", [], "defines nothing named make; did you mean maker?"),
        ("", ["python.learner=task.py"], 'names a function in a file or a module, as in "task.py:make"'),
        ("", ["python.learner=peer", "nodes=1"], "run that script, and not this config"),
        ("", ["mode=coded-train", "nodes=4"], "a Python learner can run under gossip, fedavg and scalefl"),
        ("", ["python.private=wieght"], '"wieght", which matches no tensor; these would be shared: weight, bias'),
        ("def make(node): return nn.Linear(1, 1)", [], "needs an attribute `model`"),
        (
            changed("learner.model = nn.Linear(3 + node.id, 2)"),
            [],
            "the shape of weight is 2×3 on node 0 and 2×4 on node 1",
        ),
        (changed("learner.model.bias.requires_grad_(False).data += node.id"), [], "bias has other values on node 1"),
        (
            changed("learner.state_dict = learner.load_state_dict = lambda: {'f': sys.stdin}"),
            [],
            "state_dict()['f'] is a",
        ),
        (changed("node.partition([0])"), [], "1 training samples cannot be divided among 2 nodes"),
        (
            changed("learner.model = nn.Linear(int(2 / node.width), 2)"),
            ["mode=scalefl", "federated.widths=0.5,1"],
            "the shape of weight is 2×4 at level 0 and 2×2 at level 1",
        ),
    ],
)
def test_a_wrong_learner_is_refused(tmp_path, code, sets, message):
    assert message in starling("run", write_task(tmp_path, code), *sets, out=tmp_path / "run", status=2).stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("os._exit(7)", "exit status 7"),
        (
            "os.fork() == 0 and __import__('signal').pause(); os.kill(os.getpid(), 9)",
            "signal: killed); it may have run out",
        ),
        ("return 0.5", "train must return a dict of numbers"),
        (
            "return {'loss': float('nan')}",
            "diverged in round 1: its model or loss is NaN or infinite; try a lower learning",
        ),
    ],
)
def test_a_round_that_goes_wrong_fails_the_run(tmp_path, statement, message):
    learner = write_task(tmp_path, f"class make(Learner):\n    def train(self, round): {statement}")
    assert message in starling("run", learner, out=tmp_path / "run", status=1).stderr


def test_machines_with_other_shapes_name_the_tensor(tmp_path):
    sets = [write_task(tmp_path, changed("learner.model = nn.Linear(3 + node.id, 2)")), *cluster(tmp_path, 2)]
    machines = [start(command("run", *sets, out=tmp_path / "run", flags=[f"--machine={m}"])) for m in range(2)]
    assert "the shape of weight is 2×3 here and 2×4 there" in finish(machines[0], 2)
    finish(machines[1], 2)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc and /dev/shm")
def test_nothing_outlives_a_killed_run(tmp_path):
    code = """
    import ctypes, subprocess
    from multiprocessing.shared_memory import SharedMemory
    class make(Learner):
        def train(self, round):
            child = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"])
            memory = SharedMemory(create=True, size=8)
            print("stuck", memory.name)
            ctypes.PyDLL(None).sleep(1000)  # with the interpreter's lock
    """
    process = start(command("run", write_task(tmp_path, code), "nodes=1", out=tmp_path / "run"))
    memory = Path("/dev/shm") / read_until(process, "stuck").split()[1]
    assert memory.exists()
    assert "/memfd:starling" in Path(f"/proc/{process.pid}/maps").read_text()  # which has no name to outlive it
    others = descendants(process)
    process.kill()
    finish(process, -signal.SIGKILL)
    await_exit(others)
    assert not memory.exists()


@pytest.mark.parametrize(("number", "loaders"), [(signal.SIGTERM, 0), (signal.SIGUSR1, 1)])
def test_a_schedulers_signal_to_every_process_saves_the_run(tmp_path, number, loaders):
    code = """
    class make(Learner):
        def train(self, round):
            print("training")
            assert len(list(loader)) == 2
    loader = torch.utils.data.DataLoader(range(2), num_workers={loaders}, persistent_workers={loaders} > 0)
    """
    learner = write_task(tmp_path, code.format(loaders=loaders))
    out = tmp_path / "run"
    process = start(command("run", learner, "rounds=1000000", "network.latency=10ms", out=out))
    for _ in range(2):  # by the second, the loader has its process
        read_until(process, "training")
    others = descendants(process)
    for each in [*others, process]:
        each.send_signal(number)
    finish(process, 130)
    await_exit(others)
    assert (out / "nodes" / "1" / f"checkpoint-{summary(out)['rounds']}.bin").exists()


def test_eval_says_that_it_cannot_run_a_python_model(tmp_path):
    run(tmp_path / "run", write_task(tmp_path))
    process = start(["starling", "eval", tmp_path / "run/nodes/0/model.safetensors"])
    assert "task.py:make" in finish(process, 2)
