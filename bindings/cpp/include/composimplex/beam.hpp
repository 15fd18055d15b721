// Beam search. You run the model, and the library keeps the beams.
#pragma once

#include "decoder.hpp"
#include "logits.hpp"

namespace composimplex {

// The fields of csx_beam_options.
struct BeamOptions {
    size_t width = 0;
    size_t max_length = 0;
    std::vector<int32_t> end_tokens{};
    float length_penalty = 0;
    std::optional<Decoder> decoder{};
    std::vector<int32_t> prompt{};
    // Makes the search stochastic: its sequences are then distinct samples.
    std::optional<uint64_t> seed{};
};

struct Sequence {
    std::vector<int32_t> tokens;
    double log_prob;
    double score;
};

class BeamSearch {
public:
    static Result<BeamSearch> create(const BeamOptions &options) {
        csx_beam_options plain{};
        plain.struct_size = sizeof plain;
        plain.width = options.width;
        plain.max_length = options.max_length;
        plain.end_tokens = options.end_tokens.data();
        plain.end_token_count = options.end_tokens.size();
        plain.length_penalty = options.length_penalty;
        plain.decoder = options.decoder ? options.decoder->get() : nullptr;
        plain.prompt = options.prompt.data();
        plain.prompt_length = options.prompt.size();
        plain.seed = options.seed ? &*options.seed : nullptr;
        csx_beam *handle;
        auto made = detail::call(csx_beam_new, &plain, &handle);
        if (!made) return made.error();
        return BeamSearch(handle, options.width);
    }

    Result<BeamSearch> clone() const {
        csx_beam *handle;
        if (auto made = detail::call(csx_beam_clone, get(), &handle); !made) return made.error();
        return BeamSearch(handle, width_);
    }

    // Takes a row for each live beam, starting with one. Returns the new live beams, best first:
    // none once the search is over.
    Result<std::vector<csx_extension>> step(const Logits &logits) {
        auto input = logits.to_c();
        if (!input) return input.error();
        std::vector<csx_extension> beams(width_);
        size_t live;
        auto done = detail::call(csx_beam_step, handle_.get(), &input.value(), beams.data(), width_, &live);
        if (!done) return done.error();
        beams.resize(live);
        return beams;
    }

    // Best first, or in the order sampled.
    Result<std::vector<Sequence>> finished() const {
        std::vector<Sequence> sequences(csx_beam_finished_count(get()));
        for (size_t rank = 0; rank < sequences.size(); rank++) {
            Sequence &sequence = sequences[rank];
            size_t length = 0;
            auto read = [&](int32_t *tokens) {
                return detail::call(csx_beam_finished, get(), rank, tokens, length, &length, &sequence.log_prob,
                                    &sequence.score);
            };
            if (auto measured = read(nullptr); !measured) return measured.error();
            sequence.tokens.resize(length);
            if (auto copied = read(sequence.tokens.data()); !copied) return copied.error();
        }
        return sequences;
    }

    const csx_beam *get() const noexcept { return handle_.get(); }

private:
    BeamSearch(csx_beam *handle, size_t width) : handle_(handle), width_(width) {}

    std::unique_ptr<csx_beam, detail::Free<csx_beam_free>> handle_;
    size_t width_;
};

}  // namespace composimplex
