"""Statistics of other projects' own partitions, for the table in datasets/partition_skew_test.go.

usage: golden_partitions.py PARTITIONER.py PARTITION_DATA.py
The first file is datasets/Partitioner.py of sacs-epfl/decentralizepy, and the second is partition_data.py of
aparna-aketi/global_update_tracking. Each line has three statistics' means over 300 seeds, then their deviations.
"""

import runpy
import sys
from collections.abc import Callable

import numpy as np

NODES, CLASSES, SEEDS = 16, 10, 300
LABELS = np.repeat(np.arange(CLASSES), 320)  # sorted, as their kshard expects
SIZES = [1 / NODES] * NODES


class Samples(list[int]):
    targets = LABELS


def statistics(parts: list[list[int]]) -> list[float]:
    """The share of a node's commonest class, its classes of 5% or more, and the spread of the nodes' sizes."""
    counts = np.array([np.bincount(LABELS[part], minlength=CLASSES) for part in parts])
    sizes = counts.sum(axis=1)
    classes = (20 * counts >= sizes[:, None]).sum(axis=1)
    return [(counts.max(axis=1) / sizes).mean(), classes.mean(), sizes.std() / sizes.mean()]


def main() -> None:
    decentralizepy, tracking = (runpy.run_path(path) for path in sys.argv[1:3])
    data = Samples(range(len(LABELS)))
    kshard = decentralizepy["KShardDataPartitioner"]
    balanced = decentralizepy["DirichletDataPartitioner"]
    equal = tracking["DataPartitioner"]
    splits: dict[str, Callable[[int], list[list[int]]]] = {
        "kshard 2": lambda seed: kshard(data, SIZES, 2, seed).partitions,
        "balanced 0.1": lambda seed: balanced(data, SIZES, seed, 0.1).partitions,
        "balanced 1": lambda seed: balanced(data, SIZES, seed, 1).partitions,
        "equal 0.01": lambda seed: equal(seed, data, SIZES, 0.01).partitions,
        "equal 0.1": lambda seed: equal(seed, data, SIZES, 0.1).partitions,
    }
    for name, split in splits.items():
        rows = np.array([statistics(split(seed)) for seed in range(SEEDS)])
        print(name, rows.mean(axis=0).round(4), rows.std(axis=0).round(4))


if __name__ == "__main__":
    main()
