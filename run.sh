#!/bin/sh
# Builds Starling, then runs `starling run` with the given arguments, from any directory.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
if ! command -v go >/dev/null; then
	echo "run.sh: Go is not installed; get it from https://go.dev/dl/" >&2
	exit 2
fi

# build is `go build`, with settings that only make it take less time.
build() (
	# Nothing is written for debuggers, and nothing is inlined within some large libraries that no inner loop calls.
	set -- -ldflags=-w -gcflags=all=-dwarf=false
	for library in gorgonia.org github.com/apache/arrow github.com/gogo/protobuf google.golang.org/protobuf \
		github.com/prometheus codeberg.org/go-pdf; do
		set -- "$@" "-gcflags=$library/...=-dwarf=false -l"
	done
	# A few cores are kept busy by a package each, and threads within a compiler would only get in each other's way.
	cores=$(getconf _NPROCESSORS_ONLN 2>/dev/null) || cores=
	case $cores in [1-4])
		set -- "$@" -p "$cores"
		export GOMAXPROCS=1
		;;
	esac
	GOGC=400 CGO_ENABLED=0 go build -C "$root" "$@" -o bin/starling ./cmd/starling
)

build
exec "$root/bin/starling" run "$@"
