"""Load Starling's model files into PyTorch, strictly, and score them on a test set in IDX format.

usage: score.py IDX_FOLDER MODEL.safetensors...
"""

import gzip
import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from models import model_of


def read(path: Path, header: int) -> Tensor:
    return torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())[header:]), dtype=torch.uint8)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    images = read(folder / "t10k-images-idx3-ubyte.gz", 16).view(-1, 1, 28, 28)
    labels = read(folder / "t10k-labels-idx1-ubyte.gz", 8).long()
    for name in sys.argv[2:]:
        with safe_open(name, "pt") as file:
            about = json.loads(file.metadata()["starling"])
        model = model_of(about["model"]).eval()
        model.load_state_dict(load_file(name), strict=True)
        with torch.no_grad():
            logits = model((images / 255 - about["schema"]["mean"][0]) / about["schema"]["std"][0])
        accuracy = 100 * (logits.argmax(1) == labels).double().mean().item()
        print(json.dumps({"file": name, "accuracy": accuracy, "loss": F.cross_entropy(logits, labels).item()}))
