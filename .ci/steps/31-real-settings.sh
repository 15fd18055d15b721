# Real settings files, kept beside the repository: each loads in its dialect, or gets its message.
make build/import
settings=../shared/data/settings
for file in "$settings"/hf-*.json; do build/import transformers "$file" best_of_k; done
build/import llama.cpp "$settings"/llamacpp-request.json
build/import openai "$settings"/openai-request.json

for dialect in transformers llama.cpp vllm; do
    for program in Ollama SillyTavern; do
        if message=$(build/import $dialect "$settings/${program,,}"-*.json 2>&1); then exit 1; fi
        grep "$program's settings" <<<"$message"
    done
done

debian python3
python3 .ci/misread.py target/release/libcomposimplex.so ../shared/data/misread
