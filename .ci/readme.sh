#!/usr/bin/env bash
# Runs the README's quick commands and those of docs/sites.md in a scratch folder, and holds them to the accuracy printed there.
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

ln -s "$root/examples" examples
at_least 80 starling run --set data.path=examples/sites/site-1.csv --set data.ignore=id --set nodes=4 --out runs/table
starling predict runs/table/nodes/0/model.safetensors examples/sites/new.csv --id id >predicted.csv
grep '^N-001,low,' predicted.csv
grep '^N-002,high,' predicted.csv

echo "docs/sites.md"
awk '/^```/ { inside = ($0 == "```sh"); next } inside' "$root/docs/sites.md" >sites.sh
bash -e sites.sh >sites.txt
grep 'site east: reached through north' sites.txt
grep '^status *complete: 3 nodes, 60 rounds' sites.txt
grep 'site east has a new key' south/log.txt
at_least 90 starling eval east/run/nodes/2/model.safetensors
