"""Imports decentralizepy's text and recommendation configs, and trains on small files in those sets' formats.

Only the test of MovieLens starts a run. The others call the learners in this process, which has PyTorch loaded.
"""

import json
import pickle
import runpy
import subprocess
from types import SimpleNamespace

import pytest
import runs
import torch

try:
    import tomllib
except ModuleNotFoundError:  # on Python 3.10, where pytest brings tomli
    import tomli as tomllib

from starling import starters

INI = """
[DATASET]
dataset_class = {data}
model_class = {model}
train_dir = per_user/train
test_dir = test
[OPTIMIZER_PARAMS]
optimizer_class = Adam
lr = {lr}
[TRAIN_PARAMS]
rounds = {steps}
batch_size = {batch}
shuffle = True
[SHARING]
sharing_class = Sharing
"""
SHAKESPEARE = {"data": "Shakespeare", "model": "LSTM", "lr": 0.002, "steps": 4, "batch": 4}
REDDIT = {"data": "Reddit", "model": "RNN", "lr": 0.003, "steps": 15, "batch": 4}
MOVIELENS = {"data": "MovieLens", "model": "MatrixFactorization", "lr": 0.03, "steps": 10, "batch": 64}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def write_leaf(folder, user):
    """Writes a file for each of four equal users to train on, and one for them all to test on."""

    def text(names):
        return json.dumps({"users": names, "user_data": dict.fromkeys(names, user)})

    for name in "abcd":
        write(folder / "per_user" / "train" / f"{name}.json", text([name]))
    write(folder / "test" / "all.json", text(list("abcd")))


def write_ratings(folder, lines):
    text = "\r\n".join(["userId,movieId,rating,timestamp", *lines])
    write(folder / "per_user" / "train" / "ml-latest-small" / "ratings.csv", text)


def imported(folder, ini, *sets):
    write(folder / "config.ini", INI.format(**ini))
    command = ["starling", "import", "config.ini", *(f"--set={setting}" for setting in sets)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def learner_of(folder, ini, *sets, module=None):
    """Makes the learner that the imported config names, for a node that has every second user."""
    python = tomllib.loads(imported(folder, ini, *sets))["python"]
    node = SimpleNamespace(id=0, count=1, seed=1, device="cpu", options=python["options"])
    node.partition = lambda users: users[::2]
    torch.manual_seed(1)
    return (module or vars(starters))[python["learner"].removeprefix("starling.starters:")](node)


def parameters(learner):
    return sum(parameter.numel() for parameter in learner.model.parameters())


def test_shakespeare(tmp_path):
    text = "To bé, or " * 9  # The accent is not in the alphabet.
    write_leaf(tmp_path, {"x": [text[i : i + 80] for i in range(10)], "y": list(text[80:])})
    learner = learner_of(tmp_path, SHAKESPEARE)
    assert learner.samples == 20
    # Theirs has 2,683,708, as its alphabet has one entry more, with 8 weights in and 80 · 256 + 1 out.
    assert parameters(learner) == 2_683_708 - 8 - 20_481
    learner.train(0)
    scores = learner.evaluate()
    assert scores["shard_loss"] < 3.5  # A guess among 91 characters has 4.5.
    assert scores["samples"] == 2  # every 30th of 40


def write_reddit(folder):
    words = ["<PAD>", "<UNK>", "<BOS>", "<EOS>", "red", "green", "apple", "leaf"]
    vocabulary = {"vocab": {w: i for i, w in enumerate(words)}, "size": 8, "unk_symbol": 1, "pad_symbol": 0}
    write(folder / "vocab" / "reddit_vocab.pck", pickle.dumps(vocabulary))
    empty = ["<PAD>"] * 10
    comments = [["<BOS>", *["so"] * 8, "red", "apple"], ["<BOS>", *["so"] * 8, "green", "leaf"]]
    user = {  # The second phrase of each comment is empty, and must be left out.
        "x": [[comment[:-1], empty] for comment in comments],
        "y": [{"target_tokens": [comment[1:], empty], "count_tokens": []} for comment in comments],
    }
    write_leaf(folder, user)


def test_reddit_from_a_copy(tmp_path, capsys):
    runpy.run_path(starters.__file__, run_name="__main__")
    write(tmp_path / "task.py", capsys.readouterr().out)
    write_reddit(tmp_path)
    learner = learner_of(tmp_path, REDDIT, module=runpy.run_path(str(tmp_path / "task.py")))
    assert learner.samples == 4
    # Theirs has 4,317,895 with 9,999 words, each of which has 200 weights in and 129 out.
    assert parameters(learner) == 4_317_895 - (9_999 - 8) * 329
    learner.train(0)
    assert learner.evaluate()["accuracy"] == 100  # The commonest word has 50.


def test_a_vocabulary_that_names_code_is_refused(tmp_path):
    write_reddit(tmp_path)
    write(tmp_path / "vocab" / "reddit_vocab.pck", pickle.dumps({"vocab": print}))
    with pytest.raises(ValueError, match=r"it names builtins\.print"):
        learner_of(tmp_path, REDDIT)


def test_movielens(tmp_path):
    stars = {(user, 7 * film): (1 + user % 2) * (1 + film % 4 / 2) for user in range(1, 21) for film in range(30)}
    write_ratings(tmp_path, [f"{user},{film},{given},964982703" for (user, film), given in stars.items()])
    config = imported(tmp_path, MOVIELENS, "nodes=2", "graph.kind=full", "rounds=15", "python.workers=1")
    write(tmp_path / "run.toml", config)
    done = subprocess.run(["starling", "run", "run.toml", "--out", "out"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = runs.summary(tmp_path / "out")
    assert result["metrics"]["loss"] == result["metrics"]["rmse"] < 0.4  # The mean rating has an RMSE of 1.23.
    assert result["metrics"]["shard_loss"] < 0.4**2
    assert result["accuracy_min"] > 60
    shapes = {name: tuple(tensor.shape) for name, tensor in runs.weights(tmp_path / "out", 0).items()}
    assert shapes == {"users": (20, 20), "films": (30, 20)}


@pytest.mark.parametrize(
    ("option", "sizes"), [("steps=1", [3]), ("steps=4", [3, 3, 1, 3]), ("epochs=2", [3, 3, 1, 3, 3, 1])]
)
def test_each_round_starts_at_the_first_batch(tmp_path, option, sizes):
    write_ratings(tmp_path, [f"1,{film},4,0" for film in range(10)])
    learner = learner_of(tmp_path, MOVIELENS, "train.batch=3", "train.shuffle=false", f"python.options.{option}")
    seen = []
    learner.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].tolist()))
    learner.train(0)
    learner.train(1)
    assert [len(batch) for batch in seen] == 2 * sizes
    assert seen[: len(sizes)] == seen[len(sizes) :]


@pytest.mark.parametrize("line", ["1,2,four", "1;2;4", "1,2,4,5,0"])
def test_a_bad_rating_is_refused_by_its_line(tmp_path, line):
    write_ratings(tmp_path, ["1,1,4,0", " ", line])
    with pytest.raises(ValueError, match=r"ratings\.csv:4: expected"):
        learner_of(tmp_path, MOVIELENS)


def test_ratings_without_a_header_are_refused(tmp_path):
    write(tmp_path / "ratings.csv", "1,1,4,0\n1,2,3,0\n")
    with pytest.raises(ValueError, match=r"ratings\.csv:1: expected MovieLens's header"):
        learner_of(tmp_path, MOVIELENS, f"python.options.path={tmp_path / 'ratings.csv'}")


@pytest.mark.parametrize("option", ["batch=0", "optimizer=lion", "learning_rate=1", "lr=fast", "shuffle=never"])
def test_a_bad_option_is_refused_by_its_name(tmp_path, option):
    with pytest.raises(ValueError, match=f"python.options.{option.partition('=')[0]} is "):
        learner_of(tmp_path, MOVIELENS, f"python.options.{option}")  # before any file is looked for
