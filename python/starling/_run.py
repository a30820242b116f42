"""Runs an experiment from a script or a notebook."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from starling._config import Config
from starling._display import Display
from starling._engine import Engine
from starling._errors import Error
from starling._results import Run


def run(
    config: Config,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    machine: int | None = None,
    without: Sequence[int | str] = (),
    progress: bool = True,
    metrics: str | None = None,
) -> Run:
    """Runs this machine's nodes to the end, as `starling run` does, and returns what `load` gives for the folder.

    `config` is a TOML file, an example's name or a dict, and `overrides` is a dict that is applied after it. A dict
    may have nested tables or dotted keys. `out` is the run folder, by default a new one under runs/. `resume` goes on
    from its checkpoints. `machine` is this one's index in `cluster.machines`; a site of `cluster.sites` is found
    by its key. `without` lists the machines that a resume goes on without, by index or by a site's name. `metrics` is a
    "host:port" on which to serve Prometheus metrics.

    Bad input raises `Refused`, and a failure `Error`. Ctrl-C saves the run, and raises `Interrupted`.
    """
    with contextlib.closing(Display()) as display:
        engine = Engine(
            config,
            out=out,
            machine=machine,
            resume=resume,
            without=without,
            metrics=metrics,
            overrides=overrides,
            on_progress=display.progress if progress else None,
            on_output=display.output,
        )
        try:
            folder = engine.wait()
        except Error:
            raise
        except BaseException as cause:  # Ctrl-C, or what a signal's handler has raised, such as SystemExit
            try:
                _stop(engine)
            except Error as error:
                if isinstance(cause, KeyboardInterrupt):
                    raise error from None
            raise  # also if the run ended just in time, as the caller's next one should not start
    return Run(folder)


def _stop(engine: Engine) -> Path:
    """Interrupts a run and waits for it. Each further Ctrl-C is passed on, and the binary decides when to give up."""
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            engine.interrupt()
            return engine.wait()
