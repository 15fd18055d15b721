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
        case 3: {
            const csx_sampler_info old = info_of(sampler);
            const uint64_t step = choose.often() ? old.step : choose.any<uint64_t>();
            step == old.step ? csx_sampler_redraw(handle) : csx_sampler_set_step(handle, step);
            const csx_sampler_info now = info_of(sampler);
            REQUIRE(!sampler || (now.step == step && now.seed == old.seed && now.length == length));
            break;
        }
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

// A draw that waits to be accepted is saved with its sampler, wherever accepting it depends on that.
inline void check_pending_draw(Choices &choose, const Sampler &sampler, const Decoder &decoder) {
    const std::vector<float> row = choose.logits(8 + choose.below(40));
    int32_t token;
    if (!succeeded(csx_sampler_sample(sampler.get(), row.data(), row.size(), nullptr, &token, &error))) return;
    Sampler twin = loaded(decoder, saved(sampler));
    for (const Sampler &each : {sampler, twin}) REQUIRE(succeeded(csx_sampler_accept(each.get(), token, &error)));
    REQUIRE(saved(twin) == saved(sampler));
}

// Sequences verified in one call end as each would alone, even beside one whose draft is at fault.
inline void check_many_drafts(Choices &choose, const Sampler &sampler) {
    std::vector<int32_t> tokens(choose.below(3), int32_t(choose.below(4)));
    const int32_t end = int32_t(choose.below(4));
    Input target(choose, tokens.size() + 1);
    csx_draft draft{sizeof draft, tokens.data(), tokens.size(), nullptr, 0, 0};
    std::optional<Input> distributions;
    if (choose.below(4) == 1) {
        draft_from(choose, distributions.emplace(choose, tokens.size(), target.vocab), draft.form, tokens);
        draft.distributions = &distributions->c;
    }
    // It has too many tokens for the target's rows, or else one that no vocabulary has.
    const std::vector<int32_t> wrong_tokens(choose.often() || tokens.empty() ? tokens.size() + 1 : tokens.size(), -1);
    const csx_draft wrong{sizeof wrong, wrong_tokens.data(), wrong_tokens.size(), nullptr, 0, 0};
    std::vector<csx_result> results(target.rows);
    for (auto &result : results) result.status = -1;
    csx_output output{};
    output.struct_size = sizeof output, output.wanted = CSX_WANT_TOKEN;
    output.results = results.data(), output.result_size = sizeof(csx_result);
    auto odd = [](void *, size_t row, const int32_t *ids, size_t count, uint8_t *allowed) {
        for (size_t index = 0; index < count; index++) allowed[index] = (size_t(ids[index]) + row) % 2;
        return 0;
    };
    Sampler plain = cloned(sampler), constrained = cloned(sampler), faulty = cloned(sampler), alone = cloned(sampler);
    csx_verification each[3] = {{sizeof *each, plain.get(), &target.c, &draft, nullptr, nullptr, 0, nullptr, nullptr},
                                {sizeof *each, constrained.get(), &target.c, &draft, &output, &end, 1, odd, nullptr},
                                {sizeof *each, faulty.get(), &target.c, &wrong, nullptr, nullptr, 0, nullptr, nullptr}};
    csx_verdict verdicts[3] = {{-1, -1, 0, 0}, {-1, -1, 0, 0}, {-1, -1, 0, 0}};
    const size_t count = 2 + choose.often();
    const bool all_passed = succeeded(csx_batch_verify(each, count, int32_t(choose.below(3)), verdicts, &error));
    REQUIRE(all_passed == (count == 2 && verdicts[0].status == CSX_OK && verdicts[1].status == CSX_OK));
    if (count == 3 && verdicts[0].status != -1) REQUIRE(verdicts[2].status == CSX_INVALID_ARGUMENT && saved(faulty) == saved(sampler));
    size_t accepted = 0;
    int32_t token = -1;
    succeeded(csx_sampler_verify(alone.get(), &target.c, &draft, &accepted, &token, &error));
    REQUIRE(verdicts[0].token == token && verdicts[0].accepted == accepted && saved(plain) == saved(alone));
    if (verdicts[1].status != CSX_OK) return REQUIRE(saved(constrained) == saved(sampler));
    REQUIRE((size_t(verdicts[1].token) + verdicts[1].accepted) % 2 == 1 && verdicts[1].has_ended == (verdicts[1].token == end));
    tokens.resize(verdicts[1].accepted), tokens.push_back(verdicts[1].token);
    for (size_t row = 0; row < results.size(); row++) {
        REQUIRE(row < tokens.size() ? results[row].status == CSX_OK && results[row].token == tokens[row] : results[row].status == -1);
    }
}

}  // namespace fuzz
