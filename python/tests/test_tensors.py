"""Which tensors are shared, and how they pass through the vector."""

import pytest
import torch
from torch import nn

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
        tensors.check_still_frozen()
    model.weight = nn.Parameter(torch.zeros(3))
    with pytest.raises(Error, match="weight no longer has the shape"):
        tensors.load(torch.zeros(1))
