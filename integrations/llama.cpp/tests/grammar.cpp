// The fast grammar test.

#include "fixtures.hpp"

using namespace test;

TEST(prefixes_give_each_token_the_grammars_own_answer) {
    const llama::TokenPrefixes prefixes(vocab());
    std::vector<int32_t> all(VOCAB);
    for (int32_t id = 0; id < VOCAB; id++) all[id] = id;
    auto id_of = [](const char *text) { return std::to_string(tokens_of(text).at(0)); };
    // The emoji takes several tokens, so the grammar stops inside a character.
    const std::pair<std::string, const char *> walks[] = {
        {R"(root ::= "{" " "? "\"" [^"\\é]* "\"" ("}" | "<[1]>") # <[2]>)", "{\"🦉\"}"},
        {R"(root ::= [é-ü—’]+ | [^\x00-\x7f] "ab")", "é"},
        {"root ::= (<[" + id_of(" winter") + "]> | <|im_start|> | \"the\") !<[" + id_of("t") + "]>", "the"}};
    for (const auto &[rules, text] : walks) {
        context = rules;
        llama_sampler_ptr grammar(llama_sampler_init_grammar(vocab(), rules.c_str(), "root"));
        auto is_named = detail::tokens_named_in(rules, vocab());
        CHECK(std::count(is_named.begin(), is_named.end(), 1) == (holds(rules, "im_start") ? 3 : 0));
        const llama::GrammarTester tester(prefixes, rules);
        auto check_place = [&] {
            std::vector<uint8_t> allowed(VOCAB), expected;
            tester.at(grammar.get())(all, allowed);
            Candidates masked{Row(VOCAB)};
            for (auto candidate : masked.apply(grammar).data) expected.push_back(candidate.logit == 0);
            CHECK(allowed == expected);
        };
        check_place();
        for (llama_token token : tokens_of(text)) llama_sampler_accept(grammar.get(), token), check_place();
    }
    auto ranges = detail::tokens_named_in("<[3,5-7,49151-99999]> <[", vocab());
    CHECK(std::count(ranges.begin(), ranges.end(), 1) == 5 && ranges[6] && ranges.back());
}

TEST(the_direct_call_under_a_test_draws_as_a_chain_that_starts_with_the_grammar) {
    const char *rules = R"(root ::= "{" [a-z ]{12} "}")", *config = "{preset: best_of_k, temperature: 2, presence_penalty: 1}";
    const llama::GrammarTester tester(llama::TokenPrefixes(vocab()), rules);
    llama_sampler_ptr grammar(llama_sampler_init_grammar(vocab(), rules, "root")), direct(ours(config));
    llama_sampler_ptr masked = chain({llama_sampler_clone(grammar.get()), ours(config)});
    CHECK_FAILS(llama::sample(direct.get(), prompted, -1, [](auto, auto) {}), CSX_EMPTY_SUPPORT, "");
    CHECK_REFUSED(llama::sample(masked.get(), prompted, -1, tester.at(grammar.get())), "no chain");
    size_t length = 0;
    for (bool has_ended = false; !has_ended; length++) {
        llama_token token = llama::sample(direct.get(), prompted, -1, tester.at(grammar.get())).value();
        llama_sampler_accept(grammar.get(), token);
        CHECK(token == llama::sample(masked.get(), prompted, -1).value());
        has_ended = llama_vocab_is_eog(vocab(), token);
    }
    CHECK(length >= 4);
}

TEST(along_a_draft_each_row_has_the_grammar_that_follows_it) {
    const char *rules = R"(root ::= [0-9] "," [0-9] "," [0-9])";
    const llama::GrammarTester tester(llama::TokenPrefixes(vocab()), rules);
    llama_sampler_ptr grammar(llama_sampler_init_grammar(vocab(), rules, "root")), ahead(llama_sampler_clone(grammar.get()));
    llama_sampler_ptr plain(ours("top_k: 5"));
    std::vector<llama_token> text;
    while (text.size() < 6) {
        text.push_back(llama::sample(plain.get(), prompted, -1, tester.at(ahead.get())).value());
        llama_sampler_accept(ahead.get(), text.back());
    }
    const Row row = logits();
    const std::vector<Span<const float>> rows(7, row);
    const auto ends = llama::end_tokens(vocab());
    // The grammar is left where it was, so the second time is as the first.
    for (int time = 0; time < 2; time++) {
        Sampler sampler = Sampler::create(decoder_of("top_k: 5"), 1).value();
        auto verdict = Verification(sampler, Logits::from_rows(rows), text).end_tokens(ends).test(tester.along(grammar.get(), text)).run();
        CHECK(verdict->accepted == 5 && verdict->has_ended && sampler.tokens().value() == text);
    }
}
