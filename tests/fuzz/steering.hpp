// Steering a sampler: a call that fails changes nothing, and undoing gives back the same bytes.
#pragma once

#include "verify.hpp"

namespace fuzz {

inline void check_steering(Choices &choose, const Sampler &sampler, const Decoder &decoder) {
    csx_sampler *handle = sampler.get();
    const std::vector<uint8_t> before = saved(sampler);
    const size_t length = length_of(sampler);
    const size_t start = choose.below(length + 2), count = choose.rarely() ? absurd(choose) : choose.below(length + 2);
    auto leaves = [&](csx_status status, size_t expected) {
        REQUIRE(succeeded(status) ? length_of(sampler) == expected : saved(sampler) == before);
    };
    switch (choose.below(7)) {
        case 0: leaves(csx_sampler_undo(handle, count, &error), length - count); break;
        case 1: leaves(csx_sampler_forget(handle, start, count, &error), length - count); break;
        case 2: leaves(csx_sampler_set_decoder(handle, decoder.get(), &error), length); break;
        case 3: choose.often() ? csx_sampler_redraw(handle) : csx_sampler_set_step(handle, choose.any<uint64_t>()); break;
        case 4: {
            std::vector<int32_t> tokens(count < 100000 ? count : 0);
            leaves(csx_sampler_tokens(handle, start, count, tokens.data(), &error), length);
            break;
        }
        case 5: {
            std::vector<int32_t> tokens(choose.below(40));
            for (auto &token : tokens) token = int32_t(choose.below(30)) - int32_t(choose.rarely());
            leaves(csx_sampler_accept_all(handle, tokens.data(), tokens.size(), uint32_t(choose.below(3)), &error), length + tokens.size());
            break;
        }
        default: {
            // A token is added first, since undoing drops a draw that waits.
            const int32_t zero = 0;
            if (!succeeded(csx_sampler_extend(handle, &zero, 1, CSX_ROLE_OUTPUT, &error))) break;
            const std::vector<uint8_t> settled = saved(sampler);
            Input rows(choose, choose.below(4));
            size_t taken = 0;
            for (size_t row = 0; row < rows.rows && !rows.is_spoilt; row++) taken += advanced(sampler, rows, row) >= 0;
            REQUIRE(succeeded(csx_sampler_undo(handle, taken, &error)) && saved(sampler) == settled);
        }
    }
}

// Two sequences verified in one call end as each would alone.
inline void check_many_drafts(Choices &choose, const Sampler &sampler) {
    const std::vector<int32_t> tokens(choose.below(3), int32_t(choose.below(4)));
    const int32_t end = int32_t(choose.below(4));
    Input target(choose, tokens.size() + 1);
    csx_draft draft{sizeof draft, tokens.data(), tokens.size(), nullptr, 0, 0};
    auto odd = [](void *, size_t row, const int32_t *ids, size_t count, uint8_t *allowed) {
        for (size_t index = 0; index < count; index++) allowed[index] = (size_t(ids[index]) + row) % 2;
        return 0;
    };
    Sampler plain = cloned(sampler), constrained = cloned(sampler), alone = cloned(sampler);
    csx_verification each[2] = {{sizeof *each, plain.get(), &target.c, &draft, nullptr, nullptr, 0, nullptr, nullptr},
                                {sizeof *each, constrained.get(), &target.c, &draft, nullptr, &end, 1, odd, nullptr}};
    csx_verdict verdicts[2] = {{-1, -1, 0, 0}, {-1, -1, 0, 0}};
    succeeded(csx_batch_verify(each, 2, int32_t(choose.below(3)), verdicts, &error));
    size_t accepted = 0;
    int32_t token = -1;
    succeeded(csx_sampler_verify(alone.get(), &target.c, &draft, &accepted, &token, &error));
    REQUIRE(verdicts[0].token == token && verdicts[0].accepted == accepted && saved(plain) == saved(alone));
    if (verdicts[1].status != CSX_OK) return REQUIRE(saved(constrained) == saved(sampler));
    REQUIRE((size_t(verdicts[1].token) + verdicts[1].accepted) % 2 == 1 && verdicts[1].has_ended == (verdicts[1].token == end));
}

}  // namespace fuzz
