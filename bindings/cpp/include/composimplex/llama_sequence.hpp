// One sequence under llama.cpp's habits. Nothing here is public.
//
// A host accepts its prompt, and then draws and accepts. But it may draw again without accepting (after
// a grammar rejects a token), accept another token than the one drawn (when it verifies a draft), or
// accept with no draw at all (forced text).
#pragma once

#include <llama.h>

#include <random>

#include "batch.hpp"

namespace composimplex::detail {

struct SpreadMember {
    size_t index, count;
};

class LlamaSequence {
public:
    LlamaSequence(Decoder decoder, bool keeps_state, uint32_t seed, std::optional<SpreadMember> member)
        : decoder_(std::move(decoder)), keeps_state_(keeps_state || member), given_seed_(seed), member_(member) {
        reset();
    }

    bool keeps_state() const { return keeps_state_; }
    bool is_spread() const { return member_.has_value(); }
    uint32_t seed() const { return static_cast<uint32_t>(seed_); }

    void reset() {
        seed_ = given_seed_ == LLAMA_DEFAULT_SEED ? std::random_device()() : given_seed_;
        draws_ = 0;
        history_.clear();
        handed_over_ = 0;
        prompt_length_.reset();
        sampler_.held.reset();
        drawn_ = LLAMA_TOKEN_NULL;
    }

    // Draws with a fresh random number. `batch` has the results.
    Result<void> draw(Batch &batch, const Logits &row, const Outputs &outputs) {
        if (!prompt_length_) prompt_length_ = history_.size();
        if (keeps_state_) {
            if (auto ready = catch_up(); !ready) return ready;
            if (drawn_ != LLAMA_TOKEN_NULL) discard_draw();
        }
        draws_++;
        auto solved = repeat_draw(batch, row, outputs);
        if (!solved) draws_--;
        return solved;
    }

    // The latest draw again, for other outputs.
    Result<void> repeat_draw(Batch &batch, const Logits &row, Outputs outputs) {
        if (keeps_state_) {
            batch.clear().add(*sampler_.held);
        } else {
            batch.clear().add(decoder_, seed_, draws_ - 1, history_, prompt_length_);
        }
        auto solved = batch.run(row, outputs.token());
        if (solved && keeps_state_) drawn_ = batch.results()[0].token;
        return solved;
    }

    Result<std::vector<uint32_t>> find_mask(const Logits &row, const Sampler::TokenTest &test) {
        if (!prompt_length_) prompt_length_ = history_.size();
        if (auto ready = catch_up(); !ready) return ready.error();
        return sampler_.held->find_mask(row, test);
    }

    // Draws from the softmax of `row`, with a random number that nothing else uses.
    Result<llama_token> draw_plainly(Batch &batch, const Logits &row) {
        static const Decoder softmax = Decoder::create("{}").value();
        auto solved = batch.clear().add(softmax, ~seed_, draws_).run(row, Outputs().token());
        if (!solved) return solved.error();
        return batch.results()[0].token;
    }

    // `latest_row` is that of the latest draw. It is read only if the host took another token from it.
    void accept(llama_token token, Batch &batch, const Logits &latest_row) {
        history_.push_back(token);
        if (drawn_ == LLAMA_TOKEN_NULL) return;
        // If this fails, catch_up() meets the token again and reports it.
        Result<void> taken;
        if (token == drawn_) {
            taken = sampler_.held->accept(token);
        } else {
            // Mirostat would drift if only the tokens that match its own draw moved it.
            discard_draw();
            batch.clear().add_advancing(*sampler_.held).given_tokens({&history_.back(), 1});
            taken = batch.run(latest_row, Outputs().token());
        }
        if (taken) history_.clear();
        drawn_ = LLAMA_TOKEN_NULL;
    }

private:
    // Copies as llama_sampler_clone needs.
    struct OwnSampler {
        std::optional<Sampler> held;

        OwnSampler() = default;
        OwnSampler(const OwnSampler &other) {
            if (other.held) held = other.held->clone().value();
        }
        OwnSampler &operator=(const OwnSampler &) = delete;
    };

    // Hands the sampler the tokens that came with no draw of its own.
    Result<void> catch_up() {
        if (!sampler_.held) {
            auto made = member_ ? Sampler::spread(decoder_, seed_, member_->index, member_->count)
                                : Sampler::create(decoder_, seed_);
            if (!made) return made.error();
            if (auto prompted = made->extend({history_.data(), *prompt_length_}, Role::prompt); !prompted) return prompted;
            sampler_.held = std::move(made).value();
            handed_over_ = *prompt_length_;
        }
        if (handed_over_ < history_.size()) {
            Span<const int32_t> forced(history_.data() + handed_over_, history_.size() - handed_over_);
            if (auto taken = sampler_.held->extend(forced, Role::output); !taken) return taken;
        }
        if (keeps_state_) history_.clear();
        handed_over_ = history_.size();
        return {};
    }

    // The host has seen where the random number fell, so using it again would bias the next draw.
    // llama.cpp's seeds have 32 bits, so this one is nobody else's.
    void discard_draw() {
        sampler_.held->set_seed(seed_ + (draws_ << 32));
        drawn_ = LLAMA_TOKEN_NULL;
    }

    Decoder decoder_;
    bool keeps_state_;
    uint32_t given_seed_;
    std::optional<SpreadMember> member_;

    uint64_t seed_ = 0;
    // Without state, this is the step: like llama.cpp's generator, it counts draws and not accepted tokens.
    uint64_t draws_ = 0;
    // With state, it holds only the tokens that the sampler has yet to get.
    std::vector<int32_t> history_;
    std::optional<size_t> prompt_length_;
    // Without state, only find_mask() makes the sampler, and it has this many of the history's tokens.
    OwnSampler sampler_;
    size_t handed_over_ = 0;
    // With state, the draw that waits to be accepted.
    llama_token drawn_ = LLAMA_TOKEN_NULL;
};

}  // namespace composimplex::detail
