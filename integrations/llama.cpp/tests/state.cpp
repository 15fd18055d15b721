// Spread draws, Mirostat, adaptive-p and the prompt's end, under each of llama.cpp's habits.

#include <set>

#include "fixtures.hpp"

using namespace test;

namespace {

const Row SLOPE{0, -0.5, -1, -1.5, -2, -2.5, -3, -3.5};
const std::vector<llama_token> PROMPT{3, 1, 3};
const char *const WITH_STATE[] = {"{mirostat: {version: 1, tau: 1.5, eta: 0.5}, frequency_penalty: 0.05}",
                                  "{mirostat: {version: 2, tau: 1.5, eta: 0.5}, frequency_penalty: 0.05}",
                                  "{adaptive_p: {target: 0.2, decay: 0.5}, frequency_penalty: 0.05}"};

llama_sampler_ptr with_prompt(llama_sampler *sampler) {
    for (llama_token token : PROMPT) llama_sampler_accept(sampler, token);
    return llama_sampler_ptr(sampler);
}

llama_sampler_ptr member(const Decoder &decoder, uint32_t seed, size_t index, size_t count) {
    return with_prompt(llama::sampler_init_spread(decoder, 8, seed, index, count).value());
}

Sampler reference_for(const char *config) {
    Sampler sampler = Sampler::create(decoder_of(config), 5).value();
    CHECK(sampler.extend(PROMPT, Role::prompt));
    return sampler;
}

llama_token next(const llama_sampler_ptr &sampler, const Row &row = SLOPE) {
    llama_token token = Candidates(row).apply(sampler).token();
    llama_sampler_accept(sampler.get(), token);
    return token;
}

// The distribution shows the state.
void check_same_q(const Candidates &found, const Sampler &reference, Row row) {
    CHECK(Batch().add(reference).run(row, Outputs().overwrite(Form::prob)));
    for (auto [id, logit, p] : found.data) CHECK(near(p, std::exchange(row.at(id), 0)));
    CHECK(row == Row(row.size()));
}

void take(Sampler &reference, llama_token token, const Row &row) {
    CHECK(Batch().add_advancing(reference).given_tokens({&token, 1}).run(row, Outputs().token()));
}

Row without(Row row, llama_token token) {
    row.at(token) = -INFINITY;
    return row;
}

}  // namespace

TEST(state_follows_the_library_through_clones_failures_and_resets) {
    for (const char *config : WITH_STATE) {
        context = config;
        llama_sampler_ptr sampler = with_prompt(ours(config, 5, 8));
        for (int round = 0; round < 2; round++) {
            Sampler reference = reference_for(config);
            for (int step = 0; step < 30; step++) {
                CHECK(next(sampler, Row(8, NAN)) == LLAMA_TOKEN_NULL);
                llama_token token = Candidates(SLOPE).apply(sampler).token();
                CHECK(token == reference.next(SLOPE).value());
                sampler.reset(llama_sampler_clone(sampler.get()));
                llama_sampler_accept(sampler.get(), token);
            }
            llama_sampler_reset(sampler.get());
            sampler = with_prompt(sampler.release());
        }
    }
}

TEST(only_the_accepted_token_moves_the_state) {
    for (const char *config : WITH_STATE) {
        context = config;
        llama_sampler_ptr sampler = with_prompt(ours(config, 5, 8));
        Sampler reference = reference_for(config);
        for (int step = 0; step < 60; step++) {
            Candidates first = Candidates(SLOPE).apply(sampler);
            check_same_q(first, reference, SLOPE);
            llama_token token = first.data.back().id;
            if (step % 3 == 0) {  // a grammar rejects the draw
                Row masked = without(SLOPE, first.token());
                token = Candidates(masked).apply(sampler).token();
                take(reference, token, masked);
            } else {  // a verifier takes the draft's token, on a copy of the sampler
                sampler.reset(llama_sampler_clone(sampler.get()));
                take(reference, token, SLOPE);
            }
            llama_sampler_accept(sampler.get(), token);
            if (step % 3 == 2) {  // the host forces text
                llama_sampler_accept(sampler.get(), 7);
                CHECK(reference.extend(std::vector{7}, Role::output));
            }
        }
    }
}

TEST(a_clone_that_draws_leaves_the_original_free_to_take_more_prompt) {
    const char *config = "{mirostat: 2, presence_penalty: 100, penalties_skip_prompt: [presence]}";
    llama_sampler_ptr original = with_prompt(ours(config, 5, 8)), plain = with_prompt(ours(config, 5, 8));
    next(llama_sampler_ptr(llama_sampler_clone(original.get())));
    for (auto *sampler : {&original, &plain}) llama_sampler_accept(sampler->get(), 0);
    Candidates left = Candidates(SLOPE).apply(original);
    CHECK(left.data[0].id == 0 && distance(left, Candidates(SLOPE).apply(plain)) == 0);
}

TEST(a_token_that_cannot_be_accepted_fails_each_row_until_a_reset) {
    llama_sampler_ptr sampler(ours("{}", 5, 8));
    llama_sampler_accept(sampler.get(), -7);
    llama_sampler_accept(sampler.get(), 1);
    CHECK(next(sampler) == LLAMA_TOKEN_NULL);
    CHECK_REFUSED(llama::outcome(sampler.get()), "token");
    llama_sampler_reset(sampler.get());
    CHECK(next(sampler) >= 0);
}

TEST(a_wide_support_moves_the_state_once) {
    const char *config = "{temperature: 3, mirostat: {version: 2, tau: 9, eta: 1}}";
    llama_sampler_ptr sampler = with_prompt(ours(config, 5));
    Sampler reference = reference_for(config);
    std::set<bool> widths;
    for (const Row &row : recorded) {
        Candidates left = Candidates(row).apply(sampler);
        widths.insert(left.data.size() > 1024);
        CHECK(left.token() == reference.next(row).value());
        llama_sampler_accept(sampler.get(), left.token());
    }
    CHECK(widths.size() == 2);
}

TEST(tokens_before_the_first_row_are_the_prompt) {
    Decoder decoder = decoder_of("{presence_penalty: 100, penalties_skip_prompt: [presence]}");
    llama_sampler_ptr samplers[] = {with_prompt(llama::sampler_init(decoder, 8, 1)), member(decoder, 1, 0, 2)};
    for (llama_sampler_ptr &sampler : samplers) {
        for (int round = 0; round < 2; round++) {
            auto q = [&] { return Candidates(Row(8)).apply(sampler).probabilities(); };
            CHECK(near(q()[3], 1.0 / 8));
            llama_sampler_accept(sampler.get(), 3);
            llama_sampler_accept(sampler.get(), 4);
            sampler.reset(llama_sampler_clone(sampler.get()));
            CHECK(near(q()[1], 1.0 / 6) && q()[3] < 1e-9 && q()[4] < 1e-9);
            llama_sampler_reset(sampler.get());
            sampler = with_prompt(sampler.release());
        }
    }
}

TEST(a_group_gives_each_sequence_its_share) {
    Decoder softmax = decoder_of("{}");
    const Row row{std::log(0.5f), std::log(0.25f), std::log(0.25f)};
    for (uint32_t seed = 0; seed < 10; seed++) {
        int counts[3][3]{};
        for (size_t index = 0; index < 16; index++) {
            llama_sampler_ptr sampler = member(softmax, seed, index, 16);
            llama_token first = next(sampler, row);
            counts[first][next(sampler, row)]++;
        }
        for (int first = 0; first < 3; first++) {
            for (int second = 0; second < 3; second++) CHECK(counts[first][second] == (first ? 1 : 2) * (second ? 1 : 2));
        }
    }
    CHECK_REFUSED(llama::sampler_init_spread(softmax, 8, LLAMA_DEFAULT_SEED, 0, 4), "LLAMA_DEFAULT_SEED");
    CHECK_REFUSED(llama::sampler_init_spread(softmax, 8, 1, 4, 4), "index");
}

// With the number that gave token 0, a draw among the other three would always give token 1.
TEST(what_follows_a_discarded_draw_is_independent_of_it) {
    Decoder softmax = decoder_of("{}"), mirostat = decoder_of("mirostat: {version: 2, tau: 5}");
    const Row even(4);
    for (int habit = 0; habit < 3; habit++) {
        std::vector<double> found(4);
        constexpr int TRIALS = 400;
        for (uint32_t seed = 0, trials = 0; trials < TRIALS; seed++) {
            auto sampler = habit == 0 ? with_prompt(llama::sampler_init(mirostat, 8, seed)) : member(softmax, seed, 1, 64);
            if (Candidates(even).apply(sampler).token() != 0) continue;
            if (habit == 2) llama_sampler_accept(sampler.get(), 1);
            found.at(next(sampler, without(even, 0))) += 1.0 / TRIALS;
            trials++;
        }
        CHECK(distance(found, {0, 1.0 / 3, 1.0 / 3, 1.0 / 3}) < 0.15);
    }
}
