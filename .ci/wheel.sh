#!/usr/bin/env bash
# Installs the Python package as a user would, once from its wheel and once from a Git URL, and runs the README's
# Python example in each. The `python` on the PATH must have build, setuptools and what the example imports.
# The Git URL gives the last commit, and the wheel the working tree.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH STARLING_PYTHON

fail() {
	echo "wheel.sh: $1" >&2
	exit 1
}

awk '/^```python$/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" >example.py
lines=$(wc -l <example.py)
grep -q 'starling\.run(' example.py || fail "the README has no Python block, or its first does not call starling.run"
[ "$lines" -le 25 ] || fail "the README's Python example has $lines lines, and may have 25"

# try NAME REQUIREMENT installs into a new environment, which takes PyTorch from this one, and runs the example there.
try() {
	local env=$scratch/$1/env
	echo "from $2"
	python -m venv --system-site-packages --without-pip "$env"
	"$env/bin/python" -m pip install --quiet --root-user-action=ignore --no-cache-dir --no-index --no-build-isolation "$2"
	cp example.py "$1"
	(
		cd "$1"
		"$env/bin/starling" version
		grep -q '^==== github.com/libp2p/go-libp2p:' "$env"/lib/*/site-packages/starling/bin/NOTICES
		# Neither Go nor any `starling` is on this PATH, so the package must find its own binary.
		PATH=/nonexistent "$env/bin/python" example.py
	)
}

litter() { git -C "$root" status --porcelain --ignored python; }

before=$(litter)
# This makes the sdist, and the wheel from that, so it also shows that the sdist is whole.
python -m build --no-isolation --outdir dist "$root/python" >build.log 2>&1 || fail "$(cat build.log)"
[ "$(litter)" = "$before" ] || fail "the build has left files in the checkout: $(litter)"

try wheel dist/*.whl
try git "git+file://$root@$(git -C "$root" rev-parse HEAD)#subdirectory=python"
