// A llama.cpp sampler. It is a header so that it compiles against the host's own llama.h, whose
// sampler table grows from build to build.
// SPDX-License-Identifier: MIT OR Apache-2.0
#pragma once

#include <llama.h>

#include <cmath>
#include <cstring>
#include <random>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "batch.hpp"

namespace composimplex {
namespace detail {

// Copies out the logits, and returns whether each candidate's id is its index. This costs more than
// the solve, and compilers for x86 leave the plain loop scalar at -O2.
inline bool copy_logits(const llama_token_data *candidates, size_t count, float *logits) {
    size_t vectorised = 0;
    bool in_order = true;
#ifdef __SSE2__
    static_assert(sizeof(llama_token_data) == 12 && offsetof(llama_token_data, logit) == 4);
    vectorised = count / 4 * 4;
    __m128i expected = _mm_add_epi32(_mm_set1_epi32(static_cast<int>(vectorised)), _mm_setr_epi32(0, 1, 2, 3));
    __m128i differences = _mm_setzero_si128();
    // Backwards, since the end of the array was written last and is still in the nearest cache.
    for (size_t index = vectorised; index > 0;) {
        index -= 4;
        expected = _mm_sub_epi32(expected, _mm_set1_epi32(4));
        // A candidate is three words, so a load of four starts and ends on the same field.
        const float *words = reinterpret_cast<const float *>(candidates + index);
        __m128 ids = _mm_shuffle_ps(_mm_loadu_ps(words), _mm_loadu_ps(words + 6), _MM_SHUFFLE(3, 0, 3, 0));
        __m128 values = _mm_shuffle_ps(_mm_loadu_ps(words + 1), _mm_loadu_ps(words + 7), _MM_SHUFFLE(3, 0, 3, 0));
        _mm_storeu_ps(logits + index, values);
        differences = _mm_or_si128(differences, _mm_xor_si128(_mm_castps_si128(ids), expected));
    }
    in_order = _mm_movemask_epi8(_mm_cmpeq_epi32(differences, _mm_setzero_si128())) == 0xffff;
#endif
    for (size_t index = vectorised; index < count; index++) {
        logits[index] = candidates[index].logit;
        in_order &= candidates[index].id == static_cast<llama_token>(index);
    }
    return in_order;
}

inline bool is_named(const llama_sampler *sampler, const char *name) {
    return sampler && sampler->iface->name && std::strcmp(llama_sampler_name(sampler), name) == 0;
}

class LlamaSampler {
public:
    // Everything that a clone copies.
    struct State {
        Decoder decoder;
        size_t vocab;
        uint32_t given_seed;
        uint64_t seed = 0;
        // Counts draws, as llama.cpp's generator does, and not accepted tokens: a host that draws
        // again after rejecting a token needs a fresh number.
        uint64_t draws = 0;
        std::vector<int32_t> history{};
        Result<void> outcome{};
    } state;

    static llama_sampler *create(State initial) {
        return llama_sampler_init(table(), new LlamaSampler(std::move(initial)));
    }

    static LlamaSampler &of(const llama_sampler *sampler) { return *static_cast<LlamaSampler *>(sampler->ctx); }

    // By name, since each shared library may have its own copy of the table.
    static bool is_ours(const llama_sampler *sampler) { return is_named(sampler, NAME); }

    // The first of these samplers, in `sampler` or in chains within it, that meets the condition.
    template <class Condition>
    static LlamaSampler *find(llama_sampler *sampler, Condition condition) {
        if (is_ours(sampler)) return condition(of(sampler).state) ? &of(sampler) : nullptr;
        int32_t stages = is_named(sampler, "chain") ? llama_sampler_chain_n(sampler) : 0;
        for (int32_t index = 0; index < stages; index++) {
            if (LlamaSampler *found = find(llama_sampler_chain_get(sampler, index), condition)) return found;
        }
        return nullptr;
    }

    // Returns LLAMA_TOKEN_NULL for a row that fails.
    llama_token draw(const Logits &logits, Outputs outputs) {
        batch_.clear().add(state.decoder, state.seed, state.draws, state.history);
        state.outcome = batch_.run(logits, outputs.token());
        if (!state.outcome) return LLAMA_TOKEN_NULL;
        state.draws++;
        return batch_.results()[0].token;
    }

    // Runs the chain that holds this sampler, and returns what it selected, or LLAMA_TOKEN_NULL.
    llama_token draw_through(llama_sampler *chain, const float *row) {
        candidates_.resize(state.vocab);
        for (size_t id = 0; id < state.vocab; id++) candidates_[id] = {static_cast<llama_token>(id), row[id], 0.0f};
        llama_token_data_array array{candidates_.data(), candidates_.size(), -1, false};
        llama_sampler_apply(chain, &array);
        if (static_cast<size_t>(array.selected) >= array.size) return LLAMA_TOKEN_NULL;
        // A later stage may have masked the token without selecting another.
        const llama_token_data &selected = array.data[array.selected];
        return selected.logit > -INFINITY ? selected.id : LLAMA_TOKEN_NULL;
    }

private:
    static constexpr const char *NAME = "composimplex";
    // A support up to this size is written best first. Sorting a larger one would cost more than
    // solving it.
    static constexpr size_t MOST_SORTED = 1024;

    explicit LlamaSampler(State initial) : state(std::move(initial)) {}

    // Filled by name, so that the slots of other builds stay null.
    static llama_sampler_i *table() {
        static llama_sampler_i filled = [] {
            llama_sampler_i slots{};
            slots.name = [](const llama_sampler *) { return NAME; };
            slots.accept = [](llama_sampler *self, llama_token token) { of(self).accept(token); };
            slots.apply = [](llama_sampler *self, llama_token_data_array *array) { of(self).apply(*array); };
            slots.reset = [](llama_sampler *self) { of(self).reset(); };
            slots.clone = [](const llama_sampler *self) { return create(of(self).state); };
            slots.free = [](llama_sampler *self) { delete static_cast<LlamaSampler *>(self->ctx); };
            return slots;
        }();
        return &filled;
    }

    void reset() {
        state.seed = state.given_seed == LLAMA_DEFAULT_SEED ? std::random_device()() : state.given_seed;
        state.draws = 0;
        state.history.clear();
        state.outcome = {};
    }

    // llama_sampler_sample accepts whatever was selected, a failure too.
    void accept(llama_token token) {
        if (token != LLAMA_TOKEN_NULL) state.history.push_back(token);
    }

    void apply(llama_token_data_array &array) {
        if (array.size == 0) {
            state.outcome = Error(CSX_EMPTY_SUPPORT, "there are no candidates");
            array.selected = -1;
            return;
        }
        Logits logits = read(array);
        Outputs outputs = Outputs().sparse(MOST_SORTED);
        llama_token token = draw(logits, was_wide_ ? Outputs(outputs).overwrite() : outputs);
        bool is_wide = token != LLAMA_TOKEN_NULL && batch_.results()[0].sparse_count > MOST_SORTED;
        if (is_wide && !was_wide_) {
            state.draws--;
            token = draw(logits, outputs.overwrite());
        }
        was_wide_ = is_wide;
        if (token == LLAMA_TOKEN_NULL) {
            // With no other candidate left, no later stage can pick a real token.
            array.data[0] = {LLAMA_TOKEN_NULL, 0.0f, 1.0f};
            array.size = 1;
            array.sorted = true;
        } else if (is_wide) {
            write_in_order(array);
        } else {
            write_sorted(array);
        }
        auto is_drawn = [token](const llama_token_data &candidate) { return candidate.id == token; };
        array.selected = std::find_if(array.data, array.data + array.size, is_drawn) - array.data;
    }

    // The whole vocabulary in order goes as a dense row, which spares the library a scatter.
    Logits read(const llama_token_data_array &array) {
        logits_.resize(array.size);
        bool in_order = copy_logits(array.data, array.size, logits_.data());
        if (in_order && array.size == state.vocab) return logits_;
        ids_.resize(array.size);
        for (size_t index = 0; index < array.size; index++) ids_[index] = array.data[index].id;
        return Logits(logits_).vocab(state.vocab).candidates(ids_);
    }

    void write_sorted(llama_token_data_array &array) const {
        array.size = 0;
        for (auto [id, prob] : batch_.sparse(0)) array.data[array.size++] = {id, std::log(prob), prob};
        array.sorted = true;
    }

    void write_in_order(llama_token_data_array &array) const {
        size_t kept = 0;
        for (size_t index = 0; index < logits_.size(); index++) {
            float log_prob = logits_[index];
            if (log_prob > -INFINITY) array.data[kept++] = {array.data[index].id, log_prob, std::exp(log_prob)};
        }
        array.size = kept;
        array.sorted = false;
    }

    // Only a wide support needs the whole row written, and the last row is the best guess at the next.
    bool was_wide_ = false;
    Batch batch_;
    std::vector<float> logits_;
    std::vector<int32_t> ids_;
    std::vector<llama_token_data> candidates_;
};

}  // namespace detail

namespace llama {

// Makes a sampler, to add to a chain or to free with llama_sampler_free. `vocab` is
// llama_vocab_n_tokens(), and the seed LLAMA_DEFAULT_SEED means a random one.
//
// Applying it leaves the tokens that have mass, with `logit` = ln q and `p` = q, and selects one.
// A row that fails leaves the single candidate LLAMA_TOKEN_NULL; outcome() says why.
inline llama_sampler *sampler_init(const Decoder &decoder, int32_t vocab, uint32_t seed) {
    llama_sampler *sampler = detail::LlamaSampler::create({decoder, static_cast<size_t>(vocab), seed});
    llama_sampler_reset(sampler);
    return sampler;
}

// How the latest row went, for one of these samplers or for a chain that holds any.
inline Result<void> outcome(llama_sampler *sampler) {
    auto *failed = detail::LlamaSampler::find(sampler, [](const auto &state) { return !state.outcome; });
    return failed ? failed->state.outcome : Result<void>();
}

// Draws from output `index` of the context, as llama_sampler_sample does, but accepts the token only
// if the row succeeds. A sampler from sampler_init() reads the logits where they lie. A chain that
// holds one goes through the candidate array.
inline Result<llama_token> sample(llama_sampler *sampler, llama_context *context, int32_t index) {
    auto vocab = static_cast<size_t>(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
    auto *ours = detail::LlamaSampler::find(sampler, [vocab](const auto &state) { return state.vocab == vocab; });
    if (!ours) return detail::bad_argument("there is no composimplex sampler for this model's vocabulary");
    const float *row = llama_get_logits_ith(context, index);
    if (!row) return detail::bad_argument("output " + std::to_string(index) + " has no logits");
    // After a backend sampler, the row may hold only the candidates that it kept.
    if (llama_get_sampled_logits_ith(context, index) || llama_get_sampled_token_ith(context, index) >= 0) {
        return detail::bad_argument("a backend sampler has taken output " + std::to_string(index));
    }

    bool alone = detail::LlamaSampler::is_ours(sampler);
    llama_token token = alone ? ours->draw(Span(row, vocab), {}) : ours->draw_through(sampler, row);
    if (auto solved = outcome(sampler); !solved) return solved.error();
    if (token == LLAMA_TOKEN_NULL) return Error(CSX_EMPTY_SUPPORT, "the chain ended with no token selected");
    llama_sampler_accept(sampler, token);
    return token;
}

}  // namespace llama
}  // namespace composimplex
