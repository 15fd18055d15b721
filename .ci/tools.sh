# Installers for the steps. Each does nothing if its tool is already there.

TOOLS=${COMPOSIMPLEX_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/composimplex-tools}
mkdir -p "$TOOLS"

# debian PACKAGE...
debian() (
    flock 9
    dpkg -s "$@" >/dev/null 2>&1 && return
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
) 9>"$TOOLS/debian.lock"

# conda NAME SPEC...: installs conda-forge packages in $TOOLS/NAME.
conda() {
    local prefix=$TOOLS/$1
    shift
    [ "$(cat "$prefix/.specs" 2>/dev/null)" = "$*" ] && return
    command -v micromamba >/dev/null || { echo "This step needs micromamba on PATH." >&2; return 1; }
    rm -rf "$prefix"
    flock "$TOOLS/conda.lock" micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@"
    echo "$*" >"$prefix/.specs"
}

# pypi SPEC...: installs Python packages in a shared virtual environment, or in $VENV, and puts it on PATH.
pypi() {
    local venv=$TOOLS/${VENV:-venv}
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || debian python3 python3-venv
        python3 -m venv "$venv"
    fi
    "$venv/bin/pip" install -q --disable-pip-version-check "$@"
    export PATH=$venv/bin:$PATH
}

# The llama.cpp build that the benchmarks and the adapter's tests link.
llama_cpp() {
    conda llama 'llama.cpp=9222=cpu*'
    export LLAMA_PREFIX=$TOOLS/llama
}
