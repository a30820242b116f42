"""Shows a run's progress on stderr, between its notices and whatever its learner prints."""

import math
import sys
import time
import warnings
from typing import Any

from starling._engine import Progress, write_stderr

_PLAIN_INTERVAL = 2.0  # seconds between plain lines

# The line must fit a terminal's width, or the bar cannot redraw it.
_MAX_METRICS = 2
_MAX_NAME = 16

_BY_ROUNDS = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]"
_BY_SHARE = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"


class Display:
    """A bar in a terminal or a notebook, if tqdm is installed, and otherwise plain lines."""

    def __init__(self) -> None:
        self._bar_class = _bar_class()
        self._bar: Any = None
        self._held = ""  # output without its newline yet, which the bar would overwrite
        self._printed_at = -math.inf
        self._printed = ""

    def progress(self, progress: Progress) -> None:
        if self._bar_class is None:
            self._show_line(progress)
        else:
            self._show_bar(progress)

    def output(self, text: str) -> None:
        lines, newline, self._held = (self._held + text).rpartition("\n")
        if self._bar is None:
            write_stderr(lines + newline + self._held)
            self._held = ""
        elif newline:
            self._bar.clear()
            write_stderr(lines + newline)
            self._bar.refresh()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        write_stderr(self._held)

    def _show_line(self, progress: Progress) -> None:
        position = progress.position or f"{_singular(progress.unit)} {progress.round}/{progress.rounds}"
        line = f"{position}  {_describe(progress)}\n"
        now = time.monotonic()
        has_ended = progress.round == progress.rounds or progress.share == 1
        is_due = has_ended or now - self._printed_at >= _PLAIN_INTERVAL
        if is_due and line != self._printed:
            write_stderr(line)
            self._printed = line
            self._printed_at = now

    def _show_bar(self, progress: Progress) -> None:
        done = progress.round if progress.share is None else progress.share * progress.rounds
        layout = _BY_ROUNDS if progress.position is None else _BY_SHARE
        if self._bar is None:
            # The time left is judged by the pace since the first report, which need not be of 0 in a resumed run.
            self._bar = self._bar_class(
                total=progress.rounds,
                initial=done,
                bar_format=layout,
                dynamic_ncols=True,
            )
        self._bar.n = done
        self._bar.bar_format = layout
        self._bar.set_postfix_str(f"{progress.position or ''}  {_describe(progress)}".lstrip())


def _bar_class() -> Any:
    """Returns tqdm's bar for this place, or None if there is no tqdm or stderr goes to a log."""
    in_notebook = "ipykernel" in sys.modules
    if not in_notebook and not (sys.stderr is not None and sys.stderr.isatty()):
        return None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")  # its text bar works without widgets
            from tqdm.auto import tqdm
    except ImportError:
        return None
    return tqdm


def _describe(progress: Progress) -> str:
    """Words the accuracy, or else the RMSE or the loss, then the first of the other metrics, and the traffic."""
    metrics = progress.metrics
    parts = []
    if "accuracy" in metrics:
        parts.append(f"accuracy {metrics['accuracy']:.1f}%")
    elif "rmse" in metrics:
        parts.append(f"rmse {metrics['rmse']:.4g}")
    elif "loss" in metrics:
        parts.append(f"loss {metrics['loss']:.4g}")
    shown = {"accuracy", "loss"} if "accuracy" in metrics else {"rmse", "loss"}
    own = sorted(metrics.keys() - shown, key=lambda name: (name.startswith("train_"), name))
    for name in own[:_MAX_METRICS]:
        printable = name if name.isprintable() else repr(name)
        parts.append(f"{printable[:_MAX_NAME]} {metrics[name]:.4g}")
    parts.append(f"sent {_size(progress.bytes_sent)}")
    return "  ".join(parts)


def _singular(unit: str) -> str:
    return "query" if unit == "queries" else "round"


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
