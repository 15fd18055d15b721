#!/usr/bin/env bash
# SwiftPM reads a released Package.swift, and agrees with its checksum. The arguments are the swift command.
set -euo pipefail
work=$PWD/build/swift-release
rm -rf "$work"
mkdir -p "$work/CComposimplex.xcframework"
cp include/composimplex.h "$work/CComposimplex.xcframework"
cp Package.swift "$work"
tools/release_xcframework.sh "$work/CComposimplex.xcframework" "$work" https://example.invalid/v1/ "$work/Package.swift"

swift_package=("$@" package --package-path "$work" --manifest-cache none)
checksum=$("${swift_package[@]}" compute-checksum "$work/CComposimplex.xcframework.zip")
[ "$checksum" = "$(cat "$work/CComposimplex.xcframework.zip.checksum")" ]
[[ $("${swift_package[@]}" dump-package) != *example.invalid* ]]
# As a Mac would read it.
sed -i 's/os(macOS)/os(Linux)/' "$work/Package.swift"
[[ $("${swift_package[@]}" dump-package) = *"\"$checksum\""*'"https://example.invalid/v1/CComposimplex.xcframework.zip"'* ]]
echo "ok: a released Package.swift takes the XCFramework by URL, and only on a Mac"
