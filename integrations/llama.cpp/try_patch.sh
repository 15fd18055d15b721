#!/usr/bin/env bash
# try_patch.sh LLAMA_SOURCE MODEL WORK
# Builds a copy of llama.cpp in the folder WORK, stock and then patched, and checks the patched tools.
# Run it again to resume, or after a change. It needs Linux, cmake, and python3 with `openai`.
# With NO_INSTALL=1 it keeps the library that is in WORK/prefix.
set -euo pipefail
source=$(realpath "$1") model=$(realpath "$2")
mkdir -p "$3"
work=$(realpath "$3")
here=$(dirname "$(realpath "$0")")

[ -n "${NO_INSTALL:-}" ] || make -s -C "$here/../.." install PREFIX="$work/prefix"
if [ ! -d "$work/src" ]; then
    rm -rf "$work/copying"
    cp -a "$source" "$work/copying"
    mv "$work/copying" "$work/src"
fi

files=$(sed -n 's|^+++ b/||p' "$here"/*.patch | sort -u)
rm -rf "$work/patched"
mkdir "$work/patched"
(cd "$source" && cp --parents $files "$work/patched")
patch -s -d "$work/patched" -p1 --fuzz=0 <"$here/composimplex.patch"
patch -s -d "$work/patched" -p1 --fuzz=0 <"$here/composimplex-drafts.patch"

# take FOLDER PATTERN: that folder's copies of the patch's files. An unchanged one is not built again.
take() {
    for file in $(grep -E "$2" <<<"$files"); do
        cmp -s "$1/$file" "$work/src/$file" || cp "$1/$file" "$work/src/$file"
    done
}

cat >"$work/launch" <<'END'
#!/bin/bash
# Release flags for ggml, libllama's core and sampling; -O0 for the rest, to shorten the build.
case "${@: -1}" in
*/src/models/* | */Unity/* | */llama-model*.cpp | */llama-quant.cpp | */llama-chat.cpp | */llama-arch.cpp | \
    */llama-adapter.cpp | */llama-kv-cache-*.cpp | */llama-memory-*.cpp | */unicode-data.cpp | */gguf.cpp | \
    */ggml-opt.cpp | */ggml-backend-meta.cpp) exec "$@" -O0 ;;
*/src/ggml/src/* | */src/src/* | */common/sampling.cpp) exec "$@" ;;
*) exec "$@" -O0 ;;
esac
END
cat >"$work/link" <<'END'
#!/bin/bash
# The linker keeps a template's first copy, so the timed files go before those built at -O0.
timed=() others=()
for word in "${@:2}"; do
    case $word in
    */llama-sampler.cpp.o | */llama-grammar.cpp.o | */llama-vocab.cpp.o | */sampling.cpp.o) timed+=("$word") ;;
    *) others+=("$word") ;;
    esac
done
exec "$1" "${timed[@]}" "${others[@]}"
END
chmod +x "$work/launch" "$work/link"

# Both builds get the patch's declarations, which hold no code, so the second compiles only a few files.
take "$work/patched" '\.h$|CMakeLists'
# The two linking flags keep a library's optimised code from calling another's -O0 copy of a template.
cmake -S "$work/src" -B "$work/b" -DCMAKE_PREFIX_PATH="$work/prefix" --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DLLAMA_COMPOSIMPLEX=ON -DGGML_CCACHE=OFF \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$work/launch" -DCMAKE_CXX_LINKER_LAUNCHER="$work/link" \
    -DCMAKE_CXX_FLAGS=-fvisibility-inlines-hidden -DCMAKE_SHARED_LINKER_FLAGS=-Wl,-Bsymbolic-functions \
    -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DLLAMA_ALL_WARNINGS=OFF -DLLAMA_OPENSSL=OFF \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF
build() { cmake --build "$work/b" --parallel "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" --target "$@"; }

if [ ! -d "$work/stock" ]; then
    take "$source" '\.cpp$'
    build llama-server
    cp -a "$work/b/bin" "$work/copying"
    mv "$work/copying" "$work/stock"
fi
take "$work/patched" '\.cpp$'
build llama-server llama-completion llama-cli

includes=(-isystem "$work/src/include" -isystem "$work/src/ggml/include")
"${CXX:-c++}" -std=c++17 -O2 -shared -fPIC "${includes[@]}" "$here/sampling_timer.cpp" -o "$work/sampling_timer.so" -ldl

python3 "$here/../../tools/check_patched_llama.py" "$work" "$model"
