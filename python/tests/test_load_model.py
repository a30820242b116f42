"""starling.load_model, against what the binary predicts with the same file."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import starling

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "experiment" / "testdata"
SITES = ROOT / "examples" / "sites"
SMALL = {"nodes": 2, "graph.kind": "full", "network.transport": "memory", "rounds": 2, "train.batch": 8}

EVERY_LAYER = [
    {"type": "norm"}, {"type": "conv", "out": 6}, {"type": "norm"}, {"type": "relu"}, {"type": "pool"},
    {"type": "conv", "out": 4, "size": 4, "stride": 2, "padding": 1}, {"type": "norm", "groups": 2},
    {"type": "dropout", "rate": 0.5}, {"type": "dense", "out": 8}, {"type": "norm"}, {"type": "dropout"},
    {"type": "dense", "out": 6}, {"type": "norm", "groups": 2},
]
DOWN_TO_ONE_PIXEL = [{"type": "pool"}] * 3 + [{"type": "conv", "out": 2, "size": 1}, {"type": "norm"}]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Colour images that are not square, with a scaling of their own, so that no mix-up of axes goes unseen."""
    path = tmp_path_factory.mktemp("data") / "images.npz"
    random = np.random.default_rng(1)
    x = random.integers(0, 256, (100, 3, 13, 10), dtype=np.uint8)
    np.savez(path, x=x, y=np.arange(100) % 4)
    return {"path": path, "mean": [0.2, 0.5, 0.6], "std": [0.3, 0.2, 0.4]}


def documented(function):
    """Returns a function of docs/notebooks.md, so that what the page teaches is what is tested."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "notebooks.md").read_text(), re.DOTALL)
    names = {"torch": torch}
    exec(next(block for block in blocks if block.startswith(f"def {function}(")), names)
    return names[function]


def assert_predicts_as_go(file, data, features):
    output = subprocess.check_output(["starling", "predict", file, data, "--json"])
    expected = json.loads(output)
    model = starling.load_model(file)
    assert model.schema["classes"] == expected["classes"]
    probabilities = torch.tensor([prediction["probabilities"] for prediction in expected["predictions"]])
    torch.testing.assert_close(model(features(model.schema)).softmax(1), probabilities, atol=1e-5, rtol=1e-3)


def assert_classifies_images_as_go(file, images):
    pixels = torch.from_numpy(np.load(images["path"])["x"])
    assert_predicts_as_go(file, images["path"], lambda schema: documented("scale_images")(pixels, schema))


@pytest.mark.parametrize(
    "model",
    [
        {"name": "linear"},
        {"name": "mlp", "hidden": [7, 5]},
        {"name": "cnn"},
        {"name": "lenet"},
        {"name": "resnet8"},
        {"name": "resnet14", "width": 0.3, "exits": [2, 6]},
        {"name": "resnet18", "width": 0.1, "running_stats": False},
        {"name": "custom", "layers": EVERY_LAYER},
        {"name": "custom", "layers": DOWN_TO_ONE_PIXEL},
    ],
    ids=lambda model: model["name"],
)
def test_a_model_of_images(model, images, tmp_path):
    starling.run({**SMALL, "data": images, "model": model, "train.lr": 0.01}, tmp_path)
    assert_classifies_images_as_go(tmp_path / "nodes/1/model.safetensors", images)


def test_every_file_of_scalefl(images, tmp_path):
    config = {"mode": "scalefl", "nodes": 4, "rounds": 1, "data": images, "model.name": "resnet14", "train.batch": 8}
    run = starling.run(config, tmp_path)
    files = list(tmp_path.glob("nodes/coordinator/*.safetensors"))
    assert len(files) == 6
    for file in files:
        assert_classifies_images_as_go(file, images)
    final = load_file(tmp_path / "nodes/coordinator/model.safetensors")
    torch.testing.assert_close(starling.load_model(run).state_dict(), final)


@pytest.mark.parametrize("model", [{}, {"name": "custom", "layers": [{"type": "norm"}, {"type": "dense", "out": 3}]}])
def test_a_model_of_a_table(model, tmp_path):
    starling.run(SITES / "sites.toml", tmp_path, overrides={"rounds": 3, "model": model})
    table = pandas.read_csv(SITES / "new.csv")
    encode = documented("encode_rows")
    file = tmp_path / "nodes/0/model.safetensors"
    assert_predicts_as_go(file, SITES / "new.csv", lambda schema: encode(table, schema))


def test_a_stored_regression_gives_prices_and_keeps_the_files_tensors():
    """The file's model was fitted to 50,000 + 2,000·area, and 30,000 more in the west."""
    file = ROOT / "models/testdata/format2.safetensors"
    model = starling.load_model(file)
    homes = documented("encode_rows")(pandas.DataFrame({"area": [40, 100], "town": ["east", "west"]}), model.schema)
    torch.testing.assert_close(model(homes), torch.tensor([[130_000.0], [280_000.0]]), atol=1, rtol=0)
    torch.testing.assert_close(model.state_dict(), load_file(file))
    assert model.schema["classes"] == []


@pytest.mark.parametrize(
    "config",
    [
        {"model.hidden": [7]},
        {"mode": "scalefl", "model.name": "resnet8", "federated.widths": [0.25, 0.5], "train.lr": 0.01},
    ],
    ids=["mlp", "scalefl"],
)
def test_a_regression_of_images(config, images, tmp_path):
    pixels = np.load(images["path"])["x"]
    path = tmp_path / "targets.npz"
    np.savez(path, x=pixels, y=pixels.mean((1, 2, 3)))
    small = {key: value for key, value in SMALL.items() if key != "graph.kind"}
    starling.run({**small, **config, "data": {**images, "path": path, "task": "regression"}}, tmp_path / "run")
    files = list(tmp_path.glob("run/nodes/*/*.safetensors"))
    assert len(files) >= 2
    for file in files:
        expected = json.loads(subprocess.check_output(["starling", "predict", file, path, "--json"]))["predictions"]
        model = starling.load_model(file)
        values = model(documented("scale_images")(torch.from_numpy(pixels), model.schema))
        torch.testing.assert_close(values, torch.tensor([[row["value"]] for row in expected]), atol=1e-3, rtol=0)


def test_a_loaded_model_can_be_trained_and_leaves_the_random_numbers_alone():
    state = torch.get_rng_state()
    model = starling.load_model(STORED / "format1-delta/nodes/0")
    assert torch.equal(torch.get_rng_state(), state)
    model.train()(torch.ones(2, 1, 28, 28)).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize(
    "path, message",
    [
        (STORED / "format1-delta", "models; name one, such as .*nodes/0/model.safetensors"),
        (STORED / "format1-coded", "holds 2 models; name one, such as .*model-0.safetensors"),
        (STORED / "format1-fedavg/nodes/0", "holds no model"),
        (STORED / "absent", "no such file or folder"),
        (STORED / "pins.txt", "cannot be read as a safetensors file"),
        (ROOT / "examples/learner/testdata/format1/nodes/0", "learner of your own.*load_state_dict"),
    ],
)
def test_a_path_without_one_go_model_is_refused(path, message):
    with pytest.raises(starling.Refused, match=message):
        starling.load_model(path)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda about, tensors: tensors.pop("fc1.bias"), "Missing key.*fc1.bias"),
        (lambda about, tensors: tensors.update(extra=torch.ones(1)), "Unexpected key.*extra"),
        (lambda about, tensors: about["model"].update(classes=10**12), "size mismatch"),
        (lambda about, tensors: about["model"].update(name="vit"), "'vit' is unknown"),
        (lambda about, tensors: about.pop("schema"), "metadata is damaged"),
        (lambda about, tensors: about.update(format=3), "has format 3"),
    ],
)
def test_a_changed_file_is_refused(change, message, tmp_path):
    original = STORED / "format1-delta/nodes/0/model.safetensors"
    with safe_open(original, "pt") as file:
        about = json.loads(file.metadata()["starling"])
    tensors = load_file(original)
    change(about, tensors)
    save_file(tensors, tmp_path / "model.safetensors", {"starling": json.dumps(about)})
    with pytest.raises(starling.Refused, match=message):
        starling.load_model(tmp_path)
