// What needs a real model: grammars and the direct call. This also runs every other test.

#include <fstream>

#include "fixtures.hpp"

using namespace test;

namespace {

llama_sampler *grammar(const char *rules) {
    return llama_sampler_init_grammar(llama_model_get_vocab(model), rules, "root");
}

// The candidates that `filter` leaves of our sampler's, with their probabilities.
std::vector<double> left_by(const char *config, llama_sampler *filter) {
    return Candidates(logits()).apply(chain({ours(config), filter, llama_sampler_init_dist(1)})).probabilities();
}

}  // namespace

TEST(every_way_of_sampling_draws_the_same_tokens) {
    const char *config = "{preset: best_of_k, temperature: 2, frequency_penalty: 3}";
    llama_sampler_ptr direct(ours(config)), alone(ours(config));
    llama_sampler_ptr checked = chain({ours(config)}), unchecked = chain({ours(config)});
    Sampler reference = Sampler::create(decoder_of(config), 1).value();
    const Row before = logits();
    for (int step = 0; step < 16; step++) {
        llama_token token = reference.sample(before).value();
        CHECK(reference.accept(token));
        CHECK(llama::sample(direct.get(), prompted, -1).value() == token);
        CHECK(llama::sample(checked.get(), prompted, -1).value() == token);
        CHECK(llama_sampler_sample(alone.get(), prompted, -1) == token);
        CHECK(llama_sampler_sample(unchecked.get(), prompted, -1) == token);
    }
    CHECK(logits() == before);
}

TEST(after_a_grammar_it_solves_over_the_allowed_tokens) {
    const char *one_digit = "root ::= [0-9]";
    Row allowed(VOCAB, -INFINITY), row = logits();
    for (llama_token digit : tokens_of("0123456789")) allowed[digit] = row[digit];
    CHECK(decoder_of("best_of_k").solve(allowed));

    llama_sampler_ptr sampler = chain({grammar(one_digit), ours("best_of_k")});
    Candidates solved = Candidates(row).apply(sampler);
    CHECK(solved.data.size() == 10);
    for (auto candidate : solved.data) CHECK(near(candidate.logit, allowed[candidate.id]));
    CHECK(allowed[llama::sample(sampler.get(), prompted, -1).value()] > -INFINITY);
    CHECK(llama_vocab_is_eog(llama_model_get_vocab(model), llama::sample(sampler.get(), prompted, -1).value()));
}

TEST(a_failed_row_is_an_error_and_accepts_nothing) {
    llama_token seven = tokens_of("7").at(0);
    llama_sampler_ptr sampler = chain({grammar("root ::= \"7\""), ours("best_of_k")}), direct(ours("best_of_k"));
    float &logit = llama_get_logits_ith(prompted, -1)[seven], kept = std::exchange(logit, NAN);
    CHECK_FAILS(llama::sample(sampler.get(), prompted, -1), CSX_INVALID_LOGITS, std::to_string(seven));
    CHECK_FAILS(llama::sample(direct.get(), prompted, -1), CSX_INVALID_LOGITS, std::to_string(seven));
    CHECK(llama_sampler_sample(direct.get(), prompted, -1) == LLAMA_TOKEN_NULL);
    logit = -INFINITY;
    CHECK_FAILS(llama::sample(sampler.get(), prompted, -1), CSX_EMPTY_SUPPORT, "masked");
    logit = kept;
    CHECK(llama::sample(sampler.get(), prompted, -1).value() == seven);
}

TEST(a_later_grammar_may_leave_no_token) {
    llama_sampler_ptr sampler = chain({ours("greedy"), grammar("root ::= \"7\"")});
    CHECK_FAILS(llama::sample(sampler.get(), prompted, -1), CSX_EMPTY_SUPPORT, "no token selected");
}

TEST(after_a_filter_the_token_is_drawn_from_what_it_leaves) {
    const char *config = "{temperature: 2, top_k: 6}";
    const std::function<llama_sampler *()> filters[] = {
        [] { return llama_sampler_init_xtc(1, 0.14f, 0, 1); }, [] { return llama_sampler_init_top_k(2); },
        [] { return llama_sampler_init_typical(0.4f, 0); }, [] { return llama_sampler_init_temp(0.2f); }};
    const auto unfiltered = left_by(config, llama_sampler_init_top_k(0));
    for (const auto &filter : filters) {
        constexpr int DRAWS = 320;
        auto expected = left_by(config, filter());
        CHECK(distance(expected, unfiltered) > 0.4);
        std::vector<double> found(VOCAB);
        llama_sampler_ptr sampler = chain({ours(config), filter()});
        for (int draw = 0; draw < DRAWS; draw++) {
            llama_token token = llama::sample(sampler.get(), prompted, -1).value();
            CHECK(expected.at(token) > 0);
            found[token] += 1.0 / DRAWS;
        }
        CHECK(distance(found, expected) < 0.2);
    }
}

TEST(a_stage_that_changes_nothing_keeps_the_draw) {
    llama_sampler_ptr alone(ours("top_k: 40")), followed = chain({ours("top_k: 40"), llama_sampler_init_top_k(50)});
    for (int step = 0; step < 16; step++) {
        CHECK(llama::sample(alone.get(), prompted, -1).value() == llama::sample(followed.get(), prompted, -1).value());
    }
}

TEST(another_stages_draw_is_followed_by_its_id) {
    auto reversing = [](llama_sampler *, llama_token_data_array *array) { std::reverse(array->data, array->data + array->size); };
    llama_sampler_i reverse{};
    reverse.apply = reversing;
    llama_token best = decoder_of("greedy").sample(logits(), 0, 0).value();
    auto moved = chain({ours("top_k: 6"), llama_sampler_init_greedy(), llama_sampler_init(&reverse, nullptr)});
    CHECK(llama::sample(moved.get(), prompted, -1).value() == best);
    auto dropped = chain({ours("top_k: 6"), llama_sampler_init_greedy(), llama_sampler_init_xtc(1, 0.01f, 0, 1)});
    CHECK_FAILS(llama::sample(dropped.get(), prompted, -1), CSX_EMPTY_SUPPORT, "no token selected");
}

TEST(a_spread_member_draws_directly_or_last_in_a_chain) {
    Decoder decoder = decoder_of("top_k: 40");
    auto member = [&] { return llama::sampler_init_spread(decoder, VOCAB, 3, 5, 64).value(); };
    llama_sampler_ptr direct(member()), last = chain({llama_sampler_init_top_k(50), member()});
    Sampler reference = Sampler::spread(decoder, 3, 5, 64).value();
    for (int step = 0; step < 8; step++) {
        llama_token token = reference.next(logits()).value();
        CHECK(llama::sample(direct.get(), prompted, -1).value() == token);
        CHECK(llama::sample(last.get(), prompted, -1).value() == token);
    }
    CHECK_REFUSED(llama::sample(chain({member(), llama_sampler_init_dist(1)}).get(), prompted, -1), "spread");
    CHECK_REFUSED(llama::sample(chain({member(), llama_sampler_init_top_k(2)}).get(), prompted, -1), "spread");
}

TEST(a_grammar_throws_on_the_null_token_unless_our_call_runs_the_chain) {
    const char *always_fails = "logit_bias: {99999: 1}";
    llama_sampler_ptr before = chain({grammar("root ::= [0-9]"), ours(always_fails)});
    try {
        llama_sampler_sample(before.get(), prompted, -1);
        CHECK(false);
    } catch (const std::out_of_range &) {
        CHECK(!llama::outcome(before.get()));
    }
    CHECK_REFUSED(llama::sample(chain({ours(always_fails), grammar("root ::= [0-9]")}).get(), prompted, -1), "99999");
}

TEST(the_direct_call_refuses_what_it_cannot_read) {
    CHECK_REFUSED(llama::sample(chain({llama_sampler_init_greedy()}).get(), prompted, -1), "no composimplex sampler");
    CHECK_REFUSED(llama::sample(chain({ours("greedy", 1, VOCAB + 1)}).get(), prompted, -1), "vocabulary");
    CHECK_REFUSED(llama::sample(chain({ours("greedy")}).get(), prompted, 0), "output 0 has no logits");
}

TEST(alone_it_solves_the_candidates_that_a_backend_kept) {
    llama_sampler_ptr on_backend = chain({llama_sampler_init_top_k(200)}), listed(ours("best_of_k")), dense(ours("best_of_k"));
    llama_context_ptr filtered = prompt_context(on_backend.get());
    CHECK(llama_get_sampled_logits_count_ith(filtered.get(), -1) == 200);
    for (int step = 0; step < 16; step++) {
        CHECK(llama::sample(listed.get(), filtered.get(), -1).value() == llama::sample(dense.get(), prompted, -1).value());
    }
    CHECK_REFUSED(llama::sample(chain({ours("greedy")}).get(), filtered.get(), -1), "backend sampler");
    CHECK_REFUSED(llama::sample_with_probs(listed.get(), filtered.get(), -1, 1), "backend sampler");
}

TEST(the_direct_call_gives_probabilities_and_its_seed) {
    const char *config = "{temperature: 2, top_k: 3, presence_penalty: 1}";
    llama_sampler_ptr random(ours(config, LLAMA_DEFAULT_SEED));
    llama_sampler_ptr replay = chain({ours(config, llama::seed(random.get()))});
    CHECK(llama::seed(replay.get()) == llama::seed(random.get()) && llama::seed(chain({llama_sampler_init_dist(7)}).get()) == 7);
    auto raw = q_of(decoder_of("{}"), logits());
    std::vector<int32_t> history;
    for (int step = 0; step < 16; step++) {
        auto q = q_of(decoder_of(config), logits(), history);
        auto draw = llama::sample_with_probs(random.get(), prompted, -1, 5, step % 2 ? RankBy::raw_model : RankBy::decoder).value();
        CHECK(history.emplace_back(draw.token.id) == llama::sample(replay.get(), prompted, -1).value());
        CHECK(draw.alternatives.size() == (step % 2 ? 5 : 3));
        draw.alternatives.push_back(draw.token);
        for (auto [id, log_prob, raw_log_prob] : draw.alternatives) {
            CHECK(near(log_prob, std::log(q[id])) && near(raw_log_prob, std::log(raw[id])));
        }
    }
    CHECK_REFUSED(llama::sample_with_probs(replay.get(), prompted, -1, 1), "no chain");
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    std::ifstream file(argv[1], std::ios::binary);
    for (Row row(VOCAB); file.read(reinterpret_cast<char *>(row.data()), VOCAB * sizeof(float));) {
        recorded.push_back(row);
    }
    CHECK(!recorded.empty());

    llama_model_ptr loaded = load_model(argv[2]);
    llama_context_ptr owned = prompt_context();
    prompted = owned.get();

    // The first row was recorded after the same prompt, by Transformers.
    context = "the GGUF is the recorded model";
    llama_sampler_ptr softmax = chain({llama_sampler_init_dist(1)});
    CHECK(distance(Candidates(logits()).apply(softmax), Candidates(recorded[0]).apply(softmax)) < 0.02);
    run_all();
}
