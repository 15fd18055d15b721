// What a Batch computes, and where it puts the distributions.
#pragma once

#include <optional>

#include "result.hpp"
#include "span.hpp"

namespace composimplex {

namespace detail {
class Results;
}

enum class Form { log_prob = CSX_FORM_LOG_PROB, prob = CSX_FORM_PROB };
enum class RankBy { decoder = CSX_RANK_BY_DECODER, raw_model = CSX_RANK_BY_RAW_MODEL };

class Outputs {
public:
    // A token and its log-probability.
    Outputs &token() { return want(CSX_WANT_TOKEN); }
    // The same token without it, which is often much quicker.
    Outputs &token_alone() { return want(CSX_WANT_TOKEN_ALONE); }
    Outputs &raw_log_prob() { return want(CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB); }
    Outputs &metrics() { return want(CSX_WANT_METRICS); }
    Outputs &gap() { return want(CSX_WANT_GAP); }
    Outputs &sparse(size_t at_most) {
        output_.sparse_capacity = at_most;
        return *this;
    }
    Outputs &alternatives(size_t at_most, RankBy rank_by = RankBy::decoder) {
        output_.alternative_capacity = at_most;
        output_.rank_by = static_cast<int32_t>(rank_by);
        return *this;
    }
    // Replaces each row with its distribution. The logits must not be const.
    Outputs &overwrite(Form form = Form::log_prob) {
        overwrite_ = true;
        output_.overwrite_with = static_cast<int32_t>(form);
        return *this;
    }
    // Writes each row's distribution to a container, and only reads the logits. Its elements have the
    // logits' type, and it is divided evenly among the rows. It is borrowed until the run.
    template <class Container>
    Outputs &write_to(Container &&values, Form form = Form::log_prob) {
        static_assert(std::is_same_v<detail::Element<Container>, float> || sizeof *std::data(values) == 2);
        destination_ = {std::data(values), std::size(values), sizeof *std::data(values)};
        output_.overwrite_with = static_cast<int32_t>(form);
        return *this;
    }
    // What each row gets on top of these outputs, so that it pays only for its own. The container has an
    // Outputs for each row, and is borrowed until the run.
    template <class Container>
    Outputs &each_row(const Container &own) {
        rows_ = Span<const Outputs>(std::data(own), std::size(own));
        return *this;
    }

private:
    friend class Decoder;
    friend class detail::Results;

    struct Destination {
        void *values = nullptr;
        size_t size = 0;
        size_t element_size = 0;  // 0 if there is no destination
    };

    Outputs &want(uint32_t flags) {
        output_.wanted |= flags;
        return *this;
    }

    // The results and the lists are left for Results to add.
    Result<csx_output> to_c(const csx_input &input, bool is_writable) const {
        csx_output output = output_;
        output.struct_size = sizeof output;
        if (rows_ && rows_->size() != input.rows) return detail::bad_argument("each_row needs outputs for each row");
        if (overwrite_ && !is_writable) return detail::bad_argument("const logits cannot be overwritten");
        if (overwrite_) output.overwrite = const_cast<void *>(input.logit_rows ? input.logit_rows : input.logits);
        if (destination_.element_size != 0) {
            output.destination = destination_.values;
            output.destination_stride = destination_.size / input.rows;
            if (destination_.element_size != (input.dtype == CSX_F32 ? 4u : 2u)) {
                return detail::bad_argument("the destination's elements must have the logits' type");
            }
            if (destination_.size % input.rows != 0 || output.destination_stride < input.width) {
                return detail::bad_argument("the destination must divide evenly into rows of at least the width");
            }
        }
        return output;
    }

    csx_output output_{};
    bool overwrite_ = false;
    Destination destination_;
    std::optional<Span<const Outputs>> rows_;
};

}  // namespace composimplex
