// Benchmark rows, and a timer that measures several calls side by side.
#pragma once

#include <composimplex.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace bench {

constexpr size_t RECORDED_VOCAB = 49152;
constexpr size_t VOCAB = 151936;

[[noreturn]] inline void fail(const std::string &message) {
    std::fprintf(stderr, "bench: %s\n", message.c_str());
    std::exit(1);
}

inline csx_error error;

inline void check(csx_status status) {
    if (status != CSX_OK) fail(error.message);
}

using Decoder = std::shared_ptr<csx_decoder>;

inline Decoder decoder(const std::string &config) {
    csx_decoder *made;
    check(csx_decoder_new(config.c_str(), &made, &error));
    return {made, csx_decoder_free};
}

// Rows of VOCAB values, aligned to a cache line.
template <class T>
class Rows {
public:
    explicit Rows(size_t count)
        : count_(count), data_(static_cast<T *>(std::aligned_alloc(64, count * VOCAB * sizeof(T))), std::free) {}
    size_t count() const { return count_; }
    T *operator[](size_t row) const { return data_.get() + row * VOCAB; }

private:
    size_t count_;
    std::shared_ptr<T> data_;
};

// Widens each recorded row with values from its lowest 90%, plus a little noise. Random logits
// alone would have the wrong shape.
inline Rows<float> widened_rows(const char *path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) fail(std::string("cannot read ") + path);
    Rows<float> rows(size_t(file.tellg()) / (RECORDED_VOCAB * sizeof(float)));
    file.seekg(0);
    std::mt19937 random(1);
    std::normal_distribution<float> noise(0, 0.05f);
    for (size_t row = 0; row < rows.count(); row++) {
        file.read(reinterpret_cast<char *>(rows[row]), RECORDED_VOCAB * sizeof(float));
        std::vector<float> sorted(rows[row], rows[row] + RECORDED_VOCAB);
        std::sort(sorted.begin(), sorted.end());
        for (size_t token = RECORDED_VOCAB; token < VOCAB; token++)
            rows[row][token] = sorted[random() % (RECORDED_VOCAB * 9 / 10)] + noise(random);
    }
    return rows;
}

// `count` rows, each a copy of one of `rows`.
inline Rows<float> repeated(const Rows<float> &rows, size_t count) {
    Rows<float> batch(count);
    for (size_t row = 0; row < count; row++) std::memcpy(batch[row], rows[row % rows.count()], VOCAB * sizeof(float));
    return batch;
}

// Reads a row as fast as this CPU can: the unit that other costs are counted in.
template <class T>
void plain_read(const T *row) {
#if defined(__AVX512F__)
    using Vector = int __attribute__((vector_size(64), may_alias));
#elif defined(__AVX2__)
    using Vector = int __attribute__((vector_size(32), may_alias));
#else
    using Vector = int __attribute__((vector_size(16), may_alias));
#endif
    const Vector *vectors = reinterpret_cast<const Vector *>(row);
    Vector a{}, b{}, c{}, d{};
    for (size_t i = 0; i < VOCAB * sizeof(T) / sizeof(Vector); i += 4) {
        a ^= vectors[i], b ^= vectors[i + 1], c ^= vectors[i + 2], d ^= vectors[i + 3];
    }
    a ^= b ^ c ^ d;
    asm volatile("" : : "m"(a));
}

struct Case {
    std::function<void(size_t row)> prepare;  // untimed: brings the row into the cache
    std::function<void(size_t row)> call;
};

// Each case's time in microseconds: the mean over rows of each row's median. Cases take turns, so
// that a change of clock speed reaches all alike. Rows take turns too, so that the branch predictor
// cannot learn one by heart.
inline std::vector<double> measure(const std::vector<Case> &cases, size_t rows, size_t rounds = 41) {
    using Clock = std::chrono::steady_clock;
    std::vector<std::vector<double>> times(cases.size() * rows);
    for (size_t round = 0; round < rounds; round++) {
        for (size_t index = 0; index < cases.size(); index++) {
            // The first lap is untimed: it brings back the code and scratch of this case.
            for (size_t lap = 0; lap <= rows; lap++) {
                size_t row = lap % rows;
                cases[index].prepare(row);
                auto start = Clock::now();
                cases[index].call(row);
                std::chrono::duration<double, std::micro> took = Clock::now() - start;
                if (lap > 0) times[index * rows + row].push_back(took.count());
            }
        }
    }
    std::vector<double> means(cases.size());
    for (size_t slot = 0; slot < times.size(); slot++) {
        std::sort(times[slot].begin(), times[slot].end());
        means[slot / rows] += times[slot][rounds / 2] / double(rows);
    }
    return means;
}

// An engine's row is in cache when it is sampled. Reading it twice settles it there.
template <class T>
auto warm(const Rows<T> &rows) {
    return [rows](size_t row) { plain_read(rows[row]), plain_read(rows[row]); };
}

inline Case read_case(const Rows<float> &rows) {
    return {warm(rows), [rows](size_t row) { plain_read(rows[row]); }};
}

inline Case sample_case(const Rows<float> &rows, const std::string &config) {
    return {warm(rows), [rows, decoder = decoder(config), step = uint64_t(0)](size_t row) mutable {
                uint64_t seed = row;
                int32_t token;
                check(csx_sample(decoder.get(), rows[row], 1, VOCAB, &seed, step++, &token, nullptr, &error));
            }};
}

}  // namespace bench
