// What stands behind our llama_sampler. Nothing here is public.
//
// A Sampler holds the sequence. A host accepts its prompt, and then draws and accepts. But it may draw again
// without accepting (after a grammar rejects a token), accept another token than the one drawn (when it
// verifies a draft), or accept with no draw at all (forced text). Which random numbers each of those takes
// is released, since a seed keeps its text.
#pragma once

#include <array>
#include <cstring>
#include <random>

#include "llama_candidates.hpp"

namespace composimplex::detail {

inline bool is_named(const llama_sampler *sampler, const char *name) {
    return sampler && sampler->iface->name && std::strcmp(llama_sampler_name(sampler), name) == 0;
}

// Visits `sampler`, or the stages of a chain and of chains within it, until `visit` returns false.
template <class Visit>
bool for_each_stage(llama_sampler *sampler, const Visit &visit) {
    if (!is_named(sampler, "chain")) return visit(sampler);
    for (int32_t index = 0; index < llama_sampler_chain_n(sampler); index++) {
        if (!for_each_stage(llama_sampler_chain_get(sampler, index), visit)) return false;
    }
    return true;
}

struct SpreadMember {
    size_t index, count;
};

class LlamaSampler {
public:
    static Result<llama_sampler *> create(const Decoder &decoder, size_t vocab, uint32_t seed, std::optional<SpreadMember> member) {
        auto sequence = member ? Sampler::spread(decoder, seed, member->index, member->count) : Sampler::create(decoder, seed);
        if (!sequence) return sequence.error();
        // A vocabulary that is refused here fails every row too.
        auto needs = decoder.needs(vocab);
        Fixed fixed{vocab, seed, needs ? needs->flags : 0, member.has_value()};
        auto *made = new LlamaSampler(fixed, std::move(sequence).value());
        made->reset();
        return llama_sampler_init(table(), made);
    }

    // Null for another kind of sampler. It goes by name, since each shared library may have its own
    // copy of the table.
    static LlamaSampler *as_ours(const llama_sampler *sampler) { return is_named(sampler, NAME) ? &of(sampler) : nullptr; }

    // The first of these samplers, in `sampler` or in chains within it, that meets the condition.
    template <class Condition>
    static LlamaSampler *find(llama_sampler *sampler, Condition condition) {
        LlamaSampler *ours = nullptr;
        bool none = for_each_stage(sampler, [&](llama_sampler *stage) {
            ours = as_ours(stage);
            return !(ours && condition(*ours));
        });
        return none ? nullptr : ours;
    }

    // The first of them that was made for this context's vocabulary.
    static LlamaSampler *find_for(llama_sampler *sampler, const llama_context *context) {
        auto vocab = static_cast<size_t>(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
        return find(sampler, [vocab](const LlamaSampler &stage) { return stage.vocab() == vocab; });
    }

    size_t vocab() const { return fixed_.vocab; }
    const Result<void> &outcome() const { return outcome_; }
    uint32_t seed() const { return progress_.seed; }
    bool is_spread() const { return fixed_.is_spread; }
    // Whether nothing may draw again from q: the token is its mode, or comes from Gumbel noise.
    bool owns_choice() const { return (fixed_.needs & CSX_NEEDS_CHOICE) != 0; }
    bool takes_mode() const { return owns_choice() && (fixed_.needs & CSX_NEEDS_SEED) == 0; }
    // The results of draw() and repeat_draw().
    const Batch &batch() const { return batch_; }
    // Whether the latest draw came from draw(), and nothing has been accepted since.
    bool can_repeat_draw() const { return can_repeat_draw_; }
    // For draw_through(): the array, and what one of our samplers left in it.
    std::array<std::vector<llama_token_data>, 2> &chain_buffers() { return chain_buffers_; }

    // Reads the row where it lies. The caller must accept the token, unless it has called keep().
    Result<llama_token> draw(const ContextRow &row, const Outputs &outputs) {
        outcome_ = draw_afresh(row.logits(), outputs);
        can_repeat_draw_ = static_cast<bool>(outcome_);
        if (!outcome_) return outcome_.error();
        return progress_.drawn;
    }

    // The latest draw again, for other outputs.
    Result<void> repeat_draw(const Logits &row, Outputs outputs) {
        return batch_.clear().add(sequence_).run(row, outputs.token_alone());
    }

    // Lets the host accept another token of this row, which state needs the row for.
    void keep(const ContextRow &row) {
        if (keeps_state()) row_.read(row);
    }

    Result<std::vector<uint32_t>> find_mask(const ContextRow &row, const Sampler::TokenTest &test) const {
        return sequence_.find_mask(row.logits(), test);
    }

    // What a `dist` stage would draw from these candidates, with a random number that nothing else uses.
    Result<llama_token> draw_plainly(const llama_token_data_array &array) {
        static const Decoder softmax = Decoder::create("{}").value();
        CandidateRow row(vocab());
        row.read(array);
        auto solved = batch_.clear().add(softmax, ~uint64_t{seed()}, progress_.draws).run(row.logits(), Outputs().token_alone());
        if (!solved) return solved.error();
        return batch_.results()[0].token;
    }

private:
    static constexpr const char *NAME = "composimplex";
    // A support up to this size is written best first. Sorting a larger one would cost more than
    // solving it.
    static constexpr size_t MOST_SORTED = 1024;

    struct Fixed {
        size_t vocab;
        uint32_t given_seed;
        uint32_t needs;  // CSX_NEEDS_ flags
        bool is_spread;
    };

    // What has happened since the latest reset.
    struct Progress {
        uint32_t seed = 0;
        uint64_t draws = 0;
        // The draw that waits to be accepted.
        llama_token drawn = LLAMA_TOKEN_NULL;
        // Accepting cannot report a failure, so every later row does.
        Result<void> accepted{};
    };

    LlamaSampler(const Fixed &fixed, Sampler sequence) : fixed_(fixed), sequence_(std::move(sequence)), row_(fixed.vocab) {}

    bool keeps_state() const { return fixed_.is_spread || (fixed_.needs & CSX_NEEDS_SAMPLER) != 0; }

    static LlamaSampler &of(const llama_sampler *sampler) { return *static_cast<LlamaSampler *>(sampler->ctx); }

    // Filled by name, so that the slots of other builds stay null.
    static llama_sampler_i *table() {
        static llama_sampler_i filled = [] {
            llama_sampler_i slots{};
            slots.name = [](const llama_sampler *) { return NAME; };
            slots.accept = [](llama_sampler *self, llama_token token) { of(self).accept(token); };
            slots.apply = [](llama_sampler *self, llama_token_data_array *array) { of(self).apply(*array); };
            slots.reset = [](llama_sampler *self) { of(self).reset(); };
            slots.clone = [](const llama_sampler *self) { return llama_sampler_init(table(), of(self).clone()); };
            slots.free = [](llama_sampler *self) { delete static_cast<LlamaSampler *>(self->ctx); };
            return slots;
        }();
        return &filled;
    }

    LlamaSampler *clone() const {
        auto *copy = new LlamaSampler(fixed_, sequence_.clone().value());
        copy->progress_ = progress_;
        copy->outcome_ = outcome_;
        if (keeps_state()) copy->row_ = row_;
        return copy;
    }

    void reset() {
        progress_ = {fixed_.given_seed == LLAMA_DEFAULT_SEED ? std::random_device()() : fixed_.given_seed};
        sequence_.set_seed(progress_.seed);
        sequence_.reset();
        outcome_ = {};
        can_repeat_draw_ = false;
    }

    Result<void> draw_afresh(const Logits &row, const Outputs &outputs) {
        if (!progress_.accepted) return progress_.accepted;
        // With no state, the step counts draws and not tokens, as llama.cpp's own generator does.
        if (!keeps_state()) sequence_.set_step(progress_.draws);
        if (keeps_state() && progress_.drawn != LLAMA_TOKEN_NULL) discard_draw();
        auto solved = repeat_draw(row, outputs);
        if (!solved) return solved;
        progress_.drawn = batch_.results()[0].token;
        progress_.draws++;
        return {};
    }

    // The host has seen where the random number fell, so using it again would bias the next draw.
    // llama.cpp's seeds have 32 bits, so this one is nobody else's.
    void discard_draw() {
        sequence_.set_seed(progress_.seed + (progress_.draws << 32));
        progress_.drawn = LLAMA_TOKEN_NULL;
    }

    // llama_sampler_sample accepts whatever was selected, a failure too.
    void accept(llama_token token) {
        can_repeat_draw_ = false;
        if (token == LLAMA_TOKEN_NULL || !progress_.accepted) return;
        bool is_accepted = false;
        if (token == progress_.drawn || progress_.draws == 0) {
            is_accepted = static_cast<bool>(sequence_.accept(token));
        } else if (keeps_state() && progress_.drawn != LLAMA_TOKEN_NULL) {
            // Mirostat would drift if only the tokens that match its own draw moved it.
            discard_draw();
            batch_.clear().add_advancing(sequence_).given_tokens({&token, 1});
            is_accepted = static_cast<bool>(batch_.run(row_.logits(), Outputs().token_alone()));
        }
        if (!is_accepted) progress_.accepted = sequence_.extend({&token, 1}, progress_.draws == 0 ? Role::prompt : Role::output);
        progress_.drawn = LLAMA_TOKEN_NULL;
    }

    void apply(llama_token_data_array &array) {
        can_repeat_draw_ = false;
        if (array.size == 0) {
            outcome_ = Error(CSX_EMPTY_SUPPORT, "there are no candidates");
            array.selected = -1;
            return;
        }
        row_.read(array);
        Outputs listed = Outputs().sparse(owns_choice() ? 0 : MOST_SORTED);
        auto whole = [&] {
            log_probs_.resize(array.size);
            return Outputs(listed).write_to(log_probs_);
        };
        outcome_ = draw_afresh(row_.logits(), was_wide_ ? whole() : listed);
        bool is_wide = outcome_ && !owns_choice() && batch_.results()[0].sparse_count > MOST_SORTED;
        if (is_wide && !was_wide_) outcome_ = repeat_draw(row_.logits(), whole());
        was_wide_ = is_wide;

        llama_token token = outcome_ ? batch_.results()[0].token : LLAMA_TOKEN_NULL;
        if (!outcome_ || owns_choice()) {
            // With no other candidate left, neither a later stage nor a draft's verifier can pick one.
            leave_only(array, token);
        } else if (is_wide) {
            leave_in_order(array, log_probs_);
        } else {
            leave_sorted(array, batch_.sparse(0));
        }
        array.selected = static_cast<int64_t>(place_of(array, token));
    }

    Fixed fixed_;
    Sampler sequence_;
    Progress progress_;
    Result<void> outcome_;
    bool can_repeat_draw_ = false;

    Batch batch_;
    CandidateRow row_;
    // Only a wide support needs the whole row written, and the last row is the best guess at the next.
    bool was_wide_ = false;
    std::vector<float> log_probs_;
    std::array<std::vector<llama_token_data>, 2> chain_buffers_;
};

// An output's whole row, for a call that takes one of our samplers alone.
inline Result<ContextRow> whole_row_for(llama_sampler *sampler, llama_context *context, int32_t index) {
    auto *ours = LlamaSampler::as_ours(sampler) ? LlamaSampler::find_for(sampler, context) : nullptr;
    if (!ours) return bad_argument("this needs a composimplex sampler for this model's vocabulary, and no chain");
    auto row = ContextRow::read(context, index, ours->vocab());
    if (row && !row->ids.empty()) return bad_argument("a backend sampler has taken output " + std::to_string(index));
    return row;
}

}  // namespace composimplex::detail
