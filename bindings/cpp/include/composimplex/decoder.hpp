// The decoder, and calls on a single row of floats.
#pragma once

#include <memory>
#include <vector>

#include "config.hpp"
#include "outputs.hpp"
#include "regularizer.hpp"
#include "vocabulary.hpp"

namespace composimplex {

// Immutable. Copies share one handle, and any number of threads may use it.
class Decoder {
public:
    // `config` is JSON, YAML or a preset's name.
    static Result<Decoder> create(const std::string &config, const std::vector<Regularizer> &regularizers = {}) {
        if (detail::holds_nul(config)) return Error(CSX_INVALID_CONFIG, "the config holds a NUL byte");
        return make(regularizers, [&](const csx_regularizer *tables, size_t count, csx_decoder **handle) {
            return detail::call(csx_decoder_new_custom, config.c_str(), tables, count, handle);
        });
    }

    static Result<Decoder> create(const Config &config, const std::vector<Regularizer> &regularizers = {}) {
        return create(config.json(), regularizers);
    }

    // Translates another tool's settings: `dialect` is "transformers", "llama.cpp" or "vllm", and
    // `settings` is that tool's JSON. The keys of `overrides`, a config of ours, replace the
    // translation's. llama.cpp's text breakers for DRY need the `vocabulary`.
    static Result<Decoder> from_settings(const std::string &dialect, const std::string &settings,
                                         const std::string &overrides = {}, const Vocabulary *vocabulary = nullptr) {
        if (detail::holds_nul(dialect) || detail::holds_nul(settings) || detail::holds_nul(overrides)) {
            return Error(CSX_INVALID_CONFIG, "the dialect, the settings or the overrides hold a NUL byte");
        }
        csx_decoder *handle;
        const char *keys = overrides.empty() ? nullptr : overrides.c_str();
        auto with_pieces = [&](const csx_vocabulary *pieces) {
            return detail::call(csx_decoder_import_with_vocabulary, dialect.c_str(), settings.c_str(), keys, pieces,
                                &handle);
        };
        auto made = vocabulary ? vocabulary->lend(with_pieces)
                               : detail::call(csx_decoder_import, dialect.c_str(), settings.c_str(), keys, &handle);
        if (!made) return made.error();
        return Decoder(handle);
    }

    static Result<Decoder> from_settings(const std::string &dialect, const std::string &settings,
                                         const Config &overrides, const Vocabulary *vocabulary = nullptr) {
        return from_settings(dialect, settings, overrides.json(), vocabulary);
    }

    // Overwrites the row with ln q.
    Result<void> solve(Span<float> row) const {
        return detail::call(csx_solve, get(), row.data(), size_t{1}, row.size(), nullptr);
    }

    // Add 1 to `step` for each new token of a sequence.
    Result<int32_t> sample(Span<const float> row, uint64_t seed, uint64_t step) const {
        int32_t token;
        auto done = detail::call(csx_sample, get(), row.data(), size_t{1}, row.size(), &seed, step, &token, nullptr);
        if (!done) return done.error();
        return token;
    }

    // JSON with every default filled in.
    Result<std::string> config() const { return detail::filled_text(csx_decoder_config, get()); }

    // The request's values for the host_keys of the Admission that made it, as one JSON object.
    Result<std::string> host_settings() const { return detail::filled_text(csx_decoder_host_settings, get()); }

    // What a host must supply for rows of `vocab` tokens, and what it may leave out.
    Result<csx_needs> needs(size_t vocab) const { return detail::filled_struct<csx_needs>(csx_decoder_needs, get(), vocab); }

    // Which candidates to fetch from a device in place of a whole row, after at most `history_length` tokens.
    Result<csx_selection> selection(size_t vocab, size_t history_length, const Outputs &outputs = {}) const {
        return detail::filled_struct<csx_selection>(csx_decoder_selection, get(), vocab, history_length, outputs.output_.wanted);
    }

    // The ids, ascending, whose logits the config may change whatever the history holds.
    Result<std::vector<int32_t>> named_tokens() const {
        return detail::filled<std::vector<int32_t>>(csx_decoder_named_tokens, get());
    }

    const csx_decoder *get() const noexcept { return handle_.get(); }

private:
    friend class Admission;

    // `construct` gets the C form of the regularisers, and where to put the handle.
    template <class Construct>
    static Result<Decoder> make(const std::vector<Regularizer> &regularizers, Construct construct) {
        std::vector<std::unique_ptr<Regularizer>> copies;
        std::vector<csx_regularizer> tables;
        for (const Regularizer &regularizer : regularizers) {
            tables.push_back(copies.emplace_back(std::make_unique<Regularizer>(regularizer))->to_c());
        }
        csx_decoder *handle;
        if (auto made = construct(tables.data(), tables.size(), &handle); !made) return made.error();
        // On success only, the library frees the copies.
        for (auto &copy : copies) static_cast<void>(copy.release());
        return Decoder(handle);
    }

    explicit Decoder(csx_decoder *handle) : handle_(handle, csx_decoder_free) {}

    std::shared_ptr<csx_decoder> handle_;
};

// Starts the GPU backend, and names its adapter.
inline Result<std::string> gpu_adapter() {
    const char *name;
    auto found = detail::call(csx_gpu_adapter, &name);
    if (!found) return found.error();
    return std::string(name);
}

}  // namespace composimplex
