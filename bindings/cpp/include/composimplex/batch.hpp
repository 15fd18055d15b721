// Many rows, any input and any outputs.
#pragma once

#include <algorithm>

#include "results.hpp"
#include "sampler.hpp"

namespace composimplex {

// Add a decoder for each row, or a sampler for each row, and run. What is added is borrowed until
// clear(). A Batch keeps its buffers, so reusing one allocates nothing. After a run, results(), sparse() and
// alternatives() have each row's outputs.
class Batch : public detail::Results {
public:
    // A row with no history. If no row of the batch has one, a decoder that reads it fails its row.
    Batch &add(const Decoder &decoder, uint64_t seed = 0, uint64_t step = 0) {
        bool had_history = has_history_;
        add(decoder, seed, step, {});
        has_history_ = had_history;
        return *this;
    }
    // `history` may be empty. `prompt_length` says how many of its first tokens are prompt. Give that for all
    // rows that have a history, or for none.
    Batch &add(const Decoder &decoder, uint64_t seed, uint64_t step, Span<const int32_t> history,
               std::optional<size_t> prompt_length = {}) {
        has_history_ = true;
        decoders_.push_back(decoder.get());
        seeds_.push_back(seed);
        steps_.push_back(step);
        histories_.push_back(history.data());
        history_lengths_.push_back(history.size());
        prompt_lengths_.push_back(prompt_length.value_or(0));
        has_prompt_length_ |= prompt_length.has_value();
        lacks_prompt_length_ |= !prompt_length && !history.empty();
        return *this;
    }
    Batch &add(const Sampler &sampler) {
        samplers_.push_back(sampler.get());
        return *this;
    }
    Batch &add(Decoder &&, uint64_t = 0, uint64_t = 0, Span<const int32_t> = {}, std::optional<size_t> = {}) = delete;
    Batch &add(Sampler &&) = delete;

    // A sampler that accepts its row's token at each run, as in Sampler::next. A failed row changes nothing.
    Batch &add_advancing(Sampler &sampler) {
        advancing_.push_back(sampler.handle_.get());
        return *this;
    }

    // A token for each row, to take in place of a draw; -1 draws as usual. They are borrowed too.
    Batch &given_tokens(Span<const int32_t> tokens) {
        given_ = tokens;
        return *this;
    }

    // What custom regularisers get as each row's `row`, in place of its index. They are borrowed too.
    Batch &row_labels(Span<const size_t> labels) {
        labels_ = labels;
        return *this;
    }

    // How many rows were added.
    size_t size() const { return decoders_.size() + samplers_.size() + advancing_.size(); }

    // Forgets the rows, their labels and the given tokens. The backend, the threads and the last results stay.
    Batch &clear() {
        decoders_.clear();
        seeds_.clear();
        steps_.clear();
        histories_.clear();
        history_lengths_.clear();
        prompt_lengths_.clear();
        has_history_ = has_prompt_length_ = lacks_prompt_length_ = false;
        samplers_.clear();
        advancing_.clear();
        given_.reset();
        labels_.reset();
        return *this;
    }

    // These two override the first row's decoder.
    Batch &backend(Backend value) {
        backend_ = value == Backend::cpu ? CSX_BACKEND_CPU : value == Backend::gpu ? CSX_BACKEND_GPU : CSX_BACKEND_AUTO;
        return *this;
    }
    // As in a config, 0 is all cores.
    Batch &threads(int32_t at_most) {
        threads_ = at_most == 0 ? CSX_THREADS_ALL : at_most;
        return *this;
    }

    // Fails with the first bad row's error. The other rows are still solved, and results() tells
    // which. If the call as a whole is refused, results() is empty.
    Result<void> run(const Logits &logits, const Outputs &outputs) {
        results_.clear();
        auto input = logits.to_c();
        if (!input) return input.error();
        size_t rows = input->rows;
        auto settings = to_c(rows);
        if (!settings) return settings.error();
        if (rows == 0) return {};
        auto output = make_room(outputs, logits, input.value());
        if (!output) return output.error();

        auto done = detail::call(csx_batch_run, &input.value(), &settings.value(), &output.value());
        auto failed = [](const csx_result &result) { return result.status != CSX_OK; };
        if (!done && (done.status() == CSX_INTERNAL || std::none_of(results_.begin(), results_.end(), failed))) {
            results_.clear();
        }
        return done;
    }

private:
    friend class GpuPlan;

    Result<csx_settings> to_c(size_t rows) const {
        if (size() != rows || (decoders_.size() != rows && samplers_.size() != rows && advancing_.size() != rows)) {
            return detail::bad_argument("add a decoder for each row, a sampler for each row, or an advancing one for each");
        }
        if (has_prompt_length_ && lacks_prompt_length_) {
            return detail::bad_argument("give a prompt length for every row that has a history, or for none");
        }
        if (given_ && given_->size() != rows) return detail::bad_argument("give one token for each row");
        if (labels_ && labels_->size() != rows) return detail::bad_argument("give one label for each row");

        csx_settings settings{};
        settings.struct_size = sizeof settings;
        settings.backend = backend_;
        settings.threads = threads_;
        if (given_) settings.given_tokens = given_->data();
        if (labels_) settings.row_labels = labels_->data();
        if (!samplers_.empty()) settings.samplers = samplers_.data();
        if (!advancing_.empty()) settings.advancing_samplers = advancing_.data();
        if (decoders_.empty()) return settings;
        settings.decoders = decoders_.data();
        settings.seeds = seeds_.data();
        settings.steps = steps_.data();
        if (!has_history_) return settings;
        settings.histories = histories_.data();
        settings.history_lengths = history_lengths_.data();
        if (has_prompt_length_) settings.prompt_lengths = prompt_lengths_.data();
        return settings;
    }

    std::vector<const csx_decoder *> decoders_;
    std::vector<uint64_t> seeds_, steps_;
    std::vector<const int32_t *> histories_;
    std::vector<size_t> history_lengths_, prompt_lengths_;
    bool has_history_ = false, has_prompt_length_ = false, lacks_prompt_length_ = false;
    std::vector<const csx_sampler *> samplers_;
    std::vector<csx_sampler *> advancing_;
    std::optional<Span<const int32_t>> given_;
    std::optional<Span<const size_t>> labels_;
    int32_t backend_ = 0, threads_ = 0;
};

}  // namespace composimplex
