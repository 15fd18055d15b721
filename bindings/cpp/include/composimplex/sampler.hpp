// One sequence's seed, step and history.
#pragma once

#include "decoder.hpp"

namespace composimplex {

// It keeps its decoder alive. For other input types and more outputs, add it to a Batch.
class Sampler {
public:
    static Result<Sampler> create(const Decoder &decoder, uint64_t seed) {
        return make(csx_sampler_new, decoder.get(), seed);
    }

    Result<Sampler> clone() const { return make(csx_sampler_clone, get()); }

    // Chooses the next token without accepting it. `mask` is a grammar mask, if not empty.
    Result<int32_t> sample(Span<const float> row, Span<const uint32_t> mask = {}) const {
        if (!mask.empty() && mask.size() < (row.size() + 31) / 32) {
            return detail::bad_argument("the mask is too short for the row");
        }
        int32_t token;
        auto done = detail::call(csx_sampler_sample, get(), row.data(), row.size(),
                                 mask.empty() ? nullptr : mask.data(), &token);
        if (!done) return done.error();
        return token;
    }

    Result<void> accept(int32_t token) { return detail::call(csx_sampler_accept, handle_.get(), token); }
    void reset() noexcept { csx_sampler_reset(handle_.get()); }
    void set_seed(uint64_t seed) noexcept { csx_sampler_set_seed(handle_.get(), seed); }

    const csx_sampler *get() const noexcept { return handle_.get(); }

private:
    explicit Sampler(csx_sampler *handle) : handle_(handle) {}

    template <class Function, class... Arguments>
    static Result<Sampler> make(Function function, Arguments... arguments) {
        csx_sampler *handle;
        auto made = detail::call(function, arguments..., &handle);
        if (!made) return made.error();
        return Sampler(handle);
    }

    std::unique_ptr<csx_sampler, detail::Free<csx_sampler_free>> handle_;
};

}  // namespace composimplex
