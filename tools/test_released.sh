#!/usr/bin/env bash
# Runs an earlier release's own tests on this checkout's code. docs/compatibility.md says how to read the result.
#
#     tools/test_released.sh COMMIT [c] [cpp] [go] [swift] [python] [rust]
#
# The default is every suite. CARGO, CARGO_FLAGS, CARGO_TARGET_DIR, GO, SWIFT and PYTHON are as for make.
set -euo pipefail
cd "$(dirname "$0")/.."
release=${1:?Name the commit of a release}
shift
[ $# -gt 0 ] || set -- c cpp go swift python rust

tree=$PWD/build/released
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
# What a release's users could have copied or written: its tests, and its examples.
theirs=(tests examples bindings/cpp/tests ':(glob)bindings/go/*_test.go' bindings/go/example bindings/go/internal
    bindings/swift/Tests bindings/python/tests)

mkdir -p "$tree"
find "$tree" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
git ls-files -z | grep -zvxFf <(git ls-files -- "${theirs[@]}") | tar -c --null -T - | tar -x -C "$tree"
git archive "$release" -- "${theirs[@]}" | tar -x -C "$tree"
# Its make rules know how its tests were built. Only those that install the library must be today's.
git archive "$release" -- make/{cpp,go,hardening}.mk | tar -x -C "$tree"
# Added symbols and grown structs are no failure, and the manual is today's.
cp tests/abi/{symbols.txt,layout.c} "$tree/tests/abi"
cp -R tests/manual "$tree/tests"
cd "$tree"
# One test pins the last bit of the system's f32 exp, which the library no longer calls.
sed -i 's/other\.log_prob\.exp()/f64::from(other.log_prob).exp() as f32/' tests/solve/outputs.rs

suite() {
    case $1 in
    c) make -k test-c test-abi test-stress ;;
    cpp) make test-cpp ;;
    go) make test-go ;;
    swift)
        make --silent install PREFIX="$tree/build/prefix" &&
            PKG_CONFIG_PATH=$tree/build/prefix/lib/pkgconfig LD_LIBRARY_PATH=$tree/build/prefix/lib \
                ${SWIFT:-swift} test --package-path "$tree" --disable-swift-testing --scratch-path "$tree/build/swift"
        ;;
    python)
        make python &&
            PYTHONPATH=$tree/bindings/python/src ${PYTHON:-python3} -m pytest -q --continue-on-collection-errors \
                bindings/python/tests/{core,hosts,eval,vllm/test_processors.py}
        ;;
    # Its test of the header compares that release's generator with today's, so it is left out.
    rust) ${CARGO:-cargo} test --locked ${CARGO_FLAGS:-} --no-fail-fast --test solve --test vectors --test memory ;;
    *) echo "There is no suite \"$1\"" >&2 && false ;;
    esac
}

failed=()
for name; do
    echo "=== $name"
    suite "$name" || failed+=("$name")
done
[ ${#failed[@]} -eq 0 ] || { echo "Failed: ${failed[*]}" >&2 && exit 1; }
echo "Passed: $*"
