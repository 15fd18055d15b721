// Rows of logits, in any of the forms that the library reads.
#pragma once

#include <optional>

#include "result.hpp"
#include "span.hpp"

namespace composimplex {

// A view of rows in a contiguous container. Every container given to it must outlive it, and is
// divided evenly among the rows.
class Logits {
public:
    template <class Container,
              class = std::enable_if_t<std::is_same_v<const detail::Element<Container>, const float>>>
    Logits(Container &&values, size_t rows = 1) : Logits(values, rows, CSX_F32) {}

    // The elements may have any 16-bit type.
    template <class Container>
    static Logits f16(Container &&values, size_t rows = 1) {
        static_assert(sizeof *std::data(values) == 2);
        return {values, rows, CSX_F16};
    }
    template <class Container>
    static Logits bf16(Container &&values, size_t rows = 1) {
        static_assert(sizeof *std::data(values) == 2);
        return {values, rows, CSX_BF16};
    }

    // Uses only the first entries of each row, and touches no others.
    Logits &width(size_t entries) {
        width_ = entries;
        return *this;
    }
    // The true vocabulary, if the rows are padded. Candidate lists need it.
    Logits &vocab(size_t tokens) {
        vocab_ = tokens;
        return *this;
    }
    // A grammar mask for each row.
    Logits &masks(Span<const uint32_t> words) {
        masks_ = words;
        return *this;
    }
    // The token of each entry, and optionally how many entries each row uses.
    Logits &candidates(Span<const int32_t> ids, Span<const size_t> counts = {}) {
        ids_ = ids;
        counts_ = counts;
        return *this;
    }

private:
    friend class Batch;
    friend class BeamSearch;
    friend class Sampler;

    template <class Container>
    Logits(Container &values, size_t rows, int32_t dtype)
        : values_(std::data(values)), size_(std::size(values)), rows_(rows), dtype_(dtype) {
        if constexpr (!std::is_const_v<detail::Element<Container>>) writable_ = std::data(values);
    }

    // C cannot see the lengths of the containers, so they are checked here.
    Result<csx_input> to_c() const {
        csx_input input{};
        input.struct_size = sizeof input;
        input.logits = values_;
        input.dtype = dtype_;
        input.rows = rows_;
        if (rows_ == 0 ? size_ != 0 : size_ % rows_ != 0) {
            return detail::bad_argument("the logits do not divide evenly among the rows");
        }
        if (rows_ == 0) {
            input.vocab = 1;  // any valid one
            return input;
        }

        input.stride = size_ / rows_;
        input.width = width_.value_or(input.stride);
        input.vocab = vocab_.value_or(input.width);
        if (input.width == 0 || input.width > input.stride) {
            return detail::bad_argument("the width must be from 1 to the length of a row");
        }
        if (masks_) {
            input.masks = masks_->data();
            input.mask_stride = masks_->size() / rows_;
            if (masks_->size() % rows_ != 0 || input.mask_stride < (input.vocab + 31) / 32) {
                return detail::bad_argument("each row needs a mask of at least (vocab + 31) / 32 words");
            }
        }
        if (ids_) {
            if (!vocab_ || ids_->size() != size_ || !(counts_.empty() || counts_.size() == rows_)) {
                return detail::bad_argument("candidates need vocab(), an id for each logit, and no counts or one a row");
            }
            input.candidate_ids = ids_->data();
            input.candidate_counts = counts_.empty() ? nullptr : counts_.data();
        }
        return input;
    }

    const void *values_;
    void *writable_ = nullptr;
    size_t size_, rows_;
    int32_t dtype_;
    std::optional<size_t> width_, vocab_;
    std::optional<Span<const uint32_t>> masks_;
    std::optional<Span<const int32_t>> ids_;
    Span<const size_t> counts_;
};

}  // namespace composimplex
