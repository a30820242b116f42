"""Which tensors are shared, and how they pass through the vector."""

import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from starling import Error
from starling._tensors import Tensors, matches


def names(slots):
    return [slot.name for slot in slots]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("head", True),
        ("head.", True),
        ("head.0.bias", True),
        ("*.bias", True),
        ("h*", True),
        ("hea", False),
        ("bias", False),
    ],
)
def test_a_pattern_names_tensors_or_whole_modules(pattern, expected):
    assert matches("head.0.bias", pattern) == expected


def test_a_tied_tensor_is_private_under_either_name():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight.data = model[0].weight.data
    assert names(Tensors(model, []).shared) == ["0.weight", "0.bias", "1.bias"]
    assert names(Tensors(model, ["1.weight"]).shared) == ["0.bias", "1.bias"]


def test_buffers_that_cannot_be_averaged_stay():
    model = nn.Linear(1, 1, bias=False)
    kept = {
        "lowest": torch.tensor([torch.finfo().min]),
        "unset": torch.tensor([torch.nan]),
        "flags": torch.tensor([True]),
        "spread": torch.ones(1).expand(3),
        "graph": torch.eye(2).to_sparse(),
        "empty": torch.empty(0),
    }
    for name, buffer in {**kept, "plain": torch.ones(2).half()}.items():
        model.register_buffer(name, buffer)
    tensors = Tensors(model, [])
    assert names(tensors.shared) == ["weight", "plain"]
    assert names(tensors.local) == list(kept)


def test_the_vector_is_in_logical_order_whatever_the_layout():
    model = nn.Conv2d(2, 2, 2, bias=False).to(memory_format=torch.channels_last)
    model.phase = nn.Parameter(torch.zeros(1, dtype=torch.complex64))
    model.register_buffer("level", torch.zeros(()))
    tensors = Tensors(model, [])
    model.level = torch.ones(())  # another tensor in the same place
    tensors.load(torch.arange(19.0))
    assert model.weight.flatten().tolist() == list(range(16))
    assert (model.phase.item(), model.level.item()) == (16 + 17j, 18)
    vector = torch.zeros(19)
    tensors.store_changes(vector)
    assert vector.tolist() == list(range(19))


def test_half_precision_does_not_round_the_vector():
    model = nn.Linear(2, 1, bias=False).bfloat16()
    tensors = Tensors(model, [])
    vector = torch.tensor([1.001, 1.001])
    tensors.load(vector)
    model.weight.data[0, 1] += 0.5
    tensors.store_changes(vector)
    assert vector.tolist() == pytest.approx([1.001, 1.501], abs=1e-6)


def test_what_would_go_wrong_in_silence_is_refused():
    with pytest.raises(Error, match="weight has no shape yet"):
        Tensors(nn.LazyLinear(1), [])
    model = nn.Linear(1, 1)
    model.bias.requires_grad_(False)
    tensors = Tensors(model, [])
    model.requires_grad_(True)
    with pytest.raises(Error, match="bias was frozen at the start"):
        tensors.check_after_training()
    model.weight = nn.Parameter(torch.zeros(3))
    with pytest.raises(Error, match="weight no longer has the shape"):
        tensors.load(torch.zeros(1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.__setitem__(1, nn.Linear(1, 1)), "the model's 1 was added, removed or replaced"),
        (lambda model: model.append(nn.ReLU()), "the model's 2 was"),
        (lambda model: prune.identity(model[0], "weight"), "the model's 0.weight was"),
        (lambda model: model[1].bias.data.fill_(torch.nan), "the private 1.bias has diverged"),
    ],
)
def test_a_round_that_damages_the_model_is_refused(change, message):
    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    tensors = Tensors(model, ["1"])
    tensors.check_after_training()
    change(model)
    with pytest.raises(Error, match=message):
        tensors.check_after_training()


def test_a_fingerprint_follows_the_values_and_not_their_places():
    def digest(values):
        model = nn.ParameterList([nn.Parameter(values, requires_grad=False)])
        return Tensors(model, []).describe()["frozen"][0]["digest"]

    assert digest(torch.arange(9.0)[2::8]) == digest(torch.tensor([2.0])) != digest(torch.tensor([3.0]))
