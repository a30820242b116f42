"""data.validation, eval.train and eval.average with a Python learner."""

import pytest
import torch
from runs import hashes, log, run, starling, weights, write_task
from safetensors.torch import load_file

CODE = """
from safetensors.torch import save_file

class make:
    def __init__(self, node):
        self.node = node
        self.data = node.data()
        self.model = nn.Sequential(nn.Dropout(0.1), nn.Linear(2, 2))
        self.model.register_buffer("mask", torch.tensor([True, False]))
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.5, momentum=0.5)
        self.keep(*self.data.train)
        self.keep(*self.data.test)

    def keep(self, inputs, labels):
        path = f"{self.node.options['folder']}/{self.node.id}-{len(labels)}.safetensors"
        save_file({"inputs": inputs.clone(), "labels": labels.clone()}, path)

    def train(self, round):
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(self.data.train[0]), self.data.train[1])
        loss.backward()
        self.optimizer.step()
        return {"loss": loss}

    def evaluate(self):
        return self.evaluate_on(*self.data.test)

    def evaluate_on(self, inputs, labels):
        self.keep(inputs, labels)
        return {"loss": nn.functional.cross_entropy(self.model(inputs), labels)}
"""
# The sizes of the sets, by which the learner names its copies of them.
TEST, VALIDATION, SHARD = 24, 36, 20


@pytest.fixture
def sets(tmp_path):
    rows = [f"{i**1.5:.2f},{i * 7 % 11},{i // 60}\n" for i in range(120)]
    (tmp_path / "t.csv").write_text("x,y,class\n" + "".join(rows))
    return [
        write_task(tmp_path, CODE),
        f"python.options.folder={tmp_path}",
        f"data.path={tmp_path / 't.csv'}",
        "data.validation=0.375",
        "data.partition=contiguous",
        "nodes=3",
    ]


def loss_of(state, samples):
    logits = samples["inputs"] @ state["1.weight"].T + state["1.bias"]
    return pytest.approx(torch.nn.functional.cross_entropy(logits, samples["labels"]).item(), rel=1e-5)


def test_gossip_scores_the_other_samples_and_the_mean_model(tmp_path, sets):
    out = tmp_path / "run"
    sets += ["graph.kind=star", "eval.every=1"]
    result = run(out, *sets, "eval.train=true", "eval.average=true", "python.workers=2")
    validation = load_file(tmp_path / f"0-{VALIDATION}.safetensors")
    models = [weights(out, node) for node in range(3)]
    for node, model in enumerate(models):
        shard = load_file(tmp_path / f"{node}-{SHARD}.safetensors")
        assert not set(shard["inputs"][:, 0].tolist()) & set(validation["inputs"][:, 0].tolist())
        metrics = log(out, node)[-1]["metrics"]
        assert metrics["shard_loss"] == loss_of(model, shard)
        assert metrics["validation_loss"] == loss_of(model, validation)

    mean = {name: sum(model[name] for model in models) / 3 for name in ("1.weight", "1.bias")}
    torch.testing.assert_close(load_file(out / "average.safetensors"), {**mean, "mask": models[0]["mask"]})
    assert result["metrics"]["average_loss"] == loss_of(mean, load_file(tmp_path / f"0-{TEST}.safetensors"))
    assert result["metrics"]["average_validation_loss"] == loss_of(mean, validation)
    assert hashes(result) == hashes(run(tmp_path / "plain", *sets))


def test_clients_validate_the_global_model(tmp_path, sets):
    result = run(tmp_path / "run", *sets, "mode=fedavg")
    validation = load_file(tmp_path / f"2-{VALIDATION}.safetensors")
    assert result["metrics"]["validation_loss"] == loss_of(weights(tmp_path / "run", "coordinator"), validation)


def test_a_learner_that_cannot_score_other_samples_is_refused(tmp_path):
    refusal = starling("check", write_task(tmp_path), "data.validation=0.1", status=2).stderr
    assert "data.validation scores samples" in refusal and "node.data()" in refusal
    code = """
    def make(node):
        node.data()
        return Learner(node)
    """
    refusal = starling("check", write_task(tmp_path, code), "eval.train=true", status=2).stderr
    assert "eval.train needs a method evaluate_on" in refusal
