#!/usr/bin/env bash
# Builds the CPU-only library through FetchContent from a git URL, and installs it with CMake. For Linux.
source packaging/tests/common.sh

# A repository of its own, so that uncommitted changes are tested too.
copy_checkout "$work/origin"
git -C "$work/origin" init -q -b main
git -C "$work/origin" add -A
git -C "$work/origin" -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm test

# Only the linking is on test. An earlier CPU-only build spares compiling the dependencies.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0
target="$work/fetch content/_deps/composimplex-build/target"
if [ -d target/cpu-only ]; then
    mkdir -p "$target"
    cp -a target/cpu-only/release "$target"
    rm -f "$target"/release/{libcomposimplex.*,native-static-libs}
fi

cmake_app "fetch content" -DGIT_URL="file://$work/origin"
runs "$work/fetch content/shared" libcomposimplex.so
runs "$work/fetch content/static" ""
if grep -q wgpu_core "$target/release/libcomposimplex.so"; then
    echo "FAILED: COMPOSIMPLEX_GPU=OFF built the GPU backend" >&2
    exit 1
fi

# The same source and cargo folder, so that nothing is compiled again.
cmake -S "$work/fetch content/_deps/composimplex-src" -B "$work/library" --log-level=WARNING -DCOMPOSIMPLEX_GPU=OFF \
    -DCOMPOSIMPLEX_CARGO_TARGET_DIR="$target" >/dev/null
MAKEFLAGS= cmake --build "$work/library" >/dev/null
cmake --install "$work/library" --prefix "$work/prefix" >/dev/null
cmake_app installed -DCMAKE_PREFIX_PATH="$work/prefix" -DONLY_C=ON
runs "$work/installed/shared" libcomposimplex.so
runs "$work/installed/static" ""
cc -static "$work/app/app.c" -o "$work/pkg-config-static" \
    $(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs --static composimplex)
runs "$work/pkg-config-static" ""
