"""Finds the Go binary, and is the `starling` command of an installed package."""

import os
import shutil
import sys
from pathlib import Path

from starling._errors import Error

# setup.py puts it there in a wheel. A checkout never has it.
_BUNDLED = Path(__file__).absolute().parent / "bin" / "starling"

_MISSING = (
    f"the package in {_BUNDLED.parent.parent} has no binary of its own, and there is none called `starling` on the "
    "PATH; in Starling's checkout, run `pip install ./python`, or `go install ./cmd/starling` and put Go's bin folder "
    "on the PATH"
)


def binary() -> str:
    """Returns the path of the binary that came with this package, or else of the one on the PATH."""
    if _BUNDLED.is_file():
        return str(_BUNDLED)
    found = shutil.which("starling")
    if found is None:
        raise Error(_MISSING)
    return found


def main() -> None:
    """Replaces this process with the binary, whose workers then default to this interpreter."""
    if not os.environ.get("STARLING_PYTHON"):
        os.environ["STARLING_PYTHON"] = sys.executable
    path = _installed() or _compiled_on_path()
    if path is None:
        sys.exit(f"starling: {_MISSING}")
    try:
        os.execv(path, ["starling", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"starling: {path} cannot be started: {error.strerror}")


def _installed() -> Path | None:
    """Finds a wheel's binary, also where a checkout on PYTHONPATH has been imported in place of that wheel's code."""
    candidates = [_BUNDLED, *(Path(folder, "starling", "bin", "starling") for folder in sys.path)]
    return next((path for path in candidates if os.path.isfile(path)), None)


def _compiled_on_path() -> str | None:
    """Finds the binary for an editable install. It passes over scripts, since any of them may lead back here."""
    for folder in os.get_exec_path():
        found = shutil.which("starling", path=folder or os.curdir)
        if found is not None and not _is_script(found):
            return found
    return None


def _is_script(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"#!"
