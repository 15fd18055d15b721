#!/usr/bin/env bash
# Installs the package in each documented way, and uses it outside the checkout. Run from the root.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
"${PYTHON:-python3}" -m venv "$work/venv"
pip=("$work/venv/bin/pip" -q --disable-pip-version-check)

# works HOW: with NumPy and cffi alone. It leaves the package uninstalled.
works() {
    (cd "$work" && venv/bin/python - && venv/bin/composimplex --version >/dev/null) <<'END'
from importlib.metadata import version
from pathlib import Path

import numpy as np

import libcomposimplex as csx

assert csx.Decoder("best_of_k").sample(np.array([0, 1, 30], np.float32), seed=1) == 2
assert csx.__version__ == version("libcomposimplex")
assert Path(csx.__file__).with_name("py.typed").exists() and "site-packages" in csx.__file__
licenses = (Path(csx.__file__).parent / "_built/THIRD-PARTY-LICENSES.txt").read_text("utf-8")
assert "\nrayon " in licenses and "Permission is hereby granted" in licenses
assert "\nproptest " not in licenses
END
    [[ $("$work/venv/bin/composimplex" eval none.yaml 2>&1 || true) = *'Install the `eval` extra'* ]]
    "${pip[@]}" uninstall -y libcomposimplex
    echo "ok: installed from $1"
}

"${pip[@]}" install ./bindings/python
works "a clone"

"${pip[@]}" wheel --no-deps -w "$work/wheels" ./bindings/python
"${pip[@]}" install "$work"/wheels/*.whl
works "a wheel"

# This one compiles the library afresh, so it leaves out the GPU and optimising, and reuses built dependencies.
[ ! -d target/cpu-only ] || cp -a target/cpu-only "$work/target"
CARGO_TARGET_DIR=$work/target CARGO_FLAGS=--no-default-features CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
    "${pip[@]}" install "git+file://$PWD@$(git rev-parse HEAD)#subdirectory=bindings/python"
works "a git URL"
