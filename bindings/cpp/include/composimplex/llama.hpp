// A llama.cpp sampler. It is a header so that it compiles against the host's own llama.h, whose
// sampler table grows from build to build.
// SPDX-License-Identifier: MIT OR Apache-2.0
#pragma once

#include <llama.h>

#include "admission.hpp"
#include "llama_chain.hpp"
#include "llama_grammar.hpp"

namespace composimplex::llama {

// Makes a sampler, to add to a chain or to free with llama_sampler_free. `vocab` is
// llama_vocab_n_tokens(), and the seed LLAMA_DEFAULT_SEED means a random one. The tokens that it
// accepts before its first row are the prompt.
//
// Applying it leaves the tokens that have mass, with `logit` = ln q and `p` = q, and selects one.
// Under `chooser: argmax` or `gumbel` it leaves only its choice, with `p` = 1. A row that fails leaves the single
// candidate LLAMA_TOKEN_NULL; outcome() says why.
inline llama_sampler *sampler_init(const Decoder &decoder, int32_t vocab, uint32_t seed) {
    return detail::LlamaSampler::create(decoder, static_cast<size_t>(vocab), seed, std::nullopt).value();
}

// The same for member `index` of a group of `count` that share a seed and a prompt, and spread their
// draws. In a chain it must come last.
inline Result<llama_sampler *> sampler_init_spread(const Decoder &decoder, int32_t vocab, uint32_t seed, size_t index,
                                                   size_t count) {
    if (seed == LLAMA_DEFAULT_SEED) {
        return detail::bad_argument("the members of a spread group share one seed, so it cannot be LLAMA_DEFAULT_SEED");
    }
    return detail::LlamaSampler::create(decoder, static_cast<size_t>(vocab), seed, detail::SpreadMember{index, count});
}

// A model's tokens as llama.cpp's own DRY reads them, for Decoder::from_settings and
// Vocabulary::dry_breakers. The model must outlive it.
inline Vocabulary vocabulary(const llama_vocab *vocab) {
    // With no room, both calls return minus the room that they need.
    std::vector<std::string> pieces;
    for (llama_token token = 0; token < llama_vocab_n_tokens(vocab); token++) {
        int32_t room = -llama_detokenize(vocab, &token, 1, nullptr, 0, false, true);
        std::string &piece = pieces.emplace_back(static_cast<size_t>(room), '\0');
        piece.resize(static_cast<size_t>(llama_detokenize(vocab, &token, 1, piece.data(), room, false, true)));
    }
    return Vocabulary(std::move(pieces), [vocab](std::string_view text) {
        auto length = static_cast<int32_t>(text.size());
        int32_t room = -llama_tokenize(vocab, text.data(), length, nullptr, 0, false, false);
        std::vector<int32_t> tokens(static_cast<size_t>(room));
        llama_tokenize(vocab, text.data(), length, tokens.data(), room, false, false);
        return tokens;
    });
}

// The tokens that end a model's reply, ascending.
inline std::vector<int32_t> end_tokens(const llama_vocab *vocab) {
    std::vector<int32_t> tokens;
    for (llama_token token = 0; token < llama_vocab_n_tokens(vocab); token++) {
        if (llama_vocab_is_eog(vocab, token)) tokens.push_back(token);
    }
    return tokens;
}

// How the latest row went, for one of these samplers or for a chain that holds any.
inline Result<void> outcome(llama_sampler *sampler) {
    auto *failed = detail::LlamaSampler::find(sampler, [](const auto &ours) { return !ours.outcome(); });
    return failed ? failed->outcome() : Result<void>();
}

// The seed in use, for one of these samplers or a chain that holds one: if it was made with
// LLAMA_DEFAULT_SEED, the random one of its latest reset. Otherwise what llama_sampler_get_seed gives.
inline uint32_t seed(llama_sampler *sampler) {
    auto *ours = detail::LlamaSampler::find(sampler, [](const auto &) { return true; });
    return ours ? ours->seed() : llama_sampler_get_seed(sampler);
}

// Draws from output `index` of the context, as llama_sampler_sample does, but accepts the token only
// if the row succeeds. One of these samplers alone reads the logits where they lie, or the candidates
// that a backend sampler kept. A chain that holds one goes through the candidate array, and needs no
// `dist`: if later stages change the candidates and select none, the token is drawn from what they leave.
inline Result<llama_token> sample(llama_sampler *sampler, llama_context *context, int32_t index) {
    auto *ours = detail::LlamaSampler::find_for(sampler, context);
    if (!ours) return detail::bad_argument("there is no composimplex sampler for this model's vocabulary");
    auto row = detail::ContextRow::read(context, index, ours->vocab());
    if (!row) return row.error();
    bool is_alone = detail::LlamaSampler::as_ours(sampler) != nullptr;
    // A chain does not tell which of its stages the backend has run.
    if (!is_alone && llama_get_sampled_logits_ith(context, index)) {
        return detail::bad_argument("a backend sampler has taken output " + std::to_string(index));
    }

    auto token = is_alone ? ours->draw(row.value(), {}) : detail::draw_through(sampler, row->values, *ours);
    if (token) llama_sampler_accept(sampler, token.value());
    return token;
}

// As sample(), for one of these samplers alone, among the tokens that pass the test, such as a GrammarTester's.
// The grammar has yet to accept the token. The test needs the whole row, so a backend sampler's candidates are refused.
inline Result<llama_token> sample(llama_sampler *sampler, llama_context *context, int32_t index, const Sampler::TokenTest &test) {
    auto row = detail::whole_row_for(sampler, context, index);
    if (!row) return row.error();
    auto *ours = detail::LlamaSampler::as_ours(sampler);
    auto mask = ours->find_mask(row.value(), test);
    if (!mask) return mask.error();
    row->mask = mask.value();
    auto token = ours->draw(row.value(), {});
    if (token) llama_sampler_accept(sampler, token.value());
    return token;
}

// A token and the likeliest ones, each with its log-probability under q and under the raw model.
struct Draw {
    csx_alternative token;
    std::vector<csx_alternative> alternatives;
};

// As sample(), for one of these samplers alone, with up to `alternatives` tokens, best first. The raw
// model needs the whole row, so a backend sampler's candidates are refused.
inline Result<Draw> sample_with_probs(llama_sampler *sampler, llama_context *context, int32_t index, size_t alternatives,
                                      RankBy rank_by = RankBy::decoder) {
    auto row = detail::whole_row_for(sampler, context, index);
    if (!row) return row.error();
    auto *ours = detail::LlamaSampler::as_ours(sampler);
    auto token = ours->draw(row.value(), Outputs().raw_log_prob().alternatives(alternatives, rank_by));
    if (!token) return token.error();
    const csx_result &result = ours->batch().results()[0];
    auto best = ours->batch().alternatives(0);
    Draw draw{{result.token, result.log_prob, result.raw_log_prob}, {best.begin(), best.end()}};
    llama_sampler_accept(sampler, result.token);
    return draw;
}

}  // namespace composimplex::llama
