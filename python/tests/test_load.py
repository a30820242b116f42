"""starling.load, on runs and sweeps in every state."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import starling
from starling._results import outcome_row

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "experiment" / "testdata"
SMALL = {"nodes": 2, "graph.kind": "full", "model.name": "linear", "network.transport": "memory", "rounds": 2}


@pytest.fixture
def folder(tmp_path):
    """A gossip run that a test may change."""
    return shutil.copytree(STORED / "format1-delta", tmp_path / "run")


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def sweep(out, *flags):
    sets = [f"--set={key}={value}" for key, value in SMALL.items()]
    subprocess.run(["starling", "sweep", "quickstart", *sets, *flags, "--out", out], check=True, capture_output=True)
    return starling.load(out)


@pytest.mark.parametrize("name", ["choco", "coded", "delta", "fedavg", "wavelet"])
def test_the_logs_of_a_stored_run_agree_with_its_summary(name):
    run = starling.load(STORED / f"format1-{name}")
    assert run.status == "complete"
    last = run.metrics.groupby("node").last()
    nodes = run.nodes.set_index("node")
    assert last["round"].to_dict() == nodes["rounds"].to_dict()
    assert last["accuracy"].dropna().to_dict() == nodes["accuracy"].dropna().to_dict()
    assert nodes["accuracy"].mean() == pytest.approx(run.summary["accuracy_mean"])
    assert nodes["bytes_sent"].sum() == run.summary["bytes_sent"]
    assert ("coordinator" in nodes.index) == (name in ("coded", "fedavg"))
    assert run.events.empty and "event" in run.events


def test_a_run_under_way(folder):
    (folder / "summary.json").unlink()
    append(folder / "nodes/0/metrics.jsonl", '{"round":5,"seconds":1,"bytes_sent":9,"missed":2}\n{"round":6}')
    append(folder / "nodes/1/events.jsonl", '{"time":"t","round":5,"seconds":1,"event":"lost","peer":0}\n{"ti')
    run = starling.load(folder)
    assert (run.status, run.summary, len(run.nodes)) == ("unfinished", {}, 0)
    assert run.metrics.query("node == 0").missed.tolist() == [0, 0, 0, 0, 2]
    assert run.events[["node", "event", "peer"]].values.tolist() == [[1, "lost", 0]]


def test_named_metrics_are_columns_that_never_hide_a_field(folder):
    append(folder / "nodes/0/metrics.jsonl", '{"round":5,"metrics":{"bleu":0.5,"round":9,"node":8}}\n')
    row = starling.load(folder).metrics.query("round == 5").iloc[0]
    assert row[["node", "bleu", "metrics.round", "metrics.node"]].tolist() == [0, 0.5, 9, 8]


def test_the_folders_of_machines_other_than_the_first(folder):
    whole = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").unlink()
    first, *rest = whole["nodes"]
    parts = {2: {"nodes": [first], "status": "degraded"}, 10: {"nodes": rest}}
    for machine, part in parts.items():
        sent = sum(node["bytes_sent"] for node in part["nodes"])
        (folder / f"summary.{machine}.json").write_text(json.dumps({**whole, **part, "bytes_sent": sent}))
    joined = starling.load(folder).summary
    assert joined["status"] == "degraded"
    assert (joined["nodes"], joined["bytes_sent"]) == (whole["nodes"], whole["bytes_sent"])
    assert joined["accuracy_mean"] == pytest.approx(whole["accuracy_mean"])

    (folder / "summary.10.json").unlink()
    assert starling.load(folder).nodes.node.tolist() == [0]


@pytest.mark.parametrize("task, names", [("classification", {"accuracy"}), ("regression", {"rmse", "mae"})])
def test_machines_with_their_own_test_rows_are_pooled_as_the_binary_pools_them(tmp_path, task, names):
    for node, rows in enumerate((60, 15)):
        lines = [f"{row % 7},{(row % 7 > 2) ^ (node == 1 and row % 2 == 0):d}\n" for row in range(rows)]
        (tmp_path / f"site-{node}.csv").write_text("x,y\n" + "".join(lines))
    data = {"path": tmp_path / "site-{node}.csv", "partition": "local", "task": task, "agree": True}
    out = tmp_path / "run"
    run = starling.run({**SMALL, "rounds": 10, "data": data}, out)
    whole = run.summary
    assert outcome_row(run)["loss"] == whole["metrics"]["loss"]
    assert ("rmse" in repr(run)) == (task == "regression")

    (out / "summary.json").unlink()
    for machine, node in enumerate(whole["nodes"], 1):
        part = {**whole, "nodes": [node], "metrics": node["metrics"], "test_samples": node["test_samples"]}
        (out / f"summary.{machine}.json").write_text(json.dumps(part))
    joined = starling.load(out).summary
    assert joined["test_samples"] == whole["test_samples"] == 15
    assert "baseline" not in joined
    pooled = {name: value for name, value in joined["metrics"].items() if not name.startswith("train_")}
    assert pooled == pytest.approx({name: whole["metrics"][name] for name in {"loss", *names}})


def test_the_queries_of_coded_serving(tmp_path):
    serve = {"scheme": "none", "queries": 20, "rate": 1000, "train_steps": 20}
    run = starling.run({"mode": "coded-serve", "model.name": "linear", "serve": serve}, tmp_path)
    assert len(run.queries) == 20
    assert 100 * run.queries.correct.mean() == pytest.approx(run.summary["accuracy_mean"])


def test_a_sweeps_frames_have_its_keys_and_agree_with_its_table(tmp_path):
    flags = ["--vary=train.lr=.5,1e-3", "--vary=rounds=3", "--vary=train.lr_steps=[1,2]", "--vary=train.shuffle=false"]
    result = sweep(tmp_path, *flags, "--vary=graph.kind='full'", "--seeds=2", "--set=seed=-1")
    assert result.runs[[*result.keys, "seed"]].values.tolist() == [
        [rate, 3, "[1,2]", False, "full", seed] for rate in (0.5, 0.001) for seed in (-1, 0)
    ]
    assert result.nodes["run.rounds"].tolist() == [3] * 8
    table = result.results.set_index(result.keys).accuracy_mean.to_dict()
    final = result.metrics.query("round == 3")
    assert final.groupby(result.keys).accuracy.mean().to_dict() == pytest.approx(table)
    assert result.runs.groupby(result.keys).accuracy_mean.mean().to_dict() == pytest.approx(table)
    assert result.runs.loss.mean() == pytest.approx(final.loss.mean())


def test_a_stored_study_keeps_the_values_that_lost_apart():
    study = starling.load(STORED / "format2-study" / "sweep")
    assert (study.settings, study.keys) == (["Gossip", "FedAvg"], ["train.lr"])
    assert study.runs[["setting", "train.lr", "seed"]].fillna("none").values.tolist() == [
        ["Gossip", 0.05, 4],
        ["FedAvg", "none", 4],
    ]
    assert set(study.metrics["train.lr"].dropna()) == {0.05}
    assert study.tuning[["train.lr", "chosen"]].values.tolist() == [[0, False], [0.05, True]]
    assert study.tuning.validation_accuracy.idxmax() == 1


def test_a_studys_table_agrees_with_its_runs(tmp_path):
    shutil.copytree(STORED / "format2-study", tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "study.toml").read_text()
    (tmp_path / "study.toml").write_text(text.replace('"Gossip"', '"-1"'))  # a name stays text
    subprocess.run(["starling", "sweep", "study.toml", "--out", "sweep"], cwd=tmp_path, check=True, capture_output=True)
    study = starling.load(tmp_path / "sweep")
    table = study.results.set_index("setting").accuracy_mean.to_dict()
    assert list(table) == ["-1", "FedAvg"]
    assert study.runs.groupby("setting").accuracy_mean.mean().to_dict() == pytest.approx(table)


def test_a_study_has_all_values_until_one_is_chosen_and_counts_a_divergence(tmp_path):
    folder = shutil.copytree(STORED / "format2-study" / "sweep", tmp_path / "sweep")
    plan = json.loads((folder / "sweep.json").read_text())
    plan["cells"][1]["trial"] = True
    (folder / "sweep.json").write_text(json.dumps(plan))
    assert starling.load(folder).runs.setting.tolist() == ["Gossip", "Gossip", "FedAvg"]

    result = sweep(tmp_path / "diverging", "--vary=train.lr=1e30,0.05", "--set=model.name=mlp")
    assert result.runs.diverged.tolist() == [True, False]
    assert "1 of 2 runs finished, 1 diverged" in repr(result)
    assert result.tuning.empty


def test_a_sweep_under_way(tmp_path):
    sweep(tmp_path, "--vary=seed=4,5")
    (tmp_path / "results.csv").unlink()
    shutil.rmtree(tmp_path / "seed=5")
    result = starling.load(tmp_path)
    assert result.runs[["seed", "status"]].values.tolist() == [[4, "complete"], [5, "unfinished"]]
    assert set(result.metrics.seed) == {4}
    assert result.results.empty


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("summary.json", '{"format": 2}', "summary.json: the file has format 2"),
        ("summary.json", '{"format": 1, "stat', "summary.json: this is not JSON"),
        ("summary.json", "{}", "summary.json: the file has no format number"),
        ("nodes/1/metrics.jsonl", '{"round":1}\n[]\n', "metrics.jsonl:2: this is not a JSON object"),
        ("sweep.json", '{"format":1,"keys":[],"cells":[{"values":[],"runs":["../seed-1"]}]}', "the plan is damaged"),
    ],
)
def test_a_damaged_file_is_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(starling.Refused, match=message):
        len(starling.load(folder).metrics)


@pytest.mark.parametrize(
    "path, message", [("run/absent", "does not exist"), ("run/summary.json", "is a file"), (".", "did you mean .*run")]
)
def test_another_path_is_refused(folder, path, message):
    with pytest.raises(starling.Refused, match=message):
        starling.load(folder.parent / path)


def test_a_run_without_the_barrier_shows_its_range_of_rounds_and_its_clock(tmp_path, capfd):
    config = {
        "nodes": 2, "rounds": 1000, "duration": "2s", "data.name": "fashion-mini", "model.name": "linear",
        "sharing.synchronous": False, "network.clock": "virtual", "faults.slow": 0.5,
    }
    run = starling.run(config, out=tmp_path / "run")
    assert "2 to 20 rounds, 2.0 s simulated" in repr(run)
    assert "round 2-20/1000  2.0/2 s simulated" in capfd.readouterr().err
