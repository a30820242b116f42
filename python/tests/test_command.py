"""The `starling` command that an install provides, and the build's refusals. .ci/wheel.sh tries real installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HOME = Path(__file__).resolve().parent.parent


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def command(tmp_path):
    """What pip makes of the entry point. With -S, it cannot see a wheel that is really installed."""
    script = f"#!{sys.executable} -S\nfrom starling._binary import main\nmain()\n"
    return executable(tmp_path / "env/starling", script)


def call(command, *arguments, **env):
    return subprocess.run([command, *arguments], env={**os.environ, **env}, capture_output=True, text=True)


@pytest.mark.parametrize("given, expected", [("", sys.executable), ("/other/python", "/other/python")])
def test_it_runs_the_packages_binary_with_its_own_interpreter(command, tmp_path, given, expected):
    package = shutil.copytree(HOME / "starling", tmp_path / "site/starling")
    executable(package / "bin/starling", '#!/bin/sh\necho "$STARLING_PYTHON|$1"; exit 130\n')
    done = call(command, "a b", PYTHONPATH=str(package.parent), STARLING_PYTHON=given)
    assert (done.returncode, done.stdout) == (130, f"{expected}|a b\n")


def test_a_checkout_on_pythonpath_does_not_hide_the_installed_binary(command, tmp_path):
    (tmp_path / "site/starling").mkdir(parents=True)
    executable(tmp_path / "site/starling/bin/starling", "#!/bin/sh\necho installed\n")
    assert call(command, PYTHONPATH=f"{HOME}{os.pathsep}{tmp_path / 'site'}").stdout == "installed\n"


def test_an_editable_install_finds_the_binary_and_never_itself(command, starling_binary):
    found = call(command, "version", PATH=f"{command.parent}{os.pathsep}{starling_binary.parent}")
    assert "wire protocol" in found.stdout
    alone = call(command, "version", PATH=str(command.parent))
    assert alone.returncode == 1
    assert "go install ./cmd/starling" in alone.stderr


def test_a_build_without_go_says_so(tmp_path):
    build = f"import os, setuptools.build_meta as b; os.chdir({str(HOME)!r}); b.build_wheel({str(tmp_path)!r})"
    done = call(sys.executable, "-c", build, PATH=str(tmp_path))
    assert done.returncode == 1
    assert "building starling-learn needs Go" in done.stderr
