"""Print golden rounds on each kind of graph: python golden_graphs.py > ../../node/gossip/testdata/graphs.json

The twin is plain NumPy: a step of softmax regression on every node, and then one dense mixing matrix.
"""

from itertools import combinations
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray

from digest import digest, fill, samples, values
from golden import Json, print_lines, spec_of
from models import model_of

Matrix = NDArray[np.float64]
Edges = list[tuple[int, int]]
FEATURES, CLASSES, BATCH, RATE, ROUNDS = 20, 3, 4, 0.1, 7


def exponential(n: int) -> list[Matrix]:
    return [(np.eye(n) + np.roll(np.eye(n), 2**t, axis=0)) / 2 for t in range(int(np.ceil(np.log2(n))))]


def factors(n: int, k: int) -> list[int]:
    """Factors of n up to k + 1, in rising order. Their product is n only if it has no larger prime factor."""
    largest = next((f for f in range(k + 1, 1, -1) if n % f == 0), None)
    return [*factors(n // largest, k), largest] if largest else []


def hypercube(n: int, k: int) -> list[Matrix]:
    sizes = factors(n, k)
    return [np.kron(np.kron(np.eye(prod(sizes[i + 1:])), np.full((f, f), 1 / f)), np.eye(prod(sizes[:i]))).astype(float)
            for i, f in enumerate(sizes)] or [np.eye(1)]


def link(w: Matrix, a: int, b: int, weight: float) -> None:
    w[[a, b], [b, a]] += weight
    w[[a, b], [a, b]] -= weight


def simple_base(n: int, k: int) -> list[Matrix]:
    """Algorithm 2 of Takezawa et al. (2023), round by round."""
    if prod(factors(n, k)) == n:
        return hypercube(n, k)
    digits = np.base_repr(n, k + 1)
    terms = [(int(d), (k + 1) ** (len(digits) - 1 - i)) for i, d in enumerate(digits) if d != "0"]
    groups = np.split(np.arange(n), np.cumsum([parts * size for parts, size in terms])[:-1])
    first = len(hypercube(len(groups[0]), k))
    rounds = [np.eye(n) for _ in range(first + len(digits))]
    for i, (group, (parts, size)) in enumerate(zip(groups, terms, strict=True)):
        whole = hypercube(len(group), k)
        each_part = whole if size == 1 else [np.kron(np.eye(parts), w).astype(float) for w in hypercube(size, k)]
        smaller = [node for other in groups[:i:-1] for node in other]
        for t in range(first):
            rounds[t][np.ix_(group, group)] = whole[t % len(whole)]
        for t, w in enumerate(rounds[first + i + bool(smaller):]):
            w[np.ix_(group, group)] = each_part[t % len(each_part)]
        if smaller:
            unlinked = [[int(node) for node in part] for part in np.split(group, parts)]
            for node in smaller:
                for part in unlinked:
                    link(rounds[first + i], int(node), part.pop(), len(group) / (len(group) + len(smaller)) / parts)
            idle = [node for part in unlinked for node in part]
            for start in range(0, len(idle), k + 1):
                clique = idle[start:start + k + 1]
                for a, b in combinations(clique, 2):
                    link(rounds[first + i], a, b, 1 / len(clique))
    return rounds


def base(n: int, k: int) -> list[Matrix]:
    """Algorithm 3 of the same paper."""
    p = prod(factors(n, k))
    in_blocks = [np.kron(np.eye(p), w).astype(float) for w in simple_base(n // p, k)]
    across = [np.kron(w, np.eye(n // p)).astype(float) for w in hypercube(p, k)]
    return min(in_blocks + across, simple_base(n, k), key=len)


def heard(n: int, edges: Edges) -> Matrix:
    """Row i marks those that send to node i."""
    marks = np.zeros((n, n))
    for sender, receiver in edges:
        marks[receiver, sender] = 1
    return marks


def plain_mean(n: int, edges: Edges) -> Matrix:
    w = heard(n, edges) + np.eye(n)
    return np.asarray(w / w.sum(1, keepdims=True))


def balanced(n: int, edges: Edges) -> Matrix:
    """The Metropolis-Hastings weights, scaled until the columns add up to 1 as the rows do."""
    marks = heard(n, edges)
    w: Matrix = marks / (1 + np.maximum.outer(marks.sum(1), marks.sum(0)))
    w += np.diag(1 - w.sum(1))
    for _ in range(10_000):
        w /= w.sum(0)
        w /= w.sum(1, keepdims=True)
    return w


def case(settings: str, cycle: list[Matrix], edges: Edges | None = None) -> Json:
    start = values(fill(model_of(spec_of("linear", [FEATURES, 1, 1], CLASSES))))
    (weight_name, weight), (bias_name, bias) = start.items()
    initial = np.column_stack([weight.numpy(), bias.numpy()])
    models = np.stack([initial] * len(cycle[0]))
    for t in range(ROUNDS):
        for node, model in enumerate(models):
            first = 100 * node + BATCH * t
            x, y = samples((FEATURES, 1, 1), CLASSES, range(first, first + BATCH))
            inputs = np.column_stack([x.flatten(1).numpy(), np.ones(BATCH)])
            odds = np.exp(inputs @ model.T)
            model -= RATE * (odds / odds.sum(1, keepdims=True) - np.eye(CLASSES)[y.numpy()]).T @ inputs / BATCH
        models = np.tensordot(cycle[t % len(cycle)], models, 1)
    changes = [digest({weight_name: change[:, :-1], bias_name: change[:, -1]}) for change in torch.tensor(models - initial)]
    return {"Settings": settings, "Edges": edges, "Changes": changes}


# Whom each node of a ring of five sends to in each round, under graph.sample = 1 and the seed 1.
DRAWN = [[1, 0, 3, 2, 0], [4, 0, 3, 2, 3], [4, 0, 1, 2, 0], [4, 0, 1, 4, 3], [4, 0, 3, 4, 0], [4, 2, 1, 2, 3], [4, 0, 1, 4, 0]]

if __name__ == "__main__":
    ring = [(i, (i + 1) % 4) for i in range(4)]
    uneven = [*ring, (0, 2), (3, 1), (1, 0), (2, 4), (4, 0)]
    stream = [(0, 1), (1, 0), (1, 2), (0, 3), (2, 3)]
    print_lines([
        case("nodes=3 graph.kind=none", [np.eye(3)]),
        case("nodes=6 graph.kind=exponential", exponential(6)),
        *(case(f"nodes={n} graph.kind=base graph.degree={k}", base(n, k)) for n, k in [(7, 1), (6, 1), (7, 2), (11, 3)]),
        case("nodes=4 graph.kind=ring graph.directed=true", [plain_mean(4, ring)]),
        case("graph.directed=true", [balanced(5, uneven)], uneven),
        case("graph.directed=true graph.allow_disconnected=true", [plain_mean(4, stream)], stream),
        case("nodes=5 graph.kind=ring graph.sample=1", [plain_mean(5, list(enumerate(to))) for to in DRAWN]),
    ])
