// Asks a llama.cpp grammar about many tokens, and spares it most of them. Nothing here is public.
//
// A grammar reads a token's text from the left, so it refuses every token that starts with a text that it
// refuses. Between a JSON document's values, a few hundred short tokens thus answer for all the rest.
#pragma once

#include <llama.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "span.hpp"

namespace composimplex::detail {

// For each token, the shortest other tokens that its text starts with.
class PrefixTable {
public:
    static constexpr size_t LEVELS = 3;

    explicit PrefixTable(const llama_vocab *vocab) {
        std::vector<std::string> pieces(static_cast<size_t>(llama_vocab_n_tokens(vocab)));
        std::unordered_map<std::string_view, llama_token> by_piece(pieces.size());
        for (size_t id = 0; id < pieces.size(); id++) {
            auto token = static_cast<llama_token>(id);
            // A grammar does not read an end token's text.
            if (llama_vocab_is_eog(vocab, token)) continue;
            int32_t room = -llama_token_to_piece(vocab, token, nullptr, 0, 0, true);
            pieces[id].resize(static_cast<size_t>(room));
            llama_token_to_piece(vocab, token, pieces[id].data(), room, 0, true);
            by_piece.emplace(pieces[id], token);
        }
        for (auto &level : levels_) level.assign(pieces.size(), LLAMA_TOKEN_NULL);
        for (size_t id = 0; id < pieces.size(); id++) {
            std::string_view piece = pieces[id];
            // Whole characters only: llama.cpp may refuse the start of one that it would allow.
            size_t found = 0;
            for (size_t end = character_end(piece, 0); end < piece.size() && found < LEVELS; end = character_end(piece, end)) {
                if (auto prefix = by_piece.find(piece.substr(0, end)); prefix != by_piece.end()) {
                    levels_[found++][id] = prefix->second;
                }
            }
        }
    }

    size_t vocab() const { return levels_[0].size(); }
    // By token id: its shortest prefix at level 0, and so on. LLAMA_TOKEN_NULL if it has no more.
    const llama_token *level(size_t index) const { return levels_[index].data(); }

private:
    // The text's size, if no whole UTF-8 character starts here.
    static size_t character_end(std::string_view text, size_t start) {
        if (start >= text.size()) return text.size();
        auto lead = static_cast<unsigned char>(text[start]);
        size_t end = start + (lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);
        if ((lead >= 0x80 && lead < 0xc2) || end > text.size()) return text.size();
        auto continues = [](char byte) { return (byte & 0xc0) == 0x80; };
        return std::all_of(text.begin() + start + 1, text.begin() + end, continues) ? end : text.size();
    }

    std::array<std::vector<llama_token>, LEVELS> levels_;
};

// Marks the tokens that a valid GBNF text names, as <[5,7-9]> or <think>. It matches those by id, so
// their text tells nothing.
inline std::vector<uint8_t> tokens_named_in(std::string_view grammar, const llama_vocab *vocab) {
    std::vector<uint8_t> is_named(static_cast<size_t>(llama_vocab_n_tokens(vocab)));
    auto name_ids = [&](const char *at, const char *end) {
        for (size_t first = 0, last = 0; at < end; at++) {
            at = std::from_chars(at, end, first).ptr;
            last = first;
            if (at < end && *at == '-') at = std::from_chars(at + 1, end, last).ptr;
            last = (std::min)(last, is_named.size() - 1);
            if (first <= last) std::fill_n(&is_named[first], last - first + 1, uint8_t{1});
        }
    };
    constexpr std::string_view OPENERS = "\"[#<";
    for (size_t start = 0; (start = grammar.find_first_of(OPENERS, start)) < grammar.size();) {
        char opener = grammar[start];
        std::string_view closers = opener == '"' ? "\"" : opener == '[' ? "]" : opener == '#' ? "\r\n" : ">";
        size_t end = start + 1;
        while (end < grammar.size() && closers.find(grammar[end]) == closers.npos) {
            end += grammar[end] == '\\' && (opener == '"' || opener == '[') ? 2 : 1;
        }
        if (opener == '<' && end < grammar.size()) {
            const char *rule = grammar.data() + start;
            llama_token token;
            if (rule[1] == '[') {
                name_ids(rule + 2, grammar.data() + end - 1);
            } else if (llama_tokenize(vocab, rule, static_cast<int32_t>(end + 1 - start), &token, 1, false, true) == 1) {
                is_named[static_cast<size_t>(token)] = 1;
            }
        }
        start = end + 1;
    }
    return is_named;
}

// A Sampler::TokenTest for a grammar at one place in its text.
class PrefixTest {
public:
    // With no `prefixes`, every token is put to the grammar.
    PrefixTest(llama_sampler *grammar, const PrefixTable *prefixes, Span<const uint8_t> is_named)
        : grammar_(grammar), prefixes_(prefixes), is_named_(is_named) {}

    void operator()(Span<const int32_t> tokens, Span<uint8_t> allowed) {
        // The places of the tokens that may yet be allowed.
        open_.resize(tokens.size());
        for (size_t place = 0; place < tokens.size(); place++) open_[place] = static_cast<uint32_t>(place);
        for (size_t level = 0; prefixes_ && !is_lenient_ && level < PrefixTable::LEVELS && open_.size() > FEW; level++) {
            drop_by_prefix(tokens, prefixes_->level(level));
        }
        asked_.clear();
        for (uint32_t place : open_) asked_.push_back({tokens[place], 0.0f, 0.0f});
        ask();
        size_t passed = 0;
        for (size_t index = 0; index < open_.size(); index++) passed += allowed[open_[index]] = asked_[index].logit > -INFINITY;
        is_lenient_ = passed > tokens.size() / 2;
    }

private:
    // So few tokens have about as many prefixes.
    static constexpr size_t FEW = 64;

    enum Answer : uint8_t { UNKNOWN, POSSIBLE, REFUSED };

    void drop_by_prefix(Span<const int32_t> tokens, const llama_token *prefix_of) {
        if (answers_.empty()) {
            answers_.resize(prefixes_->vocab() + 1, UNKNOWN);
            answers_[0] = POSSIBLE;
        }
        // By token id, from LLAMA_TOKEN_NULL on.
        Answer *answer = answers_.data() + 1;
        const uint8_t *is_named = is_named_.data();
        asked_.clear();
        for (uint32_t place : open_) {
            llama_token prefix = prefix_of[tokens[place]];
            if (answer[prefix] != UNKNOWN) continue;
            answer[prefix] = POSSIBLE;
            if (!is_named[prefix]) asked_.push_back({prefix, 0.0f, 0.0f});
        }
        ask();
        for (const llama_token_data &prefix : asked_) answer[prefix.id] = prefix.logit > -INFINITY ? POSSIBLE : REFUSED;

        size_t kept = 0;
        for (uint32_t place : open_) {
            llama_token token = tokens[place];
            open_[kept] = place;
            kept += static_cast<size_t>((answer[prefix_of[token]] != REFUSED) | is_named[token]);
        }
        open_.resize(kept);
    }

    void ask() {
        llama_token_data_array array{asked_.data(), asked_.size(), -1, false};
        if (array.size > 0) llama_sampler_apply(grammar_, &array);
    }

    llama_sampler *grammar_;
    const PrefixTable *prefixes_;
    Span<const uint8_t> is_named_;

    // Whether most of the latest round passed, as inside a string. Asking about prefixes is then wasted.
    bool is_lenient_ = false;
    std::vector<uint32_t> open_;
    std::vector<llama_token_data> asked_;
    std::vector<Answer> answers_;
};

}  // namespace composimplex::detail
