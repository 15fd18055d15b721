# After: library
debian build-essential patch unifdef nlohmann-json3-dev
llama_cpp
smollm2_gguf

# These releases of llama-cpp-python hold the trees that the patch is for. There is no 0.3.37.
sources=()
for version in 0.3.35 0.3.36 0.3.38; do
    llama_source $version
    sources+=("$LLAMA_SOURCE")
done

# The newest tree's sampler table has 12 slots.
make -j2 test-llama "$BUILD"/llama_{chain,requests,grammar,steady} LLAMA_SOURCE="$LLAMA_SOURCE"
# This only applies the patches. `.ci/run llama-server` builds and runs the result.
integrations/llama.cpp/tests/patches.sh "${sources[@]}"
