#!/bin/sh
# Builds Starling, then runs `starling run` with the given arguments, from any directory.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
if ! command -v go >/dev/null; then
	echo "run.sh: Go is not installed; get it from https://go.dev/dl/" >&2
	exit 2
fi

# Large packages that no inner loop calls. They compile a third faster with nothing inlined.
cold='
	./cli ./configs ./experiment ./internal/analysis/...
	codeberg.org/... gonum.org/v1/plot/... gorgonia.org/... google.golang.org/... golang.org/x/net/...
	github.com/apache/... github.com/awalterschulze/... github.com/gogo/... github.com/pandatix/... github.com/prometheus/...
	github.com/bep/... github.com/pelletier/... github.com/spf13/... github.com/xuri/...
	encoding/gob net/http/...
'

# build makes bin/starling as `go build` would, with settings that only make that take less time.
build() (
	set -- -ldflags=-w -gcflags=all=-dwarf=false # nothing is written for debuggers
	for packages in $cold; do
		set -- "$@" "-gcflags=$packages=-dwarf=false -l"
	done
	# A few cores are kept busy by a package each, and threads within a compiler would only get in each other's way.
	cores=$(getconf _NPROCESSORS_ONLN 2>/dev/null) || cores=
	case $cores in [1-4])
		set -- "$@" -p "$cores"
		export GOMAXPROCS=1
		;;
	esac
	# Go starts with what is named first. gorgonia is a long chain of packages, which would leave cores idle if it came last.
	GOBIN="$root/bin" GOGC=400 CGO_ENABLED=0 go install -C "$root" "$@" gorgonia.org/gorgonia ./cmd/starling
)

build
exec "$root/bin/starling" run "$@"
