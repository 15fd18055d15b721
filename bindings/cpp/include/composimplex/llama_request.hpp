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
    bool is_operators;  // whether the config came from the command line
    bool has_dry;       // whether the settings turn it on
};

// A decoder, with what every request would ask of it.
struct Prepared {
    Decoder decoder;
    std::string config;
    Result<csx_needs> needs;  // an error if the config does not fit the model's vocabulary
    // Whether the config names tokens, or brings settings of its own that read the history. Those may
    // raise any token into the best k.
    bool may_raise_tokens;
    // The server's sampling fields as they were used. Empty if they are the request's own.
    Fields used_fields;
};

// What one model's requests share. Any thread may use it.
class ModelCache {
public:
    Result<std::shared_ptr<const Prepared>> prepare(const llama_vocab *vocab, const Recipe &recipe) {
        std::lock_guard<std::mutex> lock(mutex_);
        follow(vocab);
        const auto &[settings, config, is_operators, has_dry] = recipe;
        auto key = std::make_tuple(settings, config, is_operators);
        if (auto known = decoders_.find(key); known != decoders_.end()) return known->second;

        auto made = settings.empty() ? Decoder::create(config) : import(recipe);
        if (!made) return made.error();
        auto size = static_cast<size_t>(llama_vocab_n_tokens(vocab));
        bool may_raise = !made->named_tokens().value().empty() || (!config.empty() && may_read_history(config, size));
        if (decoders_.size() == MOST_DECODERS) decoders_.clear();
        Prepared prepared{made.value(), made->config().value(), needs_if_it_fits(made.value(), size), may_raise, {}};
        if (!config.empty()) {
            prepared.used_fields = server_fields(prepared.config);
            // An import needs the vocabulary just when DRY's breakers are the request's texts.
            if (prepared.used_fields["dry_multiplier"] != "0" && (settings.empty() || Decoder::from_settings(DIALECT, settings, config))) {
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

    Result<Decoder> import(const Recipe &recipe) {
        // A config can turn DRY on too, and it then takes the request's breakers.
        bool needs_pieces = recipe.has_dry || !recipe.config.empty();
        if (needs_pieces && !pieces_) pieces_ = llama::vocabulary(vocab_);
        const Vocabulary *pieces = needs_pieces ? &*pieces_ : nullptr;
        auto made = Decoder::from_settings(DIALECT, recipe.settings, recipe.config, pieces);
        if (!made || recipe.config.empty() || json_fields(recipe.settings)["temperature"] != "0") return made;

        // A temperature of 0 stays greedy, unless the request's own field replaces it. Neither a preset nor
        // the operator's config does.
        auto alone = Decoder::from_settings(DIALECT, recipe.settings, "", pieces);
        if (!alone) return alone;
        Fields settings = resolved(alone.value()), both = resolved(made.value());
        if (!is_greedy(settings)) return made;
        if (recipe.is_operators) return Decoder::create(at_temperature_0(both, settings));
        return both.at("temperature") == "0" || has_temperature(recipe.config) ? made : Decoder::create(at_temperature_0(both, both));
    }

    static Fields resolved(const Decoder &decoder) { return json_fields(decoder.config().value()); }

    // Whether the config has a temperature of its own, and not just its preset's: only then does it replace any.
    bool has_temperature(const std::string &config) const {
        auto over = [&](const char *settings) {
            auto made = Decoder::from_settings(DIALECT, settings, config, &*pieces_);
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
    }

    // Only a row shows that a config names a token beyond the vocabulary.
    static Result<csx_needs> needs_if_it_fits(const Decoder &decoder, size_t vocab) {
        auto sampler = Sampler::create(decoder, 0);
        if (!sampler) return sampler.error();
        const float masked[] = {-INFINITY};
        const int32_t ids[] = {0};
        auto tried = Batch().add(sampler.value()).run(Logits(masked).vocab(vocab).candidates(ids), Outputs().token());
        if (tried.status() == CSX_INVALID_ARGUMENT) return tried.error();
        return decoder.needs(vocab);
    }

    static bool may_read_history(const std::string &config, size_t vocab) {
        auto alone = Decoder::create(config);
        if (!alone) return true;
        auto needs = alone->needs(vocab);
        return !needs || needs->history > 0;
    }

    std::mutex mutex_;
    const llama_vocab *vocab_ = nullptr;
    std::map<std::tuple<std::string, std::string, bool>, std::shared_ptr<const Prepared>> decoders_;
    std::optional<Vocabulary> pieces_;
    std::optional<llama::TokenPrefixes> prefixes_;
};

inline Error refused_field(const std::string &reason) { return {CSX_INVALID_CONFIG, "composimplex: " + reason}; }

// What must be seen before a request's config is parsed, since making a decoder for the GPU starts it.
// The text is never taken for a file's name.
inline Result<void> screen_request_config(std::string config) {
    constexpr size_t MOST_BYTES = 65536;
    if (config.size() > MOST_BYTES) return refused_field("a request's config may have " + std::to_string(MOST_BYTES) + " bytes");
    for (char &letter : config) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    if (config.find("gpu") != config.npos) return refused_field("a request cannot set `backend`, or hold the word \"gpu\"");
    // An escape could spell the word another way.
    if (config.find('\\') != config.npos) return refused_field("a request's config cannot hold a backslash");
    return {};
}

inline Result<void> admit_request_config(const csx_needs &needs, uint64_t max_work) {
    if (needs.backend != CSX_BACKEND_AUTO || needs.threads != 0) return refused_field("a request cannot set `backend` or `threads`");
    if (needs.work <= max_work) return {};
    return refused_field("the config may visit " + std::to_string(needs.work) + " tokens a step, and this server allows " +
                         std::to_string(max_work) + ": narrow the support, or take fewer steps");
}

// How many of a row's best logits decide q, or 0 if a backend cannot select them. A token that a bias or
// a penalty lowers may leave its place to the next, while one that they raise could come from anywhere.
template <class Params>
size_t backend_top_k(const Prepared &prepared, const Params &params, bool is_imported,
                     const std::vector<llama_logit_bias> &bias, size_t vocab) {
    // The most that every ggml backend selects.
    constexpr size_t MOST = 1024;
    // ggml breaks ties as it likes, so it gets room for those at the boundary.
    constexpr size_t TIES = 16;
    if (!prepared.needs || prepared.may_raise_tokens) return 0;
    size_t best = prepared.needs->best_tokens, history = prepared.needs->history;
    bool rewards_repeats = params.penalty_repeat < 1 || params.penalty_freq < 0 || params.penalty_present < 0 ||
                           params.dry_multiplier < 0;
    auto raises = [](const llama_logit_bias &entry) { return entry.bias > 0; };
    if ((is_imported && rewards_repeats) || std::any_of(bias.begin(), bias.end(), raises)) return 0;
    if (best > MOST || history > MOST) return 0;
    size_t k = best + history + bias.size() + TIES;
    return k <= MOST && k < vocab ? k : 0;
}

}  // namespace composimplex::detail
