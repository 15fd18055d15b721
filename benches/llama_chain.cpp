// Our llama_sampler in a chain, against llama.cpp's plain top-k 200 chain.

#include <composimplex/llama.hpp>

#include "llama_case.hpp"

using namespace bench;

int main() {
    auto rows = widened_rows();
    auto ours = [](const char *config) {
        return composimplex::llama::sampler_init(composimplex::Decoder::create(config).value(), VOCAB, 1);
    };
    auto draw = [] { return llama_sampler_init_dist(1); };
    auto times = measure({chain_case(rows, {llama_sampler_init_top_k(200), llama_sampler_init_temp(0.5f), draw()}),
                          chain_case(rows, {ours("best_of_k")}),
                          chain_case(rows, {llama_sampler_init_temp(1), draw()}),
                          chain_case(rows, {ours("temperature: 1")})},
                         rows.count(), 21);

    std::printf("In a chain, with the candidate fill on both sides: %zu logits, %s\n\n", VOCAB, csx_simd_level());
    std::puts("| Chain                  | Ours (us) | llama.cpp | Times faster | Target |");
    std::puts("|------------------------|-----------|-----------|--------------|--------|");
    auto line = [](const char *name, double theirs, double our_time, const char *target) {
        std::printf("| %-22s | %9.1f | %9.1f | %12.1f | %6s |\n", name, our_time, theirs, theirs / our_time, target);
    };
    line("Best-of-K on top-k 200", times[0].median, times[1].median, "3");
    line("plain softmax", times[2].median, times[3].median, "");
    std::puts("");
}
