// Our whole Best-of-K solve against llama.cpp's plain rule, temperature and draw.

#include <llama.h>

#include "harness.hpp"

using namespace bench;

namespace {

// The rule comes before the temperature on both sides, as llama.cpp orders them.
Case llama_case(const Rows<float> &rows, llama_sampler *rule, float temperature) {
    std::shared_ptr<llama_sampler> chain(llama_sampler_chain_init(llama_sampler_chain_default_params()),
                                         llama_sampler_free);
    if (rule) llama_sampler_chain_add(chain.get(), rule);
    llama_sampler_chain_add(chain.get(), llama_sampler_init_temp(temperature));
    llama_sampler_chain_add(chain.get(), llama_sampler_init_dist(1));
    return {warm(rows), [rows, chain, candidates = std::vector<llama_token_data>(VOCAB)](size_t row) mutable {
                const float *logits = rows[row];
                for (size_t id = 0; id < VOCAB; id++) candidates[id] = {llama_token(id), logits[id], 0.0f};
                llama_token_data_array array{candidates.data(), VOCAB, -1, false};
                llama_sampler_apply(chain.get(), &array);
                if (array.selected < 0) fail("llama.cpp selected nothing");
            }};
}

void compare(const Rows<float> &rows, const char *name, const std::string &config, llama_sampler *rule,
             float temperature, double target) {
    auto times =
        measure({read_case(rows), sample_case(rows, config), llama_case(rows, rule, temperature)}, rows.count(), 21);
    if (std::strcmp(csx_simd_level(), "avx512") != 0) target /= 2;
    std::printf("| %-13s | %9.1f | %9.1f | %12.1f | %6.0f | %5.1f |\n", name, times[1], times[2],
                times[2] / times[1], target, times[1] / times[0]);
}

std::string best_of_k(const char *rule) { return std::string("{preset: best_of_k, support: ") + rule + "}"; }

}  // namespace

int main(int argc, char **argv) {
    auto rows = widened_rows(argc > 1 ? argv[1] : "data/smollm2.f32");
    std::printf("%zu rows of %zu logits, one thread, %s\n\n", rows.count(), VOCAB, csx_simd_level());
    std::puts("| Support       | Ours (us) | llama.cpp | Times faster | Target | Reads |");
    std::puts("|---------------|-----------|-----------|--------------|--------|-------|");
    compare(rows, "top-k 200", best_of_k("{type: top_k, value: 200}"), llama_sampler_init_top_k(200), 0.5f, 12);
    compare(rows, "top-k 40", best_of_k("{type: top_k, value: 40}"), llama_sampler_init_top_k(40), 0.5f, 5);
    compare(rows, "top-p 0.9", best_of_k("{type: top_p, value: 0.9}"), llama_sampler_init_top_p(0.9f, 1), 0.5f, 20);
    compare(rows, "min-p 0.05", best_of_k("{type: min_p, value: 0.05}"), llama_sampler_init_min_p(0.05f, 1), 0.5f, 10);
    compare(rows, "typical 0.95", best_of_k("{type: typical, value: 0.95}"), llama_sampler_init_typical(0.95f, 1),
            0.5f, 80);
    compare(rows, "plain softmax", "temperature: 1", nullptr, 1.0f, 20);
    std::puts("");
}
