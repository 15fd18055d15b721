// From a server's flags and a request's settings to a decoder. Nothing here is public.
//
// `Params` is the patched common_params_sampling. It holds the settings as the server resolved them, with
// the defaults of its command line and of the model.
#pragma once

#include <mutex>

#include "llama.hpp"
#include "llama_grammar.hpp"

namespace composimplex::detail {

// A decoder, with what every request would ask of it.
struct Prepared {
    Decoder decoder;
    std::string config;
    Result<csx_needs> needs;  // an error if the config does not fit the model's vocabulary
    // Whether the config names tokens, or brings settings of its own that read the history. Those may
    // raise any token into the best k.
    bool may_raise_tokens;
};

// What one model's requests share. Any thread may use it.
class ModelCache {
public:
    // `settings` is a request in llama.cpp's dialect, or empty if `config` is all there is.
    Result<std::shared_ptr<const Prepared>> prepare(const llama_vocab *vocab, const std::string &settings,
                                                    const std::string &config, bool has_breakers) {
        std::lock_guard<std::mutex> lock(mutex_);
        follow(vocab);
        auto key = std::make_pair(settings, config);
        if (auto known = decoders_.find(key); known != decoders_.end()) return known->second;

        if (has_breakers && !pieces_) pieces_ = llama::vocabulary(vocab);
        auto made = settings.empty() ? Decoder::create(config)
                                     : Decoder::from_settings("llama.cpp", settings, config, has_breakers ? &*pieces_ : nullptr);
        if (!made) return made.error();
        auto size = static_cast<size_t>(llama_vocab_n_tokens(vocab));
        bool may_raise = !made->named_tokens().value().empty() || (!config.empty() && may_read_history(config, size));
        if (decoders_.size() == MOST_DECODERS) decoders_.clear();
        Prepared prepared{made.value(), made->config().value(), needs_if_it_fits(made.value(), size), may_raise};
        return decoders_[key] = std::make_shared<const Prepared>(std::move(prepared));
    }

    std::shared_ptr<const TokenPrefixes> prefixes(const llama_vocab *vocab) {
        std::lock_guard<std::mutex> lock(mutex_);
        follow(vocab);
        if (!prefixes_) prefixes_ = std::make_shared<const TokenPrefixes>(vocab);
        return prefixes_;
    }

private:
    static constexpr size_t MOST_DECODERS = 64;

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
    std::map<std::pair<std::string, std::string>, std::shared_ptr<const Prepared>> decoders_;
    std::optional<Vocabulary> pieces_;
    std::shared_ptr<const TokenPrefixes> prefixes_;
};

// The logit bias is left out: it carries `ignore_eos` too, and a config's own would replace it.
template <class Params>
std::string settings_json(const Params &params) {
    const std::pair<const char *, double> numbers[] = {
        {"temperature", params.temp},
        {"top_k", params.top_k},
        {"top_p", params.top_p},
        {"min_p", params.min_p},
        {"typical_p", params.typ_p},
        {"top_n_sigma", params.top_n_sigma},
        {"min_keep", params.min_keep},
        {"repeat_penalty", params.penalty_repeat},
        {"repeat_last_n", params.penalty_last_n},
        {"frequency_penalty", params.penalty_freq},
        {"presence_penalty", params.penalty_present},
        {"dynatemp_range", params.dynatemp_range},
        {"dynatemp_exponent", params.dynatemp_exponent},
        {"xtc_probability", params.xtc_probability},
        {"xtc_threshold", params.xtc_threshold},
        {"dry_multiplier", params.dry_multiplier},
        {"dry_base", params.dry_base},
        {"dry_allowed_length", params.dry_allowed_length},
        {"dry_penalty_last_n", params.dry_penalty_last_n},
        {"mirostat", params.mirostat},
        {"mirostat_tau", params.mirostat_tau},
        {"mirostat_eta", params.mirostat_eta},
        {"adaptive_target", params.adaptive_target},
        {"adaptive_decay", params.adaptive_decay},
    };
    Fields fields;
    for (auto [key, value] : numbers) fields[key] = json_number(value);
    fields["samplers"] = json_list(params.samplers, [](auto type) { return json_string(common_sampler_type_to_str(type)); });
    fields["dry_sequence_breakers"] = json_list(params.dry_sequence_breakers, json_string);
    return json_object(fields);
}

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
