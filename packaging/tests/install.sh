#!/usr/bin/env bash
# Installs under DESTDIR, moves the prefix, and links it in every documented way. For Linux.
source packaging/tests/common.sh
soname=libcomposimplex.so.${version%%.*}

"${MAKE:-make}" -s install DESTDIR="$work/staged" PREFIX="$work/first"
[ ! -e "$work/first" ]
prefix=$work/moved
mv "$work/staged$work/first" "$prefix"
[ "$(readlink "$prefix/lib/$soname")" = "libcomposimplex.so.$version" ]
diff -r bindings/cpp/include/composimplex "$prefix/include/composimplex"
tests/c/exports.sh "$prefix/lib"

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
[ "$(pkg-config --modversion composimplex)" = "$version" ]
cd "$work"
cc app/app.c -o pkg-config-shared $(pkg-config --cflags --libs composimplex) -Wl,-rpath,"$prefix/lib"
runs "$work/pkg-config-shared" "$soname"
cc -static app/app.c -o pkg-config-static $(pkg-config --cflags --libs --static composimplex)
runs "$work/pkg-config-static" ""

mv "$prefix" "$work/moved again"
cmake_app find-package -DCMAKE_PREFIX_PATH="$work/moved again"
runs "$work/find-package/shared" "$soname"
runs "$work/find-package/static" ""
