#!/usr/bin/env bash
# Checks the example against llama.cpp's own tool: completions.sh EXAMPLE LLAMA_COMPLETION MODEL
set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
example=$1 reference=$2 model=$3
prompt='Name a colour, and say why.'

generate() { "$example" -m "$model" -p "$prompt" -t 1 "$@"; }

chat="<|im_start|>user
$prompt<|im_end|>
<|im_start|>assistant
"
greedy=$("$reference" -m "$model" -p "$chat" -n 16 -c 64 -t 1 --temp 0 -no-cnv --no-display-prompt --no-warmup \
    -fit off </dev/null 2>/dev/null)
echo "llama.cpp: $greedy"
[ "${#greedy}" -gt 16 ]

config=$(mktemp)
trap 'rm -f "$config"' EXIT
printf 'preset: best_of_k\ntemperature: 0\n' >"$config"
[ "$(generate -c "$config" -k 2 -n 16)" = "[1] $greedy"$'\n'"[2] $greedy" ]
echo "ok: at temperature 0, each completion is llama.cpp's greedy text"

first=$(generate -k 3 -n 8 -s 1)
echo "$first"
[ "$(generate -k 3 -n 8 -s 1)" = "$first" ]
[ "$(generate -k 3 -n 8 -s 4)" != "$first" ]
[ "$(sed -n 's/^\[[1-3]\] //p' <<<"$first" | sort -u | wc -l)" -gt 1 ]
echo "ok: a seed repeats, another differs, and so do the completions"

# refuses CAUSE OPTION...
refuses() {
    local printed status=0
    printed=$(generate "${@:2}" 2>&1) || status=$?
    [[ $status = 1 && $printed = *"$1"* ]] || { echo "FAILED: ${*:2} gave $status: $printed" >&2; exit 1; }
}
refuses 'did you mean' -c 'temprature: 1'
refuses 'whole number' -k 0
refuses 'whole number' -n 3x
refuses 'needs a value' -s
refuses 'cannot load' -m "$config"
echo "ok: bad options are errors"
