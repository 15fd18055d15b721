// Verifying any draft: a failure changes nothing, and a match gives the tokens of plain draws.
#pragma once

#include <optional>

#include "input.hpp"

namespace fuzz {

// All zeros for a null handle.
inline csx_sampler_info info_of(const Sampler &sampler) {
    csx_sampler_info info{};
    info.struct_size = sizeof info;
    REQUIRE(succeeded(csx_sampler_describe(sampler.get(), &info, &error)) == bool(sampler) && info.prompt_length <= info.length);
    return info;
}

inline size_t length_of(const Sampler &sampler) { return info_of(sampler).length; }

// The token that the sampler draws from one row, and accepts; -1 if that fails.
inline int32_t advanced(const Sampler &sampler, const Input &input, size_t row) {
    csx_input one = input.row(row);
    csx_sampler *handle = sampler.get();
    csx_result result{};
    csx_settings settings{};
    csx_output output{};
    settings.struct_size = sizeof settings, settings.advancing_samplers = &handle;
    output.struct_size = sizeof output, output.wanted = CSX_WANT_TOKEN;
    output.results = &result, output.result_size = sizeof result;
    return succeeded(csx_batch_run(&one, &settings, &output, &error)) ? result.token : -1;
}

// Turns the rows into distributions, and drafts a token from some of them.
inline void draft_from(Choices &choose, Input &rows, int32_t form, std::vector<int32_t> &tokens) {
    static const Decoder drafters[] = {load("{}"), load("top_k: 3"), load("greedy")};
    std::vector<uint64_t> seeds(rows.rows, 1);
    std::vector<csx_result> results(rows.rows);
    csx_settings settings{};
    csx_output output{};
    settings.struct_size = sizeof settings, settings.decoder = drafters[choose.below(3)].get();
    settings.seeds = settings.steps = seeds.data();
    output.struct_size = sizeof output, output.wanted = CSX_WANT_TOKEN;
    output.results = results.data(), output.result_size = sizeof(csx_result);
    output.overwrite = rows.origin(), output.overwrite_with = form;
    if (!succeeded(csx_batch_run(&rows.c, &settings, &output, &error))) return;
    rows.c.masks = nullptr, rows.c.mask_rows = nullptr, rows.c.mask_stride = 0;
    rows.c.biases = nullptr, rows.c.bias_counts = nullptr, rows.c.totals = nullptr;
    for (size_t row = 0; row < std::min(rows.rows, tokens.size()); row++) {
        if (!choose.rarely()) tokens[row] = results[row].token;
    }
}

inline void check_verify(Choices &choose, const Sampler &sampler) {
    const size_t count = choose.below(5);
    Input target(choose, choose.rarely() ? choose.below(5) : count + 1);
    std::vector<int32_t> tokens(count);
    Sampler drafter = cloned(sampler), plain = cloned(sampler);
    for (size_t row = 0; row < count; row++) {
        tokens[row] = row < target.rows && !target.is_spoilt ? advanced(drafter, target, row) : 0;
        if (choose.below(8) == 7) tokens[row] = choose.rarely() ? choose.any<int32_t>() : int32_t(choose.below(8));
    }
    csx_draft draft{sizeof draft, tokens.data(), count, nullptr, choose.rarely() ? 2 : int32_t(choose.below(2)), choose.rarely()};
    std::optional<Input> distributions;
    if (choose.often()) {
        distributions.emplace(choose, choose.rarely() ? choose.below(5) : count, choose.rarely() ? 0 : target.vocab);
        if (!choose.rarely()) draft_from(choose, *distributions, draft.form, tokens);
        draft.distributions = &distributions->c;
    }
    if (choose.rarely()) draft.count = choose.often() ? 1025 : absurd(choose);

    size_t accepted = 0;
    int32_t token = -1;
    if (!succeeded(csx_sampler_verify(sampler.get(), &target.c, &draft, &accepted, &token, &error))) {
        REQUIRE(accepted == 0 && token == -1 && saved(sampler) == saved(plain));
        return;
    }
    REQUIRE(accepted <= count && size_t(token) < target.vocab);
    REQUIRE(length_of(sampler) == length_of(plain) + accepted + 1);
    tokens.resize(accepted), tokens.push_back(token);
    for (size_t row = 0; row <= accepted; row++) {
        const uint32_t *mask = target.row(row).masks;
        REQUIRE(!mask || is_allowed(mask, tokens[row]));
        if (!distributions) REQUIRE(advanced(plain, target, row) == tokens[row]);
    }
    if (!distributions) REQUIRE(saved(sampler) == saved(plain));
}

}  // namespace fuzz
