// Any request, on any terms, is refused as the request's fault, or gives a decoder that keeps to the terms and
// takes its first row. The input is a config; with a form feed, it is settings and then overrides.

#include "checks.hpp"

using namespace fuzz;

namespace {

constexpr size_t VOCAB = 7;

std::string host_settings(const Decoder &decoder) {
    size_t size;
    REQUIRE(succeeded(csx_decoder_host_settings(decoder.get(), nullptr, 0, &size, &error)));
    std::vector<char> json(size);
    REQUIRE(succeeded(csx_decoder_host_settings(decoder.get(), json.data(), size, &size, &error)));
    REQUIRE(std::strlen(json.data()) + 1 == size);
    return json.data();
}

Decoder admitted(const csx_admission &request) {
    csx_decoder *made;
    csx_status status = csx_decoder_admit(&request, &made, &error);
    REQUIRE(status == CSX_OK || status == CSX_INVALID_CONFIG);
    return owned(status, made, csx_decoder_free);
}

void check_terms(const csx_admission &request, uint64_t seed) {
    Decoder decoder = admitted(request);
    if (!decoder) return;
    // Trust only lifts limits.
    if (seed % 3 == 0) {
        csx_admission trusted = request;
        trusted.flags = CSX_ADMIT_TRUSTED;
        Decoder same = admitted(trusted);
        REQUIRE(same && resolved(same) == resolved(decoder));
    }

    csx_needs needs{};
    needs.struct_size = sizeof needs;
    REQUIRE(succeeded(csx_decoder_needs(decoder.get(), VOCAB, &needs, &error)));
    REQUIRE(needs.backend == CSX_BACKEND_AUTO && needs.threads == 0);
    // `needs.work` is for the default history, so terms with a shorter one can admit more.
    REQUIRE(request.max_history == 16 || needs.work <= (request.max_work ? request.max_work : CSX_DEFAULT_MAX_WORK));

    const float row[VOCAB] = {2, 0, 1, 1, -3, 0.5f, -40};
    int32_t token;
    csx_status status = csx_sampler_next(started(decoder, seed).get(), row, VOCAB, nullptr, &token, &error);
    // A finite bias can still push a logit down to a mask, which only a row shows.
    bool is_biased = resolved(decoder).find("e+") != std::string::npos;
    // Admission cannot know whether a custom regulariser's optimum will be reached.
    bool may_fail = resolved(decoder).find("custom") != std::string::npos && status == CSX_REGULARIZER_FAILED;
    if (needs.flags & CSX_NEEDS_SECOND_ROW) REQUIRE(status == CSX_INVALID_ARGUMENT);
    else REQUIRE(status == CSX_OK || may_fail || (status == CSX_EMPTY_SUPPORT && is_biased));

    // What was handed over is JSON, from which the same is handed over again.
    const std::string handed = host_settings(decoder);
    csx_admission again = request;
    again.dialect = "vllm", again.settings = handed.c_str(), again.config = nullptr, again.max_work = 0, again.max_text_bytes = 0;
    Decoder twin = admitted(again);
    REQUIRE(twin && host_settings(twin) == handed);
    check_decoder(decoder, seed);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const std::string input(bytes, bytes + size), first = input.substr(0, input.find('\f'));
    const char *pieces[VOCAB] = {"a", "\n", ":\"", "<", "b", "r>", "*"};
    const size_t lengths[VOCAB] = {1, 1, 2, 1, 1, 2, 1};
    const csx_vocabulary vocabulary{sizeof vocabulary, pieces, lengths, VOCAB, nullptr, nullptr};
    const char *keys[] = {"response_format", "grammar", "seed", "logit_bias"};
    const int32_t end_tokens[] = {2};

    csx_admission request{};
    request.struct_size = sizeof request, request.vocab = VOCAB, request.config = first.c_str();
    request.vocabulary = size % 2 ? &vocabulary : nullptr;
    request.host_keys = keys, request.host_key_count = size % 5;
    request.end_tokens = end_tokens, request.end_token_count = size % 3 > 0;
    request.max_work = size % 7 ? 0 : 2000, request.max_text_bytes = size % 11 ? 0 : 100;
    request.max_history = size % 13 == 1 ? 16 : size % 13 == 2 ? SIZE_MAX : 0;
    Term flat;
    csx_regularizer custom{};
    custom.struct_size = sizeof custom, custom.gradient = Term::gradient, custom.user_data = &flat;
    request.regularizers = &custom, request.regularizer_count = size % 4 > 0;
    check_terms(request, size);

    request.settings = first.c_str();
    request.config = first.size() < size ? input.c_str() + first.size() + 1 : nullptr;
    for (const char *dialect : {"transformers", "llama.cpp", "vllm"}) {
        request.dialect = dialect;
        check_terms(request, size);
    }
    return 0;
}
