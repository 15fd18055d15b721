// A mask that was found lazily holds only allowed tokens, and gives the q of the full one.
#pragma once

#include "input.hpp"

namespace fuzz {

struct Grammar {
    std::vector<uint32_t> allowed;
    const uint32_t *known;
    std::vector<bool> tested;
    size_t calls_before_failure;

    static int32_t test(void *user_data, const int32_t *tokens, size_t count, uint8_t *answers) {
        Grammar &self = *static_cast<Grammar *>(user_data);
        REQUIRE(count > 0 && std::is_sorted(tokens, tokens + count));
        for (size_t index = 0; index < count; index++) {
            REQUIRE(!self.tested.at(tokens[index]) && answers[index] == 0 && (!self.known || is_allowed(self.known, tokens[index])));
            self.tested[tokens[index]] = true;
            answers[index] = is_allowed(self.allowed.data(), tokens[index]);
        }
        return self.calls_before_failure-- == 0;
    }
};

// The sampler's q under a mask, by token, or nothing if the row fails.
inline std::vector<double> solved_under(const Sampler &sampler, csx_input row, const std::vector<uint32_t> &mask) {
    Sampler clone = cloned(sampler);
    const csx_sampler *handle = clone.get();
    std::vector<csx_token_prob> sparse(row.vocab);
    csx_result result{};
    csx_settings settings{};
    csx_output output{};
    row.masks = mask.data(), row.mask_rows = nullptr, row.mask_stride = 0;
    settings.struct_size = sizeof settings, settings.samplers = &handle;
    output.struct_size = sizeof output, output.results = &result, output.result_size = sizeof result;
    output.sparse = sparse.data(), output.sparse_capacity = sparse.size();
    if (!succeeded(csx_batch_run(&row, &settings, &output, &error))) return {};
    std::vector<double> q(row.vocab);
    for (size_t rank = 0; rank < result.sparse_count; rank++) q.at(sparse[rank].id) = sparse[rank].prob;
    return q;
}

inline void check_find_mask(Choices &choose, const Sampler &sampler) {
    Input row(choose, choose.rarely() ? choose.below(3) : 1);
    const size_t words = (row.vocab + 31) / 32;
    Grammar grammar{std::vector<uint32_t>(words), row.c.mask_rows ? row.c.mask_rows[0] : row.c.masks, std::vector<bool>(row.vocab), choose.rarely() ? choose.below(3) : SIZE_MAX};
    std::minstd_rand random(choose.any<uint8_t>());
    const size_t one_in = choose.one_of({2, 1, 10, 100, 100000});
    for (size_t token = 0; token < row.vocab; token++) grammar.allowed[token / 32] |= uint32_t(random() % one_in == 0) << token % 32;

    std::vector<uint32_t> mask(words, ~0u);
    const auto before = saved(sampler);
    csx_status status = csx_sampler_find_mask(sampler.get(), &row.c, Grammar::test, &grammar, mask.data(), &error);
    const bool found = succeeded(status);
    REQUIRE(saved(sampler) == before);
    if (!found && status != CSX_EMPTY_SUPPORT) return;

    std::vector<uint32_t> full = grammar.allowed;
    for (size_t word = 0; word < words; word++) {
        if (grammar.known) full[word] &= grammar.known[word];
        REQUIRE(!found || (mask[word] & ~full[word]) == 0);
    }
    const auto expected = solved_under(sampler, row.c, full);
    REQUIRE(found || expected.empty());
    if (expected.empty()) return;
    const auto q = solved_under(sampler, row.c, mask);
    double distance = 0;
    for (size_t token = 0; token < row.vocab; token++) distance += std::fabs(q.at(token) - expected[token]);
    REQUIRE(distance <= 1e-4);
}

}  // namespace fuzz
