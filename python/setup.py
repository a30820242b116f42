"""Puts the Go binary into the wheel, and its source into the sdist. The rest is in pyproject.toml."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).resolve().parent
IN_SDIST = (HERE / "PKG-INFO").exists()
MODULE = HERE / "go" if IN_SDIST else HERE.parent

# The Linux binary is static, so it runs with any C library. Go 1.26 needs macOS 12.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}

# The source for every platform, as Git's pathspecs. The sample of images takes its licence along.
GO_SOURCES = [
    "go.mod", "go.sum", "*.go", "*.s", "*.h", "datasets/fashion-mini", ":!*_test.go", ":!*/testdata/*", ":!examples",
]


def go(*arguments: str) -> str:
    """Runs Go in Starling's module, and returns what it prints."""
    if not (MODULE / "go.mod").exists():
        raise SystemExit(f"error: {MODULE} has no go.mod; build starling-learn in a whole checkout, or from its sdist")
    if shutil.which("go") is None:
        raise SystemExit("error: building starling-learn needs Go on the PATH; get it from https://go.dev/dl/")
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off"}
    done = subprocess.run(["go", *arguments], cwd=MODULE, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"error: `go {arguments[0]}` failed in {MODULE}, for the reason above")
    return done.stdout


def platform_tag() -> str:
    """Returns the tag of what Go builds for, so that GOOS and GOARCH give a wheel for another machine."""
    target = "/".join(go("env", "GOOS", "GOARCH").split())
    if target not in PLATFORM_TAGS:
        raise SystemExit(f"error: starling-learn is for {', '.join(PLATFORM_TAGS)}, and not for {target}")
    return PLATFORM_TAGS[target]


def source_files() -> set[str]:
    """Returns what `go build` reads, relative to the module."""
    tracked = subprocess.check_output(["git", "ls-files", "--", *GO_SOURCES], cwd=MODULE, text=True)
    template = '{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}'
    embedded = [Path(name).resolve() for name in go("list", "-deps", "-f", template, "./cmd/starling").splitlines()]
    return {*tracked.splitlines(), *(str(file.relative_to(MODULE)) for file in embedded if file.is_relative_to(MODULE))}


def notices() -> bytes:
    """Returns the licences of Go and of the modules in the binary. Most of them must go wherever the binary does."""
    template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
    modules = {line for line in go("list", "-deps", "-f", template, "./cmd/starling").splitlines() if line}
    modules.add(f"Go {go('env', 'GOROOT').strip()}")
    texts = []
    for module in sorted(modules):
        name, folder = module.split(" ", 1)
        for file in sorted(Path(folder).iterdir()):
            if file.is_file() and file.name.upper().startswith(("LICEN", "UNLICEN", "COPYING", "COPYRIGHT", "NOTICE")):
                texts.append(f"==== {name}: {file.name}\n\n".encode() + file.read_bytes())
    return b"\n".join(texts)


class BuildWithBinary(build_py):
    def run(self) -> None:
        super().run()
        # An editable install uses the binary on the PATH, as one in the checkout would go stale unnoticed.
        if self.editable_mode:
            return
        platform_tag()  # so that another platform is refused before the long build
        # An sdist may have been unpacked within someone else's repository, whose commit is not ours.
        flags = ["-buildvcs=false"] if IN_SDIST else []
        binary = Path(self.build_lib).resolve() / "starling" / "bin" / "starling"
        go("build", *flags, "-ldflags=-s -w", "-o", str(binary), "./cmd/starling")
        binary.with_name("NOTICES").write_bytes(notices())


class PlatformWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        is_editable = "editable_wheel" in self.distribution.have_run
        return "py3", "none", "any" if is_editable else platform_tag()


class SdistWithGo(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        # The metadata in the scratch folder is listed by its absolute path, and a build makes it again anyway.
        # The tests need a checkout.
        kept = [name for name in files if not os.path.isabs(name) and not name.startswith("tests/")]
        super().make_release_tree(base_dir, kept)
        if IN_SDIST:
            shutil.copytree(MODULE, Path(base_dir, "go"))
            return
        for name in source_files():
            copy = Path(base_dir, "go", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(MODULE / name, copy)


# A build folder in the checkout would be litter, and its stale files would get into later wheels.
with tempfile.TemporaryDirectory() as scratch:
    setup(
        cmdclass={"build_py": BuildWithBinary, "bdist_wheel": PlatformWheel, "sdist": SdistWithGo},
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
