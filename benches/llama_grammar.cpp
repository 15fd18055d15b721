// llama_grammar MODEL: the time to find a mask along a JSON document, with a GrammarTester and with plain callbacks.

#include <llama-cpp.h>

#include <composimplex/llama.hpp>

#include "harness.hpp"

namespace csx = composimplex;

namespace {

constexpr const char *RULES = R"(
root   ::= "{" ws (string ":" ws value ("," ws string ":" ws value)*)? "}"
value  ::= (root | list | string | [0-9]+ | "true" | "false") ws
list   ::= "[" ws (value ("," ws value)*)? "]"
string ::= "\"" [^"\\\x00-\x1f]* "\""
ws     ::= [ \n]{0,8}
)";
constexpr const char *PROMPT = "A person, as JSON:\n";
constexpr const char *DOCUMENT = R"({"name": "Ada Lane", "age": 36, "hobbies": ["chess", "long walks"], "married": false})";

std::vector<llama_token> tokens_of(const llama_vocab *vocab, const std::string &text) {
    auto size = int32_t(text.size());
    std::vector<llama_token> tokens(text.size());
    tokens.resize(llama_tokenize(vocab, text.data(), size, tokens.data(), size, false, false));
    return tokens;
}

// Puts the tokens to the grammar, at most `at_once` in a call.
csx::Sampler::TokenTest plain_test(llama_sampler *grammar, size_t at_once) {
    return [=, asked = std::vector<llama_token_data>()](csx::Span<const int32_t> tokens, csx::Span<uint8_t> allowed) mutable {
        asked.clear();
        for (llama_token token : tokens) asked.push_back({token, 0, 0});
        for (size_t start = 0; start < asked.size(); start += std::min(at_once, asked.size())) {
            llama_token_data_array array{&asked[start], std::min(at_once, asked.size()), -1, false};
            llama_sampler_apply(grammar, &array);
        }
        for (size_t index = 0; index < asked.size(); index++) allowed[index] = asked[index].logit == 0;
    };
}

}  // namespace

int main(int argc, char **argv) {
    if (argc != 2) bench::fail("usage: llama_grammar MODEL.gguf");
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    llama_model_ptr model(llama_model_load_from_file(argv[1], llama_model_default_params()));
    if (!model) bench::fail("cannot load the model");
    const llama_vocab *vocab = llama_model_get_vocab(model.get());
    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    llama_context_ptr context(llama_init_from_model(model.get(), params));

    // The row and the grammar at each place in the document.
    std::vector<std::vector<float>> rows;
    std::vector<llama_sampler_ptr> grammars;
    llama_sampler_ptr grammar(llama_sampler_init_grammar(vocab, RULES, "root"));
    std::vector<llama_token> unread = tokens_of(vocab, PROMPT);
    for (llama_token token : tokens_of(vocab, DOCUMENT)) {
        if (llama_decode(context.get(), llama_batch_get_one(unread.data(), int32_t(unread.size()))) != 0) bench::fail("cannot decode");
        const float *row = llama_get_logits_ith(context.get(), -1);
        rows.emplace_back(row, row + llama_vocab_n_tokens(vocab));
        grammars.emplace_back(llama_sampler_clone(grammar.get()));
        llama_sampler_accept(grammar.get(), token);
        unread = {token};
    }

    const csx::llama::GrammarTester tester(csx::llama::TokenPrefixes(vocab), RULES);
    std::printf("Finding a mask, in us a token over %zu tokens of JSON\n\n", rows.size());
    std::puts("| Decoder | GrammarTester | A round in a call | Times faster | A token in a call | Times faster |");
    std::puts("|---|--:|--:|--:|--:|--:|");
    for (const char *config : {"top_k: 40", "best_of_k", "top_p: 0.95"}) {
        const csx::Sampler sampler = csx::Sampler::create(csx::Decoder::create(config).value(), 1).value();
        // With each place's best of several rounds, the other work on the machine counts for little.
        double totals[3]{};
        for (size_t place = 0; place < rows.size(); place++) {
            double best[3] = {INFINITY, INFINITY, INFINITY};
            for (int turn = 0; turn < 9; turn++) {
                llama_sampler *at = grammars[place].get();
                auto test = turn % 3 == 0 ? tester.at(at) : plain_test(at, turn % 3 == 1 ? SIZE_MAX : 1);
                double took = bench::own_microseconds([&] { sampler.find_mask(rows[place], test).value(); });
                best[turn % 3] = std::min(best[turn % 3], took);
            }
            for (int way = 0; way < 3; way++) totals[way] += best[way] / double(rows.size());
        }
        std::printf("| `%s` | %.0f | %.0f | %.1f | %.0f | %.1f |\n", config, totals[0], totals[1], totals[1] / totals[0], totals[2],
                    totals[2] / totals[0]);
    }
    std::puts("");
}
