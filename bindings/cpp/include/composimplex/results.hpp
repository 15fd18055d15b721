// The buffers that a Batch or a Verification fills.
#pragma once

#include <algorithm>

#include "logits.hpp"
#include "outputs.hpp"

namespace composimplex::detail {

class Results {
public:
    // These views last until the next run. `row` must be below results().size().
    Span<const csx_result> results() const { return results_; }
    Span<const csx_token_prob> sparse(size_t row) const {
        size_t room = row_sparse_.empty() ? sparse_capacity_ : row_sparse_[row];
        return {sparse_.data() + row * sparse_capacity_, std::min<size_t>(results_[row].sparse_count, room)};
    }
    Span<const csx_alternative> alternatives(size_t row) const {
        return {alternatives_.data() + row * alternative_capacity_, results_[row].alternative_count};
    }

protected:
    // Makes room for these outputs of `input`, which is `logits` in its C form and has at least one row.
    Result<csx_output> make_room(const Outputs &outputs, const Logits &logits, const csx_input &input) {
        auto asked = outputs.to_c(input, logits.is_writable_);
        if (!asked) return asked;
        csx_output &output = asked.value();
        // No row lists more than the tokens that it stands for, so "all of them" may be asked for with SIZE_MAX.
        size_t most = input.totals ? input.vocab : input.width;
        sparse_capacity_ = (std::min)(output.sparse_capacity, most);
        alternative_capacity_ = (std::min)(output.alternative_capacity, most);
        if (auto listed = list_rows(outputs, output, most); !listed) return listed.error();

        output.sparse_capacity = sparse_capacity_;
        output.alternative_capacity = alternative_capacity_;
        output.sparse = resized(sparse_, input.rows * sparse_capacity_);
        output.alternatives = resized(alternatives_, input.rows * alternative_capacity_);
        output.results = resized(results_, input.rows);
        output.result_size = sizeof(csx_result);
        return asked;
    }

    std::vector<csx_result> results_;

private:
    template <class T>
    static T *resized(std::vector<T> &buffer, size_t size) {
        buffer.resize(size);
        return size == 0 ? nullptr : buffer.data();
    }

    // Adds each row's own outputs to those of all rows, and widens the capacities to the longest lists.
    Result<void> list_rows(const Outputs &outputs, csx_output &output, size_t most) {
        row_wanted_.clear();
        row_sparse_.clear();
        row_alternatives_.clear();
        if (!outputs.rows_) return {};
        bool is_ranked = output.alternative_capacity > 0;
        for (const Outputs &row : *outputs.rows_) {
            const csx_output &own = row.output_;
            if (row.overwrite_ || row.destination_.element_size != 0 || row.rows_) {
                return bad_argument("overwrite, write_to and each_row go on the outputs of all rows, not on one row's");
            }
            if (own.alternative_capacity > 0) {
                if (is_ranked && own.rank_by != output.rank_by) return bad_argument("all rows must rank alternatives in one way");
                output.rank_by = own.rank_by;
                is_ranked = true;
            }
            row_wanted_.push_back(own.wanted);
            row_sparse_.push_back((std::min)((std::max)(own.sparse_capacity, output.sparse_capacity), most));
            row_alternatives_.push_back((std::min)((std::max)(own.alternative_capacity, output.alternative_capacity), most));
        }
        sparse_capacity_ = *std::max_element(row_sparse_.begin(), row_sparse_.end());
        alternative_capacity_ = *std::max_element(row_alternatives_.begin(), row_alternatives_.end());
        output.row_wanted = row_wanted_.data();
        output.row_sparse = row_sparse_.data();
        output.row_alternatives = row_alternatives_.data();
        return {};
    }

    std::vector<csx_token_prob> sparse_;
    std::vector<csx_alternative> alternatives_;
    size_t sparse_capacity_ = 0, alternative_capacity_ = 0;
    // These are empty unless the rows have outputs of their own.
    std::vector<uint32_t> row_wanted_;
    std::vector<size_t> row_sparse_, row_alternatives_;
};

}  // namespace composimplex::detail
