// The decoder, and calls on a single row of floats.
#pragma once

#include <memory>
#include <vector>

#include "config.hpp"
#include "regularizer.hpp"

namespace composimplex {

// Immutable. Copies share one handle, and any number of threads may use it.
class Decoder {
public:
    // `config` is JSON, YAML or a preset's name.
    static Result<Decoder> create(const std::string &config, const std::vector<Regularizer> &regularizers = {}) {
        if (config.find('\0') != std::string::npos) return Error(CSX_INVALID_CONFIG, "the config holds a NUL byte");
        std::vector<std::unique_ptr<Regularizer>> copies;
        std::vector<csx_regularizer> tables;
        for (const Regularizer &regularizer : regularizers) {
            tables.push_back(copies.emplace_back(std::make_unique<Regularizer>(regularizer))->to_c());
        }
        csx_decoder *handle;
        auto made = detail::call(csx_decoder_new_custom, config.c_str(), tables.data(), tables.size(), &handle);
        if (!made) return made.error();
        // On success only, the library frees the copies.
        for (auto &copy : copies) static_cast<void>(copy.release());
        return Decoder(handle);
    }

    static Result<Decoder> create(const Config &config, const std::vector<Regularizer> &regularizers = {}) {
        return create(config.json(), regularizers);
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
    Result<std::string> config() const {
        size_t size;
        auto done = detail::call(csx_decoder_config, get(), nullptr, size_t{0}, &size);
        if (!done) return done.error();
        std::string json(size, '\0');
        done = detail::call(csx_decoder_config, get(), json.data(), size, &size);
        if (!done) return done.error();
        json.pop_back();
        return json;
    }

    const csx_decoder *get() const noexcept { return handle_.get(); }

private:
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
