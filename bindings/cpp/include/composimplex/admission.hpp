// Decoders from the requests of strangers.
#pragma once

#include "decoder.hpp"

namespace composimplex {

// A server's terms for its clients' configs and settings. Make one, and admit each request with it, from any
// thread. It never starts a device or reads a file. A request that it refuses is CSX_INVALID_CONFIG, with a
// message for the client. See csx_admission for each term and its default.
class Admission {
public:
    // For rows of `vocab` tokens. With 0, it is the size of the vocabulary().
    explicit Admission(size_t vocab = 0) { terms_.vocab = vocab; }

    // The tokens' text, for llama.cpp's DRY breakers and its biases on text. It is borrowed.
    Admission &vocabulary(const Vocabulary &pieces) { return set(vocabulary_, &pieces); }
    Admission &vocabulary(Vocabulary &&) = delete;
    // The operator's regularisers, which a request can only name.
    Admission &regularizers(std::vector<Regularizer> offered) { return set(regularizers_, std::move(offered)); }
    // The model's end tokens, for a `min_tokens` that comes without any.
    Admission &end_tokens(std::vector<int32_t> tokens) { return set(end_tokens_, std::move(tokens)); }
    // Top-level keys that you honour yourself. Decoder::host_settings gives their values.
    Admission &host_keys(std::vector<std::string> keys) { return set(host_keys_, std::move(keys)); }
    Admission &max_work(uint64_t work) { return set(terms_.max_work, work); }
    Admission &max_text_bytes(size_t bytes) { return set(terms_.max_text_bytes, bytes); }
    Admission &max_history(size_t tokens) { return set(terms_.max_history, tokens); }
    // The text is the operator's own: it may set `backend` and `threads`, and only the limits that you set hold.
    Admission &trusted() { return set(terms_.flags, terms_.flags | CSX_ADMIT_TRUSTED); }

    // As Decoder::create, on these terms.
    Result<Decoder> create(const std::string &config) const { return admit(&config, nullptr, nullptr); }

    // As Decoder::from_settings, on these terms.
    Result<Decoder> from_settings(const std::string &dialect, const std::string &settings, const std::string &overrides = {}) const {
        return admit(overrides.empty() ? nullptr : &overrides, &dialect, &settings);
    }

private:
    template <class Field, class Value>
    Admission &set(Field &field, Value value) {
        field = std::move(value);
        return *this;
    }

    Result<Decoder> admit(const std::string *config, const std::string *dialect, const std::string *settings) const {
        for (const std::string *text : {config, dialect, settings}) {
            if (text && detail::holds_nul(*text)) return Error(CSX_INVALID_CONFIG, "the request holds a NUL byte");
        }
        std::vector<const char *> keys;
        for (const std::string &key : host_keys_) {
            if (detail::holds_nul(key)) return detail::bad_argument("a host key holds a NUL byte");
            keys.push_back(key.c_str());
        }
        csx_admission plain = terms_;
        plain.struct_size = sizeof plain;
        plain.config = config ? config->c_str() : nullptr;
        plain.dialect = dialect ? dialect->c_str() : nullptr;
        plain.settings = settings ? settings->c_str() : nullptr;
        plain.end_tokens = end_tokens_.data();
        plain.end_token_count = end_tokens_.size();
        plain.host_keys = keys.data();
        plain.host_key_count = keys.size();
        auto with_pieces = [&](const csx_vocabulary *pieces) {
            plain.vocabulary = pieces;
            return Decoder::make(regularizers_, [&](const csx_regularizer *tables, size_t count, csx_decoder **handle) {
                plain.regularizers = tables;
                plain.regularizer_count = count;
                return detail::call(csx_decoder_admit, &plain, handle);
            });
        };
        return vocabulary_ ? vocabulary_->lend(with_pieces) : with_pieces(nullptr);
    }

    csx_admission terms_{};
    const Vocabulary *vocabulary_ = nullptr;
    std::vector<Regularizer> regularizers_;
    std::vector<int32_t> end_tokens_;
    std::vector<std::string> host_keys_;
};

}  // namespace composimplex
