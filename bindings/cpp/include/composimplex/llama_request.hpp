// From a server's flags and a request's settings to a decoder. Nothing here is public.
#pragma once

#include <mutex>
#include <tuple>

#include "llama.hpp"
#include "llama_settings.hpp"

namespace composimplex::detail {

// What decides a request's decoder.
struct Recipe {
    std::string settings;  // in llama.cpp's dialect, or empty if `config` is all there is
    std::string config;
    bool is_operators;  // whether the config came from the command line, or there is none
    bool has_dry;       // whether the settings turn it on
    uint64_t max_work;  // for a request's own config; 0 is the library's default
};

// A decoder, with what every request would ask of it.
struct Prepared {
    Decoder decoder;
    std::string config;
    // The server's sampling fields as they were used. Empty if they are the request's own.
    Fields used_fields;
};

// The largest vocabulary, for asking about a decoder where its size makes no difference.
inline constexpr int32_t ANY_VOCAB = 1 << 24;

// The decoder, unless it needs what llama.cpp's tools cannot give.
inline Result<Decoder> if_servable(Result<Decoder> made) {
    if (!made || (made->needs(ANY_VOCAB)->flags & CSX_NEEDS_SECOND_ROW) == 0) return made;
    return Error(CSX_INVALID_CONFIG, "`guidance` and `second_row` read a second row of logits, and llama.cpp has none to give");
}

// What one model's requests share. Any thread may use it.
class ModelCache {
public:
    Result<std::shared_ptr<const Prepared>> prepare(const llama_vocab *vocab, const Recipe &recipe) {
        std::lock_guard<std::mutex> lock(mutex_);
        follow(vocab);
        const auto &[settings, config, is_operators, has_dry, max_work] = recipe;
        auto key = std::make_tuple(settings, config, is_operators, max_work);
        if (auto known = decoders_.find(key); known != decoders_.end()) return known->second;

        auto made = if_servable(settings.empty() ? trusted().create(config) : import(recipe));
        if (!made) return made.error();
        if (decoders_.size() == MOST_DECODERS) decoders_.clear();
        Prepared prepared{made.value(), made->config().value(), {}};
        if (!config.empty()) {
            prepared.used_fields = server_fields(prepared.config);
            // An import needs the vocabulary just when DRY's breakers are the request's texts.
            if (prepared.used_fields["dry_multiplier"] != "0" && (settings.empty() || trusted().from_settings(DIALECT, settings, config))) {
                prepared.used_fields["dry_sequence_breakers"] = "null";
            }
        }
        return decoders_[key] = std::make_shared<const Prepared>(std::move(prepared));
    }

    llama::TokenPrefixes prefixes(const llama_vocab *vocab) {
        std::lock_guard<std::mutex> lock(mutex_);
        follow(vocab);
        if (!prefixes_) prefixes_.emplace(vocab);
        return *prefixes_;
    }

private:
    static constexpr size_t MOST_DECODERS = 64;
    static constexpr const char *DIALECT = "llama.cpp";

    // The terms for the operator's config, for llama.cpp's own settings, and for what comes of a config that
    // has been admitted.
    Admission trusted() const { return Admission(terms_).trusted(); }

    Result<Decoder> import(const Recipe &recipe) {
        Admission terms = recipe.is_operators ? trusted() : Admission(terms_).max_work(recipe.max_work);
        // A config can turn DRY on too, and it then takes the request's breakers.
        if (recipe.has_dry || !recipe.config.empty()) {
            if (!pieces_) pieces_ = llama::vocabulary(vocab_);
            terms.vocabulary(*pieces_);
        }
        auto made = terms.from_settings(DIALECT, recipe.settings, recipe.config);
        if (!made || recipe.config.empty() || json_fields(recipe.settings)["temperature"] != "0") return made;

        // A temperature of 0 stays greedy, unless the request's own field replaces it. Neither a preset nor
        // the operator's config does.
        auto alone = trusted().vocabulary(*pieces_).from_settings(DIALECT, recipe.settings);
        if (!alone) return alone;
        Fields settings = resolved(alone.value()), both = resolved(made.value());
        if (!is_greedy(settings)) return made;
        if (recipe.is_operators) return trusted().create(at_temperature_0(both, settings));
        return both.at("temperature") == "0" || has_temperature(recipe.config) ? made : trusted().create(at_temperature_0(both, both));
    }

    static Fields resolved(const Decoder &decoder) { return json_fields(decoder.config().value()); }

    // Whether the config has a temperature of its own, and not just its preset's: only then does it replace any.
    bool has_temperature(const std::string &config) const {
        auto over = [&](const char *settings) {
            auto made = trusted().vocabulary(*pieces_).from_settings(DIALECT, settings, config);
            return made ? resolved(made.value()).at("temperature") : "";
        };
        return over("{temperature: 1}") == over("{temperature: 2}");
    }

    // A server that has slept loads its model again.
    void follow(const llama_vocab *vocab) {
        if (std::exchange(vocab_, vocab) == vocab) return;
        decoders_.clear();
        pieces_.reset();
        prefixes_.reset();
        terms_ = Admission(static_cast<size_t>(llama_vocab_n_tokens(vocab))).end_tokens(llama::end_tokens(vocab));
    }

    std::mutex mutex_;
    const llama_vocab *vocab_ = nullptr;
    std::map<std::tuple<std::string, std::string, bool, uint64_t>, std::shared_ptr<const Prepared>> decoders_;
    Admission terms_;
    std::optional<Vocabulary> pieces_;
    std::optional<llama::TokenPrefixes> prefixes_;
};

inline Error refused_field(const std::string &reason) { return {CSX_INVALID_CONFIG, "composimplex: " + reason}; }

// How many of a row's best logits decide q, or 0 if a backend cannot select them. A backend lists the best tokens
// and no others, and gives neither the row's totals nor a second try.
inline size_t backend_top_k(const Decoder &decoder, Span<const csx_bias> bias, size_t vocab) {
    // The most that every ggml backend selects.
    constexpr size_t MOST = 1024;
    // ggml breaks ties as it likes, so it gets room for those at the boundary.
    constexpr size_t TIES = 16;
    csx_selection needed = decoder.selection(vocab, SIZE_MAX).value();
    auto raises = [](const csx_bias &entry) { return entry.bias > 0; };
    if (needed.flags != CSX_SELECTION_CERTAIN || std::any_of(bias.begin(), bias.end(), raises)) return 0;
    size_t k = needed.best + bias.size() + TIES;
    return k <= MOST && k < vocab ? k : 0;
}

}  // namespace composimplex::detail
