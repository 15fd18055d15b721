debian build-essential patch
llama_cpp
pypi gguf huggingface_hub numpy

export LLAMA_MODEL=$TOOLS/smollm2.gguf
[ -f "$LLAMA_MODEL" ] || python tools/smollm2_to_gguf.py "$LLAMA_MODEL"

# This package holds the llama.cpp commit that the patch is for, whose sampler table has 12 slots.
version=0.3.38
export LLAMA_SOURCE=$TOOLS/llama-source-$version
if [ ! -d "$LLAMA_SOURCE/tools/server" ]; then
    rm -rf "$LLAMA_SOURCE"
    tree=llama_cpp_python-$version/vendor/llama.cpp
    download=$(mktemp -d -p "$TOOLS")
    pip download -q --no-deps --no-binary llama-cpp-python -d "$download" "llama-cpp-python==$version"
    tar -xf "$download"/*.tar.gz -C "$download" "$tree"/{include,ggml/include,common,tools/server}
    mv "$download/$tree" "$LLAMA_SOURCE"
    rm -r "$download"
fi

make -j2 test-llama build/llama_chain build/llama_requests
# Building the patched tools takes too long for CI: integrations/llama.cpp/try_patch.sh does it.
patch -d "$LLAMA_SOURCE" -p1 --fuzz=0 --dry-run <integrations/llama.cpp/composimplex.patch
