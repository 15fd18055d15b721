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

# The first token is one of two, each with probability one half.
coin='{temperature: 1e9, top_k: 2}'
for seed in 1 2; do
    [ "$(generate -c "$coin" -k 16 -n 1 -s $seed --spread | cut -d' ' -f2- | sort | uniq -c | awk '{print $1}' | xargs)" = "8 8" ]
done
echo "ok: of 16 spread completions, exactly half take each side of a fair coin"

request='{"temperature": 5, "dry_multiplier": 0.8, "dry_allowed_length": 20, "stream": true}'
[ "$(generate -r "$request" -c 'temperature: 0' -k 1 -n 16)" = "[1] $greedy" ]
echo "ok: a request with DRY's default breakers loads, and the config overrides it"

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
refuses 'neither' --builtin --spread
refuses 'cannot load' -m "$config"
echo "ok: bad options are errors"
