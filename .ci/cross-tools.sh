# Toolchains for other systems, and for Swift. Source it after tools.sh.

CROSS_RUST=$TOOLS/rust-cross

# The oldest Rust that the crate supports.
OLDEST_RUST=1.93.1

# Rust for ARM Linux, with a linker and an emulator.
rust_for_arm() {
    debian build-essential gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    conda rust-arm {rust,rust-std-aarch64-unknown-linux-gnu}=$OLDEST_RUST
    export CARGO=$TOOLS/rust-arm/bin/cargo RUSTC=$TOOLS/rust-arm/bin/rustc CARGO_TARGET_DIR=$PWD/target/arm
}

rust_for_other_systems() {
    conda rust-cross {rust,rust-src}=$OLDEST_RUST rust-std-x86_64-{apple-darwin,pc-windows-msvc}=$OLDEST_RUST \
        rust-std-aarch64-{linux-android,apple-ios,apple-darwin}=$OLDEST_RUST
    export CARGO=$CROSS_RUST/bin/cargo RUSTC=$CROSS_RUST/bin/rustc
    # One folder for every target, so that build scripts and macros are compiled once.
    export CARGO_TARGET_DIR=$PWD/target/cross
}

# Optimising takes longer than all that is run on these builds.
unoptimised() {
    export CARGO_PROFILE_DEV_OPT_LEVEL=0
}

# std_from_source TARGET: stands in for `rustup target add`, where conda-forge has no package.
std_from_source() {
    local folder=$CROSS_RUST/lib/rustlib/$1 crate=$CROSS_RUST/empty
    [ ! -d "$folder" ] || return 0
    rm -rf "$crate"
    "$CARGO" new -q --lib --vcs none "$crate"
    RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zforce-unstable-if-unmarked -Cdebug-assertions=off' "$CARGO" build -q \
        -Zbuild-std=std,panic_unwind --config profile.dev.debug=false --target "$1" \
        --manifest-path "$crate/Cargo.toml" --target-dir "$crate/target"
    mkdir -p "$crate/std/lib"
    mv "$crate/target/$1"/debug/deps/*.{rlib,rmeta} "$crate/std/lib"
    mv "$crate/std" "$folder"
    rm -r "$crate"
}

# MinGW, and Wine with a Windows folder of its own.
mingw_and_wine() {
    debian g++-mingw-w64-x86-64-posix wine wine64
    # Under Wine's debugger, a program that crashes can exit with 0.
    export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all WINEDLLOVERRIDES='winedbg.exe,winemenubuilder.exe,mscoree,mshtml='
    # Rust's standard library takes its random numbers from this DLL, which Wine 8 lacks.
    local missing=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ ! -e "$missing" ] || return 0
    wine wineboot --init 2>/dev/null
    x86_64-w64-mingw32-gcc -shared -x c - -o "$missing" <<'DLL'
#include <windows.h>
#include <ntsecapi.h>
BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T count) { return RtlGenRandom(bytes, (ULONG)count); }
DLL
}

# Clang and LLD take the flags of Apple's tools and of the NDK's.
llvm() {
    debian clang lld llvm
    PATH=$PATH:$(llvm-config --bindir)
}

# What builds the Python wheel. These steps run beside the others, so they have their own environment.
wheel_tools() {
    VENV=venv-cross pypi hatchling cffi packaging
}

# Sets SDKROOT to as much of a macOS SDK as a C program needs: Zig's copies of the C headers and of
# libSystem's symbol list. It has no frameworks, so no Metal.
macos_sdk() {
    export SDKROOT=$TOOLS/MacOSX.sdk
    [ ! -d "$SDKROOT" ] || return 0
    local work name
    work=$(mktemp -d -p "$TOOLS")
    debian unzip
    wheel_tools
    python -m pip download -q --disable-pip-version-check --no-deps -d "$work" ziglang==0.15.2
    unzip -q "$work"/*.whl 'ziglang/lib/libc/darwin/*' 'ziglang/lib/libc/include/any-macos-any/*' -d "$work"
    mkdir -p "$work/sdk/usr/lib"
    mv "$work/ziglang/lib/libc/include/any-macos-any" "$work/sdk/usr/include"
    # Rust names libiconv, and calls nothing in it.
    for name in System c m pthread iconv; do
        cp "$work/ziglang/lib/libc/darwin/libSystem.tbd" "$work/sdk/usr/lib/lib$name.tbd"
    done
    mv "$work/sdk" "$SDKROOT"
    rm -r "$work"
}

# Debian 12 has no Swift 6, so this puts Debian 13 in a folder, which takes root. `$IN_SWIFT_ROOT
# COMMAND` runs a command there, on this checkout.
swift_in_a_folder() {
    local root=$TOOLS/swift
    debian debootstrap bubblewrap
    if [ ! -e "$root/.complete" ]; then
        rm -rf "$root"
        unshare -m debootstrap --variant=minbase trixie "$root" >/dev/null
        DEBIAN_FRONTEND=noninteractive unshare -m chroot "$root" apt-get install -y -qq --no-install-recommends \
            -o Dpkg::Options::=--force-unsafe-io swiftlang swiftlang-dev libc6-dev libstdc++-14-dev pkgconf git >/dev/null
        touch "$root/.complete"
    fi
    IN_SWIFT_ROOT="bwrap --bind $root / --dev /dev --proc /proc --tmpfs /tmp --bind $PWD $PWD"
}
