"""Golden values for the remedies for drift, each written as its paper has it, with a mixing matrix.

    python bench/torch/golden_drift.py > node/gossip/testdata/drift.json

Five nodes on a star each minimise a quadratic of their own, by two steps a round. The rate falls on the way.
Where Starling keeps changes and rescales them with the rate, these keep gradients, which need no rescaling.
"""

import json

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

NODES, SIZE, STEPS = 5, 6, 2
RATES = [0.1, 0.1, 0.1, 0.03, 0.03, 0.06, 0.06]

NODE, ENTRY = np.indices((NODES, SIZE))
CURVATURE = 1.0 + (NODE + 2 * ENTRY) % 3
OPTIMUM = (3 * NODE + ENTRY) % 7 - 3.0

# Metropolis-Hastings weights, with node 0 as the hub.
MIXING = np.zeros((NODES, NODES))
MIXING[0, 1:] = MIXING[1:, 0] = 1 / NODES
MIXING += np.diag(1 - MIXING.sum(axis=1))


def gradient_of_round(x: Matrix, rate: float) -> Matrix:
    """Return the sum of the gradients along each node's local steps."""
    total = np.zeros_like(x)
    for _ in range(STEPS):
        total += CURVATURE * (x - rate * total - OPTIMUM)
    return total


def run(correction: float = 0, correction_decay: float = 0, outer_momentum: float = 0, tracking: bool = False) -> Matrix:
    x = np.zeros((NODES, SIZE))
    control, momentum, tracker, previous = (np.zeros_like(x) for _ in range(4))
    for rate in RATES:
        gradient = gradient_of_round(x, rate)
        tracker = MIXING @ tracker + gradient - previous
        previous = gradient
        direction = (tracker if tracking else gradient) + outer_momentum * momentum - control
        shared = x - rate * direction
        mixed = MIXING @ shared
        control = (1 - correction_decay) * control + correction * (mixed - shared) / rate
        momentum = outer_momentum * momentum + (1 - outer_momentum) * (x - mixed) / rate
        x = mixed
    return x


CASES: list[dict] = [
    {},
    {"correction": 0.3, "correction_decay": 0.1},
    {"outer_momentum": 0.9},
    {"tracking": True},
    {"correction": 0.2, "correction_decay": 0.05, "outer_momentum": 0.5, "tracking": True},
]

if __name__ == "__main__":
    cases = [{"keys": keys, "models": run(**keys).round(7).tolist()} for keys in CASES]
    print(json.dumps({"rates": RATES, "steps": STEPS, "cases": cases}))
