// A csx_input of any type and layout, in buffers of exactly the size that the header asks for, so
// that the sanitizer sees any access beyond them.
#pragma once

#include "choices.hpp"

namespace fuzz {

// A number that must be refused before any buffer is touched.
inline size_t absurd(Choices &choose) { return choose.one_of({SIZE_MAX, SIZE_MAX / 2, size_t(1) << 63}); }

inline bool is_allowed(const uint32_t *mask, size_t token) { return mask[token / 32] >> token % 32 & 1; }

struct Input {
    csx_input c{};
    std::vector<uint8_t> bytes;
    std::vector<int32_t> ids;
    std::vector<size_t> counts;
    std::vector<uint32_t> masks;
    std::vector<const uint32_t *> mask_starts;
    std::vector<const void *> starts;
    std::vector<csx_bias> bias;
    std::vector<const csx_bias *> biases;
    std::vector<size_t> bias_counts;
    std::vector<csx_totals> totals;
    std::unique_ptr<Input> second;
    std::vector<csx_input> second_rows;
    size_t rows, vocab, width, stride, entry_size;
    bool is_spoilt = false;

    // A vocabulary of 0 is chosen here. A second input has only logits and their ids.
    Input(Choices &choose, size_t row_count, size_t given_vocab = 0, bool is_second = false) : rows(row_count) {
        c.struct_size = sizeof c;
        c.rows = rows;
        c.dtype = int32_t(choose.below(3));
        c.vocab = vocab = given_vocab ? given_vocab : 1 + choose.below(choose.rarely() ? 3000 : 300);
        bool listed = choose.below(4) == 1;
        c.width = listed ? choose.below(c.vocab + 3) : choose.often() ? c.vocab + choose.below(20) : 0;
        width = c.width ? c.width : c.vocab;
        c.stride = choose.often() ? width + choose.below(5) : 0;
        stride = c.stride ? c.stride : width;
        entry_size = c.dtype == CSX_F32 ? 4 : 2;

        std::vector<float> values = choose.logits(extent(stride, width));
        bytes.resize(values.size() * entry_size);
        for (size_t index = 0; index < values.size(); index++) {
            uint32_t bits;
            std::memcpy(&bits, &values[index], 4);
            auto top = uint16_t(bits >> 16);
            std::memcpy(&bytes[index * entry_size], entry_size == 4 ? static_cast<void *>(&bits) : &top, entry_size);
        }
        c.logits = bytes.data();
        if (listed) list_candidates(choose);
        if (!is_second) {
            if (choose.often()) mask(choose);
            if (choose.below(4) == 1) add_bias(choose);
            if (listed && choose.often()) add_totals(choose);
            if (choose.below(4) > 0) add_second(choose);
        }
        if (choose.below(4) == 1) scatter();
        is_spoilt = choose.rarely();
        if (is_spoilt) spoil(choose);
        if (second && second->is_spoilt) is_spoilt = true;
    }

    csx_input row(size_t index) const {
        csx_input one = c;
        one.rows = 1, one.logits = &bytes[index * stride * entry_size];
        one.logit_rows = nullptr;
        if (c.biases) one.biases += index, one.bias_counts += index;
        if (c.second) one.second = &second_rows.at(index);
        if (c.totals) one.totals += index;
        if (c.candidate_ids) one.candidate_ids += index * stride;
        if (c.candidate_counts) one.candidate_counts += index;
        if (c.masks) one.masks += index * (c.mask_stride ? c.mask_stride : (vocab + 31) / 32);
        if (c.mask_rows) one.masks = c.mask_rows[index], one.mask_rows = nullptr;
        return one;
    }

    // What overwrites the rows.
    void *origin() { return c.logit_rows ? static_cast<void *>(starts.data()) : bytes.data(); }

    size_t used(size_t row) const { return counts.empty() ? width : counts[row]; }

    float value_of(const uint8_t *entry) const {
        uint32_t bits = 0;
        uint16_t half;
        std::memcpy(&half, entry, 2);
        if (c.dtype == CSX_F16) {
            int exponent = half >> 10 & 31, fraction = half & 1023;
            float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                        : std::ldexp(float(fraction + (exponent ? 1024 : 0)), std::max(exponent, 1) - 25);
            return half >> 15 ? -size : size;
        }
        if (c.dtype == CSX_BF16) bits = uint32_t(half) << 16;
        else std::memcpy(&bits, entry, 4);
        float value;
        std::memcpy(&value, &bits, 4);
        return value;
    }

private:
    size_t extent(size_t between_rows, size_t last_row) const { return rows ? (rows - 1) * between_rows + last_row : 0; }

    void list_candidates(Choices &choose) {
        ids.resize(extent(stride, width));
        size_t step = choose.one_of({1, 7, 211});
        for (size_t index = 0; index < ids.size(); index++) ids[index] = int32_t(index * step % (c.vocab + 2));
        if (!ids.empty() && choose.rarely()) ids[choose.below(ids.size())] = choose.any<int32_t>();
        c.candidate_ids = ids.data();
        if (choose.often()) return;
        for (size_t row = 0; row < rows; row++) counts.push_back(choose.below(width + 2));
        c.candidate_counts = counts.data();
    }

    void add_bias(Choices &choose) {
        for (float amount : choose.logits(choose.below(6))) bias.push_back({int32_t(choose.below(vocab + choose.rarely())), amount});
        biases.assign(rows, bias.data()), bias_counts.assign(rows, bias.size());
        c.biases = biases.data(), c.bias_counts = bias_counts.data();
    }

    void add_totals(Choices &choose) {
        auto number = [&] { return choose.rarely() ? choose.any<double>() : choose.one_of({30.0, 5.0, -3.0, -1e30, double(NAN)}); };
        for (size_t row = 0; row < rows; row++) totals.push_back({number(), number(), number()});
        c.totals = totals.data();
    }

    void add_second(Choices &choose) {
        second = std::make_unique<Input>(choose, rows, vocab, true);
        for (size_t index = 0; index < rows; index++) second_rows.push_back(second->row(index));
        c.second = &second->c;
    }

    void scatter() {
        for (size_t row = 0; row < rows; row++) starts.push_back(&bytes[row * stride * entry_size]);
        if (rows > 0) c.logit_rows = starts.data(), c.logits = nullptr;
    }

    void mask(Choices &choose) {
        size_t words = (c.vocab + 31) / 32;
        c.mask_stride = choose.often() ? words + choose.below(3) : 0;
        masks.assign(extent(c.mask_stride ? c.mask_stride : words, words), choose.one_of({~0u, 0u, 0x10101010u}));
        if (!masks.empty()) masks[choose.below(masks.size())] = choose.any<uint32_t>();
        c.masks = masks.data();
        if (choose.often()) return;
        for (size_t index = 0; index < rows; index++) mask_starts.push_back(choose.below(4) == 1 ? nullptr : row(index).masks);
        c.masks = nullptr, c.mask_rows = mask_starts.data();
    }

    void spoil(Choices &choose) {
        switch (choose.below(10)) {
            case 0: c.vocab = choose.often() ? 0 : absurd(choose); break;
            case 1: c.width = absurd(choose); break;
            case 2: c.rows = absurd(choose); break;
            case 3: c.dtype = choose.one_of({-1, 3}); break;
            case 4: c.reserved = 1; break;
            case 5: c.struct_size = choose.one_of({size_t(0), sizeof c - 1, SIZE_MAX}); break;
            case 6: c.logits = choose.often() || bytes.empty() ? nullptr : &bytes[1]; break;
            case 7: c.stride = rows > 1 ? absurd(choose) : c.stride; break;
            case 8: bias_counts.assign(bias_counts.size(), absurd(choose)); break;
            case 9: c.masks = c.mask_rows ? masks.data() : c.masks; break;
        }
    }
};

}  // namespace fuzz
