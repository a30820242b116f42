"""Print scikit-learn's metrics: python golden_metrics.py > ../models/internal/objective/testdata/metrics.json

Both sides draw the outputs and the labels from one formula, which keeps the file small. Every value is
a multiple of a power of two, and so is the same in 32 bits.
"""

import json
import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import metrics

Json = dict[str, Any]

# Samples that are `period` apart have the same outputs and so tie. Labels are drawn from the first `present` classes.
CLASSIFIERS: list[Json] = [
    {"name": "two classes", "samples": 500, "classes": 2, "present": 2, "period": 500, "signal": 1},
    {"name": "two classes with ties", "samples": 500, "classes": 2, "present": 2, "period": 7, "signal": 0.5},
    {"name": "one output for all", "samples": 60, "classes": 2, "present": 2, "period": 1, "signal": 0},
    {"name": "one of two classes absent", "samples": 40, "classes": 2, "present": 1, "period": 40, "signal": 1},
    {"name": "five classes", "samples": 600, "classes": 5, "present": 5, "period": 600, "signal": 1},
    {"name": "five classes with ties", "samples": 600, "classes": 5, "present": 5, "period": 11, "signal": 0.5},
    {"name": "two of five classes absent", "samples": 300, "classes": 5, "present": 3, "period": 300, "signal": 1},
    {"name": "130 classes", "samples": 1500, "classes": 130, "present": 130, "period": 1500, "signal": 2},
]
# Targets and outputs are scaled ones, and y·std + mean leads to the user's units.
REGRESSIONS: list[Json] = [
    {"name": "a fair model", "samples": 300, "spread": 1, "noise": 0.25, "mean": 150, "std": 75},
    {"name": "worse than the mean", "samples": 300, "spread": 1, "noise": 2, "mean": -3, "std": 0.01},
    {"name": "targets far from 0", "samples": 300, "spread": 1, "noise": 0.25, "mean": 1e9, "std": 4},
    {"name": "constant targets", "samples": 30, "spread": 0, "noise": 0.25, "mean": 7, "std": 1},
    {"name": "constant targets, all hit", "samples": 30, "spread": 0, "noise": 0, "mean": 7, "std": 1},
    {"name": "one sample", "samples": 1, "spread": 1, "noise": 0.25, "mean": 7, "std": 2},
]


def draw(stream: int, i: int) -> int:
    """Returns 16 bits that look random."""
    x = (stream * 1000003 + i + 1) * 2654435761 % 2**32
    return (x ^ x >> 15) * 2246822519 % 2**32 >> 16


def noise(stream: int, i: int) -> float:
    return draw(stream, i) / 2**14 - 2


def score_classifier(case: Json) -> Json:
    rows, classes = range(case["samples"]), range(case["classes"])
    labels = np.array([min(draw(0, i) % case["present"], draw(1, i) % (2 * case["present"])) for i in rows])
    logits = np.array([[noise(2 + c, i % case["period"]) for c in classes] for i in rows])
    for i in rows:
        logits[i, labels[i % case["period"]]] += case["signal"]
    p = softmax(logits, axis=1)
    scores = {
        "loss": metrics.log_loss(labels, p, labels=list(classes)),
        "accuracy": 100 * metrics.accuracy_score(labels, p.argmax(axis=1)),
        "balanced_accuracy": 100 * metrics.balanced_accuracy_score(labels, p.argmax(axis=1)),
    }
    present = sorted(set(labels))
    if len(present) == len(classes) == 2:
        scores["auc"] = metrics.roc_auc_score(labels, p[:, 1])
    elif len(present) == len(classes):
        scores["auc"] = metrics.roc_auc_score(labels, p, multi_class="ovr", average="macro")
    elif len(present) > 1:  # scikit-learn takes no mean if a class is absent
        scores["auc"] = np.mean([metrics.roc_auc_score(labels == c, p[:, c]) for c in present])
    return scores


def score_regression(case: Json) -> Json:
    rows = range(case["samples"])
    targets = np.array([case["spread"] * noise(0, i) for i in rows])
    outputs = targets + np.array([case["noise"] * noise(1, i) for i in rows])
    y, predicted = (values * case["std"] + case["mean"] for values in (targets, outputs))
    scores = {
        "loss": metrics.mean_squared_error(targets, outputs),
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "mae": metrics.mean_absolute_error(y, predicted),
        "r2": metrics.r2_score(y, predicted),
    }
    return {name: value for name, value in scores.items() if not np.isnan(value)}


def main() -> None:
    warnings.simplefilter("ignore")  # about the absent classes and the lone sample, which are the point
    cases = [case | {"metrics": score_classifier(case)} for case in CLASSIFIERS]
    cases += [case | {"metrics": score_regression(case)} for case in REGRESSIONS]
    print("[\n" + ",\n".join(json.dumps(case) for case in cases) + "\n]")


if __name__ == "__main__":
    main()
