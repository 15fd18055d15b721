#!/usr/bin/env bash
# Builds for Android and iOS through CMake, and the XCFramework. There is no NDK or SDK here, so each
# sysroot is a stand-in, and nothing runs. `.ci/run phones` sets up its tools.
source packaging/tests/cross.sh

# A shared library may leave the system's symbols undefined, so empty files serve for its libraries.
export SYSROOT=$work/android-sysroot
mkdir -p "$SYSROOT/usr/lib"
for name in c m dl log unwind; do llvm-ar rc "$SYSROOT/usr/lib/lib$name.a"; done
for name in crtbegin_so crtend_so; do clang --target=aarch64-linux-android -x c -c /dev/null -o "$SYSROOT/usr/lib/$name.o"; done
cmake_install android -DCMAKE_TOOLCHAIN_FILE="$toolchains/android.cmake"
shared=$work/android/lib/libcomposimplex.so
is "Android's processor" "$(readelf -h "$shared" | sed -n 's/ *Machine: *//p')" AArch64
is "its soname" "$(readelf -d "$shared" | sed -n 's/.*SONAME.*\[\(.*\)\]/\1/p')" libcomposimplex.so
is "its page size" "$(readelf -lW "$shared" | awk '$1 == "LOAD" { print $NF }' | sort -u)" 0x4000
is "its list of exports" "$(llvm-nm -DUj "$shared" | LC_ALL=C sort)" "$(cat tests/abi/symbols.txt)"
grep -q -- -llog "$work/android/lib/cmake/composimplex/composimplex-config.cmake"

# systems ARCHIVE PROCESSOR: what the crate's own objects in it were built for.
systems() {
    llvm-objdump --macho --private-headers --arch "$2" "$1" |
        awk '/\.o\).*:$/ { ours = /\(composimplex/ } ours && $1 == "platform" { name = $2 } ours && $1 == "minos" { print name, $2 }' |
        sort -u
}

SYSROOT=$work/iPhoneOS.sdk
mkdir "$SYSROOT"
cmake_install ios -DCMAKE_TOOLCHAIN_FILE="$toolchains/ios.cmake"
is "the iOS library's system" "$(systems "$work/ios/lib/libcomposimplex.a" arm64)" "ios 15.0"
is "its list of libraries" "$(cd "$work/ios/lib" && echo lib*)" libcomposimplex.a
# Both ways of using a library that is only static must generate.
for way in "-DCMAKE_PREFIX_PATH=$work/ios" -DGIT_URL=unused; do
    rm -rf "$work/ios-app"
    cmake -S "$work/app" -B "$work/ios-app" --no-warn-unused-cli -DCMAKE_TOOLCHAIN_FILE="$toolchains/ios.cmake" -DONLY_C=ON \
        "${fetched[@]}" -DGIT_URL= -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=BOTH "$way" >/dev/null
    grep -q 'libcomposimplex\.a' "$work/ios-app/CMakeFiles/shared.dir/link.txt"
done

# xcframework SLICES MAKE_VARIABLE...: makes one, and holds each archive to what Info.plist says of it.
xcframework() {
    local framework=$work/CComposimplex.xcframework folder archive headers system processors processor listed=()
    OUTPUT=$work SLICES=$1 "${MAKE:-make}" -s xcframework "${light[@]}" "${@:2}"
    while read -r folder archive headers system processors; do
        archive=$framework/$folder/$archive
        for processor in $processors; do
            listed+=("$(systems "$archive" "$processor") $processor")
            [[ ${listed[-1]} = "$system "* ]]
        done
        grep -qa _csx_sample "$archive"
        cmp include/composimplex.h "$framework/$folder/$headers/CComposimplex/composimplex.h"
        module_map=$(<"$framework/$folder/$headers/CComposimplex/module.modulemap")
    done < <(python3 - "$framework/Info.plist" <<'PYTHON'
import plistlib, sys

for each in plistlib.load(open(sys.argv[1], "rb"))["AvailableLibraries"]:
    system = each["SupportedPlatform"] + each.get("SupportedPlatformVariant", "")
    print(each["LibraryIdentifier"], each["LibraryPath"], each["HeadersPath"], system, *each["SupportedArchitectures"])
PYTHON
    )
    slices=$(IFS=, && echo "${listed[*]}")
}

light=(PHONE_PROFILE=dev CARGO_FLAGS=--no-default-features)
"${MAKE:-make}" -s library-ios "${light[@]}"
xcframework device
is "the real XCFramework's slice" "$slices" "ios 15.0 arm64"

xcframework "" CARGO="$toolchains/stand-in-cargo" CARGO_TARGET_DIR="$work/stand-ins"
is "the whole XCFramework's list of slices" "$slices" \
    "ios 15.0 arm64,iossimulator 15.0 arm64,iossimulator 15.0 x86_64,macos 12.0 arm64,macos 12.0 x86_64"
is "what its module links" "$(grep link <<<"$module_map" | xargs)" "link framework Metal link objc"
