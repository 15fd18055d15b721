// The whole step as data, for a host to record on its own device. Nothing here opens one.
#pragma once

#include <cstring>
#include <string_view>

#include "batch.hpp"

namespace composimplex {

// The one module that has every plan's entry points. The views are static, and a text ends in a NUL that
// its view leaves out.
class GpuShader {
public:
    static Result<std::string_view> wgsl() { return view<std::string_view, char>(CSX_GPU_WGSL); }
    static Result<Span<const uint32_t>> spirv() { return view<Span<const uint32_t>, uint32_t>(CSX_GPU_SPIRV); }
    // Compile it with fast math off.
    static Result<std::string_view> msl() { return view<std::string_view, char>(CSX_GPU_MSL); }

private:
    template <class View, class Unit>
    static Result<View> view(int32_t language) {
        const void *code;
        size_t size;
        if (auto found = detail::call(csx_gpu_shader, language, &code, &size); !found) return found.error();
        return View(static_cast<const Unit *>(code), size / sizeof(Unit));
    }
};

enum class Dtype { f32 = CSX_F32, f16 = CSX_F16, bf16 = CSX_BF16 };

// The fields and flags of csx_gpu_options.
struct GpuOptions {
    size_t rows = 0;
    size_t vocab = 0;
    Dtype dtype = Dtype::f32;
    size_t width = 0;
    size_t stride = 0;
    bool masks = false;
    size_t mask_stride = 0;
    size_t history = 0;
    bool raw_log_prob = false;
    bool overwrite = false;
    // Stops at each row's best tokens: at least this many, and as many as the decoders need.
    std::optional<size_t> candidates{};
};

// Immutable. Copies share one handle, and any number of threads may use it.
class GpuPlan {
public:
    // It serves these decoders, and any other that needs no more than they do.
    static Result<GpuPlan> create(const std::vector<Decoder> &decoders, const GpuOptions &options) {
        std::vector<const csx_decoder *> handles;
        for (const Decoder &decoder : decoders) handles.push_back(decoder.get());
        csx_gpu_options plain{};
        plain.struct_size = sizeof plain;
        plain.rows = options.rows;
        plain.vocab = options.vocab;
        plain.dtype = static_cast<int32_t>(options.dtype);
        plain.width = options.width;
        plain.stride = options.stride;
        plain.mask_stride = options.mask_stride;
        plain.history = options.history;
        plain.candidates = options.candidates.value_or(0);
        if (options.masks) plain.flags |= CSX_GPU_MASKS;
        if (options.raw_log_prob) plain.flags |= CSX_GPU_RAW_LOG_PROB;
        if (options.overwrite) plain.flags |= CSX_GPU_OVERWRITE;
        if (options.candidates) plain.flags |= CSX_GPU_CANDIDATES;
        return make(options.vocab, csx_gpu_plan_new, handles.data(), handles.size(), &plain);
    }

    // A plan whose buffers come with their contents. Run it once for all its rows, and give what it leaves
    // to check_trial() before you trust a driver.
    static Result<GpuPlan> trial() { return make(0, csx_gpu_plan_new_trial); }

    static Result<void> check_trial(Span<const uint8_t> logits, Span<const uint8_t> results) {
        return detail::call(csx_gpu_trial_check, logits.data(), logits.size(), results.data(), results.size());
    }

    // These two views last as long as any copy of the plan.
    Span<const csx_gpu_buffer> buffers() const { return {description_.buffers, description_.buffer_count}; }
    Span<const csx_gpu_dispatch> dispatches() const { return {description_.dispatches, description_.dispatch_count}; }

    // The most rows in a step.
    size_t rows() const { return description_.rows; }
    // The bytes from one row's result to the next.
    size_t result_size() const { return description_.result_size; }
    // How many candidates each row lists, or 0 if the plan takes the whole step.
    size_t candidates() const { return description_.candidates; }

    // Writes the parameters for the batch's decoders or samplers, and returns how many bytes to upload.
    // The offsets, in entries and in words, say where the first row and the first mask lie in their bindings.
    Result<size_t> write_step(const Batch &batch, Span<uint8_t> parameters, size_t logits_offset = 0,
                              size_t mask_offset = 0) const {
        auto settings = batch.to_c(batch.size());
        if (!settings) return settings.error();
        csx_gpu_step step{};
        step.struct_size = sizeof step;
        step.rows = batch.size();
        step.settings = &settings.value();
        step.logits_offset = logits_offset;
        step.mask_offset = mask_offset;
        size_t size;
        auto written = detail::call(csx_gpu_plan_write_step, get(), &step, parameters.data(), parameters.size(), &size);
        if (!written) return written.error();
        return size;
    }

    // One row's result, from the bytes of the results' buffer. Its own status says how the row fared.
    Result<csx_gpu_result> result(Span<const uint8_t> results, size_t row) const {
        if (candidates() != 0) return detail::bad_argument("this plan gives candidates, and no token");
        return read<csx_gpu_result>(results, row);
    }

    // The same for a plan that stops at the candidates.
    Result<csx_gpu_candidates> totals(Span<const uint8_t> results, size_t row) const {
        if (candidates() == 0) return detail::bad_argument("this plan gives no candidates");
        return read<csx_gpu_candidates>(results, row);
    }

    // A view of the first rows' candidates, for Batch::run to finish with the same samplers or histories.
    // `results` must be aligned for float.
    Result<Logits> candidate_lists(Span<const uint8_t> results, size_t row_count) const {
        if (row_count == 0) return Logits(Span<const float>(), 0);
        if (auto last = totals(results, row_count - 1); !last) return last.error();
        const uint8_t *ids = results.data() + sizeof(csx_gpu_candidates);
        const uint8_t *logits = ids + candidates() * sizeof(int32_t);
        // Whole strides run past the last list, where width() keeps anything from being read.
        size_t entries = row_count * result_size() / sizeof(float);
        return Logits(Span(reinterpret_cast<const float *>(logits), entries), row_count)
            .candidates({reinterpret_cast<const int32_t *>(ids), entries})
            .width(candidates())
            .vocab(vocab_);
    }

    const csx_gpu_plan *get() const noexcept { return handle_.get(); }

private:
    explicit GpuPlan(csx_gpu_plan *handle) : handle_(handle, csx_gpu_plan_free) {}

    template <class Function, class... Arguments>
    static Result<GpuPlan> make(size_t vocab, Function function, Arguments... arguments) {
        csx_gpu_plan *handle;
        if (auto made = detail::call(function, arguments..., &handle); !made) return made.error();
        GpuPlan plan(handle);
        plan.vocab_ = vocab;
        plan.description_.struct_size = sizeof plan.description_;
        auto described = detail::call(csx_gpu_plan_describe, handle, &plan.description_);
        if (!described) return described.error();
        return plan;
    }

    template <class Record>
    Result<Record> read(Span<const uint8_t> results, size_t row) const {
        if (row >= results.size() / result_size()) return detail::bad_argument("the results do not hold that row");
        Record record;
        std::memcpy(&record, results.data() + row * result_size(), sizeof record);
        return record;
    }

    std::shared_ptr<csx_gpu_plan> handle_;
    csx_gpu_description description_{};
    size_t vocab_ = 0;
};

}  // namespace composimplex
