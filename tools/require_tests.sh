#!/usr/bin/env bash
# Runs a `cargo test` command that filters its tests, and fails if any test program then ran none.
set -euo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT
"$@" | tee "$log"
if grep -q '^test result: ok\. 0 passed' "$log" || ! grep -q '^test result: ok' "$log"; then
    echo "The filter matched no test: $*" >&2
    exit 1
fi
