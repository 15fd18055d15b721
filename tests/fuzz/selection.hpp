// The list that csx_decoder_selection asks for stands for its whole row.
#pragma once

#include <numeric>
#include <set>

#include "choices.hpp"

namespace fuzz {

// Overwrites one row with its probabilities.
inline csx_status solve_in_place(const Sampler &sampler, csx_input input, std::vector<float> &logits, uint32_t wanted) {
    const csx_sampler *handle = sampler.get();
    csx_result result{};
    csx_settings settings{};
    csx_output output{};
    input.struct_size = sizeof input, input.rows = 1, input.logits = logits.data(), input.width = logits.size();
    settings.struct_size = sizeof settings, settings.samplers = &handle;
    output.struct_size = sizeof output, output.wanted = wanted;
    output.results = &result, output.result_size = sizeof result;
    output.overwrite = logits.data(), output.overwrite_with = CSX_FORM_PROB;
    csx_status status = csx_batch_run(&input, &settings, &output, &error);
    succeeded(status);
    return status;
}

inline double log_total_of(const std::vector<float> &row, double temperature) {
    double best = *std::max_element(row.begin(), row.end()), total = 0;
    for (float logit : row) total += std::exp((logit - best) / temperature);
    return best / temperature + std::log(total);
}

inline void check_listed_row(Choices &choose, const Decoder &decoder, size_t vocab, size_t history_length, uint32_t wanted,
                             const csx_selection &selection) {
    // No two logits tie, and 7919 is a prime above any vocabulary here, so the ranks are a permutation.
    std::vector<float> row(vocab);
    std::vector<int32_t> ranked(vocab), history(history_length);
    for (size_t rank = 0, first = choose.below(vocab); rank < vocab; rank++) {
        ranked[rank] = int32_t((first + rank * 7919) % vocab);
        row[ranked[rank]] = 4 - float(rank) / 16;
    }
    for (auto &token : history) token = ranked[choose.below(choose.often() ? vocab : std::min<size_t>(vocab, 4))];
    Sampler sampler = started(decoder, 1);
    REQUIRE(succeeded(csx_sampler_extend(sampler.get(), history.data(), history.size(), CSX_ROLE_OUTPUT, &error)));

    std::set<int32_t> fetched(ranked.begin(), ranked.begin() + selection.best);
    if (selection.flags & CSX_SELECTION_NEEDS_EDITED) {
        fetched.insert(history.begin(), history.end());
        for (int32_t token : named_tokens(decoder)) fetched.insert(token);
    }
    const std::vector<int32_t> ids(fetched.begin(), fetched.lower_bound(int32_t(vocab)));
    std::vector<float> list;
    for (int32_t id : ids) list.push_back(row[id]);
    const bool is_certain = selection.flags & CSX_SELECTION_CERTAIN;
    csx_totals totals{};
    totals.raw_log_total = log_total_of(row, 1);
    totals.log_total = selection.total_temperature > 0 ? log_total_of(row, selection.total_temperature) : NAN;
    totals.ceiling = is_certain ? NAN : row[ranked.at(selection.best)];

    csx_input dense{}, listed{};
    dense.vocab = listed.vocab = vocab, listed.candidate_ids = ids.data(), listed.totals = &totals;
    const csx_status whole = solve_in_place(sampler, dense, row, wanted), part = solve_in_place(sampler, listed, list, wanted);
    // Without certainty, rounding may put a token on either side of a rule's boundary.
    if (!is_certain) return;
    REQUIRE((part == CSX_OK) == (whole == CSX_OK) && part != CSX_LIST_TOO_SHORT);
    if (part != CSX_OK) return;
    for (size_t index = 0; index < ids.size(); index++) row[ids[index]] -= list[index];
    REQUIRE(std::accumulate(row.begin(), row.end(), 0.0, [](double sum, float gap) { return sum + std::fabs(gap); }) < 2e-4);
}

inline void check_selection(Choices &choose, const Decoder &decoder) {
    constexpr size_t MAX_VOCAB = 1 << 24;
    const size_t vocab = choose.rarely() ? choose.one_of<size_t>({0, MAX_VOCAB, MAX_VOCAB + 1, SIZE_MAX}) : 1 + choose.below(1500);
    const size_t history_length = choose.rarely() ? SIZE_MAX - choose.below(2) : choose.below(6);
    const uint32_t wanted = choose.rarely() ? 32 : choose.one_of({CSX_WANT_TOKEN, CSX_WANT_METRICS, CSX_WANT_TOKEN_ALONE});
    csx_selection selection{};
    selection.struct_size = sizeof selection;
    const bool is_valid = decoder && vocab >= 1 && vocab <= MAX_VOCAB && wanted != 32;
    REQUIRE(succeeded(csx_decoder_selection(decoder.get(), vocab, history_length, wanted, &selection, &error)) == is_valid);
    if (!is_valid) return;
    REQUIRE(selection.best >= 1 && selection.best <= vocab && selection.total_temperature >= 0 && selection.reserved == 0);
    if (selection.best == vocab) REQUIRE(selection.flags == CSX_SELECTION_CERTAIN && selection.total_temperature == 0);
    if (vocab < MAX_VOCAB && history_length < 6) check_listed_row(choose, decoder, vocab, history_length, wanted, selection);
}

}  // namespace fuzz
