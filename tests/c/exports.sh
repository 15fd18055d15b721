#!/bin/sh
# The shared library in folder $1 exports the header's functions, and nothing else.
set -eu
if [ "$(uname)" = Darwin ]; then
    exported=$(nm -gUj "$1/libcomposimplex.dylib" | sed 's/^_//' | sort)
else
    exported=$(nm -D --defined-only "$1/libcomposimplex.so" | awk '{print $3}' | sort)
fi
declared=$(sed -n 's/^[a-z].*[ *]\(csx_[a-z_]*\)(.*/\1/p' include/composimplex.h | sort)
if [ -z "$declared" ] || [ "$exported" != "$declared" ]; then
    printf 'exported:\n%s\n\ndeclared:\n%s\n' "$exported" "$declared"
    exit 1
fi
echo "exports: the header's $(echo "$declared" | grep -c .) functions, and nothing else"
