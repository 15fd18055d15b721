#!/bin/sh
# The header declares the listed functions, and the shared library in folder $1 exports nothing else.
set -eu
export LC_ALL=C
sed -n 's/^[a-z].*[ *]\(csx_[a-z_]*\)(.*/\1/p' include/composimplex.h | sort | diff tests/abi/symbols.txt -
if [ "$(uname)" = Darwin ]; then
    nm -gUj "$1/libcomposimplex.dylib" | sed 's/^_//'
else
    nm -D --defined-only "$1/libcomposimplex.so" | awk '{print $3}'
fi | sort | diff tests/abi/symbols.txt -
echo "exports: the header's $(grep -c . tests/abi/symbols.txt) functions, and nothing else"
