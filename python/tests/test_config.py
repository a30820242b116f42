"""Configs that are dicts, as the binary comes to see them."""

import copy
import math
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import starling
from starling._config import config_arguments

try:
    import tomllib
except ModuleNotFoundError:  # on Python 3.10, where pytest brings tomli
    import tomli as tomllib

SMALL = {"nodes": 2, "rounds": 1, "graph.kind": "full", "model.name": "linear", "network.transport": "memory"}
AWKWARD = ['a "b" \\ c', "line\nbreak\t\x00\x7f", " padded ", "1.50", "true", "[a, b]", "# x=y", "é𝄞", ""]


def used_config(config, out, **arguments):
    starling.run(config, out, progress=False, **arguments)
    return tomllib.loads((out / "config.toml").read_text())


def test_python_values_reach_the_run(tmp_path):
    data = tmp_path / 'a "b" = [c], é.csv'
    data.write_text("x,1.50\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(100)))
    config = {
        **SMALL,
        "seed": np.int64(7),
        "data": {"path": data, "label": "1.50", "test_path": None},
        "model.name": "custom",
        "model": {"layers": ({"type": "dense", "out": np.int32(3), "size": None}, {"type": "relu"})},
        "train": {"lr": np.float32(0.25), "shuffle": np.False_, "lr_steps": np.array([5, 9]), "weight_decay": 1e-7},
        "network": {"timeout": timedelta(minutes=1, milliseconds=500)},
        "log": {},
    }
    before = repr(config)
    used = used_config(config, tmp_path / "run")
    assert repr(config) == before
    assert used["seed"] == 7
    assert (used["data"]["path"], used["data"]["label"]) == (str(data), "1.50")
    assert [(layer["type"], layer.get("out", 0)) for layer in used["model"]["layers"]] == [("dense", 3), ("relu", 0)]
    train = used["train"]
    assert (train["lr"], train["shuffle"], train["lr_steps"], train["weight_decay"]) == (0.25, False, [5, 9], 1e-7)
    assert used["network"]["timeout"] == "1m0.5s"


def test_overrides_come_after_a_file_and_none_changes_nothing(tmp_path):
    (tmp_path / "my.toml").write_text("rounds = 9\n[train]\nlr = 0.5\nbatch = 3\n")
    used = used_config(tmp_path / "my.toml", tmp_path / "run", overrides={**SMALL, "train": {"lr": None, "steps": 2}})
    assert (used["rounds"], used["train"]["lr"], used["train"]["batch"], used["train"]["steps"]) == (1, 0.5, 3, 2)


@pytest.mark.parametrize("table", ["python.options", "sharing.options"])
def test_options_keep_any_key_and_value(table):
    options = {text: text for text in AWKWARD} | {"a.b": {"c": [math.inf, -math.inf, {"d": 1}]}, "empty": {}}
    config = {f"{table}.late": 1, table.split(".")[0]: {"options": copy.deepcopy(options)}}
    whole, late, override = config_arguments(config, {table: {"nested": {"x": Path("p")}}})
    assert tomllib.loads("v = " + whole.removeprefix(f"--set={table}="))["v"] == options
    assert late == f"--set={table}.late=1"
    assert override == f'--set={table}.nested={{"x" = "p"}}'


@pytest.mark.parametrize(
    "config, message",
    [
        (3, "config must be a path, an example's name or a dict, not int"),
        ({"model": {"hidden": [1, None]}}, r"model.hidden\[1\]: a config cannot hold None"),
        ({"python": {"options": {"f": {"g": print}}}}, "python.options.f.g: .* builtin_function"),
        ({"python": {"options": {1: 2}}}, "python.options: the keys of a table must be text"),
        ({"python": {"learner": print}}, "task.py:make"),
        ({"train": {"lr=1": 2}}, "train.'lr=1' cannot be a config key"),
        ({"seed": 2**63}, "seed: .* 64 bits"),
        ({"data.label": "\udc80"}, "data.label: .* not valid Unicode"),
        ({"train.lr": math.inf}, "train.lr must be a finite number"),
        ({"data.classes": ["x" * 1000] * 5000}, "too large"),
    ],
)
def test_what_a_config_cannot_hold_is_refused_by_key(config, message, tmp_path):
    with pytest.raises(starling.Refused, match=message):
        starling.run(config, tmp_path)
