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
_FORMAT = 1


class Sweep:
    """A sweep's results. `keys` are the varied keys. The object also serves as the path of its `folder`.

    The frames have a column for each key, and all but `results` one for the `seed`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        plan = read_json(folder / PLAN_FILE, _FORMAT)
        try:
            self.keys: list[str] = list(plan["keys"] or ())
            settings = [entry for cell in plan["cells"] for entry in _settings(self.keys, cell)]
        except (LookupError, TypeError, ValueError):
            raise Refused(
                f"{folder / PLAN_FILE}: the plan is damaged; remove it and repeat the sweep, "
                "which keeps the finished runs"
            ) from None
        self._runs = [(setting, Run(folder / name)) for setting, name in settings]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        finished = sum(run.status in ("complete", "degraded") for _, run in self._runs)
        varied = ", ".join(self.keys) or "seeds"
        return f"<Starling sweep over {varied} in {self.folder}: {finished} of {len(self._runs)} runs finished>"

    @cached_property
    def results(self) -> "DataFrame":
        """The table results.csv: a row for each setting. It is empty until the sweep has ended or been stopped."""
        try:
            with (self.folder / "results.csv").open(encoding="utf-8", newline="") as file:
                lines = list(csv.DictReader(file))
        except FileNotFoundError:
            lines = []
        rows = [{name: _value(_unguarded(cell)) if cell else None for name, cell in line.items()} for line in lines]
        return frame(rows, self.keys)

    @cached_property
    def runs(self) -> "DataFrame":
        """A row for each planned run, with its final figures and its folder."""

        def rows(run: Run) -> list[Record]:
            return [{**_results.outcome_row(run), "folder": str(run.folder)}]

        return self._stack(rows, _results.OUTCOME_COLUMNS)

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
        """Returns the rows of all runs, each after its run's setting."""
        labels = list(dict.fromkeys([*self.keys, "seed"]))

        def unclashed(name: str) -> str:
            """The key `rounds` keeps its name in every frame, so the rounds that were done give way."""
            return f"run.{name}" if name in labels else name

        rows = [
            setting | {unclashed(name): value for name, value in row.items()}
            for setting, run in self._runs
            for row in rows_of(run)
        ]
        return frame(rows, [*labels, *map(unclashed, columns)])


def _settings(keys: list[str], cell: Record) -> list[tuple[Record, str]]:
    """Returns the keys' values and the seed of each of a cell's runs, with the run's folder."""
    values = dict(zip(keys, map(_value, cell["values"]), strict=True))
    settings = []
    for name in cell["runs"]:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise ValueError("the run is outside the sweep's folder")
        settings.append((values | {"seed": int(path.name.removeprefix("seed-"))}, name))
    return settings


def _value(text: str) -> object:
    """Reads a value as it was given to --vary. A list or a table stays text, by which a frame can be grouped."""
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
