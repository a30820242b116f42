"""Print clipped per-sample gradients: python golden_privacy.py > ../../models/internal/nn/testdata/private.json"""

import torch
import torch.nn.functional as F

from digest import digest, fill, samples
from golden import CUSTOM, Json, print_lines, spec_of
from models import model_of

# A norm without groups would be batch norm.
GROUPED: list[Json] = [{"groups": 2, **layer} if layer["type"] == "norm" else layer for layer in CUSTOM]


def case(spec: Json, batch: int) -> Json:
    """Differentiate one sample at a time. The clip lies among the norms, so some gradients are shortened and some are not."""
    model = fill(model_of(spec))
    names, parameters = zip(*model.named_parameters(), strict=True)
    x, y = samples(tuple(spec["input"]), spec["classes"], range(batch))
    gradients = [torch.autograd.grad(F.cross_entropy(model(x[i:i + 1]), y[i:i + 1]), parameters) for i in range(batch)]
    norms = [torch.cat([part.flatten() for part in gradient]).norm().item() for gradient in gradients]
    clip = float(f"{sum(norms) / batch:.3g}")
    assert min(norms) < clip < max(norms)
    clipped = [{name: part * min(1, clip / norm) for name, part in zip(names, gradient, strict=True)}
               for gradient, norm in zip(gradients, norms, strict=True)]
    total = {name: torch.stack([one[name] for one in clipped]).sum(0) for name in names}
    longest = norms.index(max(norms))
    return {"Spec": spec, "Batch": batch, "Clip": clip, "Sum": digest(total),
            "Longest": longest, "Alone": digest(clipped[longest])}


if __name__ == "__main__":
    print_lines([
        case(spec_of("linear", [1, 6, 5], 10), 5),
        case(spec_of("mlp", [3, 5, 4], 3, hidden=[17, 9]), 35),
        case(spec_of("cnn", [3, 17, 11], 4), 6),
        case(spec_of("lenet", [3, 9, 8], 4), 5),
        case(spec_of("custom", [2, 21, 20], 3, layers=GROUPED), 8),
    ])
