import pytest
import torch
from runs import hashes, run, starling, task, weights
from test_twins import run_gossip, simulate_gossip

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_gossip_on_a_gpu_matches_a_simulation_on_the_cpu(tmp_path):
    assert " on cuda;" in starling("check", task("mixed")).stdout
    run_gossip(tmp_path)
    for node, learner in enumerate(simulate_gossip()):
        torch.testing.assert_close(weights(tmp_path / "run", node), dict(learner.model.state_dict()), atol=1e-3, rtol=0)


def test_a_run_on_a_gpu_resumes_to_the_same_bits(tmp_path):
    sets = [task("noisy"), "sharing.strategy=delta"]
    unbroken = run(tmp_path / "unbroken", *sets, "rounds=8")
    run(tmp_path / "resumed", *sets, "rounds=4")
    assert hashes(run(tmp_path / "resumed", *sets, "rounds=8", flags=["--resume"])) == hashes(unbroken)
