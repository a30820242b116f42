"""The results of a sweep, as read from its folder."""

import csv
import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from starling import _results
from starling._errors import Refused
from starling._frames import frame
from starling._records import Record, read_json
from starling._results import Run

if TYPE_CHECKING:
    from pandas import DataFrame

PLAN_FILE = "sweep.json"
_FORMAT = 2
_OUTCOME_COLUMNS = [*_results.OUTCOME_COLUMNS, "diverged"]

# A run, after the values of the labels that tell it from the others.
_Entry = tuple[Record, Run]

# The errors of a model that became NaN or infinite, as the engine words them.
_DIVERGENCE = re.compile(r"diverged in round \d+: its model or loss is NaN|^training diverged;")


class Sweep:
    """A sweep's results. `keys` are the varied keys. The object also serves as the path of its `folder`.

    The frames have a column for each key, and all but `results` one for the `seed`. In a study with `settings`
    they start with the `setting`. Values that lost in tuning are only in `tuning`, so that no mean mixes them in.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        plan = read_json(folder / PLAN_FILE, _FORMAT)
        try:
            self.keys: list[str] = list(plan["keys"] or ())
            cells = plan["cells"]
            self.settings: list[str] = list(dict.fromkeys(cell["setting"] for cell in cells if "setting" in cell))
            self._names = ["setting", *self.keys] if self.settings else self.keys
            self._labels = list(dict.fromkeys([*self._names, "seed"]))
            decided = {_contest(self.keys, cell) for cell in cells if not cell.get("trial")}
            self._runs: list[_Entry] = []
            self._tuned: list[_Entry] = []
            self._by_folder: dict[str, Run] = {}  # equal runs share one
            for cell in cells:
                entries = [self._entry(about, name) for about, name in _planned_runs(self.keys, cell)]
                chosen = not cell.get("trial")
                if chosen or _contest(self.keys, cell) not in decided:
                    self._runs += entries
                if cell.get("tuned"):
                    self._tuned += [(about | {"chosen": chosen}, run) for about, run in entries]
        except (LookupError, TypeError, ValueError):
            raise Refused(
                f"{folder / PLAN_FILE}: the plan is damaged; remove it and repeat the sweep, "
                "which keeps the finished runs"
            ) from None

    def _entry(self, about: Record, name: str) -> _Entry:
        if name not in self._by_folder:
            self._by_folder[name] = Run(self.folder / name)
        return {label: about[label] for label in self._labels}, self._by_folder[name]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        runs = self._by_folder.values()
        finished = sum(run.status in ("complete", "degraded") for run in runs)
        diverged = sum(map(_diverged, runs))
        state = f"{finished} of {len(runs)} runs finished" + (f", {diverged} diverged" if diverged else "")
        return f"<Starling sweep over {', '.join(self._names) or 'seeds'} in {self.folder}: {state}>"

    @cached_property
    def results(self) -> "DataFrame":
        """The table results.csv: a row for each setting. It is empty until the sweep has ended or been stopped."""
        try:
            with (self.folder / "results.csv").open(encoding="utf-8", newline="") as file:
                lines = list(csv.DictReader(file))
        except FileNotFoundError:
            lines = []
        rows = [{name: _result(name, cell) for name, cell in line.items()} for line in lines]
        return frame(rows, self._names)

    @cached_property
    def runs(self) -> "DataFrame":
        """A row for each planned run, with its final figures and its folder."""
        return self._stack(_outcome_rows, _OUTCOME_COLUMNS)

    @cached_property
    def tuning(self) -> "DataFrame":
        """Like `runs`, for every value that was tried in tuning. `chosen` marks the best."""
        return _stack(self._tuned, [*self._labels, "chosen"], _outcome_rows, _OUTCOME_COLUMNS)

    @cached_property
    def metrics(self) -> "DataFrame":
        """A row for each run, node and round."""
        return self._stack(_results.metrics_rows, _results.METRICS_COLUMNS)

    @cached_property
    def nodes(self) -> "DataFrame":
        """A row for each node of each run that has a summary."""
        return self._stack(_results.nodes_rows, _results.NODES_COLUMNS)

    @cached_property
    def events(self) -> "DataFrame":
        """A row for each fault in any run."""
        return self._stack(_results.events_rows, _results.EVENTS_COLUMNS)

    def _stack(self, rows_of: Callable[[Run], list[Record]], columns: Sequence[str]) -> "DataFrame":
        return _stack(self._runs, self._labels, rows_of, columns)


def _stack(
    entries: list[_Entry], labels: list[str], rows_of: Callable[[Run], list[Record]], columns: Sequence[str]
) -> "DataFrame":
    """Returns the rows of all the entries' runs, each after its run's labels."""

    def unclashed(name: str) -> str:
        """The key `rounds` keeps its name in every frame, so the rounds that were done give way."""
        return f"run.{name}" if name in labels else name

    rows = [
        about | {unclashed(name): value for name, value in row.items()}
        for about, run in entries
        for row in rows_of(run)
    ]
    return frame(rows, [*labels, *map(unclashed, columns)])


def _outcome_rows(run: Run) -> list[Record]:
    return [{**_results.outcome_row(run), "folder": str(run.folder), "diverged": _diverged(run)}]


def _contest(keys: list[str], cell: Record) -> tuple[str, ...]:
    """Returns what the cells that compete in tuning have in common."""
    untuned = (value for key, value in zip(keys, cell["values"], strict=True) if key not in cell.get("tuned", ()))
    return cell.get("setting", ""), *untuned


def _diverged(run: Run) -> bool:
    return run.status == "failed" and _DIVERGENCE.search(run.summary.get("error", "")) is not None


def _planned_runs(keys: list[str], cell: Record) -> list[tuple[Record, str]]:
    """Returns what the plan says of each of a cell's runs, with the run's folder."""
    values = dict(zip(keys, map(_value, cell["values"]), strict=True))
    values["setting"] = cell.get("setting")
    settings = []
    for name in cell["runs"]:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise ValueError("the run is outside the sweep's folder")
        settings.append((values | {"seed": int(path.name.removeprefix("seed-"))}, name))
    return settings


def _result(column: str, cell: str) -> object:
    """Reads a cell of results.csv. A setting's name is text, even if it looks like a number."""
    text = _unguarded(cell)
    return text if column == "setting" else _value(text)


def _value(text: str) -> object:
    """Reads a value as it was given to --vary. A list or a table stays text, by which a frame can be grouped."""
    if not text:
        return None
    if re.fullmatch(r"[-+]?\d+(_\d+)*", text):
        return int(text)
    if re.fullmatch(r"[-+]?(\d*\.)?\d+([eE][-+]?\d+)?", text):
        return float(text)
    if re.fullmatch(r"'[^']*'", text):
        return text[1:-1]
    if text in ("true", "false") or text.startswith('"'):
        try:
            return json.loads(text)
        except ValueError:
            pass
    return text


def _unguarded(cell: str) -> str:
    """Removes the quote that keeps a spreadsheet from taking a cell for a formula."""
    return cell[1:] if re.fullmatch(r"'[-=+@].*(?<!')", cell) else cell
