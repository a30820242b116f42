"""The timed learner as a Flower client.

This is a module of its own so that Ray's actors import it, and keep their learners from round to round. From the main
script it would be pickled for every call, and each call would build its learner again.
"""

import functools
from pathlib import Path
from types import SimpleNamespace
from typing import cast

import starling
import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from safetensors.torch import load_file
from timed import Timed

app = ClientApp()


@functools.cache
def read(path: Path) -> tuple[torch.Tensor, torch.Tensor]:
    tensors = load_file(path)
    return tensors["x"], tensors["y"]


@functools.cache
def learner(folder: Path, client: int) -> Timed:
    torch.set_num_threads(1)
    data = starling.Data(read(folder / f"{client}.safetensors"), read(folder / "test.safetensors"), list("0123456789"))
    node = SimpleNamespace(data=lambda: data, options={"lr": 0.05}, device=torch.device("cpu"))
    return Timed(cast(starling.Node, node))


def receive(message: Message, context: Context) -> Timed:
    """The client's learner, with the model that the server sent."""
    mine = learner(Path(message.content["config"]["folder"]), int(context.node_config["partition-id"]))
    mine.model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    return mine


def train(message: Message, context: Context) -> Message:
    mine = receive(message, context)
    metrics = mine.train(message.content["config"]["server-round"] - 1) | {"num-examples": mine.samples}
    reply = RecordDict({"arrays": ArrayRecord(mine.model.state_dict()), "metrics": MetricRecord(metrics)})
    return Message(reply, reply_to=message)


def evaluate(message: Message, context: Context) -> Message:
    metrics = receive(message, context).evaluate() | {"num-examples": 1}
    return Message(RecordDict({"metrics": MetricRecord(metrics)}), reply_to=message)


app.train()(train)
app.evaluate()(evaluate)
