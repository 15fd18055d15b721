// One sequence's seed, step, history and state.
#pragma once

#include "decoder.hpp"
#include "logits.hpp"
#include "outputs.hpp"

namespace composimplex {

// What tokens are that a sampler did not draw: its prompt, or output that the host forced.
enum class Role { prompt = CSX_ROLE_PROMPT, output = CSX_ROLE_OUTPUT };

// How a draft went: its first `accepted` tokens stand, and `token` follows them.
struct Verdict {
    size_t accepted;
    int32_t token;
};

// It keeps its decoder alive. For other input types and more outputs, add it to a Batch.
class Sampler {
public:
    static Result<Sampler> create(const Decoder &decoder, uint64_t seed) {
        return make(csx_sampler_new, decoder.get(), seed);
    }

    // Member `index` of a group of `count` that share a seed and a prompt, and spread their draws.
    static Result<Sampler> spread(const Decoder &decoder, uint64_t seed, size_t index, size_t count) {
        return make(csx_sampler_new_spread, decoder.get(), seed, index, count);
    }

    // Goes on from what save() gave, with the decoder that it had.
    static Result<Sampler> load(const Decoder &decoder, Span<const uint8_t> saved) {
        return make(csx_sampler_load, decoder.get(), saved.data(), saved.size());
    }

    Result<Sampler> clone() const { return make(csx_sampler_clone, get()); }

    // All of the sampler but its decoder, as portable bytes.
    Result<std::vector<uint8_t>> save() const { return detail::filled<std::vector<uint8_t>>(csx_sampler_save, get()); }

    // Chooses the next token and accepts it. `mask` is a grammar mask, if not empty.
    Result<int32_t> next(Span<const float> row, Span<const uint32_t> mask = {}) {
        return choose(csx_sampler_next, handle_.get(), row, mask);
    }

    // Chooses the next token without accepting it.
    Result<int32_t> sample(Span<const float> row, Span<const uint32_t> mask = {}) const {
        return choose(csx_sampler_sample, get(), row, mask);
    }

    Result<void> accept(int32_t token) { return detail::call(csx_sampler_accept, handle_.get(), token); }

    // Accepts each token in turn, or none if one is refused.
    Result<void> accept_all(Span<const int32_t> tokens) {
        return detail::call(csx_sampler_accept_all, handle_.get(), tokens.data(), tokens.size(), uint32_t{0});
    }

    // Accepts the token that a GpuPlan chose for this step, as next() would have. A row that failed gives
    // its status, and changes nothing.
    Result<void> accept_gpu(const csx_gpu_result &result) {
        return detail::call(csx_sampler_accept_gpu, handle_.get(), &result);
    }

    // Adds tokens that the sampler did not draw, all or none.
    Result<void> extend(Span<const int32_t> tokens, Role role) {
        return detail::call(csx_sampler_extend, handle_.get(), tokens.data(), tokens.size(), static_cast<int32_t>(role));
    }

    // Verifies drafted tokens by match, and accepts what stands. `target` has a row more than the draft
    // has tokens. A failure changes nothing. A Verification adds outputs, end tokens and a grammar.
    Result<Verdict> verify(const Logits &target, Span<const int32_t> draft) {
        return verify(target, draft, nullptr, Form::log_prob);
    }

    // The same by rejection, which accepts more. `distributions` has a row for each drafted token: what
    // it was really drawn from.
    Result<Verdict> verify(const Logits &target, Span<const int32_t> draft, const Logits &distributions,
                           Form form = Form::log_prob) {
        auto drawn_from = distributions.to_c();
        if (!drawn_from) return drawn_from.error();
        return verify(target, draft, draft.empty() && drawn_from->rows == 0 ? nullptr : &drawn_from.value(), form);
    }

    // A grammar mask that gives this step the q of the full mask, found by testing the best tokens first.
    // `test` sets allowed[i] to 1 if tokens[i] is allowed; what it throws is thrown again here. A mask
    // on `row` is one that is known already.
    using TokenTest = std::function<void(Span<const int32_t> tokens, Span<uint8_t> allowed)>;
    Result<std::vector<uint32_t>> find_mask(const Logits &row, const TokenTest &test) const {
        auto input = row.to_c();
        if (!input) return input.error();
        if (!test || input->vocab > input->width) return detail::bad_argument("find_mask needs a test and a dense row");
        std::vector<uint32_t> mask((input->vocab + 31) / 32);
        Testing testing{test};
        auto found = detail::call(csx_sampler_find_mask, get(), &input.value(), Testing::run, &testing, mask.data());
        testing.barrier.rethrow();
        if (!found) return found.error();
        return mask;
    }

    // Takes back the last `count` tokens, and is then what it was before it took them.
    Result<void> undo(size_t count) { return detail::call(csx_sampler_undo, handle_.get(), count); }

    // Drops `count` tokens of the history from `start` on, as a context shift does. The step and the state stay.
    Result<void> forget(size_t start, size_t count) { return detail::call(csx_sampler_forget, handle_.get(), start, count); }

    // Decodes with `decoder` from here on.
    Result<void> set_decoder(const Decoder &decoder) { return detail::call(csx_sampler_set_decoder, handle_.get(), decoder.get()); }

    // Discards the latest draw, and takes fresh random numbers from here on.
    void redraw() noexcept { csx_sampler_redraw(handle_.get()); }
    void set_step(uint64_t step) noexcept { csx_sampler_set_step(handle_.get(), step); }
    void reset() noexcept { csx_sampler_reset(handle_.get()); }
    void set_seed(uint64_t seed) noexcept { csx_sampler_set_seed(handle_.get(), seed); }

    // Its length, its prompt's length, its step and its seed.
    Result<csx_sampler_info> describe() const { return detail::filled_struct<csx_sampler_info>(csx_sampler_describe, get()); }

    // The history, from `start` on.
    Result<std::vector<int32_t>> tokens(size_t start = 0) const {
        auto info = describe();
        if (!info) return info.error();
        std::vector<int32_t> history(info->length - (std::min)(start, info->length));
        if (auto read = detail::call(csx_sampler_tokens, get(), start, history.size(), history.data()); !read) return read.error();
        return history;
    }

    const csx_sampler *get() const noexcept { return handle_.get(); }

private:
    friend class Batch;
    friend class Verification;

    struct Testing {
        const TokenTest &test;
        detail::ExceptionBarrier barrier{};

        static int32_t run(void *user_data, const int32_t *tokens, size_t count, uint8_t *allowed) noexcept {
            Testing &self = *static_cast<Testing *>(user_data);
            return self.barrier.run([&] {
                self.test({tokens, count}, {allowed, count});
                return 0;
            });
        }
    };

    explicit Sampler(csx_sampler *handle) : handle_(handle) {}

    Result<Verdict> verify(const Logits &target, Span<const int32_t> tokens, const csx_input *distributions, Form form) {
        auto rows = target.to_c();
        if (!rows) return rows.error();
        csx_draft draft{};
        draft.struct_size = sizeof draft;
        draft.tokens = tokens.data();
        draft.count = tokens.size();
        draft.distributions = distributions;
        draft.form = static_cast<int32_t>(form);
        Verdict verdict{};
        auto done = detail::call(csx_sampler_verify, handle_.get(), &rows.value(), &draft, &verdict.accepted, &verdict.token);
        if (!done) return done.error();
        return verdict;
    }

    template <class Function, class... Arguments>
    static Result<Sampler> make(Function function, Arguments... arguments) {
        csx_sampler *handle;
        auto made = detail::call(function, arguments..., &handle);
        if (!made) return made.error();
        return Sampler(handle);
    }

    template <class Function, class Handle>
    static Result<int32_t> choose(Function function, Handle *handle, Span<const float> row, Span<const uint32_t> mask) {
        if (!mask.empty() && mask.size() < (row.size() + 31) / 32) {
            return detail::bad_argument("the mask is too short for the row");
        }
        int32_t token;
        auto done = detail::call(function, handle, row.data(), row.size(), mask.empty() ? nullptr : mask.data(), &token);
        if (!done) return done.error();
        return token;
    }

    std::unique_ptr<csx_sampler, detail::Free<csx_sampler_free>> handle_;
};

}  // namespace composimplex
