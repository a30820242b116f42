"""Finds the Go binary, and is the `starling` command of an installed package."""

import os
import shutil
import sys
from pathlib import Path

from starling._errors import Error

# setup.py puts it there in a wheel. A checkout never has it.
_BUNDLED = Path(__file__).absolute().parent / "bin" / "starling"


def binary() -> str:
    """Returns the path of the binary that came with this package, or else of the one on the PATH."""
    if _BUNDLED.is_file():
        return str(_BUNDLED)
    found = shutil.which("starling")
    if found is None:
        raise Error(
            f"the package in {_BUNDLED.parent.parent} has no binary of its own, and there is no `starling` on the "
            "PATH; in Starling's checkout, run `pip install ./python`, or `go install ./cmd/starling` and put Go's "
            "bin folder on the PATH"
        )
    return found


def main() -> None:
    """Replaces this process with the binary, whose workers then default to this interpreter."""
    if not os.environ.get("STARLING_PYTHON"):
        os.environ["STARLING_PYTHON"] = sys.executable
    try:
        # Not binary(): the `starling` on the PATH may be this very script.
        os.execv(_BUNDLED, ["starling", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"starling: {_BUNDLED}: {error.strerror}; install starling-learn again")
