#!/usr/bin/env bash
# From the variables that a toolchain sets, CMake finds Rust's target or stops with the reason.
source packaging/tests/common.sh
cat >"$work/ask.cmake" <<CMAKE
cmake_minimum_required(VERSION 3.18)
include("$PWD/packaging/cmake/rust-target.cmake")
composimplex_rust_target(target)
message("[\${target}]")
CMAKE

# gives TEXT VARIABLE=VALUE...
gives() {
    local printed variables=("${@:2}")
    printed=$(cmake -DCMAKE_CROSSCOMPILING=ON "${variables[@]/#/-D}" -P "$work/ask.cmake" 2>&1 | tr -s ' \n' ' ') || true
    [[ $printed = *"$1"* ]] || { echo "FAILED: ${*:2} gives $printed" >&2 && exit 1; }
}

android=CMAKE_SYSTEM_NAME=Android cpu=CMAKE_SYSTEM_PROCESSOR archs=CMAKE_OSX_ARCHITECTURES
ios=(APPLE=1 CMAKE_SYSTEM_NAME=iOS) mac=(APPLE=1 CMAKE_SYSTEM_NAME=Darwin "$cpu=arm64")
windows=(WIN32=1 CMAKE_SYSTEM_NAME=Windows "$cpu=AMD64" CMAKE_CROSSCOMPILING=OFF)

gives '[]' CMAKE_CROSSCOMPILING=OFF CMAKE_SYSTEM_NAME=Linux $cpu=riscv64
gives '[aarch64-unknown-linux-gnu]' CMAKE_SYSTEM_NAME=Linux $cpu=aarch64 CMAKE_C_COMPILER=/usr/bin/aarch64-linux-gnu-gcc
gives 'cannot tell' CMAKE_SYSTEM_NAME=Linux $cpu=aarch64 CMAKE_C_COMPILER=aarch64-linux-musl-gcc
gives '[x86_64-linux-android]' $android $cpu=x86_64
gives abiFilters $android $cpu=armv7-a CMAKE_SIZEOF_VOID_P=4
gives '[armv7-linux-androideabi]' $android $cpu=armv7-a COMPOSIMPLEX_RUST_TARGET=armv7-linux-androideabi
gives '[aarch64-apple-ios]' "${ios[@]}" CMAKE_OSX_SYSROOT=iphoneos
gives '[aarch64-apple-ios-sim]' "${ios[@]}" $archs=arm64 CMAKE_OSX_SYSROOT=/SDKs/iPhoneSimulator.sdk
gives '[x86_64-apple-ios]' "${ios[@]}" $archs=x86_64 CMAKE_OSX_SYSROOT=iphonesimulator
gives '[aarch64-apple-ios-macabi]' "${mac[@]}" CMAKE_C_FLAGS=--target=arm64-apple-ios15-macabi
gives '[x86_64-apple-darwin]' "${mac[@]}" $archs=x86_64 CMAKE_CROSSCOMPILING=OFF
gives XCFramework "${mac[@]}" "$archs=arm64;x86_64"
gives 'cannot tell' "${mac[@]}" CMAKE_OSX_SYSROOT=iphoneos
gives 'cannot tell' APPLE=1 CMAKE_SYSTEM_NAME=visionOS $archs=arm64
gives '[x86_64-pc-windows-msvc]' "${windows[@]}" CMAKE_C_COMPILER_ARCHITECTURE_ID=x64
gives '[aarch64-pc-windows-msvc]' "${windows[@]}" CMAKE_C_COMPILER_ARCHITECTURE_ID=ARM64
gives '[x86_64-pc-windows-gnullvm]' "${windows[@]}" MINGW=1 CMAKE_C_COMPILER_ID=Clang
gives '4-byte pointers' "${windows[@]}" MINGW=1 CMAKE_SIZEOF_VOID_P=4
echo "ok: each toolchain's Rust target"
