"""The exceptions that Starling raises."""

from pathlib import Path


class Error(Exception):
    """Something that Starling was asked to do has failed. `folder` is the run folder, if a run had started."""

    __module__ = "starling"  # so that a traceback shows the public name

    def __init__(self, message: str, folder: Path | None = None) -> None:
        super().__init__(message)
        self.folder = folder


class Refused(Error):
    """A config, a file or an argument is wrong. Nothing has been trained."""

    __module__ = "starling"


class Interrupted(Error):
    """A run was stopped on request, here or on another machine."""

    __module__ = "starling"
