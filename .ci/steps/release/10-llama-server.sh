# After: library
# Builds llama.cpp's server, stock and patched, and compares the two.
debian build-essential cmake patch
smollm2_gguf
llama_source 0.3.38
pypi openai
integrations/llama.cpp/try_patch.sh "$LLAMA_SOURCE" "$LLAMA_MODEL" "$BUILD"
