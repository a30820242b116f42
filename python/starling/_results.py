"""The results of one run, as read from its folder."""

from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from starling._frames import frame
from starling._records import Record, read_json, read_log

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMAT = 1

# The columns that a frame has whatever the run has logged.
METRICS_COLUMNS = ("node", "round", "seconds", "bytes_sent", "missed", "train_loss", "accuracy", "loss")
NODES_COLUMNS = ("node", "rounds", "seconds", "bytes_sent", "missed", "accuracy", "loss")
EVENTS_COLUMNS = ("node", "time", "round", "seconds", "event", "peer", "detail")
OUTCOME_COLUMNS = ("status", "rounds", "seconds", "bytes_sent", "accuracy_mean", "accuracy_min", "loss")

# These fields of a machine's summary would not be true of several machines together.
_OF_ONE_MACHINE = ("pooled", "test_samples", "auc_error", "baseline", "never_predicted", "site")


class Run:
    """A run's results. The summary is read at once, and each frame when it is first used.

    `summary` is the content of summary.json, and is empty while there is none. The object also serves as the path
    of its `folder`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary: Record = _read_summary(folder)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        text = self.status
        if self.summary:
            outcome = outcome_row(self)
            text += f", {_rounds_done(self.summary)} {'queries' if 'client' in self.summary else 'rounds'}"
            if "real_seconds" in outcome:
                text += f", {outcome['seconds']:.1f} s simulated"
            if outcome.get("accuracy_mean") is not None:
                text += f", accuracy {outcome['accuracy_mean']:.2f}%"
            elif "rmse" in outcome["metrics"]:
                text += f", rmse {outcome['metrics']['rmse']:.4g}"
            elif outcome["loss"] is not None:
                text += f", loss {outcome['loss']:.4g}"
        return f"<Starling run in {self.folder}: {text}>"

    @property
    def status(self) -> str:
        """The summary's status, or "unfinished" for a run that is under way or was killed."""
        return str(self.summary.get("status", "unfinished"))

    def _with_site(self, columns: tuple[str, ...]) -> tuple[str, ...]:
        """Under a roster, the name of a node's site follows the node."""
        return (columns[0], "site", *columns[1:]) if (self.folder / "roster.json").exists() else columns

    @cached_property
    def metrics(self) -> "DataFrame":
        """A row for each node and round."""
        return frame(metrics_rows(self), self._with_site(METRICS_COLUMNS))

    @cached_property
    def nodes(self) -> "DataFrame":
        """A row for each node of the summary, with its totals and latest scores."""
        return frame(nodes_rows(self), self._with_site(NODES_COLUMNS))

    @cached_property
    def events(self) -> "DataFrame":
        """A row for each fault, or change of the roster, that a node logged."""
        return frame(events_rows(self), self._with_site(EVENTS_COLUMNS))

    @cached_property
    def queries(self) -> "DataFrame":
        """A row for each query of a `coded-serve` run."""
        lines = read_log(self.folder / "nodes" / "client" / "queries.jsonl")
        rows = [{"reconstructed": False, **line} for line in lines]
        return frame(rows, ("query", "latency_ms", "correct", "reconstructed"))


def _rounds_done(summary: Record) -> str:
    """Words the fewest to the most, if gossiping nodes have done different numbers."""
    fewest = summary["rounds"]
    nodes = summary.get("nodes") if summary.get("mode") == "gossip" else None
    most = max((node["rounds"] for node in nodes or ()), default=fewest)
    return f"{fewest} to {most}" if most > fewest else str(fewest)


def metrics_rows(run: Run) -> list[Record]:
    return [{"missed": 0, **row} for row in _log_rows(run.folder, "metrics.jsonl")]


def events_rows(run: Run) -> list[Record]:
    return _log_rows(run.folder, "events.jsonl")


def nodes_rows(run: Run) -> list[Record]:
    entries = [(entry["id"], entry) for entry in run.summary.get("nodes") or ()]
    entries += [(name, run.summary[name]) for name in ("coordinator", "client") if name in run.summary]
    rows = []
    for node, entry in entries:
        fields = {name: value for name, value in entry.items() if name not in ("id", "time")}
        times = {f"time_{task}": seconds for task, seconds in entry.get("time", {}).items()}
        rows.append({"node": node, **fields, **times})
    return rows


def outcome_row(run: Run) -> Record:
    """Returns the whole run as one row. Its loss and named metrics are those that a sweep's table averages."""
    summary = run.summary
    nodes = [node for node in summary.get("nodes") or () if not node.get("liar")]
    evaluators = [summary["coordinator"]] if "coordinator" in summary else nodes
    losses = [node["loss"] for node in evaluators if "loss" in node]
    if summary.get("pooled") and "loss" in summary.get("metrics", ()):
        losses = [summary["metrics"]["loss"]]

    # The clients' metrics from training count unless a coordinator has pooled them.
    training: dict[str, list[float]] = {}
    for node in nodes:
        for name, value in node.get("metrics", {}).items():
            if name.startswith("train_"):
                training.setdefault(name, []).append(value)
    metrics = {name: fmean(values) for name, values in training.items()} | summary.get("metrics", {})

    wanted = (*OUTCOME_COLUMNS, "error", "time_up", "real_seconds")
    row = {name: value for name, value in summary.items() if name in wanted}
    return row | {"status": run.status, "loss": fmean(losses) if losses else None, "metrics": metrics}


def _log_rows(folder: Path, log: str) -> list[Record]:
    """Returns the lines of all nodes' logs of one name: the numbered nodes in order, and then the others."""
    names = [path.parent.name for path in folder.glob(f"nodes/*/{log}")]
    nodes: list[int | str] = [*sorted(int(name) for name in names if name.isdecimal())]
    nodes += [name for name in ("coordinator", "client") if name in names]
    sites = _sites_of_nodes(folder)
    rows: list[Record] = []
    for node in nodes:
        site = {"site": sites[node]} if node in sites else {}
        rows += ({"node": node, **site, **line} for line in read_log(folder / "nodes" / str(node) / log))
    return rows


def _sites_of_nodes(folder: Path) -> dict[int | str, str]:
    """Returns the name of each node's site. It is empty if the run has no roster."""
    if not (folder / "roster.json").exists():
        return {}
    sites = read_json(folder / "roster.json", _FORMAT)["sites"]
    names: dict[int | str, str] = dict(enumerate(site["name"] for site in sites for _ in range(site["nodes"])))
    return names | dict.fromkeys(("coordinator", "client"), sites[0]["name"])


def _read_summary(folder: Path) -> Record:
    """Returns the whole run's summary, or else what the machines whose files are here say of their own nodes."""
    if (folder / "summary.json").exists():
        return read_json(folder / "summary.json", _FORMAT)
    parts = [read_json(path, _FORMAT) for path in sorted(folder.glob("summary.[0-9]*.json"))]
    if len(parts) <= 1:
        return parts[0] if parts else {}
    return _join(parts)


def _join(parts: list[Record]) -> Record:
    """Joins the summaries of several machines, none of which is machine 0, and so has a coordinator."""
    nodes = sorted((node for part in parts for node in part["nodes"] or ()), key=lambda node: node["id"])
    accuracies = [node["accuracy"] for node in nodes if "accuracy" in node]
    names = sorted({name for part in parts for name in part.get("metrics", ())})
    measured = [node.get("metrics", {}) for node in nodes]
    # The run is complete only if it is on all of them.
    worst = min(parts, key=lambda part: (part["status"] == "complete", part["status"] == "degraded"))
    joined = {name: value for name, value in worst.items() if name not in _OF_ONE_MACHINE} | {
        "rounds": min(part["rounds"] for part in parts),
        "seconds": max(part["seconds"] for part in parts),
        "bytes_sent": sum(part["bytes_sent"] for part in parts),
        "accuracy_mean": fmean(accuracies) if accuracies else None,
        "accuracy_min": min(accuracies, default=None),
        "metrics": {name: fmean(own[name] for own in measured if name in own) for name in names},
        "nodes": nodes,
    }
    if any(part.get("time_up") for part in parts):
        joined["time_up"] = True
    tested = [node for node in nodes if node.get("test_samples")]
    if tested and any(part.get("pooled") for part in parts):
        training = {name: value for name, value in joined["metrics"].items() if name.startswith("train_")}
        samples = sum(node["test_samples"] for node in tested)
        joined |= {"pooled": True, "test_samples": samples, "metrics": training | _pool(tested, samples)}
    return joined


def _pool(nodes: list[Record], samples: int) -> dict[str, float]:
    """Returns the metrics over all the nodes' own test samples, except those that need more than their number."""
    pooled = {}
    for name, power in (("loss", 1), ("accuracy", 1), ("mae", 1), ("rmse", 2)):
        if all(name in node.get("metrics", ()) for node in nodes):
            total = sum(node["test_samples"] * node["metrics"][name] ** power for node in nodes)
            pooled[name] = (total / samples) ** (1 / power)
    return pooled
