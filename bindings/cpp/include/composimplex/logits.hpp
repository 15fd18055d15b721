// Rows of logits, in any of the forms that the library reads.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "result.hpp"
#include "span.hpp"

namespace composimplex {

namespace detail {
class Results;
}

// A view of rows. Every container given to it must outlive it, and is divided evenly among the rows. Calls
// that have "rows" or "row_" in their name take a container for each row instead, such as a vector of Spans.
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

    // Rows of one length that lie anywhere.
    template <class Rows>
    static Logits from_rows(Rows &&rows) {
        static_assert(std::is_same_v<const detail::Element<decltype(*std::begin(rows))>, const float>);
        return scattered(rows, CSX_F32);
    }
    template <class Rows>
    static Logits f16_rows(Rows &&rows) {
        static_assert(sizeof *std::data(*std::begin(rows)) == 2);
        return scattered(rows, CSX_F16);
    }
    template <class Rows>
    static Logits bf16_rows(Rows &&rows) {
        static_assert(sizeof *std::data(*std::begin(rows)) == 2);
        return scattered(rows, CSX_BF16);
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
    // The same for masks that lie anywhere. A row whose mask is empty has none.
    template <class Masks>
    Logits &row_masks(const Masks &masks) {
        row_masks_.emplace();
        for (Span<const uint32_t> mask : masks) row_masks_->add(mask);
        return *this;
    }
    // Numbers to add to some logits of every row, before all that the decoder does. The logits stay as they are.
    Logits &bias(Span<const csx_bias> entries) {
        biases_.emplace();
        for (size_t row = 0; row < rows_; row++) biases_->add(entries);
        return *this;
    }
    // The same with a list for each row, which may be empty.
    template <class Biases>
    Logits &row_biases(const Biases &biases) {
        biases_.emplace();
        for (Span<const csx_bias> entries : biases) biases_->add(entries);
        return *this;
    }
    // The token of each entry, and optionally how many entries each row uses.
    Logits &candidates(Span<const int32_t> ids, Span<const size_t> counts = {}) {
        ids_ = ids;
        counts_ = counts;
        return *this;
    }
    // Makes each list of candidates stand for its whole row. Decoder::selection says what to list.
    Logits &totals(Span<const csx_totals> of_rows) {
        totals_ = of_rows;
        return *this;
    }
    // Another model's or prompt's logits, row for row, for a decoder with guidance or a second row as its base.
    // They have a type and a layout of their own.
    Logits &second(Logits rows);

private:
    friend class Batch;
    friend class BeamSearch;
    friend class Sampler;
    friend class Verification;
    friend class detail::Results;

    struct Second;

    // An array for each row, as C takes them. An empty one starts at null.
    template <class T>
    struct Lists {
        std::vector<const T *> starts;
        std::vector<size_t> sizes;

        void add(Span<const T> list) {
            starts.push_back(list.empty() ? nullptr : list.data());
            sizes.push_back(list.size());
        }
    };

    template <class Container>
    Logits(Container &values, size_t rows, int32_t dtype)
        : values_(std::data(values)),
          is_writable_(!std::is_const_v<detail::Element<Container>>),
          size_(std::size(values)),
          rows_(rows),
          dtype_(dtype) {}

    template <class Rows>
    static Logits scattered(Rows &rows, int32_t dtype) {
        Span<detail::Element<decltype(*std::begin(rows))>> none;
        Logits made(none, std::size(rows), dtype);
        for (auto &&row : rows) {
            made.starts_.push_back(std::data(row));
            made.size_ += std::size(row);
            made.is_ragged_ |= std::size(row) != std::size(*std::begin(rows));
        }
        return made;
    }

    // C cannot see the lengths of the containers, so they are checked here. The result points into this.
    Result<csx_input> to_c() const {
        csx_input input{};
        input.struct_size = sizeof input;
        input.logits = values_;
        if (!starts_.empty()) input.logit_rows = starts_.data();
        input.dtype = dtype_;
        input.rows = rows_;
        if (is_ragged_) return detail::bad_argument("the rows must all have one length");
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
        if (row_masks_) {
            auto is_short = [&](size_t words) { return words > 0 && words < (input.vocab + 31) / 32; };
            if (row_masks_->sizes.size() != rows_ || std::any_of(row_masks_->sizes.begin(), row_masks_->sizes.end(), is_short)) {
                return detail::bad_argument("each row needs a mask that is empty, or has at least (vocab + 31) / 32 words");
            }
            input.mask_rows = row_masks_->starts.data();
        }
        if (biases_) {
            if (biases_->sizes.size() != rows_) return detail::bad_argument("give a bias for each row");
            input.biases = biases_->starts.data();
            input.bias_counts = biases_->sizes.data();
        }
        if (totals_) {
            if (totals_->size() != rows_) return detail::bad_argument("give totals for each row");
            input.totals = totals_->data();
        }
        if (second_) {
            if (!second_input()) return second_input().error();
            input.second = &second_input().value();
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

    const Result<csx_input> &second_input() const;

    const void *values_;
    // In place of `values_`, for rows that lie anywhere.
    std::vector<const void *> starts_;
    bool is_writable_, is_ragged_ = false;
    size_t size_, rows_;
    int32_t dtype_;
    std::optional<size_t> width_, vocab_;
    std::optional<Span<const uint32_t>> masks_;
    std::optional<Lists<uint32_t>> row_masks_;
    std::optional<Lists<csx_bias>> biases_;
    std::optional<Span<const csx_totals>> totals_;
    std::optional<Span<const int32_t>> ids_;
    Span<const size_t> counts_;
    std::shared_ptr<const Second> second_;
};

// It never moves, so that its C form can point into it.
struct Logits::Second {
    explicit Second(Logits given) : rows(std::move(given)), input(rows.to_c()) {}

    Logits rows;
    Result<csx_input> input;
};

inline Logits &Logits::second(Logits rows) {
    second_ = std::make_shared<const Second>(std::move(rows));
    return *this;
}

inline const Result<csx_input> &Logits::second_input() const { return second_->input; }

}  // namespace composimplex
