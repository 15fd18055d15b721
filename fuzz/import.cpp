// Any settings and overrides, in any dialect, are refused cleanly or give a decoder whose resolved
// config loads alike. The input's overrides follow a form feed, if it has one.

#include "checks.hpp"

using namespace fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const std::string input(bytes, bytes + size), settings = input.substr(0, input.find('\f'));
    const char *overrides = settings.size() < size ? input.c_str() + settings.size() + 1 : nullptr;
    const char *pieces[] = {"a", "\n", ":\"", "<", "b", "r>", "*"};
    const size_t lengths[] = {1, 1, 2, 1, 1, 2, 1};
    const csx_vocabulary vocabulary{sizeof vocabulary, pieces, lengths, 7, nullptr, nullptr};

    for (const char *dialect : {"transformers", "llama.cpp", "vllm"}) {
        csx_decoder *made;
        csx_status status = csx_decoder_import_with_vocabulary(dialect, settings.c_str(), overrides,
                                                               size % 4 ? &vocabulary : nullptr, &made, &error);
        if (succeeded(status)) check_decoder({made, csx_decoder_free}, size);
    }

    const char *text = input.c_str();
    size_t needed;
    if (succeeded(csx_dry_breakers(&text, 1, &vocabulary, nullptr, 0, &needed, &error))) {
        std::vector<char> json(needed);
        REQUIRE(succeeded(csx_dry_breakers(&text, 1, &vocabulary, json.data(), needed, &needed, &error)));
        REQUIRE(std::strlen(json.data()) + 1 == json.size());
    }
    return 0;
}
