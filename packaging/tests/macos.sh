#!/usr/bin/env bash
# Links the dylib and a C client for macOS on arm64 in each documented way, and reads in them what the
# loader would. Nothing runs. `.ci/run macos` sets up its tools.
source packaging/tests/cross.sh
macos=(-DCMAKE_TOOLCHAIN_FILE="$toolchains/macos.cmake" -DONLY_C=ON --no-warn-unused-cli)
clang="clang --target=arm64-apple-macos12 -fuse-ld=lld -mlinker-version=711"
built=$CARGO_TARGET_DIR/aarch64-apple-darwin/debug
versioned=libcomposimplex.${version%%.*}.dylib

# CMake gives no run paths unless this program says that the host is new enough for them.
mkdir "$work/bin"
printf '#!/bin/sh\necho 12.0\n' >"$work/bin/sw_vers"
chmod +x "$work/bin/sw_vers"
PATH=$PATH:$work/bin

# load_command FILE COMMAND FIELD
load_command() {
    llvm-otool -l "$1" | sed -n "/cmd $2\$/,/Load command/s/^ *$3 \(.*\)/\1/p" | sed 's/ (offset .*//'
}

# is_dylib FILE INSTALL_NAME
is_dylib() {
    is "the architecture of ${1##*/}" "$(llvm-lipo -archs "$1" | xargs)" arm64
    is "its install name" "$(load_command "$1" LC_ID_DYLIB name)" "@rpath/$2"
    is "its oldest system" "$(load_command "$1" LC_BUILD_VERSION minos)" 12.0
    is "its list of exports" "$(llvm-objdump --macho --exports-trie "$1" | sed -n 's/^0x.* _//p' | LC_ALL=C sort)" \
        "$(cat tests/abi/symbols.txt)"
}

# would_start PROGRAM INSTALL_NAME: its run path leads to that library. "" is for a static one.
would_start() {
    local program=$work/$1
    is "what $1 loads" "$(load_command "$program" LC_LOAD_DYLIB name | sed -n '/composimplex/p')" "${2:+@rpath/$2}"
    [ -z "$2" ] || [ -f "$(load_command "$program" LC_RPATH path)/$2" ]
}

cmake_app fetched "${macos[@]}" "${fetched[@]}"
is_dylib "$built/libcomposimplex.dylib" libcomposimplex.dylib
would_start fetched/shared libcomposimplex.dylib
would_start fetched/static ""

cmake_install by-cmake "${macos[@]}"
"${MAKE:-make}" -s install CARGO=true RELEASE="$built" BUILD="$work/make" CC="$clang" PREFIX="$work/first"
mv "$work/first" "$work/by-make"
is_dylib "$work/by-make/lib/$versioned" "$versioned"

for installed in by-cmake:libcomposimplex.dylib "by-make:$versioned"; do
    prefix=${installed%:*} name=${installed#*:}
    cmake_app "$prefix-found" "${macos[@]}" -DCMAKE_PREFIX_PATH="$work/$prefix"
    would_start "$prefix-found/shared" "$name"
    would_start "$prefix-found/static" ""
    $clang "$work/app/app.c" -o "$work/$prefix-pkg-config" \
        $(PKG_CONFIG_PATH=$work/$prefix/lib/pkgconfig pkg-config --cflags --libs composimplex)
    would_start "$prefix-pkg-config" "$name"
done

for case in :11_0 10.15:11_0 12.0:12_0 13.4:13_0; do
    wheel=$(MACOSX_DEPLOYMENT_TARGET=${case%:*} wheel_of aarch64-apple-darwin "$built/libcomposimplex.dylib")
    is "the wheel for '${case%:*}'" "${wheel##*/}" "libcomposimplex-$version-py3-none-macosx_${case#*:}_arm64.whl"
done
