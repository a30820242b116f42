"""Learners for decentralizepy's Shakespeare, Reddit and MovieLens configs, which `starling import` points to.

They have its models, its division of users and its scores. To make them your own, take a copy:

    python -m starling.starters > task.py       # and set python.learner = "task.py:shakespeare"
"""

import csv
import functools
import io
import itertools
import json
import math
import pickle
import string
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import starling

__all__ = ["movielens", "reddit", "shakespeare"]

Samples = tuple[Tensor, Tensor]
"""Inputs, and what is to be predicted from each."""

DEFAULTS: dict[str, Any] = {
    "path": None,
    "test_path": None,
    "vocabulary": None,
    "optimizer": "sgd",
    "lr": 0.001,
    "momentum": 0.0,
    "weight_decay": 0.0,
    "batch": 1,
    "steps": 1,
    "epochs": 0,  # if above 0, it takes the place of steps
    "shuffle": False,
    "shard_loss": False,  # evaluations also give the loss over all of the node's training samples
}
"""The keys of [python.options]."""

SCORING_BATCH = 256


class Learner:
    """Trains by mini-batches, and scores a classifier."""

    def __init__(self, node: starling.Node, model: nn.Module, train: Samples, test: Samples) -> None:
        options = options_of(node)
        self.options = options
        self.device = node.device
        self.model = model.to(node.device)
        self.shard = train
        self.test = test
        self.samples = len(train[1])
        rates = {"lr": options["lr"], "weight_decay": options["weight_decay"]}
        self.optimizer: torch.optim.Optimizer
        if options["optimizer"] == "adam":
            self.optimizer = torch.optim.Adam(model.parameters(), **rates)
        else:
            self.optimizer = torch.optim.SGD(model.parameters(), momentum=options["momentum"], **rates)

    def loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return F.cross_entropy(outputs, wanted.long())

    def hits(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return outputs.argmax(1) == wanted

    def batches(self) -> Iterator[Tensor]:
        """Yields the indices of batches without end. Each round starts a new pass over the shard."""
        while True:
            order = torch.randperm(self.samples) if self.options["shuffle"] else torch.arange(self.samples)
            yield from order.split(self.options["batch"])

    def train(self, round: int) -> dict[str, float]:
        steps = self.options["steps"]
        if self.options["epochs"] > 0:
            steps = self.options["epochs"] * math.ceil(self.samples / self.options["batch"])
        total = 0.0
        for batch in itertools.islice(self.batches(), steps):
            inputs, wanted = (tensor[batch].to(self.device) for tensor in self.shard)
            loss = self.loss(self.model(inputs.long()), wanted)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        return {"loss": total / steps}

    @torch.no_grad()
    def score(self, samples: Samples) -> dict[str, float]:
        count = len(samples[1])
        loss = 0.0
        hits = 0.0
        for batch in torch.arange(count).split(SCORING_BATCH):
            inputs, wanted = (tensor[batch].to(self.device) for tensor in samples)
            outputs = self.model(inputs.long())
            loss += self.loss(outputs, wanted).item() * len(batch)
            hits += self.hits(outputs, wanted).sum().item()
        return {"loss": loss / count, "accuracy": 100 * hits / count, "samples": count}

    def evaluate(self) -> dict[str, float]:
        scores = self.score(self.test)
        if self.options["shard_loss"]:
            scores["shard_loss"] = self.score(self.shard)["loss"]
        return scores


def options_of(node: starling.Node) -> dict[str, Any]:
    """Returns the node's options with the defaults of the rest, or refuses one that is wrong."""
    options = {**DEFAULTS, **node.options}
    if unknown := sorted(set(options) - set(DEFAULTS)):
        raise ValueError(f"python.options.{unknown[0]} is not known; the options are {', '.join(DEFAULTS)}")
    if options["optimizer"] not in ("sgd", "adam"):
        raise ValueError(f'python.options.optimizer is {options["optimizer"]!r}; it must be "sgd" or "adam"')
    for name, least in (("batch", 1), ("steps", 1), ("epochs", 0)):
        if not isinstance(options[name], int) or options[name] < least:
            raise ValueError(f"python.options.{name} is {options[name]!r}; it must be a whole number from {least}")
    for name in ("lr", "momentum", "weight_decay"):
        if not isinstance(options[name], int | float) or not 0 <= options[name] < math.inf:
            raise ValueError(f"python.options.{name} is {options[name]!r}; it must be a number from 0")
    for name in ("shuffle", "shard_loss"):
        if not isinstance(options[name], bool):
            raise ValueError(f"python.options.{name} is {options[name]!r}; it must be true or false")
    return options


def path_of(node: starling.Node, option: str) -> Path:
    given = options_of(node)[option]  # so a wrong option is refused before any file is read
    if not given:
        raise ValueError(f"python.options.{option} is missing")
    path = Path(str(given)).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"python.options.{option} is {path}, where there is nothing")
    return path


def joined(users: Sequence[Samples]) -> Samples:
    return torch.cat([inputs for inputs, _ in users]), torch.cat([wanted for _, wanted in users])


# LEAF's text


def read_leaf(path: Path, encode: Callable[[list[Any], list[Any]], Samples]) -> list[Samples]:
    """Returns the samples of each user who has any, from a JSON file or a folder of them."""
    users = []
    for file in sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]:
        place = str(file)
        try:
            for name, user in json.loads(file.read_bytes())["user_data"].items():
                place = f"{file}: user {name!r}"
                if len(user["x"]) != len(user["y"]):
                    raise ValueError(f"there are {len(user['y'])} labels for {len(user['x'])} samples")
                users.append(encode(user["x"], user["y"]))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{place}: this is not LEAF JSON of this data set: {error!r}") from None
    users = [user for user in users if len(user[1]) > 0]
    if not users:
        raise ValueError(f"{path} holds no LEAF JSON with samples")
    return users


def own_users(node: starling.Node, users: Sequence[Samples]) -> Samples:
    """Deals whole users, as data.partition says."""
    if len(users) < node.count:
        raise ValueError(f"each node needs a whole user, and there are {len(users)} users for {node.count} nodes")
    return joined([users[index] for index in node.partition(range(len(users)))])


# Shakespeare: the character that follows 80 others

CONTEXT = 80
ALPHABET = {character: code for code, character in enumerate(string.ascii_letters + string.digits + " \n\r", 1)}
ALPHABET |= {mark: code for code, mark in enumerate("!\"#$%&'()*,-./:;<>?@[]_{}", len(ALPHABET) + 1)}
"""Any other character has the code 0."""


class CharacterModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(ALPHABET) + 1, 8)
        self.lstm = nn.LSTM(8, 256, num_layers=2, batch_first=True)
        self.head = nn.Linear(CONTEXT * 256, len(ALPHABET) + 1)

    def forward(self, characters: Tensor) -> Tensor:
        states, _ = self.lstm(self.embedding(characters))
        logits: Tensor = self.head(states.relu().flatten(1))
        return logits


def encode_characters(lines: list[str], following: list[str]) -> Samples:
    if any(len(line) != CONTEXT for line in lines) or any(len(character) != 1 for character in following):
        raise ValueError(f"each x must have {CONTEXT} characters, and each y one")
    inputs = [[ALPHABET.get(character, 0) for character in line] for line in lines]
    wanted = [ALPHABET.get(character, 0) for character in following]
    return torch.tensor(inputs, dtype=torch.uint8), torch.tensor(wanted, dtype=torch.uint8)


@functools.cache  # so that a worker's nodes share one copy
def read_shakespeare(train: Path, test: Path) -> tuple[list[Samples], Samples]:
    inputs, wanted = joined(read_leaf(test, encode_characters))
    # Neighbouring samples overlap in all but one character, so every 30th is enough to test on.
    return read_leaf(train, encode_characters), (inputs[::30], wanted[::30])


def shakespeare(node: starling.Node) -> Learner:
    users, test = read_shakespeare(path_of(node, "path"), path_of(node, "test_path"))
    return Learner(node, CharacterModel(), own_users(node, users), test)


# Reddit: the word that follows up to 10 others


class WordModel(nn.Module):
    def __init__(self, words: int, padding: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, 200, padding_idx=padding)
        self.lstm = nn.LSTM(200, 256, num_layers=2, batch_first=True)
        self.head = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, words))

    def forward(self, words: Tensor) -> Tensor:
        states, _ = self.lstm(self.embedding(words))
        logits: Tensor = self.head(states[:, -1])
        return logits


class PlainUnpickler(pickle.Unpickler):
    """Reads dicts, strings and numbers. A pickle that names a class or a function could run any code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}")


class Vocabulary:
    """LEAF's reddit_vocab.pck."""

    def __init__(self, path: Path) -> None:
        try:
            stored = PlainUnpickler(io.BytesIO(path.read_bytes())).load()
            self.codes: dict[str, int] = stored["vocab"]
            self.unknown: int = stored["unk_symbol"]
            self.padding: int = stored["pad_symbol"]
            self.size = max(*self.codes.values(), self.unknown, self.padding) + 1
        except (pickle.UnpicklingError, EOFError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{path}: this is not LEAF's vocabulary, a pickle of plain values: {error!r}") from None

    def encode(self, comments: list[list[list[str]]], answers: list[dict[str, Any]]) -> Samples:
        """Each comment is cut into phrases. A phrase's target is the last word of the phrase shifted by one."""
        inputs, wanted = [], []
        for phrases, answer in zip(comments, answers, strict=True):
            for phrase, shifted in zip(phrases, answer["target_tokens"], strict=True):
                if words := [code for code in self.look_up(shifted) if code != self.padding]:
                    inputs.append(self.look_up(phrase))
                    wanted.append(words[-1])
        return torch.tensor(inputs, dtype=torch.int32), torch.tensor(wanted, dtype=torch.int32)

    def look_up(self, words: list[str]) -> list[int]:
        return [self.codes.get(word, self.unknown) for word in words]


@functools.cache
def read_reddit(train: Path, test: Path, words: Path) -> tuple[list[Samples], Samples, Vocabulary]:
    vocabulary = Vocabulary(words)
    return read_leaf(train, vocabulary.encode), joined(read_leaf(test, vocabulary.encode)), vocabulary


def reddit(node: starling.Node) -> Learner:
    paths = [path_of(node, option) for option in ("path", "test_path", "vocabulary")]
    users, test, vocabulary = read_reddit(*paths)
    return Learner(node, WordModel(vocabulary.size, vocabulary.padding), own_users(node, users), test)


# MovieLens: the stars that a user gives a film


class Factorisation(nn.Module):
    def __init__(self, users: int, films: int) -> None:
        super().__init__()
        self.users = nn.Parameter(torch.empty(users, 20).uniform_(-0.05, 0.05))
        self.films = nn.Parameter(torch.empty(films, 20).uniform_(-0.05, 0.05))

    def forward(self, pairs: Tensor) -> Tensor:
        return (F.embedding(pairs[:, 0], self.users) * F.embedding(pairs[:, 1], self.films)).sum(1)


class RatingLearner(Learner):
    """Its test loss is the RMSE, and a prediction is right if it rounds to the same half star."""

    def loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return F.mse_loss(outputs, wanted)

    def hits(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        return (2 * outputs.clamp(0.5, 5)).round() / 2 == wanted

    def evaluate(self) -> dict[str, float]:
        scores = super().evaluate()
        rmse = math.sqrt(scores["loss"])
        return {**scores, "loss": rmse, "rmse": rmse}


def read_ratings(path: Path) -> dict[int, list[tuple[int, float]]]:
    """Returns each user's films and stars."""
    ratings: dict[int, list[tuple[int, float]]] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        header = [name.strip().lower() for name in next(rows, [])]
        if header[:3] != ["userid", "movieid", "rating"]:
            raise ValueError(f"{path}:1: expected MovieLens's header, which starts with userId,movieId,rating")
        for row in rows:
            if not "".join(row).strip():
                continue
            try:
                user, film, stars = int(row[0]), int(row[1]), float(row[2])
            except (IndexError, ValueError):
                stars = math.nan
            if not 0 <= stars <= 5 or len(row) != len(header):
                raise ValueError(
                    f"{path}:{rows.line_num}: expected {len(header)} cells that start with two whole numbers "
                    f"and a rating from 0 to 5, but found {','.join(row)[:80]!r}"
                )
            ratings.setdefault(user, []).append((film, stars))
    if not ratings:
        raise ValueError(f"{path} holds no ratings")
    return ratings


@functools.cache
def read_movielens(path: Path, seed: int) -> tuple[list[Samples], list[Samples], int]:
    """Returns 70% of each user's ratings, the rest of them, and the number of films."""
    ratings = read_ratings(path)
    films = {film: row for row, film in enumerate(sorted({film for own in ratings.values() for film, _ in own}))}
    generator = torch.Generator().manual_seed(seed)
    train, test = [], []
    for row, user in enumerate(sorted(ratings)):
        pairs = torch.tensor([(row, films[film]) for film, _ in ratings[user]])
        stars = torch.tensor([stars for _, stars in ratings[user]])
        kept, held = torch.randperm(len(stars), generator=generator).tensor_split([round(0.7 * len(stars))])
        train.append((pairs[kept], stars[kept]))
        test.append((pairs[held], stars[held]))
    return train, test, len(films)


def movielens(node: starling.Node) -> Learner:
    train, test, films = read_movielens(path_of(node, "path"), node.seed)
    own_test = own_users(node, test)
    if len(own_test[1]) == 0:
        raise ValueError(f"the users of node {node.id} have one rating each, which leaves none to test on")
    return RatingLearner(node, Factorisation(len(train), films), own_users(node, train), own_test)


if __name__ == "__main__":
    sys.stdout.write(Path(__file__).read_text(encoding="utf-8"))
