// What stands behind our llama_sampler, and how a chain that holds one is run. Nothing here is public.
#pragma once

#include <cstring>

#include "llama_candidates.hpp"
#include "llama_sequence.hpp"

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

class LlamaSampler {
public:
    static llama_sampler *create(const Decoder &decoder, size_t vocab, uint32_t seed, std::optional<SpreadMember> member) {
        // A vocabulary that is refused here fails every row too.
        auto needs = decoder.needs(vocab);
        uint32_t flags = needs ? needs->flags : 0;
        LlamaSequence sequence(decoder, (flags & CSX_NEEDS_SAMPLER) != 0, seed, member);
        return llama_sampler_init(table(), new LlamaSampler(sequence, vocab, (flags & CSX_NEEDS_CHOICE) != 0));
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
        return find(sampler, [vocab](const LlamaSampler &stage) { return stage.vocab_ == vocab; });
    }

    size_t vocab() const { return vocab_; }
    const Result<void> &outcome() const { return outcome_; }
    uint32_t seed() const { return sequence_.seed(); }
    bool takes_mode() const { return takes_mode_; }
    bool is_spread() const { return sequence_.is_spread(); }
    // The results of draw() and repeat_draw().
    const Batch &batch() const { return batch_; }
    // Whether the latest draw came from draw(), and nothing has been accepted since.
    bool can_repeat_draw() const { return can_repeat_draw_; }

    // Reads the row where it lies. The caller must accept the token, unless it has called keep().
    Result<llama_token> draw(const ContextRow &row, const Outputs &outputs) {
        outcome_ = sequence_.draw(batch_, row.logits(), outputs);
        can_repeat_draw_ = static_cast<bool>(outcome_);
        if (!outcome_) return outcome_.error();
        return batch_.results()[0].token;
    }

    Result<void> repeat_draw(const ContextRow &row, const Outputs &outputs) {
        return sequence_.repeat_draw(batch_, row.logits(), outputs);
    }

    // Lets the host accept another token of this row, which state needs the row for.
    void keep(const ContextRow &row) {
        if (sequence_.keeps_state()) row_.read(row);
    }

    Result<std::vector<uint32_t>> find_mask(const ContextRow &row, const Sampler::TokenTest &test) {
        return sequence_.find_mask(row.logits(), test);
    }

    // Runs a chain that holds this sampler. It goes a stage at a time and follows the drawn token by
    // its id, because a filter moves candidates and leaves `selected` as it was.
    Result<llama_token> draw_through(llama_sampler *chain, const float *row) {
        candidates_.resize(vocab_);
        for (size_t id = 0; id < vocab_; id++) candidates_[id] = {static_cast<llama_token>(id), row[id], 0.0f};
        llama_token_data_array array{candidates_.data(), candidates_.size(), -1, false};
        Draw latest;
        for_each_stage(chain, [&](llama_sampler *stage) {
            if (!stage || !stage->iface->apply) return true;
            if (latest.ours && !latest.is_followed) left_.assign(array.data, array.data + array.size);
            latest.is_followed = true;
            array.selected = -1;
            llama_sampler_apply(stage, &array);
            LlamaSampler *ours = as_ours(stage);
            bool selected = static_cast<size_t>(array.selected) < array.size;
            if (ours || selected) {
                latest.overrules_spread |= latest.ours && latest.ours->sequence_.is_spread();
                latest.token = selected ? array.data[array.selected].id : LLAMA_TOKEN_NULL;
                latest.ours = ours;
                latest.is_followed = false;
            }
            return !ours || static_cast<bool>(ours->outcome_);
        });
        return settle(latest, array);
    }

private:
    static constexpr const char *NAME = "composimplex";
    // A support up to this size is written best first. Sorting a larger one would cost more than
    // solving it.
    static constexpr size_t MOST_SORTED = 1024;

    // The latest draw in a chain.
    struct Draw {
        llama_token token = LLAMA_TOKEN_NULL;
        LlamaSampler *ours = nullptr;  // null if another kind of stage drew it
        bool is_followed = false;
        bool overrules_spread = false;
    };

    LlamaSampler(const LlamaSequence &sequence, size_t vocab, bool takes_mode)
        : sequence_(sequence), vocab_(vocab), takes_mode_(takes_mode), row_(vocab) {}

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
        auto *copy = new LlamaSampler(sequence_, vocab_, takes_mode_);
        copy->outcome_ = outcome_;
        if (sequence_.keeps_state()) copy->row_ = row_;
        return copy;
    }

    void reset() {
        sequence_.reset();
        outcome_ = {};
        can_repeat_draw_ = false;
    }

    // llama_sampler_sample accepts whatever was selected, a failure too.
    void accept(llama_token token) {
        can_repeat_draw_ = false;
        if (token != LLAMA_TOKEN_NULL) sequence_.accept(token, batch_, row_.logits());
    }

    void apply(llama_token_data_array &array) {
        can_repeat_draw_ = false;
        if (array.size == 0) {
            outcome_ = Error(CSX_EMPTY_SUPPORT, "there are no candidates");
            array.selected = -1;
            return;
        }
        row_.read(array);
        Outputs listed = Outputs().sparse(takes_mode_ ? 0 : MOST_SORTED);
        auto whole = [&] {
            log_probs_.resize(array.size);
            return Outputs(listed).write_to(log_probs_);
        };
        outcome_ = sequence_.draw(batch_, row_.logits(), was_wide_ ? whole() : listed);
        bool is_wide = outcome_ && !takes_mode_ && batch_.results()[0].sparse_count > MOST_SORTED;
        if (is_wide && !was_wide_) outcome_ = sequence_.repeat_draw(batch_, row_.logits(), whole());
        was_wide_ = is_wide;

        llama_token token = outcome_ ? batch_.results()[0].token : LLAMA_TOKEN_NULL;
        if (!outcome_ || takes_mode_) {
            // With no other candidate left, neither a later stage nor a draft's verifier can pick one.
            leave_only(array, token);
        } else if (is_wide) {
            leave_in_order(array, log_probs_);
        } else {
            leave_sorted(array, batch_.sparse(0));
        }
        array.selected = static_cast<int64_t>(place_of(array, token));
    }

    // The chain's token, given its latest draw and the candidates at its end.
    Result<llama_token> settle(const Draw &latest, const llama_token_data_array &array) {
        if (latest.ours && !latest.ours->outcome_) return latest.ours->outcome_.error();
        auto is_same = [](const llama_token_data &a, const llama_token_data &b) { return a.id == b.id && a.logit == b.logit; };
        bool is_stale = latest.ours && latest.is_followed &&
                        !std::equal(left_.begin(), left_.end(), array.data, array.data + array.size, is_same);
        if (latest.overrules_spread || (is_stale && latest.ours->sequence_.is_spread())) {
            return bad_argument("a later stage undoes the spread draw: put the spread sampler last in the chain");
        }
        if (is_stale && array.size > 0) {
            // What a `dist` stage at the end would do.
            CandidateRow remaining(vocab_);
            remaining.read(array);
            auto token = latest.ours->sequence_.draw_plainly(batch_, remaining.logits());
            if (token.status() != CSX_EMPTY_SUPPORT) return token;
        } else if (size_t place = place_of(array, latest.token); place < array.size && array.data[place].logit > -INFINITY) {
            return latest.token;
        }
        return Error(CSX_EMPTY_SUPPORT, "the chain ended with no token selected");
    }

    LlamaSequence sequence_;
    size_t vocab_;
    bool takes_mode_;
    Result<void> outcome_;
    bool can_repeat_draw_ = false;

    Batch batch_;
    CandidateRow row_;
    // Only a wide support needs the whole row written, and the last row is the best guess at the next.
    bool was_wide_ = false;
    std::vector<float> log_probs_;
    // For draw_through(): the array, and what our sampler left in it.
    std::vector<llama_token_data> candidates_, left_;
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
