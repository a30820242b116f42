"""Python learners under a robust rule and under secure aggregation."""

import pytest
from runs import run, weights, write_task

# Each node's training adds its own amount to every weight, and node 3's is far from the others'.
STEPS = """
class Learner(Learner):
    def __init__(self, node):
        super().__init__(node)
        nn.init.zeros_(self.model.weight)

    def train(self, round):
        self.model.weight.data += [1.0, 2.0, 4.0, 50.0, 3.0][self.node.id]
        return {"loss": float(self.node.id)}

make = Learner
"""


@pytest.mark.parametrize(
    ("keys", "node", "wanted"),
    [
        # Node 0 is 1, 2, 3 and 49 away from the others. The weight of the one that it drops goes to itself.
        (["graph.kind=full", "robust.rule=filter", "robust.tolerance=2"], 0, (1 + 2 + 4 + 1 + 3) / 5),
        # The liar sends -50, which takes the median down from 3.
        (["mode=fedavg", "robust.rule=median", "faults.liars=[3]", "faults.attack=flip"], "coordinator", 2),
    ],
)
def test_a_rule_leaves_out_a_far_model(tmp_path, keys, node, wanted):
    result = run(tmp_path / "run", write_task(tmp_path, STEPS), "nodes=5", "rounds=1", *keys)
    assert weights(tmp_path / "run", node)["weight"].flatten().tolist() == pytest.approx([wanted] * 6)
    assert result.get("coordinator", result["nodes"][0])["left_out"]["3"] == 1


def test_a_secure_sum_gives_the_mean_change_and_the_mean_loss(tmp_path):
    keys = ["nodes=5", "rounds=1", "mode=fedavg", "federated.secure=true"]
    result = run(tmp_path / "run", write_task(tmp_path, STEPS), *keys)
    assert weights(tmp_path / "run", "coordinator")["weight"].flatten().tolist() == pytest.approx([12] * 6)
    assert result["coordinator"]["train_loss"] == pytest.approx(2)
    assert not any("train_loss" in node for node in result["nodes"])
