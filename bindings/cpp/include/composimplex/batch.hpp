// Many rows, any input and any outputs.
#pragma once

#include <algorithm>

#include "logits.hpp"
#include "sampler.hpp"

namespace composimplex {

enum class Form { log_prob = CSX_FORM_LOG_PROB, prob = CSX_FORM_PROB };
enum class RankBy { decoder = CSX_RANK_BY_DECODER, raw_model = CSX_RANK_BY_RAW_MODEL };

// What Batch::run computes.
class Outputs {
public:
    Outputs &token() { return want(CSX_WANT_TOKEN); }
    Outputs &raw_log_prob() { return want(CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB); }
    Outputs &metrics() { return want(CSX_WANT_METRICS); }
    Outputs &gap() { return want(CSX_WANT_GAP); }
    Outputs &sparse(size_t at_most) {
        output_.sparse_capacity = at_most;
        return *this;
    }
    Outputs &alternatives(size_t at_most, RankBy rank_by = RankBy::decoder) {
        output_.alternative_capacity = at_most;
        output_.rank_by = static_cast<int32_t>(rank_by);
        return *this;
    }
    // Replaces each row with its distribution. The logits must not be const.
    Outputs &overwrite(Form form = Form::log_prob) {
        overwrite_ = true;
        output_.overwrite_with = static_cast<int32_t>(form);
        return *this;
    }

private:
    friend class Batch;

    Outputs &want(uint32_t flags) {
        output_.wanted |= flags;
        return *this;
    }

    csx_output output_{};
    bool overwrite_ = false;
};

// Add a decoder for each row, or a sampler for each row, and run. What is added is borrowed until
// clear(). A Batch keeps its buffers, so reusing one allocates nothing.
class Batch {
public:
    Batch &add(const Decoder &decoder, uint64_t seed = 0, uint64_t step = 0, Span<const int32_t> history = {}) {
        decoders_.push_back(decoder.get());
        seeds_.push_back(seed);
        steps_.push_back(step);
        histories_.push_back(history.data());
        history_lengths_.push_back(history.size());
        return *this;
    }
    Batch &add(const Sampler &sampler) {
        samplers_.push_back(sampler.get());
        return *this;
    }
    Batch &add(Decoder &&, uint64_t = 0, uint64_t = 0, Span<const int32_t> = {}) = delete;
    Batch &add(Sampler &&) = delete;

    // Forgets the rows. The backend, the threads and the last results stay.
    Batch &clear() {
        decoders_.clear();
        seeds_.clear();
        steps_.clear();
        histories_.clear();
        history_lengths_.clear();
        samplers_.clear();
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
        if (decoders_.size() + samplers_.size() != rows || !(decoders_.empty() || samplers_.empty())) {
            return detail::bad_argument("add a decoder for each row, or a sampler for each row");
        }
        if (rows == 0) return {};
        if (outputs.overwrite_ && !logits.writable_) return detail::bad_argument("const logits cannot be overwritten");

        csx_output output = outputs.output_;
        output.struct_size = sizeof output;
        output.overwrite = outputs.overwrite_ ? logits.writable_ : nullptr;
        // No row lists more than its entries, so "all of them" may be asked for with SIZE_MAX.
        output.sparse_capacity = sparse_capacity_ = (std::min)(output.sparse_capacity, input->width);
        output.alternative_capacity = alternative_capacity_ = (std::min)(output.alternative_capacity, input->width);
        output.sparse = resized(sparse_, rows * sparse_capacity_);
        output.alternatives = resized(alternatives_, rows * alternative_capacity_);
        output.results = resized(results_, rows);
        output.result_size = sizeof(csx_result);

        csx_settings settings = to_c();
        auto done = detail::call(csx_batch_run, &input.value(), &settings, &output);
        auto failed = [](const csx_result &result) { return result.status != CSX_OK; };
        if (!done && (done.status() == CSX_INTERNAL || std::none_of(results_.begin(), results_.end(), failed))) {
            results_.clear();
        }
        return done;
    }

    // These views last until the next run. `row` must be below results().size().
    Span<const csx_result> results() const { return results_; }
    Span<const csx_token_prob> sparse(size_t row) const {
        size_t written = std::min<size_t>(results_[row].sparse_count, sparse_capacity_);
        return {sparse_.data() + row * sparse_capacity_, written};
    }
    Span<const csx_alternative> alternatives(size_t row) const {
        return {alternatives_.data() + row * alternative_capacity_, results_[row].alternative_count};
    }

private:
    template <class T>
    static T *resized(std::vector<T> &buffer, size_t size) {
        buffer.resize(size);
        return size == 0 ? nullptr : buffer.data();
    }

    csx_settings to_c() const {
        csx_settings settings{};
        settings.struct_size = sizeof settings;
        settings.backend = backend_;
        settings.threads = threads_;
        if (decoders_.empty()) {
            settings.samplers = samplers_.data();
            return settings;
        }
        settings.decoders = decoders_.data();
        settings.seeds = seeds_.data();
        settings.steps = steps_.data();
        settings.histories = histories_.data();
        settings.history_lengths = history_lengths_.data();
        return settings;
    }

    std::vector<const csx_decoder *> decoders_;
    std::vector<uint64_t> seeds_, steps_;
    std::vector<const int32_t *> histories_;
    std::vector<size_t> history_lengths_;
    std::vector<const csx_sampler *> samplers_;
    int32_t backend_ = 0, threads_ = 0;

    std::vector<csx_result> results_;
    std::vector<csx_token_prob> sparse_;
    std::vector<csx_alternative> alternatives_;
    size_t sparse_capacity_ = 0, alternative_capacity_ = 0;
};

}  // namespace composimplex
