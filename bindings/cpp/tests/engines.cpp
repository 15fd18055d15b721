// Batches as engines hold them, lists from a device, and verification of many sequences.

#include <array>

#include "check.hpp"

using namespace test;

namespace {

using Rows = std::vector<std::vector<float>>;

const Decoder &greedy() {
    static const Decoder made = decoder_of("greedy");
    return made;
}

// Row i has its best token at best[i].
Rows peaked(std::initializer_list<size_t> best) {
    Rows rows;
    for (size_t token : best) rows.emplace_back(4).at(token) = 2;
    return rows;
}

}  // namespace

TEST(rows_masks_and_biases_may_lie_anywhere) {
    Rows rows{{0, 1, 2}, {0, 1, 2}, {0, 1, 2}};
    const std::vector<std::vector<uint32_t>> masks{{}, {0b011}, {}};
    const std::vector<std::vector<csx_bias>> biases{{}, {}, {{0, 1.5f}, {0, 1.5f}}};
    Batch batch;
    batch.add(greedy()).add(greedy()).add(greedy());
    CHECK(batch.run(Logits::from_rows(rows).row_masks(masks).row_biases(biases), Outputs().raw_log_prob()));
    CHECK(batch.results()[0].token == 2 && batch.results()[1].token == 1 && batch.results()[2].token == 0);
    // The bias is neither in the logits nor in the raw model.
    CHECK(rows[2][0] == 0 && near(batch.results()[2].raw_log_prob, batch.results()[0].raw_log_prob - 2));

    CHECK(batch.run(Logits::from_rows(rows).bias(biases[2]), Outputs().overwrite(Form::prob)));
    CHECK(rows == Rows(3, {1, 0, 0}));

    const std::array<uint16_t, 2> low_high{0xbc00, 0x3c00};
    const std::vector<Span<const uint16_t>> halves(3, low_high);
    for (const Logits &logits : {Logits::f16_rows(halves), Logits::bf16_rows(halves)}) {
        CHECK(batch.run(logits, Outputs().token_alone()) && batch.results()[2].token == 1 && std::isnan(batch.results()[2].log_prob));
    }
    CHECK(Batch().run(Logits::from_rows(Rows()), {}));
}

TEST(the_lengths_of_rows_that_lie_anywhere_are_checked) {
    const Rows rows(2, std::vector<float>(40));
    const std::vector<std::vector<uint32_t>> short_mask{{}, {1}}, one_mask{{1, 1}};
    const std::vector<std::vector<csx_bias>> one_bias(1);
    const csx_totals one_total[1]{};
    Batch batch;
    batch.add(greedy()).add(greedy());
    CHECK_REFUSED(batch.run(Logits::from_rows(Rows{{0}, {0, 1, 2}}), {}), "one length");
    CHECK_REFUSED(batch.run(Logits::from_rows(rows).row_masks(short_mask), {}), "mask");
    CHECK_REFUSED(batch.run(Logits::from_rows(rows).row_masks(one_mask), {}), "mask");
    CHECK_REFUSED(batch.run(Logits::from_rows(rows).row_biases(one_bias), {}), "bias for each row");
    CHECK_REFUSED(batch.run(Logits::from_rows(rows).totals(one_total), {}), "totals for each row");
    CHECK_REFUSED(batch.run(Logits::from_rows(rows), Outputs().overwrite()), "const");
}

TEST(each_row_gets_its_own_outputs) {
    Decoder softmax = decoder_of("{}");
    const Rows rows = peaked({1, 2, 3});
    std::vector<Outputs> own{Outputs(), Outputs().raw_log_prob().alternatives(SIZE_MAX, RankBy::raw_model), Outputs().sparse(2)};
    Batch batch;
    batch.add(softmax).add(softmax).add(softmax);
    auto run = [&] { return batch.run(Logits::from_rows(rows), Outputs().token_alone().each_row(own)); };
    CHECK(run());
    CHECK(batch.results()[0].token >= 0 && std::isnan(batch.results()[0].log_prob) && batch.results()[1].raw_log_prob < 0);
    CHECK(batch.alternatives(0).empty() && batch.alternatives(1).size() == 4 && batch.alternatives(1)[0].id == 2);
    CHECK(batch.sparse(1).empty() && batch.sparse(2).size() == 2 && batch.sparse(2)[0].id == 3);
    CHECK(batch.run(Logits::from_rows(rows), Outputs().sparse(1).each_row(own)) && batch.sparse(0).size() == 1 && batch.sparse(2).size() == 2);
    CHECK(batch.run(Logits::from_rows(rows), Outputs().sparse(3)) && batch.sparse(0).size() == 3);

    own[0].alternatives(1, RankBy::decoder);
    CHECK_REFUSED(run(), "one way");
    own[0] = Outputs().overwrite();
    CHECK_REFUSED(run(), "not on one row's");
    own.pop_back();
    CHECK_REFUSED(run(), "for each row");
}

TEST(a_decoder_says_which_candidates_to_fetch) {
    csx_selection certain = decoder_of("{top_k: 40, presence_penalty: 1}").selection(50000, 7).value();
    CHECK(certain.best == 47 && certain.flags == CSX_SELECTION_CERTAIN);
    csx_selection hopeful = decoder_of("{top_p: 0.9, temperature: 0.5}").selection(50000, 0).value();
    CHECK(hopeful.best < 50000 && hopeful.flags == 0 && hopeful.total_temperature == 0.5);
    CHECK(greedy().selection(50000, 0)->best == 1 && greedy().selection(50000, 0, Outputs().metrics())->best == 50000);
}

TEST(a_list_that_stands_for_its_row_is_too_short_for_more_alternatives_than_it_has) {
    const float best[] = {2, 1};
    const int32_t ids[] = {7, 3};
    const csx_totals totals[] = {{3, NAN, 0}};
    Batch batch;
    auto run = [&](size_t count) {
        return batch.clear().add(greedy()).run(Logits(best).vocab(10).candidates(ids).totals(totals), Outputs().alternatives(count, RankBy::raw_model));
    };
    CHECK(run(2) && near(batch.alternatives(0)[1].raw_log_prob, -2));
    CHECK_FAILS(run(3), CSX_LIST_TOO_SHORT, "");
}

TEST(many_drafts_are_verified_in_one_call) {
    std::vector<Sampler> samplers;
    while (samplers.size() < 4) samplers.push_back(Sampler::create(greedy(), 1).value());
    const Rows rows = peaked({1, 2, 3}), bad{{0, 1, 0, 0}, {NAN, 0, 0, 0}, {0, 0, 0, 0}};
    const int32_t draft[] = {1, 2}, ends[] = {2};
    std::vector<Verification> all;
    for (size_t index = 0; index < 4; index++) all.emplace_back(samplers[index], Logits::from_rows(index == 3 ? bad : rows), draft);
    all[1].end_tokens(ends).outputs(Outputs().raw_log_prob().alternatives(1, RankBy::raw_model));
    all[2].test([](size_t row, Span<const int32_t> tokens, Span<uint8_t> allowed) {
        for (size_t index = 0; index < tokens.size(); index++) allowed[index] = row == 0 || tokens[index] == 0;
    });
    all[3].outputs(Outputs().token());
    CHECK_FAILS(Verification::run(all, 1), CSX_INVALID_LOGITS, "sequence 3");

    const std::vector<int32_t> taken[] = {{1, 2, 3}, {1, 2}, {1, 0}, {}};
    for (size_t index = 0; index < 4; index++) CHECK(samplers[index].tokens().value() == taken[index]);
    CHECK(all[0].verdict().accepted == 2 && all[0].verdict().token == 3 && !all[0].verdict().has_ended && all[0].results().empty());
    CHECK(all[1].verdict().has_ended && all[1].results().size() == 2 && all[1].alternatives(1)[0].id == 2);
    CHECK(near(all[1].results()[1].raw_log_prob, 2 - std::log(std::exp(2) + 3)));
    CHECK(all[3].verdict().status == CSX_INVALID_LOGITS && all[3].results().empty());
}

TEST(a_verification_by_rejection_is_the_samplers_own) {
    const Rows rows = peaked({1, 2}), drafted{{0.7f, 0.1f, 0.1f, 0.1f}};
    const int32_t draft[] = {0};
    size_t accepted = 0;
    for (uint64_t seed = 0; seed < 50; seed++) {
        Sampler sampler = Sampler::create(decoder_of("{}"), seed).value();
        Verdict expected = sampler.clone()->verify(Logits::from_rows(rows), draft, drafted[0], Form::prob).value();
        csx_verdict found = Verification(sampler, Logits::from_rows(rows), draft).drawn_from(drafted[0], Form::prob).run().value();
        CHECK(found.accepted == expected.accepted && found.token == expected.token);
        accepted += found.accepted;
    }
    CHECK(accepted > 0 && accepted < 25);
}

TEST(a_verification_that_is_refused_or_throws_says_so_in_its_verdict) {
    Sampler first = Sampler::create(greedy(), 1).value(), second = first.clone().value();
    const Rows rows = peaked({1});
    std::vector<Verification> all{{first, rows[0], {}}, {first, rows[0], {}}};
    CHECK_REFUSED(Verification::run(all), "twice");
    CHECK(all[0].verdict().status == CSX_INVALID_ARGUMENT && first.tokens()->empty());

    all[1] = Verification(second, rows[0], {});
    all[0].test([](size_t, Span<const int32_t>, Span<uint8_t>) { throw 7; });
    try {
        static_cast<void>(Verification::run(all));
        CHECK(false);
    } catch (int thrown) {
        CHECK(thrown == 7 && all[0].verdict().status == CSX_CALLBACK_FAILED && all[1].verdict().token == 1);
    }
    CHECK(Verification::run({}));
}

TEST(a_second_row_goes_wherever_logits_do) {
    Decoder contrast = decoder_of("{temperature: 0, guidance: 1}");
    const std::vector<float> expert{2, 1.5, 0}, amateur{3, 1, 0}, listed{0, 1, 3};
    const int32_t ids[] = {2, 1, 0};
    CHECK(contrast.needs(3)->flags & CSX_NEEDS_SECOND_ROW);
    for (const Logits &second : {Logits(amateur), Logits(listed).vocab(3).candidates(ids), Logits::from_rows(Span(&amateur, 1))}) {
        const Logits both = Logits(expert).second(second);
        Sampler sampler = Sampler::create(contrast, 1).value();
        Batch batch;
        CHECK(batch.add_advancing(sampler).run(both, Outputs().token_alone()) && batch.results()[0].token == 1);
        CHECK(sampler.verify(both, {})->token == 1 && Verification(sampler, both, {}).run()->token == 1);
        BeamOptions options{1, 2};
        options.decoder = contrast;
        CHECK(BeamSearch::create(options)->step(both)->at(0).token == 1);
    }
    CHECK_REFUSED(contrast.sample(expert, 1, 0), "second row");
    CHECK_REFUSED(Batch().add(contrast).run(Logits(expert).second({amateur, 2}), {}), "evenly");
    CHECK_REFUSED(Batch().add(contrast).run(Logits(expert).second({amateur, 3}), {}), "second");
}

TEST(the_gumbel_chooser_has_a_name) {
    Decoder steady = Decoder::create(Config().chooser(Chooser::gumbel)).value();
    CHECK(steady.needs(10)->flags == (CSX_NEEDS_CHOICE | CSX_NEEDS_SEED));
    CHECK_REFUSED(Sampler::spread(steady, 1, 0, 2), "gumbel");
}
