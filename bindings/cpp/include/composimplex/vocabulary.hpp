// The text of a model's tokens, from which the library makes DRY's breakers.
#pragma once

#include <algorithm>
#include <functional>

#include "config.hpp"
#include "result.hpp"

namespace composimplex {

class Vocabulary {
public:
    using Tokenizer = std::function<std::vector<int32_t>(std::string_view text)>;

    // `pieces` has each token's bytes. `tokenize` splits the rest of a breaker that a token starts, and a
    // biased text. Without it, a breaker takes the longest pieces, and a biased text must be one piece. What
    // it throws is thrown again by the call that ran it.
    explicit Vocabulary(std::vector<std::string> pieces, Tokenizer tokenize = {})
        : pieces_(std::move(pieces)), tokenize_(std::move(tokenize)) {}

    // The token sequences that stand for these texts, for Dry::breakers.
    Result<Breakers> dry_breakers(const std::vector<std::string> &texts) const {
        std::vector<const char *> pointers;
        for (const std::string &text : texts) {
            if (detail::holds_nul(text)) return detail::bad_argument("a breaker holds a NUL byte");
            pointers.push_back(text.c_str());
        }
        auto json = lend([&](const csx_vocabulary *pieces) {
            return detail::filled_text(csx_dry_breakers, pointers.data(), pointers.size(), pieces);
        });
        if (!json) return json.error();
        Breakers made;
        made.json_ = std::move(json).value();
        return made;
    }

private:
    friend class Admission;
    friend class Decoder;

    struct Callback {
        const Tokenizer &tokenize;
        detail::ExceptionBarrier barrier{};

        static int32_t run(void *user_data, const char *text, size_t length, int32_t *tokens, size_t capacity) noexcept {
            Callback &self = *static_cast<Callback *>(user_data);
            return self.barrier.run([&] {
                std::vector<int32_t> found = self.tokenize({text, length});
                return static_cast<int32_t>(std::copy_n(found.begin(), (std::min)(found.size(), capacity), tokens) - tokens);
            });
        }
    };

    // Runs `use` on the C form, which lasts only that long.
    template <class Use>
    std::invoke_result_t<Use, const csx_vocabulary *> lend(Use use) const {
        std::vector<const char *> pointers;
        std::vector<size_t> lengths;
        for (const std::string &piece : pieces_) {
            pointers.push_back(piece.data());
            lengths.push_back(piece.size());
        }
        Callback callback{tokenize_};
        csx_vocabulary plain{};
        plain.struct_size = sizeof plain;
        plain.pieces = pointers.data();
        plain.piece_lengths = lengths.data();
        plain.count = pieces_.size();
        plain.tokenize = tokenize_ ? Callback::run : nullptr;
        plain.user_data = &callback;
        auto result = use(&plain);
        callback.barrier.rethrow();
        return result;
    }

    std::vector<std::string> pieces_;
    Tokenizer tokenize_;
};

}  // namespace composimplex
