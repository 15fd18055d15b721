// Our whole Best-of-K solve against llama.cpp's plain rule, temperature and draw.

#include "llama_case.hpp"

using namespace bench;

namespace {

// The rule comes before the temperature on both sides, as llama.cpp orders them.
void compare(const Rows<float> &rows, const char *name, const std::string &config, llama_sampler *rule,
             float temperature, double target) {
    std::vector<llama_sampler *> stages{llama_sampler_init_temp(temperature), llama_sampler_init_dist(1)};
    if (rule) stages.insert(stages.begin(), rule);
    auto times = measure({sample_case(rows, config), chain_case(rows, stages)}, rows.count());
    auto [ours, theirs] = std::pair(times[0], times[1]);
    if (std::strcmp(csx_simd_level(), "avx512") != 0) target /= 2;
    std::printf("| %-13s | %9.1f | %5.1f | %9.1f | %7.1f | %12.1f | %6g |\n", name, ours.median, ours.p99,
                theirs.median, theirs.p99, theirs.median / ours.median, target);
}

std::string best_of_k(const char *rule) { return std::string("{preset: best_of_k, support: ") + rule + "}"; }

}  // namespace

int main() {
    auto rows = widened_rows();
    std::printf("%zu rows of %zu logits, one thread, %s\n\n", rows.count(), VOCAB, csx_simd_level());
    std::puts("| Support       | Ours (us) |   p99 | llama.cpp |     p99 | Times faster | Target |");
    std::puts("|---------------|-----------|-------|-----------|---------|--------------|--------|");
    compare(rows, "top-k 200", best_of_k("{type: top_k, value: 200}"), llama_sampler_init_top_k(200), 0.5f, 25);
    compare(rows, "top-k 40", best_of_k("{type: top_k, value: 40}"), llama_sampler_init_top_k(40), 0.5f, 10);
    compare(rows, "top-p 0.9", best_of_k("{type: top_p, value: 0.9}"), llama_sampler_init_top_p(0.9f, 1), 0.5f, 40);
    compare(rows, "min-p 0.05", best_of_k("{type: min_p, value: 0.05}"), llama_sampler_init_min_p(0.05f, 1), 0.5f, 20);
    compare(rows, "typical 0.95", best_of_k("{type: typical, value: 0.95}"), llama_sampler_init_typical(0.95f, 1),
            0.5f, 150);
    compare(rows, "plain softmax", "temperature: 1", nullptr, 1.0f, 40);
    std::puts("");
}
