// Names the adapter, and checks its answers against the CPU's. It exits with 1 if any is wrong, and with 2
// if there is no adapter that the library trusts.

#include "../harness.hpp"

using namespace bench;

namespace {

constexpr double PROMISED_DISTANCE = 1e-4;

struct Answer {
    std::vector<float> q;
    csx_result result{};
};

Answer solve(const Decoder &solver, const float *row, size_t tokens, int32_t backend, bool whole) {
    Answer answer{std::vector<float>(tokens)};
    uint64_t seed = tokens, step = 0;
    BatchCall call(row, 1, &answer.result);
    call.input.vocab = tokens;
    call.settings.decoder = solver.get(), call.settings.backend = backend;
    call.settings.seeds = &seed, call.settings.steps = &step;
    if (whole) call.output.destination = answer.q.data(), call.output.overwrite_with = CSX_FORM_PROB;
    call.run();
    return answer;
}

// One line of the report.
class Tally {
public:
    void add(const std::string &config, const float *row, size_t tokens) {
        auto solver = decoder(config);
        auto gpu = solve(solver, row, tokens, CSX_BACKEND_GPU, true);
        problems_++;
        if (gpu.result.backend != CSX_BACKEND_GPU) return;
        auto cpu = solve(solver, row, tokens, CSX_BACKEND_CPU, true);
        auto draw = solve(solver, row, tokens, CSX_BACKEND_GPU, false).result;
        double distance = 0;
        for (size_t token = 0; token < tokens; token++) distance += std::fabs(double(gpu.q[token]) - cpu.q[token]);
        bool repeats = draw.token == gpu.result.token && draw.log_prob == gpu.result.log_prob;
        on_gpu_++, worst_ = std::max(worst_, distance);
        if (distance <= PROMISED_DISTANCE && repeats) return;
        wrong_++;
        std::fprintf(stderr, "WRONG on %zu tokens (L1 %.2g, the draw %s): %s\n", tokens, distance,
                     repeats ? "repeats" : "does not repeat", config.c_str());
    }

    // Whether none was wrong, and the GPU solved at least this share.
    bool print(const char *name, double least_share) const {
        std::printf("| %-8s | %8d | %10d | %8.1e | %5d |\n", name, problems_, on_gpu_, worst_, wrong_);
        std::fflush(stdout);
        return wrong_ == 0 && on_gpu_ >= least_share * problems_;
    }

private:
    int problems_ = 0, on_gpu_ = 0, wrong_ = 0;
    double worst_ = 0;
};

const char *const MIXES[] = {
    "kl, coverage",         "kl, diversity", "js, coverage",
    "quadratic, diversity", "entropy, js",   "entropy, kl, js, quadratic, coverage, diversity",
};

bool check_ordinary(const Rows<float> &rows) {
    Tally tally;
    size_t row = 0;
    for (std::string terms : MIXES)
        for (const char *solver : {"solver: exact", "solver: mirror_ascent", "optimizer: {steps: 10, lr: 0.1, tol: 0}"})
            for (size_t tokens : {size_t(200), size_t(5000), VOCAB})
                tally.add("{regularizers: [" + terms + "], " + solver + "}", rows[row++ % rows.count()], tokens);
    return tally.print("ordinary", 0.9);
}

// The cut-offs are loose enough that some rows keep thousands of tokens.
bool check_rules(const Rows<float> &rows) {
    Tally tally;
    size_t row = 0;
    for (std::string rules : {"top_k: 40", "top_k: 5000", "top_p: 0.95", "min_p: 0.0001", "support: {type: typical}",
                              "support: {type: eta}", "support: {type: epsilon, value: 0.00001}",
                              "top_k: 100, top_p: 0.9, min_p: 0.01"})
        for (const char *method : {"temperature: 0", "temperature: 1.5", "regularizers: [quadratic]", "regularizers: [kl, coverage]"})
            tally.add("{" + rules + ", " + method + "}", rows[row++ % rows.count()], VOCAB);
    return tally.print("rules", 0.9);
}

bool check_extreme(const Rows<float> &rows) {
    std::mt19937 random(1);
    auto pick = [&](const auto &choices) { return choices[random() % std::size(choices)]; };
    const double scales[] = {1e-12, 1e-8, 1e-3, 0.5, 1, 10, 1e3, 1e8, 1e12};
    const int draws[] = {1, 2, 16, 1024, 4096}, steps[] = {0, 0, 1, 10, 60};
    const size_t sizes[] = {2, 200, 3000};
    Tally tally;
    for (size_t problem = 0; problem < 500; problem++) {
        double temperature = pick(scales), base = pick(scales), lambda = pick(scales);
        int k = pick(draws), step_count = pick(steps);
        char solver[96] = "solver: exact", config[320];
        if (step_count)
            std::snprintf(solver, sizeof solver, "optimizer: {steps: %d, lr: %.1e}", step_count, std::min(0.5, 1 / lambda));
        std::snprintf(config, sizeof config,
                      "{temperature: %.1e, base_distribution: {temperature: %.1e}, lambda: %.1e, K: %d, "
                      "regularizers: [%s], %s}",
                      temperature, base, lambda, k, pick(MIXES), solver);
        tally.add(config, rows[problem % rows.count()], pick(sizes));
    }
    return tally.print("extreme", 0.1);
}

}  // namespace

int main() {
    const char *adapter;
    if (csx_gpu_adapter(&adapter, &error) != CSX_OK) {
        std::printf("No usable adapter: %s\n", error.message);
        return 2;
    }
    std::printf("Adapter: %s\n\n", adapter);
    std::puts("| Settings | Problems | On the GPU | Worst L1 | Wrong |");
    std::puts("|----------|----------|------------|----------|-------|");
    auto rows = widened_rows();
    bool passed = true;
    for (auto part : {check_ordinary, check_rules, check_extreme}) passed &= part(rows);
    std::puts(passed ? "\nPASSED: each row is within L1 1e-4 of the CPU's, or was handed back to it."
                     : "\nFAILED: an answer is wrong, or too many rows were handed back.");
    return passed ? 0 : 1;
}
