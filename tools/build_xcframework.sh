#!/usr/bin/env bash
# Builds the static library for iOS, its simulator and macOS, all arm64, as an XCFramework.
#
#     tools/build_xcframework.sh [CARGO FLAGS...]
#
# An XCFramework is only a folder and a property list, so this needs no Apple tool. OUTPUT is the
# folder to put it in; the default is where Package.swift looks. PROFILE is Cargo's profile. SLICES
# can leave out some of "device simulator macos".
set -euo pipefail
cd "$(dirname "$0")/.."

module=CComposimplex
framework=${OUTPUT:-bindings/swift}/$module.xcframework
profile=${PROFILE:-release}
profile_folder=$profile
[ "$profile" != dev ] || profile_folder=debug
cargo_flags=("$@")

# Assembled aside, so that a failed build leaves nothing for Package.swift to find.
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/framework"

# module_map BUILD_LOG: names the frameworks that rustc asks for, so that an app links them unasked.
module_map() {
    echo "module $module {"
    echo '    header "composimplex.h"'
    grep 'native-static-libs:' "$1" | tr ' ' '\n' |
        awk 'previous == "-framework" && !seen[$0]++ { print "    link framework \"" $0 "\"" }
             /^-l(objc|iconv)$/ && !seen[$0]++ { print "    link \"" substr($0, 3) "\"" }
             { previous = $0 }'
    echo '    export *'
    echo '}'
}

# slice RUST_TARGET OLDEST_SYSTEM PLATFORM [VARIANT]: adds one library, and prints its list entry.
slice() {
    local target=$1 oldest_system=$2 platform=$3 variant=${4:-}
    local name=$platform-arm64${variant:+-$variant}
    # A folder of its own keeps the module map from colliding with another XCFramework's.
    local headers=$staging/framework/$name/Headers/$module

    env "$oldest_system" "${CARGO:-cargo}" rustc --color never --locked --lib --crate-type staticlib \
        --profile "$profile" ${cargo_flags[@]+"${cargo_flags[@]}"} --target "$target" \
        -- --print native-static-libs 2>&1 | tee "$staging/log" >&2
    mkdir -p "$headers"
    cp "${CARGO_TARGET_DIR:-target}/$target/$profile_folder/libcomposimplex.a" "$staging/framework/$name"
    cp include/composimplex.h "$headers"
    module_map "$staging/log" >"$headers/module.modulemap"

    cat <<END
    <dict>
      <key>LibraryIdentifier</key><string>$name</string>
      <key>LibraryPath</key><string>libcomposimplex.a</string>
      <key>BinaryPath</key><string>libcomposimplex.a</string>
      <key>HeadersPath</key><string>Headers</string>
      <key>SupportedArchitectures</key><array><string>arm64</string></array>
      <key>SupportedPlatform</key><string>$platform</string>
END
    [ -z "$variant" ] || echo "      <key>SupportedPlatformVariant</key><string>$variant</string>"
    echo '    </dict>'
}

{
    cat <<END
<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>CFBundlePackageType</key><string>XFWK</string>
  <key>XCFrameworkFormatVersion</key><string>1.0</string>
  <key>AvailableLibraries</key>
  <array>
END
    # The versions are those of `platforms` in Package.swift.
    for wanted in ${SLICES:-device simulator macos}; do
        case $wanted in
        device) slice aarch64-apple-ios IPHONEOS_DEPLOYMENT_TARGET=15.0 ios ;;
        simulator) slice aarch64-apple-ios-sim IPHONEOS_DEPLOYMENT_TARGET=15.0 ios simulator ;;
        macos) slice aarch64-apple-darwin MACOSX_DEPLOYMENT_TARGET=12.0 macos ;;
        *) echo "SLICES has $wanted; it takes device, simulator and macos" >&2 && exit 2 ;;
        esac
    done
    printf '  </array>\n</dict>\n</plist>\n'
} >"$staging/framework/Info.plist"

mkdir -p "$(dirname "$framework")"
rm -rf "$framework"
mv "$staging/framework" "$framework"
echo "Wrote $framework"
