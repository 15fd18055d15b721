# After: library
# Real settings files, kept beside the repository: each loads in its dialect, or gets its message.
has_shared "importing real settings files" || exit 0
debian build-essential python3
make "$BUILD/import"
settings=../shared/data/settings
for file in "$settings"/hf-*.json; do "$BUILD/import" transformers "$file" best_of_k; done
"$BUILD/import" llama.cpp "$settings"/llamacpp-request.json
"$BUILD/import" openai "$settings"/openai-request.json

for dialect in transformers llama.cpp vllm; do
    for program in Ollama SillyTavern; do
        if message=$("$BUILD/import" $dialect "$settings/${program,,}"-*.json 2>&1); then exit 1; fi
        grep "$program's settings" <<<"$message"
    done
done

python3 .ci/misread.py target/release/libcomposimplex.so ../shared/data/misread
