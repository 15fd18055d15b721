// A solved row as short, stable text, for snapshot tests.
#pragma once

#include "result.hpp"
#include "span.hpp"

namespace composimplex {

// A view of one row of ln q, as Decoder::solve writes it. The containers must outlive it.
class Snapshot {
public:
    explicit Snapshot(Span<const float> log_probs) : log_probs_(log_probs) {}
    // For a list of candidates, with the token of each entry.
    Snapshot(Span<const float> log_probs, Span<const int32_t> ids) : log_probs_(log_probs), ids_(ids) {}

    // The best tokens with their probabilities, one a line, and then the mass left out.
    Result<std::string> render(size_t max_tokens = 10, size_t digits = 4) const {
        if (auto checked = check_ids(); !checked) return checked.error();
        return detail::filled_text(csx_snapshot_render, log_probs_.data(), ids(), log_probs_.size(), max_tokens, digits);
    }

    // Fails with CSX_SNAPSHOT_DIFFERS, and says what differs, unless the row is within `tolerance` of the text.
    Result<void> compare(const std::string &text, double tolerance = 1e-4) const {
        if (auto checked = check_ids(); !checked) return checked;
        if (detail::holds_nul(text)) return detail::bad_argument("the snapshot holds a NUL byte");
        return detail::call(csx_snapshot_compare, log_probs_.data(), ids(), log_probs_.size(), text.c_str(), tolerance);
    }

private:
    const int32_t *ids() const { return ids_ ? ids_->data() : nullptr; }

    Result<void> check_ids() const {
        if (ids_ && ids_->size() != log_probs_.size()) return detail::bad_argument("each entry needs an id");
        return {};
    }

    Span<const float> log_probs_;
    std::optional<Span<const int32_t>> ids_;
};

}  // namespace composimplex
