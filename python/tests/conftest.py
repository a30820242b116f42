"""Gives tests and their child processes the checkout's package and binary, and a terminal's Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE_HOME = Path(__file__).resolve().parent.parent
# `python -m pytest` adds the current folder, where transformers would take Go's `datasets` for Hugging Face's.
sys.path = [str(PACKAGE_HOME), *(folder for folder in sys.path if Path(folder).resolve() != PACKAGE_HOME.parent)]


@pytest.fixture(scope="session", autouse=True)
def starling_binary(tmp_path_factory):
    binary = tmp_path_factory.mktemp("bin") / "starling"
    if given := os.environ.get("STARLING_BINARY"):
        binary.symlink_to(Path(given).resolve(strict=True))
    else:
        build = ["go", "build", "-o", binary, "./cmd/starling"]
        subprocess.run(build, cwd=PACKAGE_HOME.parent, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(binary.parent), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(PACKAGE_HOME), prepend=os.pathsep)
        yield binary


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A test runner in the background ignores SIGINT, and so would every script that it starts."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
