// The llama_sampler's contract with a chain.

#include "fixtures.hpp"

using namespace test;

namespace {

// Forty likely tokens that all stay likely, so that equal runs are no coincidence.
constexpr const char *VARIED = "{temperature: 3, top_k: 40, frequency_penalty: 5}";

std::vector<llama_token> run(const llama_sampler_ptr &sampler, size_t length = 8) {
    std::vector<llama_token> tokens;
    while (tokens.size() < length) {
        tokens.push_back(Candidates(recorded[0]).apply(sampler).token());
        llama_sampler_accept(sampler.get(), tokens.back());
    }
    return tokens;
}

// The sampler must agree with the library on `dense`, the row that the candidates stand for.
void check_solves(Candidates candidates, Row dense, const std::string &config) {
    context = config;
    candidates.apply(llama_sampler_ptr(ours(config, 7, int32_t(dense.size()))));
    CHECK(candidates.token() == decoder_of(config).sample(dense, 7, 0).value());
    CHECK(decoder_of(config).solve(dense));
    double mass = 0;
    for (auto [id, logit, p] : candidates.data) {
        if (!near(logit, dense.at(id)) || !near(p, std::exp(logit))) CHECK(!"logit is ln q and p is q");
        mass += p;
    }
    CHECK(near(mass, 1));
    auto is_better = [](auto left, auto right) { return left.logit > right.logit; };
    CHECK(!candidates.sorted || std::is_sorted(candidates.data.begin(), candidates.data.end(), is_better));
}

}  // namespace

TEST(it_solves_whatever_an_earlier_stage_left) {
    for (const char *config : {"best_of_k", "{temperature: 2, logit_bias: {970: -9}}"}) {
        check_solves(Candidates(recorded[0]), recorded[0], config);
        // Sorted and flagged so, which the bias then makes untrue.
        for (int32_t k : {40, 3000, VOCAB}) {
            Candidates best = Candidates(recorded[0]).apply(chain({llama_sampler_init_top_k(k)}));
            Row dense(VOCAB, -INFINITY);
            for (auto candidate : best.data) dense[candidate.id] = candidate.logit;
            check_solves(best, dense, config);
        }
    }
}

TEST(a_swap_is_noticed_at_every_length_and_place) {
    for (size_t length = 1; length <= 11; length++) {
        Row row;
        while (row.size() < length) row.push_back(0.25f * float(row.size()));
        for (size_t place = 0; place < length; place++) {
            Candidates swapped(row);
            std::swap(swapped.data[place], swapped.data[std::min(place + 1, length - 1)]);
            check_solves(swapped, row, "{}");
        }
    }
}

TEST(later_stages_see_q) {
    for (const char *config : {"best_of_k", "{temperature: 2, logit_bias: {5806: 9}}"}) {
        Candidates alone = Candidates(recorded[0]).apply(llama_sampler_ptr(ours(config)));
        CHECK(distance(alone, Candidates(recorded[0]).apply(chain({ours(config), llama_sampler_init_dist(1)}))) < 1e-4);
        // This top-k trusts the `sorted` flag.
        auto around = chain({llama_sampler_init_top_k(VOCAB), ours(config), llama_sampler_init_top_k(1),
                             llama_sampler_init_dist(1)});
        auto q = alone.probabilities();
        CHECK(Candidates(recorded[0]).apply(around).token() == std::max_element(q.begin(), q.end()) - q.begin());
    }
}

TEST(under_argmax_the_choice_has_all_the_probability) {
    for (const char *config : {"{preset: best_of_k, chooser: argmax}", "{temperature: 2, chooser: argmax}"}) {
        llama_token choice = decoder_of(config).sample(recorded[0], 0, 0).value();
        Candidates left = Candidates(recorded[0]).apply(llama_sampler_ptr(ours(config)));
        CHECK(left.data.size() == 1 && left.token() == choice && left.data[0].p == 1 && left.data[0].logit == 0);
        CHECK(Candidates(recorded[0]).apply(chain({ours(config), llama_sampler_init_dist(1)})).token() == choice);
    }
}

TEST(a_steady_draw_is_the_librarys_and_no_later_stage_draws_again) {
    const char *config = "{temperature: 2, chooser: gumbel}";
    llama_sampler_ptr samplers[] = {llama_sampler_ptr(ours(config, 5)), chain({ours(config, 5), llama_sampler_init_dist(1)})};
    for (uint64_t step = 0; step < 8; step++) {
        llama_token token = decoder_of(config).sample(recorded[0], 5, step).value();
        for (const llama_sampler_ptr &sampler : samplers) CHECK(run(sampler, 1)[0] == token);
    }
    CHECK(!llama::sampler_init_spread(decoder_of(config), VOCAB, 1, 0, 2));
}

TEST(a_decoder_that_reads_a_second_row_fails_by_name) {
    llama_sampler_ptr sampler(ours("guidance: 1"));
    CHECK(Candidates(recorded[0]).apply(sampler).token() == LLAMA_TOKEN_NULL);
    CHECK_REFUSED(llama::outcome(sampler.get()), "guidance reads a second row");
}

TEST(seeds_resets_and_clones) {
    llama_sampler_ptr sampler = chain({ours(VARIED, 5)});
    CHECK(std::string(llama_sampler_name(llama_sampler_chain_get(sampler.get(), 0))) == "composimplex");
    auto first = run(sampler);
    CHECK(first == run(chain({ours(VARIED, 5)})) && first != run(chain({ours(VARIED, 6)})));
    llama_sampler_reset(sampler.get());
    CHECK(run(sampler) == first);

    sampler = chain({ours(VARIED, LLAMA_DEFAULT_SEED)});
    first = run(sampler);
    CHECK(first != run(chain({ours(VARIED, LLAMA_DEFAULT_SEED)})));
    llama_sampler_ptr clone(llama_sampler_clone(sampler.get()));
    auto next = run(sampler);
    llama_sampler_reset(sampler.get());
    CHECK(run(sampler) != first);
    sampler.reset();
    CHECK(run(clone) == next);
}

TEST(drawing_again_without_accepting_takes_a_fresh_number) {
    llama_sampler_ptr sampler(ours(VARIED, 5));
    Decoder decoder = decoder_of(VARIED);
    for (uint64_t step = 0; step < 4; step++) {
        Batch expected;
        CHECK(expected.add(decoder, 5, step, /*history*/ {}).run(recorded[0], Outputs().token()));
        CHECK(Candidates(recorded[0]).apply(sampler).token() == expected.results()[0].token);
    }
}

TEST(a_failed_row_is_never_a_token) {
    Row with_nan = recorded[0];
    with_nan[17] = NAN;
    llama_sampler_i nameless{};
    nameless.apply = [](llama_sampler *, llama_token_data_array *) {};
    llama_sampler_ptr samplers[] = {
        llama_sampler_ptr(ours(VARIED)),
        chain({ours(VARIED), llama_sampler_init_greedy()}),
        chain({ours(VARIED), ours(VARIED)}),
        chain({llama_sampler_init(&nameless, nullptr), chain({ours(VARIED)}).release(), llama_sampler_init_top_k(5),
               llama_sampler_init_top_p(0.5f, 1), llama_sampler_init_temp(2), llama_sampler_init_dist(1)}),
    };
    for (const llama_sampler_ptr &sampler : samplers) {
        CHECK(Candidates(with_nan).apply(sampler).token() == LLAMA_TOKEN_NULL);
        CHECK_FAILS(llama::outcome(sampler.get()), CSX_INVALID_LOGITS, "token 17");
        CHECK(Candidates(Row(VOCAB, -INFINITY)).apply(sampler).token() == LLAMA_TOKEN_NULL);
        CHECK_FAILS(llama::outcome(sampler.get()), CSX_EMPTY_SUPPORT, "masked");
        llama_sampler_accept(sampler.get(), LLAMA_TOKEN_NULL);
        CHECK(Candidates(recorded[0]).apply(sampler).token() >= 0 && llama::outcome(sampler.get()));
    }
    CHECK(Candidates(Row()).apply(samplers[0]).selected == -1);
    CHECK_FAILS(llama::outcome(samplers[0].get()), CSX_EMPTY_SUPPORT, "no candidates");
}
