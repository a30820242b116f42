#!/usr/bin/env bash
# Fails if a public package has changed incompatibly since the last release, whose API is recorded in .ci/api.
# At a release, run it with "record".
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)

if [ "${1:-}" = record ]; then
	# The modes' packages export only what joins them to package experiment.
	for package in cli configs datasets experiment graph mapping models node sharing; do
		GOFLAGS="${GOFLAGS:-} -trimpath" go tool apidiff -w ".ci/api/$package.export" "$module/$package"
	done
	exit
fi

status=0
for recorded in .ci/api/*.export; do
	package=$(basename "$recorded" .export)
	changes=$(go tool apidiff -incompatible "$recorded" "$module/$package")
	if [ -n "$changes" ]; then
		printf '%s:\n%s\n' "$package" "$changes"
		status=1
	fi
done
exit $status
