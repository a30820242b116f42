#!/bin/sh
# Builds Starling, then runs `starling run` with the given arguments, from any directory.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
if ! command -v go >/dev/null; then
	echo "run.sh: Go is not installed; get it from https://go.dev/dl/" >&2
	exit 2
fi
CGO_ENABLED=0 go build -C "$root" -o bin/starling ./cmd/starling
exec "$root/bin/starling" run "$@"
