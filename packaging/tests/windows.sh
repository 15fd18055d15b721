#!/usr/bin/env bash
# Builds for Windows with MinGW, and runs the C and C++ tests and each documented way of linking under
# Wine. `.ci/run windows` sets up its tools.
source packaging/tests/cross.sh
mingw=(-DCMAKE_TOOLCHAIN_FILE="$toolchains/windows.cmake")
prefix="$work/Program Files"
dll=$prefix/bin/composimplex.dll

# under_wine PROGRAM DLL: it draws the right token, and imports DLL, which may be "".
under_wine() {
    is "what $1 prints" "$(wine "$work/$1.exe" | tr -d '\r')" "$version drew 2"
    is "what $1 imports" "$(x86_64-w64-mingw32-objdump -p "$work/$1.exe" | sed -n 's/.*DLL Name: \(.*composimplex\)/\1/p')" "$2"
}

cmake_install "Program Files" "${mingw[@]}"
is "the DLL's list of exports" \
    "$(x86_64-w64-mingw32-objdump -p "$dll" | sed -n '/Name Pointer\] Table/,/^$/s/^\t\[.*\] //p' | LC_ALL=C sort)" \
    "$(cat tests/abi/symbols.txt)"

cmake_app installed "${mingw[@]}" -DCMAKE_PREFIX_PATH="$prefix" -DONLY_C=ON
cmake_app fetched "${mingw[@]}" "${fetched[@]}"
for way in installed fetched; do
    under_wine $way/shared composimplex.dll
    under_wine $way/static ""
done
ln -s "$prefix" "$work/prefix"
x86_64-w64-mingw32-gcc-posix -static "$work/app/app.c" -o "$work/pkg-config.exe" \
    $(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs --static composimplex)
under_wine pkg-config ""

cmake -S packaging/tests/suites -B "$work/suites" --log-level=WARNING "${mingw[@]}" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
MAKEFLAGS= cmake --build "$work/suites" >/dev/null
ctest --test-dir "$work/suites" --output-on-failure --no-tests=error

wheel=$(wheel_of x86_64-pc-windows-gnu "$dll")
is "the wheel's name" "${wheel##*/}" "libcomposimplex-$version-py3-none-win_amd64.whl"
unzip -p "$wheel" libcomposimplex/_built/composimplex.dll | cmp - "$dll"

# Microsoft's libraries are not here, so nothing can be linked for MSVC.
"$CARGO" check -q --locked --no-default-features --target x86_64-pc-windows-msvc
needed=$("$RUSTC" --crate-type staticlib --target x86_64-pc-windows-msvc --print native-static-libs -o "$work/empty.lib" - \
    2>&1 </dev/null | grep -oE '\w+\.lib' | sed 's/\.lib//' | sort -u)
is "the list of system libraries" "$(sed -n 's/^set(windows_libraries \(.*\))/\1/p' packaging/cmake/libraries.cmake | xargs -n1 | sort)" "$needed"
