// A fast test of which tokens a llama.cpp grammar allows, for Sampler::find_mask and llama::sample.
#pragma once

#include "llama_prefixes.hpp"
#include "verification.hpp"

namespace composimplex::llama {

// Which of a model's tokens start with which. Make it once for a model, which must outlive it. Copies
// share the table, and any number of threads may use it.
class TokenPrefixes {
public:
    explicit TokenPrefixes(const llama_vocab *vocab) : vocab_(vocab), table_(std::make_shared<const detail::PrefixTable>(vocab)) {}

private:
    friend class GrammarTester;

    const llama_vocab *vocab_;
    std::shared_ptr<const detail::PrefixTable> table_;
};

// Makes the tests for the grammar samplers of one text. A test gives the grammar's own answer for each token, but
// asks it about few: a token is refused if a shorter one that it starts with is refused.
class GrammarTester {
public:
    // `rules` is the text that llama_sampler_init_grammar got.
    GrammarTester(const TokenPrefixes &prefixes, std::string_view rules) {
        // Nothing is known here of how llguidance reads a token, so it is asked about each one.
        if (rules.rfind("%llguidance", 0) == 0) return;
        table_ = prefixes.table_;
        is_named_ = detail::tokens_named_in(rules, prefixes.vocab_);
    }

    // The test for the grammar's next token. It borrows the grammar and this tester, and holds until the
    // grammar accepts a token.
    Sampler::TokenTest at(llama_sampler *grammar) const { return detail::PrefixTest(grammar, table_.get(), is_named_); }

    // The test for each row of a Verification of `draft`. The grammar stays where it is, since a clone of it follows
    // the draft. It borrows the draft too, and serves for one run.
    Verification::RowTest along(llama_sampler *grammar, Span<const int32_t> draft) const {
        return [this, grammar, draft, test = at(grammar), ahead = std::shared_ptr<llama_sampler>(), place = size_t{0}](
                   size_t row, Span<const int32_t> tokens, Span<uint8_t> allowed) mutable {
            if (place < row) {
                if (!ahead) ahead.reset(llama_sampler_clone(grammar), llama_sampler_free);
                while (place < row) llama_sampler_accept(ahead.get(), draft[place++]);
                test = at(ahead.get());
            }
            test(tokens, allowed);
        };
    }

private:
    std::shared_ptr<const detail::PrefixTable> table_;
    std::vector<uint8_t> is_named_;
};

}  // namespace composimplex::llama
