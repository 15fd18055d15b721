// Spread draws, samplers with state, the prompt's end, and distinct samples.

#include <set>

#include "check.hpp"

using namespace test;

namespace {

const std::vector<float> HALF_AND_QUARTERS{std::log(0.5f), std::log(0.25f), std::log(0.25f)};
const std::vector<float> SLOPE{0, -0.5, -1, -1.5, -2, -2.5, -3, -3.5};
constexpr const char *MIROSTAT = "mirostat: {version: 2, tau: 1.5, eta: 0.5}";

std::vector<int32_t> next_tokens(Sampler &sampler, size_t count = 40) {
    std::vector<int32_t> tokens;
    while (tokens.size() < count) tokens.push_back(sampler.next(SLOPE).value());
    return tokens;
}

}  // namespace

TEST(a_group_of_four_draws_0_0_1_2_singly_and_in_a_batch) {
    Decoder softmax = decoder_of("{}");
    for (uint64_t seed = 0; seed < 20; seed++) {
        std::vector<Sampler> group;
        std::vector<float> rows;
        std::vector<int32_t> tokens;
        for (size_t index = 0; index < 4; index++) {
            group.push_back(Sampler::spread(softmax, seed, index, 4).value());
            rows.insert(rows.end(), HALF_AND_QUARTERS.begin(), HALF_AND_QUARTERS.end());
        }
        Batch batch;
        for (Sampler &member : group) batch.add_advancing(member);
        CHECK(batch.run({rows, 4}, Outputs().token()));
        for (size_t index = 0; index < 4; index++) {
            Sampler alone = Sampler::spread(softmax, seed, index, 4).value();
            tokens.push_back(alone.next(HALF_AND_QUARTERS).value());
            CHECK(batch.results()[index].token == tokens.back() && next_tokens(alone) == next_tokens(group[index]));
        }
        std::sort(tokens.begin(), tokens.end());
        CHECK(tokens == std::vector{0, 0, 1, 2});
    }
    CHECK_REFUSED(Sampler::spread(softmax, 0, 4, 4), "index");
}

TEST(next_is_sample_and_then_accept) {
    Decoder mirostat = decoder_of(MIROSTAT);
    Sampler stepping = Sampler::create(mirostat, 1).value(), habitual = stepping.clone().value();
    for (int32_t token : next_tokens(stepping)) CHECK(habitual.sample(SLOPE).value() == token && habitual.accept(token));
    const uint32_t only_the_last[] = {0x80}, none[] = {0};
    CHECK_FAILS(stepping.next(SLOPE, none), CSX_EMPTY_SUPPORT, "masked");
    CHECK(stepping.save().value() == habitual.save().value());
    CHECK(stepping.next(SLOPE, only_the_last).value() == 7);
    CHECK_REFUSED(stepping.next(std::vector<float>(33), none), "mask");
    CHECK_REFUSED(mirostat.sample(SLOPE, 1, 0), "sampler");
}

TEST(clones_and_saved_samplers_carry_the_state) {
    Decoder mirostat = decoder_of(MIROSTAT);
    Sampler first = Sampler::spread(mirostat, 1, 2, 4096).value();
    auto start = next_tokens(first, 2);
    auto saved = first.save().value();
    Sampler clone = first.clone().value(), loaded = Sampler::load(mirostat, saved).value();
    auto rest = next_tokens(first);
    CHECK(next_tokens(clone) == rest && next_tokens(loaded) == rest);
    first.reset();
    CHECK(next_tokens(first, 2) == start && next_tokens(first) == rest);
    saved.pop_back();
    CHECK_REFUSED(Sampler::load(mirostat, saved), "");
}

TEST(given_tokens_move_the_state_as_draws_do) {
    Decoder mirostat = decoder_of(MIROSTAT);
    Sampler drawing = Sampler::create(mirostat, 1).value(), following = Sampler::create(mirostat, 2).value();
    Batch drawn, given;
    drawn.add_advancing(drawing);
    for (int step = 0; step < 40; step++) {
        CHECK(drawn.run(SLOPE, Outputs().token()));
        const int32_t token[] = {drawn.results()[0].token};
        CHECK(given.clear().add_advancing(following).given_tokens(token).run(SLOPE, Outputs().token()));
        CHECK(given.results()[0].token == token[0] && given.results()[0].log_prob == drawn.results()[0].log_prob);
    }
    const int32_t two[] = {0, 1};
    CHECK_REFUSED(given.given_tokens(two).run(SLOPE, Outputs().token()), "one token for each row");
    CHECK_REFUSED(drawn.add(following).run({SLOPE, 2}, Outputs().token()), "for each row");
}

TEST(a_decoder_that_reads_the_history_needs_one) {
    Decoder decoder = decoder_of("repetition_penalty: 2");
    std::vector<float> row{0, 0};
    CHECK_REFUSED(decoder.sample(row, 0, 0), "repetition_penalty reads the tokens so far");
    CHECK_REFUSED(decoder.solve(row), "repetition_penalty reads the tokens so far");
    Batch batch;
    CHECK(batch.add(decoder, 0, 0, std::vector<int32_t>()).run(row, {}));
    CHECK_REFUSED(batch.clear().add(decoder).run(row, {}), "repetition_penalty reads the tokens so far");
}

TEST(a_penalty_that_skips_the_prompt_is_told_where_it_ends) {
    Decoder decoder = Decoder::create(Config().presence_penalty(std::log(3)).penalties_skip_prompt({Penalty::presence})).value();
    const std::vector<int32_t> zero{0};
    CHECK(all_close(q_of(decoder, {0, 0}, zero, 1), {0.5, 0.5}));
    CHECK(all_close(q_of(decoder, {0, 0}, zero, 0), {0.25, 0.75}));
    const float rows[4]{};
    Batch batch;
    CHECK_REFUSED(batch.add(decoder, 0, 0, zero).run(rows, {}), "prompt");
    CHECK_REFUSED(batch.add(decoder, 0, 0, zero, 1).run({rows, 2}, {}), "for every row");
    CHECK(batch.clear().add(decoder).add(decoder, 0, 0, zero, 1).run({rows, 2}, {}));

    for (auto [role, first] : {std::pair{Role::prompt, 0.5}, {Role::output, 0.25}}) {
        Sampler sampler = Sampler::create(decoder, 0).value();
        std::vector<float> row{0, 0};
        CHECK(sampler.extend(zero, role) && batch.clear().add(sampler).run(row, Outputs().overwrite(Form::prob)));
        CHECK(all_close(row, {first, 1 - first}));
    }
}

TEST(dry_takes_its_penalty_from_the_token_that_would_repeat) {
    Decoder dry = Decoder::create(Config().dry(Dry().multiplier(0.8).base(1.75).allowed_length(2))).value();
    CHECK(all_close(q_of(dry, {0, 0, 0, 1.4f}, {0, 1, 2, 3, 0, 1, 2}), {0.25, 0.25, 0.25, 0.25}));
}

TEST(a_seed_makes_beams_distinct_samples) {
    auto search = [](uint64_t seed) {
        BeamOptions options{3, 2};
        options.seed = seed;
        BeamSearch beams = BeamSearch::create(options).value();
        for (size_t live = 1; live > 0;) {
            std::vector<float> rows;
            while (rows.size() < live * 3) rows.insert(rows.end(), HALF_AND_QUARTERS.begin(), HALF_AND_QUARTERS.end());
            live = beams.step({rows, live})->size();
        }
        std::vector<std::vector<int32_t>> sequences;
        for (const Sequence &sequence : beams.finished().value()) sequences.push_back(sequence.tokens);
        return sequences;
    };
    constexpr int SEEDS = 400;
    int likeliest_first = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        auto sequences = search(seed);
        CHECK(std::set(sequences.begin(), sequences.end()).size() == 3);
        likeliest_first += sequences[0] == std::vector{0, 0};
    }
    // Its probability is 1/4, and 30 is 3.5 standard deviations.
    CHECK(std::abs(likeliest_first - SEEDS / 4) < 30 && search(1) == search(1));
}

TEST(a_sampler_is_read_and_edited_and_a_refusal_changes_nothing) {
    Sampler sampler = Sampler::create(decoder_of(MIROSTAT), 9).value();
    CHECK(sampler.tokens()->empty() && sampler.accept_all(std::vector{4, 5, 6}));
    const auto before = sampler.save().value();
    CHECK_REFUSED(sampler.accept_all(std::vector{1, -1}), "token");
    CHECK_REFUSED(sampler.undo(4), "");
    CHECK_REFUSED(sampler.forget(2, 2), "past the end");
    CHECK_REFUSED(sampler.tokens(4), "past the end");
    CHECK(sampler.save().value() == before);

    auto drawn = next_tokens(sampler);
    CHECK(sampler.tokens(3).value() == drawn && sampler.undo(drawn.size()) && next_tokens(sampler) == drawn);
    CHECK(sampler.undo(drawn.size()));
    sampler.redraw();
    CHECK(next_tokens(sampler) != drawn && sampler.forget(0, 1));
    csx_sampler_info info = sampler.describe().value();
    CHECK(info.length == 42 && info.prompt_length == 2 && info.step == 43 && info.seed == 9);
}
