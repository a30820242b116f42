"""What a learner is told, and what becomes of what it reports."""

import csv
import json
import os
import subprocess

import pytest
import torch
from runs import TASKS, hashes, log, run, starling, summary, task, weights, write_task
from safetensors.torch import save_file


def test_a_learner_is_found_by_file_or_by_module(tmp_path):
    (tmp_path / "project").mkdir()
    write_task(tmp_path / "project", "import neighbour")
    (tmp_path / "project" / "neighbour.py").write_text("")
    (tmp_path / "project" / "run.toml").write_text('nodes = 1\n[python]\nlearner = "task.py:make"\n')
    by_file = subprocess.run(["starling", "check", "project/run.toml"], cwd=tmp_path, capture_output=True, text=True)
    assert "Linear, 8 shared parameters" in by_file.stdout, by_file.stderr
    assert "Linear, 8 shared" in starling("check", "python.learner=task:make", cwd=tmp_path / "project").stdout


def test_options_keep_their_types(tmp_path):
    learner = write_task(tmp_path, "def make(node): print(node.options); return Learner(node)")
    options = 'python.options={whole = 1, real = 1.0, far = -inf, text = "é\\"", list = [1, 0.5], deep = {on = true}}'
    printed = starling("check", learner, options, "python.options.deep.rate=1e-3").stderr
    expected = {
        "deep": {"on": True, "rate": 0.001},
        "far": -torch.inf,
        "list": [1, 0.5],
        "real": 1.0,
        "text": 'é"',
        "whole": 1,
    }
    assert printed.splitlines()[0] == str(expected)


RANDOM = """
import random, numpy
class make(Learner):
    def draws(self):
        return {"torch": torch.rand(()), "numpy": numpy.random.rand(), "random": random.random()}
    def train(self, round):
        self.model.weight.data += torch.randn(2, 3)
        return {**self.draws(), "pid": os.getpid(), "threads": torch.get_num_threads()}
    evaluate = draws
"""


def test_workers_are_processes_and_change_no_bit(tmp_path):
    results = {}
    for workers in (1, 3):
        out = tmp_path / str(workers)
        results[workers] = run(
            out, write_task(tmp_path, RANDOM), "nodes=4", "eval.every=1", f"python.workers={workers}"
        )
        assert len({node["metrics"].pop("train_pid") for node in results[workers]["nodes"]}) == workers
    assert hashes(results[1]) == hashes(results[3])
    assert [node["metrics"] for node in results[1]["nodes"]] == [node["metrics"] for node in results[3]["nodes"]]
    names = [prefix + name for prefix in ("", "train_") for name in ("torch", "numpy", "random")]
    draws = [line["metrics"][name] for node in range(4) for line in log(tmp_path / "1", node) for name in names]
    assert len(set(draws)) == 4 * 2 * 6


def test_threads_are_one_unless_set(tmp_path):
    learner = write_task(tmp_path, RANDOM)
    assert run(tmp_path / "a", learner, env={**os.environ, "OMP_NUM_THREADS": "2"})["metrics"]["train_threads"] == 1
    assert run(tmp_path / "b", learner, "python.threads=2")["metrics"]["train_threads"] == 2


@pytest.mark.parametrize("mode", ["gossip", "fedavg"])
def test_private_tensors_stay_with_their_node(tmp_path, mode):
    code = """
    class make(Learner):
        def __init__(self, node):
            self.node = node
            self.model = nn.ModuleDict({"item": nn.Linear(1, 1), "user": nn.Embedding(2 + node.id, 1)})
            for parameter in self.model.parameters():
                nn.init.zeros_(parameter)
        def train(self, round):
            for parameter in self.model.parameters():
                parameter.data += 1 + self.node.id
    """
    run(tmp_path / "run", write_task(tmp_path, code), f"mode={mode}", "python.private=user")
    for node in range(2):
        own = weights(tmp_path / "run", node)
        assert own["item.weight"].tolist() == [[3]]
        assert own["user.weight"].tolist() == [[2 + 2 * node]] * (2 + node)
    if mode == "fedavg":
        assert weights(tmp_path / "run", "coordinator").keys() == {"item.weight", "item.bias"}


def test_partition_and_data_give_the_shards_of_a_built_in_model(tmp_path):
    sets = ["nodes=3", "rounds=1", "data.partition=dirichlet", "model.name=linear"]
    native = run(tmp_path / "native", *sets)
    code = """
    import gzip, json, numpy
    def make(node):
        labels = numpy.frombuffer(gzip.open(node.options["labels"]).read()[8:], numpy.uint8)
        images, own = node.data().train
        assert images.shape[1:] == (1, 28, 28) and images.min() == -1 and len(node.data().test[1]) == 1000
        assert labels[node.partition([f"class {label}" for label in labels])].tolist() == own.tolist()
        print(json.dumps(own.bincount(minlength=10).tolist()))
        return Learner(node)
    """
    labels = os.path.join(os.path.dirname(__file__), "../../datasets/fashion-mini/train-labels-idx1-ubyte.gz")
    printed = starling("check", write_task(tmp_path, code), *sets, f"python.options.labels={labels}").stderr
    assert [json.loads(line) for line in printed.splitlines()] == [node["labels"] for node in native["nodes"]]


def test_data_gives_a_regressions_scaled_targets(tmp_path):
    (tmp_path / "t.csv").write_text("x,cost\n" + "".join(f"{x % 9},{500 + 3 * (x % 9)}\n" for x in range(50)))
    code = """
    def make(node):
        data = node.data()
        assert data.classes == [] and (len(data.train[0]), len(data.test[0])) == (20, 10)
        assert data.train[1].abs().max() < 2
        for x, y in (data.train, data.test):
            torch.testing.assert_close(y * data.target["std"] + data.target["mean"], 500 + 3 * x)
        print("checked", node.id)
        return Learner(node)
    """
    sets = [f"data.path={tmp_path / 't.csv'}", "data.task=regression", "data.mean=0", "data.std=1"]
    assert "checked 1" in starling("check", write_task(tmp_path, code), *sets).stderr


def test_gossip_weighs_learners_by_the_samples_that_they_state(tmp_path):
    code = """
    class make(Learner):
        def __init__(self, node):
            super().__init__(node)
            self.samples = (30, 10)[node.id]
        def train(self, round):
            self.model.bias.data.fill_(self.node.id)
    """
    weighted = ["sharing.weighting=samples", "rounds=1"]
    assert "counts as one sample" in starling("check", write_task(tmp_path), *weighted).stdout
    done = starling("run", write_task(tmp_path, code), *weighted, out=tmp_path / "run")
    assert "counts as one sample" not in done.stderr
    # The larger node gives the other (10/30)/2, and the smaller one gives 1/2.
    assert [weights(tmp_path / "run", node)["bias"][0].item() for node in range(2)] == pytest.approx([1 / 6, 1 / 2])


def test_class_weights_are_refused_by_name(tmp_path):
    learner = write_task(tmp_path)
    for weights_of_classes in ("balanced", "1,2"):
        said = starling("check", learner, f"train.class_weights={weights_of_classes}", status=2).stderr
        assert "train.class_weights is for the built-in models" in said
    starling("check", learner, "train.class_weights=none")


def test_check_says_what_is_shared_and_what_is_ignored():
    printed = starling("check", task("mixed"), "python.private=hidden.b*", "train.lr=0.5").stdout
    lines = dict(line.split(maxsplit=1) for line in printed.splitlines())
    assert (
        lines["shared"] == "97 values, trained and sent: embed.weight, norm.weight, norm.bias, hidden.weight, head.bias"
    )
    assert lines["buffers"].endswith(": position, norm.running_mean, norm.running_var")
    assert lines["frozen"].endswith(": fixed.weight, fixed.bias")
    assert lines["private"].endswith(": hidden.bias")
    assert lines["local"].endswith(": mask, seen, norm.num_batches_tracked")
    assert lines["tied"].endswith(": head.weight = embed.weight")
    assert "no effect: train.lr;" in lines["note"]


def test_the_size_limit_counts_only_what_is_shared(tmp_path):
    code = """
    def make(node):
        learner = Learner(node)
        base = torch.empty(2**27 + 1, dtype=torch.bfloat16).zero_()
        learner.model.base = nn.Parameter(base, requires_grad=node.options["trained"])
        return learner
    """
    sets = [write_task(tmp_path, code), "nodes=1"]
    assert "134,217,729 values, not sent" in starling("check", *sets, "python.options.trained=false").stdout
    assert "over the limit" in starling("check", *sets, "python.options.trained=true", status=2).stderr


def test_nodes_that_make_other_initial_values_start_from_the_first(tmp_path):
    learner = write_task(tmp_path, "def make(node): torch.manual_seed(node.id); return Learner(node)")
    done = starling("run", learner, "sharing.strategy=delta", out=tmp_path / "run")
    assert "make gave node 1 another weight than node 0" in done.stderr
    torch.manual_seed(0)
    assert torch.equal(weights(tmp_path / "run", 1)["weight"], torch.nn.Linear(3, 2).weight)


def test_a_compiled_half_precision_model_starts_from_a_file_and_keeps_its_names(tmp_path):
    code = """
    class make(Learner):
        def __init__(self, node):
            self.model = torch.compile(nn.Linear(3, 2).bfloat16(), backend="eager")
            self.step = 2.0 * node.id
        def train(self, round):
            self.model.weight.data += self.step
            return {"loss": self.model(torch.ones(3).bfloat16()).sum()}
    """
    save_file({"weight": torch.ones(2, 3), "bias": torch.zeros(2)}, tmp_path / "init.safetensors")
    run(tmp_path / "run", write_task(tmp_path, code), f"model.init={tmp_path / 'init.safetensors'}")
    expected = {"weight": torch.full((2, 3), 3.0).bfloat16(), "bias": torch.zeros(2).bfloat16()}
    torch.testing.assert_close(weights(tmp_path / "run", 0), expected, atol=0, rtol=0)


@pytest.mark.parametrize("prefix", ["_orig_mod.module.", "net._fsdp_wrapped_module."])
def test_a_file_of_a_wrapped_model_is_taken_as_the_start(tmp_path, prefix):
    start = {"weight": torch.arange(6.0).view(2, 3), "bias": torch.tensor([7.0, 8.0])}
    save_file({prefix + name: value.half() for name, value in start.items()}, tmp_path / "init.safetensors")
    run(tmp_path / "run", write_task(tmp_path), "nodes=1", f"model.init={tmp_path / 'init.safetensors'}")
    torch.testing.assert_close(weights(tmp_path / "run", 0), start)


def test_a_file_of_two_models_is_refused(tmp_path):
    both = torch.nn.ModuleDict({"student": torch.nn.Linear(3, 2), "teacher": torch.nn.Linear(3, 2)}).state_dict()
    save_file(both, tmp_path / "init.safetensors")
    done = starling("check", write_task(tmp_path), f"model.init={tmp_path / 'init.safetensors'}", status=2)
    assert "the tensor weight is missing" in done.stderr


def test_a_sweep_compares_strategies_and_shows_the_learners_metrics(tmp_path):
    strategies = "topk,wavelet,choco"
    flags = [f"--vary=sharing.strategy={strategies}"]
    done = starling("sweep", task("mixed"), "rounds=6", "eval.every=1", out=tmp_path, flags=flags)
    assert "perplexity" in done.stdout
    assert "round 6/6  loss" in done.stderr and "perplexity" in done.stderr
    assert "perplexity against rounds" in (tmp_path / "report.html").read_text()
    with open(tmp_path / "results.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["sharing.strategy"] for row in rows] == strategies.split(",")
    for row in rows:
        out = tmp_path / f"sharing.strategy={row['sharing.strategy']}" / "seed-1"
        assert float(row["metrics.perplexity_mean"]) == pytest.approx(summary(out)["metrics"]["perplexity"])
        assert log(out, 0)[-1]["loss"] < log(out, 0)[0]["loss"]


def test_a_coordinators_file_has_nothing_that_a_client_has_learnt_alone(tmp_path):
    code = """
    class make(Learner):
        def __init__(self, node):
            self.model = nn.Linear(3, 2)
            self.model.bias.requires_grad_(False)
            self.model.register_buffer("memory", None)
            self.model.register_buffer("count", torch.tensor(0))
        def train(self, round):
            self.model.memory = torch.ones(2)
            self.model.bias.data += 1
            self.model.count += 1
    """
    run(tmp_path / "run", write_task(tmp_path, code), "mode=fedavg")
    published = weights(tmp_path / "run", "coordinator")
    assert published.keys() == {"weight", "count"} and published["count"] == 0


def test_scalefl_starts_from_its_own_model_file(tmp_path):
    sets = [task("nested"), "mode=scalefl", "federated.widths=0.5,1"]
    run(tmp_path / "first", *sets)
    (tmp_path / "still.py").write_text("import nested\nclass make(nested.Learner):\n    def train(self, round): pass")
    env = os.environ | {"PYTHONPATH": f"{TASKS}{os.pathsep}{os.environ['PYTHONPATH']}"}
    init = f"model.init={tmp_path}/first/nodes/coordinator/model.safetensors"
    run(tmp_path / "second", *sets, init, f"python.learner={tmp_path}/still.py:make", env=env)
    cubes = [weights(tmp_path / name, "coordinator", "level-0")["cube"] for name in ("first", "second")]
    assert torch.equal(*cubes)


def test_likely_slips_get_notes(tmp_path):
    code = """
    class make(Learner):
        def __init__(self, node):
            self.model = nn.Linear(3, 2).double()
            self.draws = torch.Generator()
        def evaluate(self):
            return {"accuracy": 0.9}
    """
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "random.py").write_text("raise SystemExit")  # which must not replace Python's own
    said = starling("run", write_task(tmp_path, code), out=tmp_path / "run", cwd=tmp_path / "elsewhere").stderr
    for note in ("`draws` is not in checkpoints", "64-bit tensors are rounded", "`accuracy` is read in percent"):
        assert said.count(note) == 1
