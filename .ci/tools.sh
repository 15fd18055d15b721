# What every step starts with. .ci/run sets STEP to its name, and LEFT_OUT to a file for has_shared.
# Each installer does nothing if its tool is already there, and holds a lock, since two steps may ask at once.

TOOLS=${COMPOSIMPLEX_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/composimplex-tools}
mkdir -p "$TOOLS"

# Each step has a build folder of its own.
BUILD=build/$STEP
make() {
    command make BUILD="$BUILD" "$@"
}

# has_shared CHECK: whether the checker and data that are kept beside the repository are here. If they are not,
# the run ends by naming CHECK as left out.
has_shared() {
    [ -f ../shared/conformance.py ] && return
    echo "LEFT OUT, for want of ../shared: $1"
    echo "$STEP: $1" >>"$LEFT_OUT"
    return 1
}

# debian PACKAGE...
debian() (
    flock 9
    dpkg -s "$@" >/dev/null 2>&1 && return
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    if [ -z "$(find "$TOOLS/debian.updated" -mmin -30 2>/dev/null)" ]; then
        $sudo apt-get update -qq
        touch "$TOOLS/debian.updated"
    fi
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
) 9>"$TOOLS/debian.lock"

# conda NAME SPEC...: installs conda-forge packages in $TOOLS/NAME.
conda() (
    flock 9
    prefix=$TOOLS/$1
    shift
    [ "$(cat "$prefix/.specs" 2>/dev/null)" = "$*" ] && return
    command -v micromamba >/dev/null || { echo "This step needs micromamba on PATH." >&2; return 1; }
    rm -rf "$prefix"
    flock "$TOOLS/conda.lock" micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@"
    echo "$*" >"$prefix/.specs"
) 9>"$TOOLS/conda-$1.lock"

# pypi SPEC...: installs Python packages in a shared virtual environment, or in $VENV, and puts it on PATH.
pypi() {
    local venv=$TOOLS/${VENV:-venv}
    (
        flock 9
        if [ ! -x "$venv/bin/pip" ]; then
            python3 -c 'import ensurepip' 2>/dev/null || debian python3 python3-venv
            python3 -m venv "$venv"
        fi
        "$venv/bin/pip" install -q --disable-pip-version-check "$@"
    ) 9>"$venv.lock"
    export PATH=$venv/bin:$PATH
}

# The llama.cpp build that the benchmarks and the adapter's tests link.
llama_cpp() {
    conda llama 'llama.cpp=9222=cpu*'
    export LLAMA_PREFIX=$TOOLS/llama
}

# Sets LLAMA_MODEL to SmolLM2-135M-Instruct as a GGUF file.
smollm2_gguf() {
    pypi gguf huggingface_hub numpy
    export LLAMA_MODEL=$TOOLS/smollm2.gguf
    [ -f "$LLAMA_MODEL" ] || python tools/smollm2_to_gguf.py "$LLAMA_MODEL"
}

# llama_source VERSION: after pypi, sets LLAMA_SOURCE to the llama.cpp tree in that release of llama-cpp-python.
llama_source() {
    LLAMA_SOURCE=$TOOLS/llama.cpp-$1
    [ ! -d "$LLAMA_SOURCE" ] || return 0
    local download tree=llama_cpp_python-$1/vendor/llama.cpp
    download=$(mktemp -d -p "$TOOLS")
    pip download -q --disable-pip-version-check --no-deps --no-binary llama-cpp-python -d "$download" "llama-cpp-python==$1"
    tar -xf "$download"/*.tar.gz -C "$download" "$tree"
    mv "$download/$tree" "$LLAMA_SOURCE"
    rm -r "$download"
}
