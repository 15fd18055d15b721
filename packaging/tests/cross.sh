# Sourced from the repository's root by the tests for other systems. Every CMake project here runs the
# same cargo command on this checkout, so that a system's library is built once.
source packaging/tests/common.sh

toolchains=$PWD/packaging/tests/toolchains
light_build=(-DCOMPOSIMPLEX_GPU=OFF -DCOMPOSIMPLEX_CARGO_PROFILE=dev -DCOMPOSIMPLEX_CARGO="$CARGO"
    -DCOMPOSIMPLEX_CARGO_TARGET_DIR="$CARGO_TARGET_DIR")
fetched=(-DGIT_URL="file://$PWD" -DFETCHCONTENT_SOURCE_DIR_COMPOSIMPLEX="$PWD" "${light_build[@]}")

# cmake_install FOLDER OPTION...: builds the library, installs it, and moves the prefix to FOLDER.
cmake_install() {
    rm -rf "$work/library"
    cmake -S . -B "$work/library" --log-level=WARNING "${light_build[@]}" "${@:2}" >/dev/null
    MAKEFLAGS= cmake --build "$work/library" >/dev/null
    cmake --install "$work/library" --prefix "$work/first" >/dev/null
    mv "$work/first" "$work/$1"
}

# is WHAT FOUND EXPECTED
is() {
    [ "$2" = "$3" ] || { printf 'FAILED: %s is\n%s\nand not\n%s\n' "$1" "$2" "$3" >&2; exit 1; }
    echo "ok: $1"
}

# wheel_of RUST_TARGET LIBRARY: packs a library that is already built, and prints the wheel's path. It
# works on a copy, because a build replaces the library that the package in the checkout holds.
wheel_of() {
    rm -rf "$work/checkout" "$work/wheels"
    copy_checkout "$work/checkout"
    CARGO_FLAGS=--no-default-features CARGO_BUILD_TARGET=$1 COMPOSIMPLEX_LIBRARY=$2 \
        python -m pip wheel -q --disable-pip-version-check --no-deps --no-build-isolation \
        -w "$work/wheels" "$work/checkout/bindings/python" >&2
    echo "$work"/wheels/*.whl
}
