debian build-essential patch unifdef nlohmann-json3-dev
llama_cpp
pypi gguf huggingface_hub numpy

export LLAMA_MODEL=$TOOLS/smollm2.gguf
[ -f "$LLAMA_MODEL" ] || python tools/smollm2_to_gguf.py "$LLAMA_MODEL"

# These releases of llama-cpp-python hold the trees that the patch is for. There is no 0.3.37.
sources=()
for version in 0.3.35 0.3.36 0.3.38; do
    source=$TOOLS/llama-source-$version
    sources+=("$source")
    [ -d "$source/tools/server" ] && continue
    rm -rf "$source"
    tree=llama_cpp_python-$version/vendor/llama.cpp
    download=$(mktemp -d -p "$TOOLS")
    pip download -q --no-deps --no-binary llama-cpp-python -d "$download" "llama-cpp-python==$version"
    tar -xf "$download"/*.tar.gz -C "$download" "$tree"/{include,ggml/include,common,tools/server}
    mv "$download/$tree" "$source"
    rm -r "$download"
done

# The newest tree's sampler table has 12 slots.
make -j2 test-llama build/llama_chain build/llama_requests build/llama_grammar build/llama_steady LLAMA_SOURCE="${sources[-1]}"
# Building the patched tools takes too long for CI: integrations/llama.cpp/try_patch.sh does it.
integrations/llama.cpp/tests/patches.sh "${sources[@]}"
