#!/usr/bin/env bash
# Checks the patches on copies of llama.cpp's trees: patches.sh SOURCE...
set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR
patches=$(realpath "$(dirname "$0")/..")
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

for source; do
    rm -rf "$copy/llama.cpp"
    mkdir "$copy/llama.cpp"
    files=$(sed -n 's|^+++ b/||p' "$patches"/*.patch | sort -u)
    (cd "$source" && cp --parents $files "$copy/llama.cpp")

    # The manual's own commands. The second is for trees that can verify a draft by rejection.
    commands=$(grep '^patch ' "$patches/../../docs/llama-server.md" | sed "s|integrations/llama.cpp|$patches|")
    [ "$(wc -l <<<"$commands")" = 2 ]
    grep -q -e --spec-draft-sampling "$source/common/arg.cpp" || commands=$(head -1 <<<"$commands")
    (cd "$copy" && bash -e -c "$commands" >log) || { cat "$copy/log" >&2; false; }
    grep -q LLAMA_COMPOSIMPLEX "$copy/llama.cpp/common/CMakeLists.txt"

    for file in $(grep -v CMakeLists <<<"$files"); do
        diff <(unifdef -t -x2 -ULLAMA_USE_COMPOSIMPLEX "$copy/llama.cpp/$file" | grep .) <(grep . "$source/$file")
    done
    echo "ok: $(wc -l <<<"$commands") of 2 patches on $source, whose code is stock with the option off"
done
