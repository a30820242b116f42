"""Python learners without the barrier, and on the virtual clock."""

import signal

from runs import command, finish, hashes, log, read_until, run, start, summary, task
from test_peer import machines_of, script


def test_a_run_without_the_barrier_resumes_to_the_same_bits_on_the_virtual_clock(tmp_path):
    sets = [
        task("noisy"),
        *["nodes=3", "rounds=100000", "duration=15s", "eval.every=0", "network.clock=virtual", "network.latency=20ms"],
        *["sharing.synchronous=false", "sharing.strategy=delta", "sharing.correction=0.05", "faults.slow=0.3"],
    ]
    unbroken = run(tmp_path / "unbroken", *sets)
    assert sorted(node["rounds"] for node in unbroken["nodes"]) == [15, 150, 150]

    broken = start(command("run", *sets, out=tmp_path / "broken"))
    read_until(broken, "round")
    broken.send_signal(signal.SIGINT)
    broken.communicate()
    assert hashes(run(tmp_path / "broken", *sets, flags=["--resume"])) == hashes(unbroken)


def test_scripts_without_the_barrier_end_when_the_time_is_up(tmp_path):
    config = {"rounds": 100000, "duration": "300ms", "sharing.synchronous": False, **machines_of(tmp_path)}
    for process in [script(tmp_path, config, machine) for machine in range(2)]:
        finish(process)
    result = summary(tmp_path / "run")
    assert (result["status"], result["time_up"]) == ("complete", True)
    for node in result["nodes"]:
        lines = log(tmp_path / "run", node["id"])
        assert len(lines) == node["rounds"]
        assert any(line.get("staleness") for line in lines)
        assert (tmp_path / f"final-{node['id']}").exists()
