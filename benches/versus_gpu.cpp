// The CPU path on all cores against `backend: gpu` and `auto`, from logits in host memory to tokens.
//
//     bench-versus_gpu [SECONDS]
//
// A batch that would not fit in the time that is left is skipped.

#include <thread>

#include "gpu_configs.hpp"
#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t BATCHES[] = {1, 4, 16, 64, 256};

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

// Medians over a second's worth of calls that take turns, or at least three. `auto` takes its turns too, since
// it learns from the batches that it has seen.
Comparison compare(const Rows<float> &batch, size_t rows, const Decoder &solver) {
    std::vector<double> cpu, gpu;
    Timed on_gpu{}, on_auto{};
    for (double spent = 0; cpu.size() < 3 || (spent < 1000 && cpu.size() < 31); spent += cpu.back() + gpu.back()) {
        cpu.push_back(run_once(batch, rows, solver, CSX_BACKEND_CPU).milliseconds);
        on_gpu = run_once(batch, rows, solver, CSX_BACKEND_GPU);
        gpu.push_back(on_gpu.milliseconds);
        on_auto = run_once(batch, rows, solver, CSX_BACKEND_AUTO);
    }
    return {median(cpu), median(gpu), rows - on_gpu.rows_on_gpu, on_auto.rows_on_gpu};
}

}  // namespace

int main(int argc, char **argv) {
    using Clock = std::chrono::steady_clock;
    auto deadline = Clock::now() + std::chrono::seconds(argc > 1 ? std::atoi(argv[1]) : 180);
    auto milliseconds_left = [&] { return std::chrono::duration<double, std::milli>(deadline - Clock::now()).count(); };
    const char *adapter;
    check(csx_gpu_adapter(&adapter, &error));
    std::printf("A token from each row of %zu logits in host memory. Transfers are included.\n", VOCAB);
    std::printf("CPU: %s, %u threads. GPU: %s\n", csx_simd_level(), std::thread::hardware_concurrency(), adapter);
    if (std::strstr(adapter, "software)")) std::puts("This adapter runs on the CPU: its times say nothing of a GPU.");

    auto batch = repeated(widened_rows(), *std::rbegin(BATCHES));
    std::string crossovers;
    std::puts("\n| Decoder                               | Rows | CPU (ms)  | GPU (ms)  | GPU times faster | `auto` takes |");
    std::puts("|---------------------------------------|------|-----------|-----------|------------------|--------------|");
    for (auto [name, config] : GPU_CONFIGS) {
        auto solver = decoder(config);
        size_t crossover = 0, largest = 0;
        double per_row = 0;
        for (size_t rows : BATCHES) {
            // A comparison is at least three rounds, and leaves time for the decoders after it.
            if (4 * per_row * double(rows) >= milliseconds_left() / 2) break;
            auto [cpu, gpu, handed_back, auto_on_gpu] = compare(batch, rows, solver);
            std::printf("| %-37s | %4zu | %9.3f | %9.3f | %16.2f | %-12s |", name, rows, cpu, gpu, cpu / gpu,
                        auto_on_gpu == 0 ? "CPU" : auto_on_gpu == rows ? "GPU" : "both");
            std::puts(handed_back ? (" " + std::to_string(handed_back) + " handed back to the CPU").c_str() : "");
            std::fflush(stdout);
            crossover = gpu >= cpu ? 0 : crossover ? crossover : rows;
            largest = rows, per_row = (cpu + gpu) / double(rows);
        }
        crossovers += name + (crossover ? ": the GPU is faster from " + std::to_string(crossover) + " rows on\n"
                              : largest ? ": no crossover up to " + std::to_string(largest) + " rows\n"
                                        : ": not timed\n");
    }
    std::printf("\n%s", crossovers.c_str());
}
