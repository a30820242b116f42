"""A learner's state, into bytes and back."""

import random
from collections import Counter, OrderedDict, deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from starling import Error, _state
from starling._checkpoint import Checkpoints
from starling._tensors import Tensors

CPU = torch.device("cpu")
LEAVES = [
    *[None, True, 2**100, -0.0, float("inf"), float("nan"), "tensor", "\udc80é", b"", b"\xff"],
    *[
        np.float64(0.1),
        np.int8(3),
        np.bool_(True),
        np.zeros((0, 2)),
        np.array(["a", "bc"]),
        np.eye(3, dtype=">i2")[:, ::2],
    ],
    *[
        torch.tensor(1.5),
        torch.empty(0, 3),
        torch.arange(6).view(2, 3).T,
        torch.ones(1).expand(3),
        torch.tensor([True]),
    ],
    *[torch.ones(2).bfloat16(), torch.tensor([1 + 2j]), torch.eye(3).to_sparse()],
]


def tree(draw, depth):
    if depth == 0:
        return draw.choice(LEAVES)
    entries = [tree(draw, draw.randrange(depth)) for _ in range(draw.randrange(4))]
    keyed = dict(zip(draw.sample([1, "dict", (2, "a"), None, 0.5], len(entries)), entries, strict=True))
    return draw.choice([entries, tuple(entries), deque(entries, 5), keyed, OrderedDict(keyed), Counter([3, 3]), {1, 2}])


def test_any_tree_comes_back_with_its_types():
    draw = random.Random(1)
    for _ in range(300):
        state = {"value": tree(draw, 4)}
        assert repr(_state.load(_state.dump(state), CPU)) == repr(state)


def test_a_newer_format_is_refused():
    with pytest.raises(Error, match="format 9"):
        _state.load(_state.dump({}).replace(b'"format": 1', b'"format": 9'), CPU)


class Awkward(nn.Module):
    """It has a teacher that is frozen but changes, a cache that grows, and extra state."""

    def __init__(self):
        super().__init__()
        self.student = nn.Linear(2, 2)
        self.teacher = nn.Linear(2, 2).requires_grad_(False)
        self.dropout = nn.Dropout()
        self.register_buffer("cache", None, persistent=False)
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        self.cache = x if self.cache is None else torch.cat([self.cache, x])
        self.teacher.weight.data.lerp_(self.student.weight.data, 0.5)
        return (self.student(self.dropout(self.cache)) - self.teacher(self.cache)).square().sum() / self.calls

    def get_extra_state(self):
        return self.calls

    def set_extra_state(self, state):
        self.calls = state


schedules = torch.optim.lr_scheduler
SCHEDULERS = [
    lambda o: schedules.OneCycleLR(o, 0.1, total_steps=20, cycle_momentum=False),
    lambda o: schedules.LambdaLR(o, lambda step: 1 / (1 + step)),
    lambda o: schedules.CyclicLR(o, 0.01, 0.1, 2, cycle_momentum=False),
    lambda o: schedules.SequentialLR(o, [schedules.LinearLR(o), schedules.CosineAnnealingLR(o, 9)], [4]),
]


def awkward_learner(scheduler):
    torch.manual_seed(0)
    model = Awkward()
    optimizer = torch.optim.Adagrad(model.student.parameters(), 0.1, initial_accumulator_value=0.3)
    learner = SimpleNamespace(model=model, optimizer=[optimizer], scheduler=scheduler(optimizer))
    return learner, Checkpoints(learner, Tensors(model, []), whole=True)


def take_steps(learner, steps):
    for step in steps:
        torch.manual_seed(step)
        learner.model(torch.randn(1, 2)).backward()
        if step % 2 == 1:  # gradients add up over two steps
            learner.optimizer[0].step()
            learner.optimizer[0].zero_grad()
            learner.scheduler.step()
        if step == 1:
            learner.model.dropout.eval()
            learner.model.student.bias.requires_grad_(False)
    return learner.model.student.weight.tolist(), learner.model.student.bias.tolist()


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_restored_learner_goes_on_alike(scheduler):
    learner, checkpoints = awkward_learner(scheduler)
    take_steps(learner, range(5))
    restored, its_checkpoints = awkward_learner(scheduler)
    its_checkpoints.restore(checkpoints.save(), CPU)
    assert take_steps(restored, range(5, 14)) == take_steps(learner, range(5, 14))


def test_a_reset_optimizer_is_as_it_was_made():
    learner, checkpoints = awkward_learner(SCHEDULERS[1])
    first = repr(learner.optimizer[0].state_dict()["state"])
    take_steps(learner, range(4))
    assert repr(learner.optimizer[0].state_dict()["state"]) != first
    checkpoints.reset_optimizers()
    assert repr(learner.optimizer[0].state_dict()["state"]) == first


def test_tensors_keep_their_order_in_memory():
    moment = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    back = _state.load(_state.dump({"moment": moment}), CPU)["moment"]
    assert torch.equal(back, moment) and back.stride() == moment.stride()


def test_parameters_outside_the_model_and_groups_that_came_later_are_restored():
    def made():
        model = nn.Linear(1, 1)
        temperature = nn.Parameter(torch.ones(()))
        learner = SimpleNamespace(model=model, optimizer=torch.optim.Adam([model.weight, temperature]))
        return learner, temperature, Checkpoints(learner, Tensors(model, []), whole=False)

    learner, temperature, checkpoints = made()
    temperature.data += 2
    learner.optimizer.add_param_group({"params": [learner.model.bias], "lr": 0.5})
    restored, temperature, its_checkpoints = made()
    for _ in range(2):  # a client goes back to its checkpoint without being made again
        its_checkpoints.restore(checkpoints.save(), CPU)
        (added,) = restored.optimizer.param_groups[1:]
        assert temperature == 3 and added["lr"] == 0.5 and added["params"][0] is restored.model.bias
