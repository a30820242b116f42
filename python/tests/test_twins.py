"""Runs against simulations in plain PyTorch, which use nothing of Starling's."""

import importlib.util
from types import SimpleNamespace

import pytest
import torch
from runs import TASKS, log, run, task, weights

ROUNDS = 10
# What the simulations average. The tied head.weight comes with embed.weight.
AVERAGED = ["position", "embed.weight", "hidden.weight", "hidden.bias", "head.bias"] + [
    f"norm.{name}" for name in ("weight", "bias", "running_mean", "running_var")
]


def imported(name):
    spec = importlib.util.spec_from_file_location(name, TASKS / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def mixed_learners(count):
    learners = []
    for node in range(count):
        torch.manual_seed(1)
        learners.append(imported("mixed").Learner(node))
    return learners


def snapshot(learner):
    return {name: learner.model.state_dict()[name].clone() for name in AVERAGED}


def blend(snapshots, shares):
    return {name: sum(share * s[name] for s, share in zip(snapshots, shares, strict=True)) for name in AVERAGED}


def assign(learner, values):
    for name, value in values.items():
        learner.model.state_dict()[name].copy_(value)


def assert_alike(actual, expected):
    torch.testing.assert_close(actual, dict(expected), atol=1e-4, rtol=0)


def simulate_gossip():
    """Node 0 has three neighbours, 1 and 2 have two, and 3 has one. A weight is 1 / (1 + the larger degree)."""
    shares = [[1 / 4] * 4, [1 / 4, 5 / 12, 1 / 3, 0], [1 / 4, 1 / 3, 5 / 12, 0], [1 / 4, 0, 0, 3 / 4]]
    learners = mixed_learners(4)
    for round in range(ROUNDS):
        for learner in learners:
            learner.train(round)
        trained = [snapshot(learner) for learner in learners]
        for learner, own in zip(learners, shares, strict=True):
            assign(learner, blend(trained, own))
    return learners


def run_gossip(tmp_path, **options):
    graph = tmp_path / "graph.edges"
    graph.write_text("4\n0 1\n0 2\n0 3\n1 2\n")
    return run(
        tmp_path / "run",
        task("mixed"),
        "nodes=4",
        f"rounds={ROUNDS}",
        f"graph.file={graph}",
        "python.workers=2",
        **options,
    )


def test_gossip_matches_a_simulation(tmp_path):
    result = run_gossip(tmp_path)
    untrained = snapshot(mixed_learners(1)[0])
    losses = []
    for node, learner in enumerate(simulate_gossip()):
        assert_alike(weights(tmp_path / "run", node), learner.model.state_dict())
        assert (snapshot(learner)["embed.weight"] - untrained["embed.weight"]).abs().max() > 0.1
        learner.model.eval()
        losses.append(learner.evaluate()["loss"].item())
        assert result["nodes"][node]["metrics"]["loss"] == pytest.approx(losses[-1], abs=1e-4)
    pooled = sum(loss * samples for loss, samples in zip(losses, (8, 13, 18, 23), strict=True)) / 62
    assert result["metrics"]["loss"] == pytest.approx(pooled, abs=1e-4)
    # Neither the frozen layer, nor the tied weight a second time, nor the mask is in a message.
    values = sum(tensor.numel() for tensor in untrained.values())
    assert result["bytes_sent"] / (ROUNDS * 8) == pytest.approx(4 * values, abs=20)


def test_fedavg_matches_a_simulation(tmp_path):
    result = run(tmp_path, task("mixed"), "mode=fedavg", "nodes=3", f"rounds={ROUNDS}", "eval.every=3")
    learners = mixed_learners(3)
    shares = [samples / 39 for samples in (8, 13, 18)]
    server = mixed_learners(1)[0]
    for round in range(ROUNDS):
        losses = []
        for learner in learners:
            assign(learner, snapshot(server))
            learner.optimizer.state.clear()
            losses.append(learner.train(round)["loss"].item())
        assign(server, blend([snapshot(learner) for learner in learners], shares))
    assert_alike(weights(tmp_path, "coordinator"), server.model.state_dict())

    perplexity = 0
    for learner, share in zip(learners, shares, strict=True):
        assign(learner, snapshot(server))
        learner.model.eval()
        perplexity += share * learner.evaluate()["perplexity"].item()
    assert result["metrics"]["perplexity"] == pytest.approx(perplexity, abs=1e-4)
    # The metrics from training have the weights 1, 2 and 3.
    assert result["metrics"]["train_place"] == pytest.approx(8 / 6)
    assert log(tmp_path, "coordinator")[-1]["train_loss"] == pytest.approx(
        (losses[0] + 2 * losses[1] + 3 * losses[2]) / 6, abs=1e-4
    )


def test_scalefl_matches_a_simulation(tmp_path):
    widths = [0.25, 0.5, 0.75, 1.0]
    levels = [0, 1, 1, 3]  # so level 2 needs a stand-in
    sets = ["mode=scalefl", "nodes=4", "rounds=3", f"federated.widths={widths}", f"federated.levels={levels}"]
    result = run(tmp_path, task("nested"), *sets)

    def make(node, level):
        torch.manual_seed(1)
        return imported("nested").Learner(SimpleNamespace(id=node, level=level, width=widths[level]))

    def corner(tensor, shape):
        return tensor[tuple(slice(n) for n in shape)]

    whole = {name: value for level in range(4) for name, value in make(0, level).model.state_dict().items()}
    for round in range(3):
        sums = {name: torch.zeros_like(value) for name, value in whole.items()}
        counts = {name: torch.zeros_like(value) for name, value in whole.items()}
        for node, level in enumerate(levels):
            learner = make(node, level)
            own = learner.model.state_dict()
            learner.model.load_state_dict({name: corner(whole[name], value.shape) for name, value in own.items()})
            learner.train(round)
            for name, value in own.items():
                corner(sums[name], value.shape).add_(value)
                corner(counts[name], value.shape).add_(1)
        whole = {name: torch.where(counts[name] > 0, sums[name] / counts[name], whole[name]) for name in whole}

    for level in range(4):
        expected = {name: corner(whole[name], value.shape) for name, value in make(0, level).model.state_dict().items()}
        assert_alike(weights(tmp_path, "coordinator", f"level-{level}"), expected)
    assert result["accuracy_mean"] == 30  # of the largest level
    assert result["metrics"]["level_1_accuracy"] == 15
    assert result["metrics"]["level_1_mean"] == pytest.approx(whole["cube"][:2, :2, :2].mean().item(), abs=1e-5)
