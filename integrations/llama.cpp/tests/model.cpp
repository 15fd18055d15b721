// What needs a real model: grammars and the direct call. This also runs every other test.

#include <fstream>

#include "fixtures.hpp"

using namespace test;

namespace {

llama_context *prompted;

Row logits() { return {llama_get_logits_ith(prompted, -1), llama_get_logits_ith(prompted, -1) + VOCAB}; }

llama_sampler *grammar(const char *rules) {
    return llama_sampler_init_grammar(llama_model_get_vocab(model), rules, "root");
}

std::vector<llama_token> tokens_of(const std::string &text) {
    std::vector<llama_token> tokens(text.size());
    auto size = int32_t(text.size());
    tokens.resize(llama_tokenize(llama_model_get_vocab(model), text.data(), size, tokens.data(), size, false, false));
    return tokens;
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

TEST(a_grammar_that_is_handed_the_null_token_throws) {
    auto throws = [](auto sample, const llama_sampler_ptr &sampler) {
        try {
            static_cast<void>(sample(sampler.get(), prompted, -1));
        } catch (const std::out_of_range &) {
            return !llama::outcome(sampler.get());
        }
        return false;
    };
    const char *always_fails = "logit_bias: {99999: 1}";
    CHECK(throws(llama_sampler_sample, chain({grammar("root ::= [0-9]"), ours(always_fails)})));
    CHECK(throws(llama::sample, chain({ours(always_fails), grammar("root ::= [0-9]")})));
}

TEST(the_direct_call_refuses_what_it_cannot_read) {
    CHECK_REFUSED(llama::sample(chain({llama_sampler_init_greedy()}).get(), prompted, -1), "no composimplex sampler");
    CHECK_REFUSED(llama::sample(chain({ours("greedy", 1, VOCAB + 1)}).get(), prompted, -1), "vocabulary");
    CHECK_REFUSED(llama::sample(chain({ours("greedy")}).get(), prompted, 0), "output 0 has no logits");

    llama_sampler_ptr on_backend = chain({llama_sampler_init_top_k(5)});
    llama_sampler_seq_config attached{0, on_backend.get()};
    llama_context_params params = llama_context_default_params();
    params.n_ctx = 16;
    params.n_threads = 1;
    params.samplers = &attached;
    params.n_samplers = 1;
    llama_context_ptr filtered(llama_init_from_model(model, params));
    CHECK(llama_decode(filtered.get(), llama_batch_get_one(tokens_of("7").data(), 1)) == 0);
    CHECK_REFUSED(llama::sample(chain({ours("greedy")}).get(), filtered.get(), -1), "backend sampler");
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    std::ifstream file(argv[1], std::ios::binary);
    for (Row row(VOCAB); file.read(reinterpret_cast<char *>(row.data()), VOCAB * sizeof(float));) {
        recorded.push_back(row);
    }
    CHECK(!recorded.empty());

    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    llama_model_ptr loaded(model = llama_model_load_from_file(argv[2], llama_model_default_params()));
    CHECK(model && llama_vocab_n_tokens(llama_model_get_vocab(model)) == VOCAB);
    llama_context_params params = llama_context_default_params();
    params.n_ctx = 16;
    params.n_threads = params.n_threads_batch = 1;
    llama_context_ptr owned(prompted = llama_init_from_model(model, params));
    auto prompt = tokens_of("My favourite thing about winter is the");
    CHECK(llama_decode(prompted, llama_batch_get_one(prompt.data(), int32_t(prompt.size()))) == 0);

    // The first row was recorded after the same prompt, by Transformers.
    context = "the GGUF is the recorded model";
    llama_sampler_ptr softmax = chain({llama_sampler_init_dist(1)});
    CHECK(distance(Candidates(logits()).apply(softmax), Candidates(recorded[0]).apply(softmax)) < 0.02);
    run_all();
}
