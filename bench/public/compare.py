"""Trains on public data as its publishers ship it, and compares with scikit-learn's linear models on the same rows.

    python bench/public/compare.py STARLING WEKA_EXAMPLES FASHION_MNIST [NAME...]

It needs scikit-learn, statsmodels, pandas, Go, and R with MASS. The two folders are those of Debian's packages weka and
dataset-fashion-mnist. It prints a Markdown table.

The first attempt names only the file, and the label if that is not the last column. If it is refused, the second adds
the lines that the refusal printed. scikit-learn reads each file by itself.
"""

import gzip
import io
import json
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import sklearn
import statsmodels
from scipy.io import arff
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEEDS = range(1, 6)
MODELS = ("linear", "mlp")


@dataclass
class Table:
    name: str
    path: Path
    frame: pd.DataFrame
    label: str | None = None  # None for the last column
    regression: bool = False

    @property
    def labels(self) -> pd.Series:
        return self.frame[self.label or self.frame.columns[-1]]


def weka_tables(folder: Path) -> Iterator[Table]:
    for name in ("breast-cancer", "credit-g", "diabetes", "ionosphere", "segment-challenge", "vote", "cpu"):
        frame = pd.DataFrame(arff.loadarff(folder / f"{name}.arff")[0])
        for column in frame.select_dtypes(exclude="number"):
            frame[column] = frame[column].str.decode("ascii").str.strip("'").replace("?", np.nan)
        yield Table(f"Weka {name}.arff", folder / f"{name}.arff", frame, regression=name == "cpu")


def python_tables() -> Iterator[Table]:
    folder = Path(sklearn.__file__).parent / "datasets" / "data"
    for name, title in (("iris.csv", 1), ("wine_data.csv", 1), ("breast_cancer.csv", 1), ("digits.csv.gz", 0)):
        frame = pd.read_csv(folder / name, header=None, skiprows=title).rename(columns=str)
        yield Table(f"scikit-learn {name}", folder / name, frame)
    folder = Path(statsmodels.__file__).parent / "datasets"
    path = folder / "anes96" / "anes96.csv"
    yield Table("statsmodels anes96.csv", path, pd.read_csv(path, sep="\t"))
    for name, label in (("engel", None), ("grunfeld", "invest"), ("randhie", "mdvis")):
        path = folder / name / f"{name}.csv"
        yield Table(f"statsmodels {name}.csv", path, pd.read_csv(path), label, regression=True)


def r_tables(work: Path) -> Iterator[Table]:
    """R ships its tables in its own binary form, so they are written as its users write them."""
    for name, writer, label, regression in (
        ("MASS::biopsy", "write.csv", None, False),
        ("MASS::Pima.te", "write.table", None, False),
        ("MASS::Boston", "write.table", None, True),
        ("datasets::quakes", "write.csv", "mag", True),
    ):
        path = work / f"{name.split('::')[1]}.{'csv' if writer == 'write.csv' else 'txt'}"
        subprocess.run(["Rscript", "-e", f'{writer}({name}, "{path}")'], check=True)
        frame = pd.read_csv(path, sep="," if writer == "write.csv" else " ", index_col=0)
        frame = frame.drop(columns="ID", errors="ignore").reset_index(drop=True)
        yield Table(f"R {name}, by {writer}", path, frame, label, regression)


def run(starling: str, data: dict[str, Any], out: Path, *sets: str) -> subprocess.CompletedProcess[str]:
    """Runs the default example on four nodes, with these keys under [data]."""
    keys = [f"data.{key}={json.dumps(value)}" for key, value in data.items()]
    flags = [word for key in ("network.transport=memory", "nodes=4", *keys, *sets) for word in ("--set", key)]
    return subprocess.run([starling, "run", "--out", out, *flags], capture_output=True, text=True, check=False)


def offered_keys(starling: str, data: dict[str, Any], work: Path) -> dict[str, Any]:
    """Makes the first attempt, and returns the keys that a refusal adds."""
    first = run(starling, data, work / "first", "rounds=1")
    if first.returncode == 0:
        return {}
    _, found, lines = first.stderr.partition("\n[data]\n")
    if not found:
        sys.exit(first.stderr)
    return {key: value for key, value in tomllib.loads(lines).items() if data.get(key) != value}


def score(starling: str, data: dict[str, Any], work: Path, model: str, seed: int) -> float:
    out = work / f"{model}-{seed}"
    done = run(starling, data, out, f"model.name={model}", f"seed={seed}")
    if done.returncode != 0:
        sys.exit(done.stderr)
    metrics = json.loads((out / "summary.json").read_text())["metrics"]
    return metrics["r2" if data.get("task") == "regression" else "accuracy"]


def held_out(table: Table, testrows: Path, seed: int) -> np.ndarray:
    """The draw depends on the labels alone, so a table of the labels and the rows' numbers shows it."""
    twin = testrows.with_suffix(".csv")
    marks = np.random.default_rng(0).permutation(len(table.frame))
    pd.DataFrame({"mark": marks + 0.5, "label": table.labels}).to_csv(twin, index=False)
    task = "regression" if table.regression else "classification"
    printed = subprocess.run([testrows, twin, task, str(seed)], capture_output=True, text=True, check=True).stdout
    return np.isin(marks, np.loadtxt(io.StringIO(printed)).astype(int))


def check_split(starling: str, table: Table, model: Path, held: np.ndarray) -> None:
    """Shows that the rows are the run's own: what predict says of them must give the score that eval reports."""
    ask = {"eval": [model], "predict": [model, table.path]}
    answers = {
        command: json.loads(subprocess.run([starling, command, *words, "--json"], capture_output=True, check=True).stdout)
        for command, words in ask.items()
    }
    predictions = pd.DataFrame(answers["predict"]["predictions"])[held]
    truth = table.labels[held]
    if table.regression:
        own, reported = (predictions["value"] - truth).abs().mean(), answers["eval"]["mae"]
    else:
        own, reported = 100 * (predictions["class"] == truth.astype(str)).mean(), answers["eval"]["accuracy"]
    if not np.isclose(own, reported, rtol=1e-4):
        sys.exit(f"{table.name}: the held-out rows give {own}, and eval reports {reported}")


def linear_score(table: Table, held: np.ndarray) -> float:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(columns, LinearRegression() if table.regression else LogisticRegression(max_iter=5000))
    features = table.frame.drop(columns=table.labels.name)
    model.fit(features[~held], table.labels[~held])
    return model.score(features[held], table.labels[held]) * (1 if table.regression else 100)


def report(name: str, added: dict[str, Any], scores: list[float], regression: bool) -> None:
    attempts = f"2: {', '.join(added)}" if added else "1"
    cells = [f"r² {value:.3f}" if regression else f"{value:.1f}%" for value in scores]
    print(f"| {name} | {attempts} | {' | '.join(cells)} |", flush=True)


def compare_table(starling: str, table: Table, testrows: Path, work: Path) -> None:
    data = {"path": str(table.path)} | ({"label": table.label} if table.label else {})
    added = offered_keys(starling, data, work)
    ours = [fmean(score(starling, data | added, work, model, seed) for seed in SEEDS) for model in MODELS]
    splits = {seed: held_out(table, testrows, seed) for seed in SEEDS}
    for seed, held in splits.items():
        check_split(starling, table, work / f"linear-{seed}" / "nodes" / "0" / "model.safetensors", held)
    theirs = fmean(linear_score(table, held) for held in splits.values())
    report(table.name, added, [theirs, *ours], table.regression)


def compare_images(starling: str, folder: Path, work: Path) -> None:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    def pixels(part: str) -> np.ndarray:
        return read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(np.float32) / 255

    data = {"path": str(folder)}
    added = offered_keys(starling, data, work)
    ours = [score(starling, data | added, work, model, 1) for model in MODELS]
    model = LogisticRegression(max_iter=1000).fit(pixels("train"), read("train-labels-idx1", 8))
    report("Fashion-MNIST, IDX", added, [100 * model.score(pixels("t10k"), read("t10k-labels-idx1", 8)), *ours], False)


def main() -> None:
    starling, weka, fashion, *names = sys.argv[1:]

    def wanted(name: str) -> bool:
        return not names or any(part in name for part in names)

    print("| Data | Attempts | scikit-learn | `linear` | `mlp` |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        testrows = work / "testrows"
        subprocess.run(["go", "build", "-o", testrows, "testrows.go"], cwd=Path(__file__).parent, check=True)
        for table in [*weka_tables(Path(weka)), *python_tables(), *r_tables(work)]:
            if wanted(table.name):
                compare_table(starling, table, testrows, Path(tempfile.mkdtemp(dir=work)))
        if wanted("Fashion-MNIST"):
            compare_images(starling, Path(fashion), Path(tempfile.mkdtemp(dir=work)))


if __name__ == "__main__":
    main()
