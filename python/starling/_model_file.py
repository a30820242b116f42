"""Loads the file of a built-in or custom Go model into PyTorch."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from starling._architectures import from_spec
from starling._errors import Refused
from starling._records import check_format

_FORMAT = 2
_FINAL_MODEL = "model.safetensors"


def load_model(path: str | os.PathLike[str]) -> nn.Module:
    """Returns a model that Starling trained in Go as a PyTorch module, on the CPU and in eval mode.

    `path` is a model file, or the folder of a node or a run that has one final model. The module gives logits. Its
    attribute `schema` is a dict that says how to feed it: `shape`, `classes`, `labels`, `mean`, `std` and `columns`.
    A regression gives its prediction as N×1, in the units of the training labels.
    """
    file = _find(Path(path).expanduser())
    metadata, tensors = _read(file)
    try:
        about = json.loads(metadata)
        check_format(file, about, _FORMAT)
        # Weights that are about to be replaced need no memory, and must not draw on the caller's random numbers.
        with torch.device("meta"):
            model = from_spec(about["model"])
        schema = {"mean": [], "std": [], "columns": [], **about["schema"]}
        if about["model"].get("regression"):
            schema |= {"classes": [], "labels": []}
            target = schema["target"]
            model.register_forward_hook(_Unscale(float(target["mean"]), float(target["std"])))
        vars(model)["schema"] = schema
    except (ValueError, LookupError, TypeError, ArithmeticError, RuntimeError) as error:
        raise Refused(f"{file}: its metadata is damaged, or is from a newer Starling: {error!r}") from None

    # Go's batch norm does not count its steps.
    counters = {name: torch.tensor(0) for name in model.state_dict() if name.endswith(".num_batches_tracked")}
    try:
        model.load_state_dict({**counters, **tensors}, strict=True, assign=True)
    except RuntimeError as error:
        raise Refused(f"{file}: its tensors do not fit the model that it names. {error}") from None
    return model.eval()


@dataclass(frozen=True)
class _Unscale:
    """Brings a regression's output to the user's units. As a hook, it leaves the state dict as the file has it."""

    mean: float
    std: float

    def __call__(self, module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        return output * self.std + self.mean


def _find(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise Refused(f"{path}: there is no such file or folder")
    # The final model is preferred to a coordinator's best one, and to its levels.
    for pattern in (_FINAL_MODEL, f"nodes/*/{_FINAL_MODEL}", "*.safetensors", "nodes/*/*.safetensors"):
        files = sorted(path.glob(pattern))
        if len(files) == 1:
            return files[0]
        if files:
            raise Refused(f"{path} holds {len(files)} models; name one, such as {files[0]}")
    raise Refused(f"{path} holds no model; give a model file, or the folder of one finished run or of its node")


def _read(file: Path) -> tuple[str, dict[str, Tensor]]:
    """Returns a file's Starling metadata and its tensors."""
    try:
        with safe_open(file, framework="pt") as opened:
            metadata = (opened.metadata() or {}).get("starling")
            if metadata is None:
                raise Refused(
                    f"{file} has tensors but no architecture, as the file of a Python or Go learner of your own does; "
                    "build that model yourself, and call "
                    f"model.load_state_dict(safetensors.torch.load_file({str(file)!r}))"
                )
            # A copy, since the tensors are mapped from a file that may be overwritten.
            return metadata, {name: opened.get_tensor(name).to(torch.float32, copy=True) for name in opened.keys()}
    except (SafetensorError, OSError) as error:
        raise Refused(f"{file} cannot be read as a safetensors file: {error}") from None
