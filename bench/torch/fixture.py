"""Save a small model as a PyTorch user would: python fixture.py ../../models/testdata/pytorch.safetensors"""

import sys

from safetensors.torch import save_file

from digest import fill
from models import ResNet

if __name__ == "__main__":
    save_file(fill(ResNet((1, 4, 4), 2, 8, 0.125)).float().state_dict(), sys.argv[1])
