// The CPU path on all cores against the GPU path, from logits in host memory to tokens.
//
//     bench-versus_gpu [SECONDS]
//
// A batch that would not fit in the time that is left is skipped.

#include <thread>

#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t BATCHES[] = {1, 4, 16, 64, 256}, TARGET_ROWS = 64;

struct Problem {
    const char *name, *terms;
    size_t support;
};

// The first has the target.
constexpr Problem PROBLEMS[] = {
    {"JS + coverage", "js, coverage", VOCAB}, {"JS + coverage", "js, coverage", 32768},
    {"JS + coverage", "js, coverage", 8192},  {"JS + coverage", "js, coverage", 200},
    {"KL + coverage", "kl, coverage", VOCAB},
};

struct Timed {
    double milliseconds;
    size_t rows_on_gpu;
};

Timed run_once(const Rows<float> &batch, size_t rows, const Decoder &solver, int32_t backend) {
    std::vector<uint64_t> seeds(rows), steps(rows);
    for (size_t row = 0; row < rows; row++) seeds[row] = row;
    std::vector<csx_result> results(rows);
    BatchCall call(batch[0], rows, results.data());
    call.settings.decoder = solver.get(), call.settings.backend = backend;
    call.settings.seeds = seeds.data(), call.settings.steps = steps.data();
    Timed timed{microseconds([&] { call.run(); }) / 1000, 0};
    for (auto &result : results) timed.rows_on_gpu += result.backend == CSX_BACKEND_GPU;
    return timed;
}

struct Comparison {
    double cpu, gpu;
    size_t handed_back, auto_on_gpu;
};

// Medians over a second's worth of calls that take turns, or at least three.
Comparison compare(const Rows<float> &batch, size_t rows, const Decoder &solver) {
    std::vector<double> cpu, gpu;
    Timed last{};
    for (double spent = 0; cpu.size() < 3 || (spent < 1000 && cpu.size() < 31); spent += cpu.back() + gpu.back()) {
        cpu.push_back(run_once(batch, rows, solver, CSX_BACKEND_CPU).milliseconds);
        last = run_once(batch, rows, solver, CSX_BACKEND_GPU);
        gpu.push_back(last.milliseconds);
    }
    size_t auto_on_gpu = run_once(batch, rows, solver, CSX_BACKEND_AUTO).rows_on_gpu;
    return {median(cpu), median(gpu), rows - last.rows_on_gpu, auto_on_gpu};
}

Decoder decoder_for(const Problem &problem) {
    return decoder(std::string("{regularizers: [") + problem.terms + "], optimizer: {steps: 50, lr: 0.1, tol: 0}, " +
                   "top_k: " + std::to_string(problem.support == VOCAB ? 0 : problem.support) + "}");
}

}  // namespace

int main(int argc, char **argv) {
    using Clock = std::chrono::steady_clock;
    auto deadline = Clock::now() + std::chrono::seconds(argc > 1 ? std::atoi(argv[1]) : 180);
    auto milliseconds_left = [&] { return std::chrono::duration<double, std::milli>(deadline - Clock::now()).count(); };
    const char *adapter;
    check(csx_gpu_adapter(&adapter, &error));
    std::printf("A token from each row of %zu logits, after 50 steps of mirror ascent. Transfers are included.\n", VOCAB);
    std::printf("CPU: %s, %u threads. GPU: %s\n", csx_simd_level(), std::thread::hardware_concurrency(), adapter);
    if (std::strstr(adapter, "software)")) std::puts("This adapter runs on the CPU: its times say nothing of a GPU.");

    auto batch = repeated(widened_rows(), *std::rbegin(BATCHES));
    // `auto` weighs the GPU only once a batch has been worth starting it.
    run_once(batch, TARGET_ROWS, decoder_for(PROBLEMS[0]), CSX_BACKEND_AUTO);

    std::string crossovers, target = "not timed";
    std::puts("\n| Terms         | Support | Rows | CPU (ms)  | GPU (ms)  | GPU times faster | `auto` takes |");
    std::puts("|---------------|---------|------|-----------|-----------|------------------|--------------|");
    for (auto &problem : PROBLEMS) {
        auto solver = decoder_for(problem);
        size_t crossover = 0, largest = 0;
        double per_row = 0;
        for (size_t rows : BATCHES) {
            // A comparison is at least four calls, and leaves time for the problems after it.
            if (4 * per_row * double(rows) >= milliseconds_left() / 2) break;
            auto [cpu, gpu, handed_back, auto_on_gpu] = compare(batch, rows, solver);
            std::printf("| %s | %7zu | %4zu | %9.3f | %9.3f | %16.2f | %-12s |", problem.name, problem.support, rows, cpu,
                        gpu, cpu / gpu, auto_on_gpu == 0 ? "CPU" : auto_on_gpu == rows ? "GPU" : "both");
            std::puts(handed_back ? (" " + std::to_string(handed_back) + " handed back to the CPU").c_str() : "");
            std::fflush(stdout);
            crossover = gpu >= cpu ? 0 : crossover ? crossover : rows;
            largest = rows, per_row = (cpu + gpu) / double(rows);
            if (&problem == PROBLEMS && rows == TARGET_ROWS) {
                char text[32];
                std::snprintf(text, sizeof text, "%.2f, %s", cpu / gpu, cpu >= 10 * gpu ? "met" : "missed");
                target = text;
            }
        }
        crossovers += std::string(problem.name) + " on " + std::to_string(problem.support) + " tokens: " +
                      (crossover ? "the GPU is faster from " + std::to_string(crossover) + " rows on\n"
                       : largest ? "no crossover up to " + std::to_string(largest) + " rows\n"
                                 : "not timed\n");
    }
    std::printf("\n%s\nThe target on a discrete GPU is 10 times faster, for %zu full rows of JS + coverage. Here: %s.\n",
                crossovers.c_str(), TARGET_ROWS, target.c_str());
}
