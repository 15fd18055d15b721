// Generates tokens from logits that lie on a Vulkan device, and checks each against the CPU's.
//
//     gpu-vulkan data/smollm2.f32
//
// Recorded rows stand in for a model. It exits with 1 if the device and the CPU differ.

#include <cmath>
#include <cstdio>
#include <fstream>
#include <set>

#include "plan.hpp"

using namespace composimplex;
using namespace host;

namespace {

constexpr size_t VOCAB = 49152, RECORDED_ROWS = 8, STEPS = 5;
// Engines pool their tensors, so the logits start at some entry of a larger buffer.
constexpr size_t FIRST_LOGIT = 1001;

struct Model {
    std::vector<float> recorded;  // the pool's contents, which only the check reads
    Buffer pool;

    // Where a row's logits lie at a step. A batch's rows follow one another.
    static size_t offset(size_t step, size_t row = 0) { return FIRST_LOGIT + (step + row) * VOCAB; }
};

Model load(const Device &device, const char *path) {
    // A shader that strayed from its row would find a NaN, and fail.
    std::vector<float> pool(FIRST_LOGIT + RECORDED_ROWS * VOCAB + FIRST_LOGIT, NAN);
    std::ifstream file(path, std::ios::binary);
    if (!file.read(reinterpret_cast<char *>(&pool[FIRST_LOGIT]), RECORDED_ROWS * VOCAB * sizeof(float)))
        throw std::runtime_error(std::string("cannot read the recorded rows from ") + path);
    return {pool, device.upload(pool.data(), pool.size() * sizeof(float))};
}

// A sequence for each config, and a twin of it that runs on the CPU alone.
struct Sequences {
    std::vector<Decoder> decoders;
    std::vector<Sampler> samplers, twins;
    Batch batch;

    explicit Sequences(const std::vector<std::string> &configs) {
        for (const std::string &config : configs) {
            decoders.push_back(Decoder::create("{backend: cpu, " + config + "}").value());
            samplers.push_back(Sampler::create(decoders.back(), /*seed*/ decoders.size()).value());
            twins.push_back(samplers.back().clone().value());
        }
        for (const Sampler &sampler : samplers) batch.add(sampler);
    }

    // Both draw with the same random number. So their tokens differ only if it lies within rounding of the
    // border between two, which none of these do.
    void check(const Model &model, size_t step, size_t row, int32_t token, float log_prob, const char *how) {
        Batch on_cpu;
        Span logits(&model.recorded[Model::offset(step, row)], VOCAB);
        on_cpu.add_advancing(twins[row]).run(logits, Outputs().token()).value();
        csx_result expected = on_cpu.results()[0];
        std::printf("step %zu, row %zu: token %5d, ln q %8.4f, %s\n", step, row, token, log_prob, how);
        if (token != expected.token || !(std::fabs(log_prob - expected.log_prob) < 1e-3f))
            throw std::runtime_error("the CPU has token " + std::to_string(expected.token) + ", ln q " +
                                     std::to_string(expected.log_prob));
    }
};

// The device takes the whole step, and 32 bytes a row come back.
void generate(Kernels &kernels, const Model &model) {
    Sequences sequences({
        "preset: best_of_k",
        "temperature: 1.3, top_p: 0.95",
        "top_k: 40, min_p: 0.02, presence_penalty: 2, logit_bias: {198: -inf}",
        // These steps are so large that they oscillate, which f32 cannot follow.
        "preset: best_of_k, lambda: 3, K: 64, optimizer: {steps: 200, lr: 1}",
    });
    size_t rows = sequences.samplers.size();
    std::set<size_t> handed_back;
    GpuPlan plan = GpuPlan::create(sequences.decoders, {.rows = rows, .vocab = VOCAB}).value();
    BoundPlan bound(kernels, plan, model.pool);

    for (size_t step = 0; step < STEPS; step++) {
        kernels.device().run([&](VkCommandBuffer commands) {
            // An engine records its forward pass here.
            bound.record_step(commands, sequences.batch, Model::offset(step));
        });
        for (size_t row = 0; row < rows; row++) {
            Sampler &sampler = sequences.samplers[row];
            csx_gpu_result result = plan.result(bound.results(), row).value();
            if (result.status != CSX_HANDED_BACK) {
                sampler.accept_gpu(result).value();
                sequences.check(model, step, row, result.token, result.log_prob, "from the device");
                continue;
            }
            auto logits = kernels.device().download<float>(model.pool, Model::offset(step, row), VOCAB);
            Batch alone;
            alone.add_advancing(sampler).run(logits, Outputs().token()).value();
            sequences.check(model, step, row, alone.results()[0].token, alone.results()[0].log_prob, "handed back");
            handed_back.insert(row);
        }
    }
    if (handed_back != std::set{rows - 1}) throw std::runtime_error("the last row alone should be handed back");
}

// No shader has XTC or Mirostat. So the device stops at each row's best tokens, and the CPU finishes.
void generate_from_candidates(Kernels &kernels, const Model &model) {
    Sequences sequences({
        "top_k: 40, xtc: {probability: 0.5, threshold: 0.1}, repetition_penalty: 1.3",
        "top_k: 100, mirostat: {version: 2, tau: 5, eta: 0.1}",
    });
    size_t rows = sequences.samplers.size();
    GpuPlan plan = GpuPlan::create(sequences.decoders, {.rows = rows, .vocab = VOCAB, .candidates = 0}).value();
    BoundPlan bound(kernels, plan, model.pool);
    Batch finish;
    for (Sampler &sampler : sequences.samplers) finish.add_advancing(sampler);

    for (size_t step = 0; step < STEPS; step++) {
        kernels.device().run([&](VkCommandBuffer commands) {
            bound.record_step(commands, sequences.batch, Model::offset(step));
        });
        finish.run(plan.candidate_lists(bound.results(), rows).value(), Outputs().token()).value();
        for (size_t row = 0; row < rows; row++)
            sequences.check(model, step, row, finish.results()[row].token, finish.results()[row].log_prob, "from candidates");
    }
}

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 2) throw std::runtime_error("usage: gpu-vulkan data/smollm2.f32");
    Device device;
    Model model = load(device, argv[1]);
    Kernels kernels = trusted_kernels(device);
    std::printf("%s passed the trial.\n", device.properties().deviceName);
    generate(kernels, model);
    generate_from_candidates(kernels, model);
    std::puts("Every token is the CPU's.");
} catch (const std::exception &error) {
    std::fprintf(stderr, "gpu-vulkan: %s\n", error.what());
    return 1;
}
