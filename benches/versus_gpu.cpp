// The CPU path on all cores against the GPU path, from logits in host memory to tokens.

#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t BATCHES[] = {1, 4, 16, 64, 256};
constexpr size_t SUPPORTS[] = {200, 4096, 32768, VOCAB};

// The median in milliseconds, over a second's worth of calls or at least three.
double time_batch(const Rows<float> &batch, size_t rows, const csx_decoder *decoder, int32_t backend) {
    std::vector<uint64_t> zeros(rows);
    std::vector<csx_result> results(rows);
    BatchCall call(batch[0], rows, results.data());
    call.settings.decoder = decoder, call.settings.backend = backend;
    call.settings.seeds = call.settings.steps = zeros.data();

    std::vector<double> times;
    for (double spent = 0; times.size() < 3 || (spent < 1000 && times.size() < 31); spent += times.back()) {
        times.push_back(microseconds([&] { call.run(); }) / 1000);
    }
    for (auto &result : results)
        if (result.backend != backend) fail("a row was not solved on the backend that was asked for");
    return median(times);
}

}  // namespace

int main(int argc, char **argv) {
    const char *adapter;
    check(csx_gpu_adapter(&adapter, &error));
    // A software adapter takes minutes on the largest batches.
    size_t largest_batch = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 256;
    std::printf("Best-of-K at 50 steps, rows of %zu logits. CPU: %s, all cores. GPU: %s\n", VOCAB, csx_simd_level(),
                adapter);
    if (std::strstr(adapter, "software)")) std::puts("This adapter runs on the CPU: its times say nothing of a GPU.");

    auto batch = repeated(widened_rows(), largest_batch);
    std::string crossovers;
    std::puts("\n| Support | Rows | CPU (ms)  | GPU (ms)  | GPU times faster |");
    std::puts("|---------|------|-----------|-----------|------------------|");
    for (size_t support : SUPPORTS) {
        auto solver = decoder("{preset: best_of_k, optimizer: {steps: 50}, top_k: " +
                              std::to_string(support == VOCAB ? 0 : support) + "}");
        size_t crossover = 0;
        for (size_t rows : BATCHES) {
            if (rows > largest_batch) break;
            double cpu = time_batch(batch, rows, solver.get(), CSX_BACKEND_CPU);
            double gpu = time_batch(batch, rows, solver.get(), CSX_BACKEND_GPU);
            std::printf("| %7zu | %4zu | %9.3f | %9.3f | %16.2f |\n", support, rows, cpu, gpu, cpu / gpu);
            std::fflush(stdout);
            crossover = gpu >= cpu ? 0 : crossover ? crossover : rows;
        }
        crossovers += "Support " + std::to_string(support) + ": the GPU is faster " +
                      (crossover ? "from " + std::to_string(crossover) + " rows on\n" : "at no batch size here\n");
    }
    std::printf("\n%sTarget on a discrete GPU: 10 times faster at 64 full rows.\n", crossovers.c_str());
}
