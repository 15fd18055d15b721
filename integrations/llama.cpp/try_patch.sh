#!/usr/bin/env bash
# try_patch.sh LLAMA_SOURCE MODEL WORK
# Patches a copy of llama.cpp in the folder WORK, builds it, and asks its tools for completions.
# Run it again to resume the build. It needs cmake and python3.
set -euo pipefail
source=$(realpath "$1") model=$(realpath "$2")
mkdir -p "$3"
work=$(realpath "$3")
here=$(dirname "$(realpath "$0")")

make -s -C "$here/../.." install PREFIX="$work/prefix"
if [ ! -d "$work/src" ]; then
    rm -rf "$work/unpatched"
    cp -a "$source" "$work/unpatched"
    patch -d "$work/unpatched" -p1 --fuzz=0 <"$here/composimplex.patch"
    mv "$work/unpatched" "$work/src"
fi

# Barely optimised: the build takes far longer than the few tokens that it generates.
cmake -S "$work/src" -B "$work/b" -DCMAKE_PREFIX_PATH="$work/prefix" --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O0 -DCMAKE_C_FLAGS=-O0 -DLLAMA_ALL_WARNINGS=OFF \
    -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_APP=OFF \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
cmake --build "$work/b" --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" \
    --target llama-server llama-completion llama-cli

python3 "$here/../../tools/check_patched_llama.py" "$work/b/bin" "$model"
