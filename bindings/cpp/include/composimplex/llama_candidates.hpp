// Between llama.cpp's candidate array and the library's rows. Nothing here is public.
#pragma once

#include <llama.h>

#include <cmath>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "batch.hpp"

namespace composimplex::detail {

// Copies out the logits, and returns whether each candidate's id is its index. This costs more than
// the solve, and compilers for x86 leave the plain loop scalar at -O2.
inline bool copy_logits(const llama_token_data *candidates, size_t count, float *logits) {
    size_t vectorised = 0;
    bool in_order = true;
#ifdef __SSE2__
    static_assert(sizeof(llama_token_data) == 12 && offsetof(llama_token_data, logit) == 4);
    vectorised = count / 4 * 4;
    __m128i expected = _mm_add_epi32(_mm_set1_epi32(static_cast<int>(vectorised)), _mm_setr_epi32(0, 1, 2, 3));
    __m128i differences = _mm_setzero_si128();
    // Backwards, since the end of the array was written last and is still in the nearest cache.
    for (size_t index = vectorised; index > 0;) {
        index -= 4;
        expected = _mm_sub_epi32(expected, _mm_set1_epi32(4));
        // A candidate is three words, so a load of four starts and ends on the same field.
        const float *words = reinterpret_cast<const float *>(candidates + index);
        __m128 ids = _mm_shuffle_ps(_mm_loadu_ps(words), _mm_loadu_ps(words + 6), _MM_SHUFFLE(3, 0, 3, 0));
        __m128 values = _mm_shuffle_ps(_mm_loadu_ps(words + 1), _mm_loadu_ps(words + 7), _MM_SHUFFLE(3, 0, 3, 0));
        _mm_storeu_ps(logits + index, values);
        differences = _mm_or_si128(differences, _mm_xor_si128(_mm_castps_si128(ids), expected));
    }
    in_order = _mm_movemask_epi8(_mm_cmpeq_epi32(differences, _mm_setzero_si128())) == 0xffff;
#endif
    for (size_t index = vectorised; index < count; index++) {
        logits[index] = candidates[index].logit;
        in_order &= candidates[index].id == static_cast<llama_token>(index);
    }
    return in_order;
}

// One output of a context, where it lies: the whole row, or the candidates that a backend sampler kept.
struct ContextRow {
    Span<const float> values;
    Span<const int32_t> ids;  // empty for a whole row
    size_t vocab = 0;
    Span<const uint32_t> mask{};
    Span<const csx_bias> bias{};

    static Result<ContextRow> read(llama_context *context, int32_t index, size_t vocab) {
        const float *values = llama_get_logits_ith(context, index);
        if (!values) return bad_argument("output " + std::to_string(index) + " has no logits");
        if (llama_get_sampled_token_ith(context, index) >= 0) {
            return bad_argument("a backend sampler has drawn from output " + std::to_string(index));
        }
        if (!llama_get_sampled_logits_ith(context, index)) return ContextRow{{values, vocab}, {}, vocab};
        size_t count = llama_get_sampled_logits_count_ith(context, index);
        Span<const int32_t> ids(llama_get_sampled_candidates_ith(context, index), count);
        // A backend that cannot run the first stage hands back every token, in order.
        if (count == vocab && std::is_sorted(ids.begin(), ids.end())) ids = {};
        return ContextRow{{values, count}, ids, vocab};
    }

    Logits logits() const {
        Logits row(values);
        if (!ids.empty()) row.vocab(vocab).candidates(ids);
        if (!mask.empty()) row.masks(mask);
        if (!bias.empty()) row.bias(bias);
        return row;
    }
};

// A copy of a row, in the form that the library takes.
class CandidateRow {
public:
    explicit CandidateRow(size_t vocab) : vocab_(vocab) {}

    // The whole vocabulary in order goes as a dense row, which spares the library a sort.
    void read(const llama_token_data_array &array) {
        logits_.resize(array.size);
        bool is_dense = copy_logits(array.data, array.size, logits_.data()) && array.size == vocab_;
        ids_.resize(is_dense ? 0 : array.size);
        for (size_t index = 0; index < ids_.size(); index++) ids_[index] = array.data[index].id;
        mask_.clear();
        bias_.clear();
    }

    void read(const ContextRow &row) {
        logits_.assign(row.values.begin(), row.values.end());
        ids_.assign(row.ids.begin(), row.ids.end());
        mask_.assign(row.mask.begin(), row.mask.end());
        bias_.assign(row.bias.begin(), row.bias.end());
    }

    Logits logits() const { return ContextRow{logits_, ids_, vocab_, mask_, bias_}.logits(); }

private:
    size_t vocab_;
    std::vector<float> logits_;
    std::vector<int32_t> ids_;
    std::vector<uint32_t> mask_;
    std::vector<csx_bias> bias_;
};

inline void leave_only(llama_token_data_array &array, llama_token token) {
    array.data[0] = {token, 0.0f, 1.0f};
    array.size = 1;
    array.sorted = true;
}

inline void leave_sorted(llama_token_data_array &array, Span<const csx_token_prob> best_first) {
    array.size = 0;
    for (auto [id, prob] : best_first) array.data[array.size++] = {id, std::log(prob), prob};
    array.sorted = true;
}

// `log_probs` has an entry for each candidate.
inline void leave_in_order(llama_token_data_array &array, Span<const float> log_probs) {
    size_t kept = 0;
    for (size_t index = 0; index < log_probs.size(); index++) {
        float log_prob = log_probs[index];
        if (log_prob > -INFINITY) array.data[kept++] = {array.data[index].id, log_prob, std::exp(log_prob)};
    }
    array.size = kept;
    array.sorted = false;
}

// The token's place, or the array's size.
inline size_t place_of(const llama_token_data_array &array, llama_token token) {
    auto is_it = [token](const llama_token_data &candidate) { return candidate.id == token; };
    return static_cast<size_t>(std::find_if(array.data, array.data + array.size, is_it) - array.data);
}

}  // namespace composimplex::detail
