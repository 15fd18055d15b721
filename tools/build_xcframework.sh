#!/usr/bin/env bash
# Builds the static library as an XCFramework: for iOS on arm64, and for its simulator and macOS on arm64
# and x86_64.
#
#     tools/build_xcframework.sh [CARGO FLAGS...]
#
# An XCFramework is only a folder and a property list, so this needs only lipo: Apple's, or an llvm-lipo
# as new as Rust's own LLVM, whose bitcode it reads.
# OUTPUT is the folder to put it in; the default is where Package.swift looks. PROFILE is Cargo's profile.
# SLICES can leave out some of "device simulator macos".
set -euo pipefail
cd "$(dirname "$0")/.."

module=CComposimplex
framework=${OUTPUT:-bindings/swift}/$module.xcframework
profile=${PROFILE:-release}
profile_folder=$profile
[ "$profile" != dev ] || profile_folder=debug
cargo_flags=("$@")
mkdir -p "${CARGO_TARGET_DIR:=target}"
target_dir=$(cd "$CARGO_TARGET_DIR" && pwd)

# Assembled aside, so that a failed build leaves nothing for Package.swift to find.
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging/framework"

# module_map NATIVE_LIBS: names the frameworks that rustc asks for, so that an app links them unasked.
module_map() {
    echo "module $module {"
    echo '    header "composimplex.h"'
    tr ' ' '\n' <"$1" |
        awk 'previous == "-framework" && !seen[$0]++ { print "    link framework \"" $0 "\"" }
             /^-l(objc|iconv)$/ && !seen[$0]++ { print "    link \"" substr($0, 3) "\"" }
             { previous = $0 }'
    echo '    export *'
    echo '}'
}

# slice PLATFORM VARIANT OLDEST_SYSTEM RUST_TARGET...: adds one library, and prints its list entry.
slice() {
    local platform=$1 variant=$2 oldest_system=$3 target built archives=() processors=()
    for target in "${@:4}"; do
        built=$target_dir/$target/$profile_folder
        env "$oldest_system" "${CARGO:-cargo}" rustc --locked --lib --crate-type staticlib --profile "$profile" \
            ${cargo_flags[@]+"${cargo_flags[@]}"} --target "$target" \
            -- --print "native-static-libs=$built/native-static-libs" >&2
        archives+=("$built/libcomposimplex.a")
        processors+=("$(echo "${target%%-*}" | sed s/aarch64/arm64/)")
    done

    local name headers
    name=$platform-$(IFS=_ && echo "${processors[*]}")${variant:+-$variant}
    # A folder of its own keeps the module map from colliding with another XCFramework's.
    headers=$staging/framework/$name/Headers/$module
    mkdir -p "$headers"
    if [ ${#archives[@]} -eq 1 ]; then
        cp "${archives[0]}" "$staging/framework/$name"
    else
        "$(command -v lipo || echo llvm-lipo)" -create "${archives[@]}" -output "$staging/framework/$name/libcomposimplex.a"
    fi
    cp include/composimplex.h "$headers"
    module_map "$built/native-static-libs" >"$headers/module.modulemap"

    cat <<END
    <dict>
      <key>LibraryIdentifier</key><string>$name</string>
      <key>LibraryPath</key><string>libcomposimplex.a</string>
      <key>BinaryPath</key><string>libcomposimplex.a</string>
      <key>HeadersPath</key><string>Headers</string>
      <key>SupportedArchitectures</key><array>$(printf '<string>%s</string>' "${processors[@]}")</array>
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
        device) slice ios "" IPHONEOS_DEPLOYMENT_TARGET=15.0 aarch64-apple-ios ;;
        simulator) slice ios simulator IPHONEOS_DEPLOYMENT_TARGET=15.0 aarch64-apple-ios-sim x86_64-apple-ios ;;
        macos) slice macos "" MACOSX_DEPLOYMENT_TARGET=12.0 aarch64-apple-darwin x86_64-apple-darwin ;;
        *) echo "SLICES has $wanted; it takes device, simulator and macos" >&2 && exit 2 ;;
        esac
    done
    printf '  </array>\n</dict>\n</plist>\n'
} >"$staging/framework/Info.plist"

mkdir -p "$(dirname "$framework")"
rm -rf "$framework"
mv "$staging/framework" "$framework"
echo "Wrote $framework"
