// What every call must satisfy, whatever its input.
#pragma once

#include <composimplex.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace fuzz {

inline csx_error error;

inline void require(bool holds, const char *claim, int line) {
    if (holds) return;
    std::fprintf(stderr, "line %d: %s (last message: \"%s\")\n", line, claim, error.message);
    std::abort();
}
#define REQUIRE(condition) fuzz::require((condition), #condition, __LINE__)

// Whether a call succeeded. A failure must be a clean one, with a message.
inline bool succeeded(csx_status status) {
    REQUIRE(status != CSX_INTERNAL && std::strcmp(csx_status_name(status), "CSX_UNKNOWN") != 0);
    REQUIRE((status == CSX_OK) == (error.message[0] == 0));
    return status == CSX_OK;
}

using Decoder = std::shared_ptr<csx_decoder>;
using Sampler = std::shared_ptr<csx_sampler>;

template <class Handle>
auto owned(csx_status status, Handle *&handle, void (*free_handle)(Handle *)) {
    REQUIRE(succeeded(status) == (handle != nullptr));
    return std::shared_ptr<Handle>(handle, free_handle);
}

// These three give nothing for a null handle.
inline Sampler started(const Decoder &decoder, uint64_t seed) {
    csx_sampler *made;
    return owned(csx_sampler_new(decoder.get(), seed, &made, &error), made, csx_sampler_free);
}

inline Sampler cloned(const Sampler &sampler) {
    csx_sampler *made;
    return owned(csx_sampler_clone(sampler.get(), &made, &error), made, csx_sampler_free);
}

inline std::vector<uint8_t> saved(const Sampler &sampler) {
    size_t size;
    if (!succeeded(csx_sampler_save(sampler.get(), nullptr, 0, &size, &error))) return {};
    std::vector<uint8_t> bytes(size);
    REQUIRE(succeeded(csx_sampler_save(sampler.get(), bytes.data(), size, &size, &error)));
    return bytes;
}

inline Sampler loaded(const Decoder &decoder, const std::vector<uint8_t> &bytes) {
    csx_sampler *made;
    return owned(csx_sampler_load(decoder.get(), bytes.data(), bytes.size(), &made, &error), made, csx_sampler_free);
}

// A custom regulariser. Its gradient is `offset` plus a multiple of one of these shapes, and an offset of 1 fails.
struct Term {
    enum Shape { flat, root, reciprocal, kink, coupled, shapes };
    Shape shape = flat;
    float offset = 0, scale = 1;
    size_t history = 0;
    uint32_t flags = 0;

    static int32_t gradient(void *self, const csx_iterate *at, float *out) {
        const Term &term = *static_cast<Term *>(self);
        REQUIRE(at->history_length <= term.history && at->prompt_length <= at->history_length);
        REQUIRE(at->flags & CSX_ITERATE_HAS_STEP || at->step == 0);
        REQUIRE(at->flags & CSX_ITERATE_HAS_PROMPT_LENGTH || at->prompt_length == 0);
        // It reads every token, so that the sanitizer would see a length that is wrong.
        float pull = float(std::count(at->history, at->history + at->history_length, at->ids[0]));
        for (size_t i = 0; i < at->count; i++) {
            float q = at->q[i], p = at->p[i];
            REQUIRE(q > 0 && q <= 1.0001f && p > 0);
            float slopes[shapes] = {0, std::sqrt(q), -p / q, float(q > p), i % 2 ? q : at->q[0]};
            out[i] = term.offset + term.scale * slopes[term.shape] + (i == 0 ? pull : 0);
        }
        return term.offset == 1;
    }
};

// Null if the config is refused.
inline Decoder load(const std::string &config, const Term &term = {}) {
    auto value = std::make_unique<Term>(term);
    csx_regularizer custom{};
    custom.struct_size = sizeof custom, custom.gradient = Term::gradient, custom.user_data = value.get();
    custom.release = [](void *released) { delete static_cast<Term *>(released); };
    custom.history = term.history, custom.flags = term.flags;
    csx_decoder *decoder;
    if (!succeeded(csx_decoder_new_custom(config.c_str(), &custom, 1, &decoder, &error))) return nullptr;
    static_cast<void>(value.release());
    return {decoder, csx_decoder_free};
}

inline bool reads_history(const Decoder &decoder) {
    csx_needs needs{};
    needs.struct_size = sizeof needs;
    return csx_decoder_needs(decoder.get(), 1, &needs, nullptr) == CSX_OK && needs.history > 0;
}

// Solves a row with the two short calls, which must agree. They give no history.
inline void check_short_calls(const Decoder &decoder, const std::vector<float> &row, uint64_t seed) {
    std::vector<float> solved = row;
    int32_t token = -1;
    csx_status status = csx_solve(decoder.get(), solved.data(), 1, row.size(), nullptr, &error);
    REQUIRE(csx_sample(decoder.get(), row.data(), 1, row.size(), &seed, 0, &token, nullptr, &error) == status);
    REQUIRE(status == CSX_INVALID_ARGUMENT || !reads_history(decoder));
    if (!succeeded(status)) {
        REQUIRE(token == -1 && (row.empty() || std::memcmp(solved.data(), row.data(), 4 * row.size()) == 0));
        return;
    }
    double mass = 0;
    for (size_t id = 0; id < row.size(); id++) {
        REQUIRE(solved[id] <= 0 && (row[id] > -1e30f || solved[id] == -INFINITY));
        mass += std::exp(double(solved[id]));
    }
    REQUIRE(std::fabs(mass - 1) < 1e-4 && solved.at(token) > -INFINITY);
}

inline std::string resolved(const Decoder &decoder) {
    size_t size;
    REQUIRE(succeeded(csx_decoder_config(decoder.get(), nullptr, 0, &size, &error)));
    std::string json(size, '\0');
    REQUIRE(succeeded(csx_decoder_config(decoder.get(), json.data(), size, &size, &error)));
    return json;
}

inline std::vector<int32_t> named_tokens(const Decoder &decoder) {
    size_t count;
    REQUIRE(succeeded(csx_decoder_named_tokens(decoder.get(), nullptr, 0, &count, &error)));
    std::vector<int32_t> named(count);
    REQUIRE(succeeded(csx_decoder_named_tokens(decoder.get(), named.data(), count, &count, &error)));
    return named;
}

inline void check_needs(const Decoder &decoder, size_t vocab) {
    csx_needs needs{};
    needs.struct_size = sizeof needs;
    if (!succeeded(csx_decoder_needs(decoder.get(), vocab, &needs, &error))) return;
    REQUIRE(needs.best_tokens > 0 && needs.best_tokens <= needs.best_tokens_for_metrics && needs.work >= vocab);
    const std::vector<int32_t> named = named_tokens(decoder);
    REQUIRE(std::adjacent_find(named.begin(), named.end(), std::greater_equal<>()) == named.end());
}

// A sampler reaches what the short calls cannot: all that reads a history or keeps state. One that is
// saved and loaded goes on alike.
inline void check_sequence(const Decoder &decoder, const std::vector<float> &row, uint64_t seed) {
    const int32_t prompt[] = {0, 2, 3, 5, 0, 2, 3};
    Sampler sampler = started(decoder, seed);
    REQUIRE(succeeded(csx_sampler_extend(sampler.get(), prompt, std::size(prompt), CSX_ROLE_PROMPT, &error)));
    for (int step = 0; step < 2; step++) {
        Sampler twin = loaded(decoder, saved(sampler));
        int32_t token, again;
        csx_status status = csx_sampler_next(sampler.get(), row.data(), row.size(), nullptr, &token, &error);
        REQUIRE(csx_sampler_next(twin.get(), row.data(), row.size(), nullptr, &again, &error) == status && again == token);
        if (succeeded(status)) REQUIRE(row.at(token) > -INFINITY);
    }
}

// The decoder solves, and its resolved config loads alike.
inline void check_decoder(const Decoder &decoder, uint64_t seed) {
    Decoder again = load(resolved(decoder));
    REQUIRE(again && resolved(again) == resolved(decoder));
    const std::vector<float> row{2, -INFINITY, 1, 1, -3, 0.5f, -40};
    check_needs(decoder, row.size());
    check_short_calls(decoder, row, seed);
    check_sequence(decoder, row, seed);
}

}  // namespace fuzz
