// Benchmark rows, and a timer that measures several calls side by side.
#pragma once

#include <composimplex.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <memory>
#include <numeric>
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

using Sampler = std::shared_ptr<csx_sampler>;

inline Sampler sampler(const Decoder &of, uint64_t seed = 1) {
    csx_sampler *made;
    check(csx_sampler_new(of.get(), seed, &made, &error));
    return {made, csx_sampler_free};
}

// On small pages, how much of a row fits in the cache depends on where the system puts each page.
inline void *on_huge_pages(size_t bytes) {
    constexpr size_t PAGE = 2 << 20;
    bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    void *start = std::aligned_alloc(PAGE, bytes);
    if (!start) fail("out of memory");
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    return start;
}

// Rows that lie end to end, from the start of a cache line. `vocab` is a multiple of 128.
template <class T>
class Rows {
public:
    explicit Rows(size_t count, size_t vocab = VOCAB)
        : count_(count),
          vocab_(vocab),
          data_(static_cast<T *>(on_huge_pages(count * vocab * sizeof(T))), std::free) {}
    size_t count() const { return count_; }
    size_t vocab() const { return vocab_; }
    T *operator[](size_t row) const { return data_.get() + row * vocab_; }

private:
    size_t count_, vocab_;
    std::shared_ptr<T> data_;
};

// Widens each recorded row with values from its lowest 90%, plus a little noise. Random logits alone
// would have the wrong shape. The filler is scattered among the real tokens, which keep their order:
// appended, it would leave most of the row with nothing likely in it, and flatter a search that skips.
inline Rows<float> widened_rows(size_t vocab = VOCAB) {
    const char *path = "data/smollm2.f32";
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) fail(std::string("cannot read ") + path);
    Rows<float> rows(size_t(file.tellg()) / (RECORDED_VOCAB * sizeof(float)), vocab);
    file.seekg(0);
    std::mt19937 random(1);
    std::normal_distribution<float> noise(0, 0.05f);
    std::vector<float> recorded(RECORDED_VOCAB);
    for (size_t row = 0; row < rows.count(); row++) {
        file.read(reinterpret_cast<char *>(recorded.data()), RECORDED_VOCAB * sizeof(float));
        auto sorted = recorded;
        std::sort(sorted.begin(), sorted.end());
        for (size_t token = 0, used = 0; token < vocab; token++) {
            bool real = random() % (vocab - token) < RECORDED_VOCAB - used;
            rows[row][token] = real ? recorded[used++] : sorted[random() % (RECORDED_VOCAB * 9 / 10)] + noise(random);
        }
    }
    return rows;
}

// `count` rows, each a copy of one of `rows`.
inline Rows<float> repeated(const Rows<float> &rows, size_t count) {
    Rows<float> batch(count, rows.vocab());
    for (size_t row = 0; row < count; row++) std::copy_n(rows[row % rows.count()], rows.vocab(), batch[row]);
    return batch;
}

// Cuts each logit to a 16-bit float. Logits too small for a normal f16 become 0.
inline Rows<uint16_t> narrowed(const Rows<float> &rows, int32_t dtype) {
    Rows<uint16_t> halves(rows.count());
    for (size_t index = 0; index < rows.count() * VOCAB; index++) {
        uint32_t bits;
        std::memcpy(&bits, &rows[0][index], sizeof bits);
        uint32_t f16 = std::fabs(rows[0][index]) < 1e-4f ? 0 : ((bits & 0x7fffffff) >> 13) - (112 << 10);
        halves[0][index] = uint16_t(dtype == CSX_BF16 ? bits >> 16 : f16 | (bits >> 16 & 0x8000));
    }
    return halves;
}

// A grammar mask that leaves out this share of the tokens.
inline std::vector<uint32_t> random_mask(double masked) {
    std::mt19937 random(2);
    std::bernoulli_distribution allowed(1 - masked);
    std::vector<uint32_t> words(VOCAB / 32);
    for (size_t token = 0; token < VOCAB; token++) words[token / 32] |= uint32_t(allowed(random)) << token % 32;
    return words;
}

// A history that draws on at most `distinct` tokens, spread over the vocabulary.
inline std::vector<int32_t> random_tokens(size_t length, size_t distinct = VOCAB) {
    std::mt19937 random(3);
    std::vector<int32_t> tokens(length);
    for (auto &token : tokens) token = int32_t(random() % distinct * (VOCAB / distinct));
    return tokens;
}

// The arguments of csx_batch_run for a token from each f32 row. The settings are left to fill in.
struct BatchCall {
    csx_input input{};
    csx_settings settings{};
    csx_output output{};

    BatchCall(const void *logits, size_t rows, csx_result *results) {
        input.struct_size = sizeof input, input.logits = logits, input.rows = rows, input.vocab = VOCAB;
        settings.struct_size = sizeof settings;
        output.struct_size = sizeof output, output.wanted = CSX_WANT_TOKEN;
        output.results = results, output.result_size = sizeof(csx_result);
    }
    void run() const { check(csx_batch_run(&input, &settings, &output, &error)); }
};

// The widest vectors that the library uses here. Rivals and the plain read use no wider ones.
inline const size_t VECTOR_BYTES = [] {
#ifdef __x86_64__
    const char *asked = std::getenv("COMPOSIMPLEX_SIMD");
    std::string level = asked ? asked : "";
    if (level == "baseline") return 16;
    if (level != "avx2" && __builtin_cpu_supports("avx512f")) return 64;
    if (__builtin_cpu_supports("avx2")) return 32;
#endif
    return 16;
}();

template <size_t BYTES>
void read_in_vectors(const void *start, size_t bytes) {
    typedef int Vector __attribute__((vector_size(BYTES), may_alias));
    const Vector *vectors = static_cast<const Vector *>(start);
    Vector a{}, b{}, c{}, d{};
    for (size_t i = 0; i < bytes / BYTES; i += 4) {
        a ^= vectors[i], b ^= vectors[i + 1], c ^= vectors[i + 2], d ^= vectors[i + 3];
    }
    a ^= b ^ c ^ d;
    asm volatile("" : : "m"(a));
}

// Reads a row as fast as those vectors can: the unit that other costs are counted in.
template <class T>
void plain_read(const T *row, size_t vocab = VOCAB) {
    auto read = VECTOR_BYTES == 64 ? read_in_vectors<64> : VECTOR_BYTES == 32 ? read_in_vectors<32> : read_in_vectors<16>;
    read(row, vocab * sizeof(T));
}

struct Case {
    std::function<void(size_t row)> prepare;  // untimed: brings the row into the cache
    std::function<void(size_t row)> call;
};

// For work that is too large for the cache.
inline Case cold(std::function<void(size_t)> call) { return {[](size_t) {}, std::move(call)}; }

template <class Work>
double microseconds(const Work &work) {
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// The calling thread's own time, which leaves out its waits for a core. Reading it takes a system call.
template <class Work>
double own_microseconds(const Work &work) {
    timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    work();
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return double(end.tv_sec - start.tv_sec) * 1e6 + double(end.tv_nsec - start.tv_nsec) / 1e3;
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// A figure for each row, with their median, mean and extremes.
struct Spread {
    explicit Spread(std::vector<double> values)
        : of_rows(std::move(values)),
          median(bench::median(of_rows)),
          mean(std::accumulate(of_rows.begin(), of_rows.end(), 0.0) / double(of_rows.size())),
          low(*std::min_element(of_rows.begin(), of_rows.end())),
          high(*std::max_element(of_rows.begin(), of_rows.end())) {}

    // Row by row.
    Spread operator/(const Spread &other) const {
        auto ratios = of_rows;
        for (size_t row = 0; row < ratios.size(); row++) ratios[row] /= other.of_rows[row];
        return Spread(ratios);
    }

    // As "median (low-high)".
    std::string text(int decimals = 1) const { return around(median, decimals); }

    // As "ratio of the means (lowest ratio-highest)".
    std::string mean_over(const Spread &other, int decimals = 1) const {
        return (*this / other).around(mean / other.mean, decimals);
    }

    std::string around(double figure, int decimals = 1) const {
        char buffer[80];
        std::snprintf(buffer, sizeof buffer, "%.*f (%.*f-%.*f)", decimals, figure, decimals, low, decimals, high);
        return buffer;
    }

    std::vector<double> of_rows;
    double median, mean, low, high;
};

// In microseconds. A row's figure is the median of its calls at each step, and then the mean over the steps.
struct Timing : Spread {
    double p99;  // over every call
};

enum class Clock {
    wall,
    own,  // for calls that stay on their thread: other processes then disturb them little
};

// The step at which a timed call is to draw. What a draw costs depends on its random number, so a median
// over many steps would hide the dear ones.
inline uint64_t timed_step;
constexpr size_t STEPS = 8;

// Cases take turns, so that a change of clock speed reaches all alike. Rows take turns too, so that
// the branch predictor cannot learn one by heart. There are at least as many rounds as steps.
inline std::vector<Timing> measure(const std::vector<Case> &cases, size_t rows, size_t rounds = 41,
                                   Clock clock = Clock::wall, size_t steps = 1) {
    std::vector<std::vector<double>> times(cases.size() * rows * steps);
    for (size_t round = 0; round < rounds; round++) {
        timed_step = steps > 1 ? round % steps : round;
        for (size_t index = 0; index < cases.size(); index++) {
            // The first lap is untimed: it brings back the code and scratch of this case. The next is still
            // a little slow, so it falls to each row in turn.
            for (size_t lap = 0; lap <= rows; lap++) {
                size_t row = (round / steps + lap) % rows;
                cases[index].prepare(row);
                double took;
                auto call = [&] { took = microseconds([&] { cases[index].call(row); }); };
                // The wall clock is the finer, and reads less unless the thread lost its core.
                double own = clock == Clock::own ? own_microseconds(call) : (call(), INFINITY);
                if (lap > 0) times[(index * rows + row) * steps + round % steps].push_back(std::min(took, own));
            }
        }
    }
    std::vector<Timing> timings;
    for (size_t index = 0; index < cases.size(); index++) {
        std::vector<double> of_rows(rows), all;
        for (size_t place = 0; place < rows * steps; place++) {
            auto &calls = times[index * rows * steps + place];
            of_rows[place / steps] += median(calls) / double(steps);
            all.insert(all.end(), calls.begin(), calls.end());
        }
        std::sort(all.begin(), all.end());
        timings.push_back({Spread(of_rows), all[(all.size() - 1) * 99 / 100]});
    }
    return timings;
}

// The cache keeps a row only after several reads, if other work has just streamed through it.
template <class T>
auto warm(const Rows<T> &rows) {
    return [rows](size_t row) {
        for (int read = 0; read < 6; read++) plain_read(rows[row], rows.vocab());
    };
}

inline Case read_case(const Rows<float> &rows) {
    return {warm(rows), [rows](size_t row) { plain_read(rows[row], rows.vocab()); }};
}

inline Case sample_case(const Rows<float> &rows, const std::string &config) {
    return {warm(rows), [rows, decoder = decoder(config)](size_t row) {
                uint64_t seed = row;
                int32_t token;
                check(csx_sample(decoder.get(), rows[row], 1, rows.vocab(), &seed, timed_step, &token, nullptr, &error));
            }};
}

}  // namespace bench
