#!/usr/bin/env bash
# Runs the README's quick commands in a scratch folder, and holds them to the accuracy printed there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$1"

at_least() {
	local floor=$1 accuracy
	shift
	accuracy=$("$@" | awk '$1 == "accuracy" { print $2 + 0 }')
	echo "$*: $accuracy%"
	awk -v got="$accuracy" -v floor="$floor" 'BEGIN { exit !(got >= floor) }'
}

at_least 84 "$root/run.sh"
CGO_ENABLED=0 GOBIN=$PWD/bin go install -C "$root" ./cmd/starling
PATH=$PWD/bin:$PATH
at_least 80 starling run wavelet --out runs/wavelet
at_least 80 starling eval runs/wavelet/nodes/0/model.safetensors
at_least 82 starling run fedavg
starling init delta >my.toml
starling check my.toml --set graph.kind=ring
