// Best-of-K on batches: what threads gain, and how time grows with the work.

#include <atomic>
#include <thread>

#include "harness.hpp"

using namespace bench;

namespace {

Case batch_case(const Rows<float> &batch, size_t rows, int threads) {
    auto solver = decoder("{preset: best_of_k, threads: " + std::to_string(threads) + "}");
    return cold([=, seeds = std::vector<uint64_t>(rows), tokens = std::vector<int32_t>(rows)](size_t) mutable {
        check(csx_sample(solver.get(), batch[0], rows, batch.vocab(), seeds.data(), 0, tokens.data(), nullptr, &error));
    });
}

// The second thread is already spinning when the clock starts, so this is the memory's own limit.
Case read_on_two_threads(const Rows<float> &batch, size_t rows) {
    auto go = std::make_shared<std::atomic<int>>();
    auto other = std::make_shared<std::thread>();
    return {[=](size_t) {
                *go = 0;
                *other = std::thread([=] {
                    for (*go = 1; *go != 2;) {}
                    plain_read(batch[rows / 2], rows / 2 * VOCAB);
                });
                while (*go != 1) {}
            },
            [=](size_t) {
                *go = 2;
                plain_read(batch[0], rows / 2 * VOCAB);
                other->join();
            }};
}

void report_threads(const Rows<float> &batch) {
    constexpr size_t ROWS = 64;
    auto times = measure({cold([&](size_t) { plain_read(batch[0], ROWS * VOCAB); }), read_on_two_threads(batch, ROWS),
                          batch_case(batch, ROWS, 1), batch_case(batch, ROWS, 2)},
                         1, 101);
    std::puts("| 64 rows      | One thread (us) |    p99 | Two threads |    p99 | Times faster |");
    std::puts("|--------------|-----------------|--------|-------------|--------|--------------|");
    for (size_t first : {0, 2}) {
        auto one = times[first], two = times[first + 1];
        std::printf("| %-12s | %15.0f | %6.0f | %11.0f | %6.0f | %12.2f |\n", first ? "best_of_k" : "a plain read",
                    one.median, one.p99, two.median, two.p99, one.median / two.median);
    }

    std::puts("\n| Rows | One thread (us) | Default | Times faster |\n|------|-----------------|---------|--------------|");
    for (size_t rows : {1, 2, 4, 8, 16, 24, 32, 48, 64, 256}) {
        times = measure({batch_case(batch, rows, 1), batch_case(batch, rows, 0)}, 1, 41);
        std::printf("| %4zu | %15.1f | %7.1f | %12.2f |\n", rows, times[0].median, times[1].median,
                    times[0].median / times[1].median);
    }
}

void report_growth(const Rows<float> &batch) {
    std::puts("\n| Vocabulary | Rows | ns a logit | Reads |\n|------------|------|------------|-------|");
    auto line = [](size_t vocab, size_t rows, const std::vector<Timing> &times) {
        std::printf("| %10zu | %4zu | %10.3f | %5.1f |\n", vocab, rows, 1e3 * times[1].median / double(vocab * rows),
                    (times[1] / times[0]).median);
    };
    for (size_t factor : {1, 3, 10}) {
        auto rows = widened_rows(factor * VOCAB);
        line(rows.vocab(), 1, measure({read_case(rows), sample_case(rows, "best_of_k")}, rows.count()));
    }
    for (size_t count : {64, 192, 640}) {
        Case read = cold([&](size_t) { plain_read(batch[0], count * VOCAB); });
        line(VOCAB, count, measure({read, batch_case(batch, count, 1)}, 1, 15));
    }
    std::puts("");
}

}  // namespace

int main() {
    auto batch = repeated(widened_rows(), 640);
    report_threads(batch);
    report_growth(batch);
}
