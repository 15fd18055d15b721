// Any settings and overrides, in any dialect, are refused cleanly or give a decoder whose resolved
// config loads alike. The input's overrides follow a form feed, if it has one. Its lines also serve as
// DRY's breakers, and as the pieces of a vocabulary.

#include "checks.hpp"

using namespace fuzz;

namespace {

// A token for each byte. Some bytes make it fail, give an unknown id, or claim more than there is room for.
int32_t tokenize(void *count, const char *text, size_t length, int32_t *tokens, size_t capacity) {
    REQUIRE(length > 0 && length <= capacity);
    for (size_t index = 0; index < length; index++) {
        tokens[index] = text[index] == '?' ? -1 : int32_t(uint8_t(text[index]) % *static_cast<size_t *>(count));
    }
    return text[0] == '!' ? -1 : text[0] == '^' ? int32_t(capacity) + 1 : int32_t(length);
}

void check_breakers(const std::vector<std::string> &lines, bool has_tokenizer) {
    std::vector<const char *> pieces;
    std::vector<size_t> lengths;
    for (const std::string &line : lines) pieces.push_back(line.c_str()), lengths.push_back(line.size());
    size_t count = lines.size(), texts = count / 2 + 1, needed;
    const csx_vocabulary vocabulary{sizeof vocabulary, pieces.data(), lengths.data(), count, has_tokenizer ? tokenize : nullptr, &count};
    if (!succeeded(csx_dry_breakers(pieces.data(), texts, &vocabulary, nullptr, 0, &needed, &error))) return;
    std::vector<char> json(needed);
    REQUIRE(succeeded(csx_dry_breakers(pieces.data(), texts, &vocabulary, json.data(), needed, &needed, &error)));
    REQUIRE(std::strlen(json.data()) + 1 == json.size());
    REQUIRE(load(std::string("{\"dry\": {\"breakers\": ") + json.data() + "}}") != nullptr);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const std::string input(bytes, bytes + size), settings = input.substr(0, input.find('\f'));
    const char *overrides = settings.size() < size ? input.c_str() + settings.size() + 1 : nullptr;
    const char *pieces[] = {"a", "\n", ":\"", "<", "b", "r>", "*"};
    const size_t lengths[] = {1, 1, 2, 1, 1, 2, 1};
    size_t count = std::size(pieces);
    const csx_vocabulary vocabulary{sizeof vocabulary, pieces, lengths, count, size % 4 == 1 ? tokenize : nullptr, &count};

    for (const char *dialect : {"transformers", "llama.cpp", size % 3 ? "vllm" : "openai", settings.c_str()}) {
        csx_decoder *made;
        csx_status status = size % 4 ? csx_decoder_import_with_vocabulary(dialect, settings.c_str(), overrides, &vocabulary, &made, &error)
                                     : csx_decoder_import(dialect, settings.c_str(), overrides, &made, &error);
        if (Decoder decoder = owned(status, made, csx_decoder_free)) check_decoder(decoder, size);
    }

    std::vector<std::string> lines(1);
    for (char byte : input) byte == '\n' ? void(lines.emplace_back()) : lines.back().push_back(byte);
    check_breakers(lines, size % 2);
    return 0;
}
