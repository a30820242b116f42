"""Opens the folder of a run or a sweep."""

import os
from pathlib import Path
from typing import Any

from starling._errors import Refused
from starling._results import Run
from starling._sweep import PLAN_FILE, Sweep


# Only the folder says which it is, and a plain union would have type checkers reject the attributes of either.
def load(folder: str | os.PathLike[str]) -> Any:
    """Returns the results of a run or a sweep, which need not have finished.

    A run has `status`, the dict `summary`, and the data frames `metrics`, `nodes`, `events` and `queries`.
    A sweep has `keys` and `settings`, and the frames `results`, `runs`, `metrics`, `nodes`, `events` and `tuning`.
    """
    path = Path(folder).expanduser().absolute()  # the frames are read later, perhaps from another working folder
    if not path.is_dir():
        problem = "is a file; give the folder of a run or a sweep" if path.exists() else "does not exist"
        raise Refused(f"{path} {problem}")
    if (path / PLAN_FILE).exists():
        return Sweep(path)
    if (path / "nodes").is_dir() or any(path.glob("settings*.json")) or any(path.glob("summary*.json")):
        return Run(path)
    inside = sorted([*path.glob(f"*/{PLAN_FILE}"), *path.glob("*/nodes")])
    hint = f"; did you mean {inside[0].parent}?" if inside else ""
    raise Refused(f"{path} is not the folder of a run or a sweep: it has no nodes and no {PLAN_FILE}{hint}")
