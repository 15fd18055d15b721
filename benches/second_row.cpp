// What a second row adds to a call.

#include "harness.hpp"

using namespace bench;

namespace {

// Each row's second is its own logits at a higher temperature, with noise, as a weaker model's would be.
Rows<float> weaker(const Rows<float> &rows) {
    Rows<float> second(rows.count());
    std::mt19937 random(4);
    std::normal_distribution<float> noise(0, 1);
    for (size_t index = 0; index < rows.count() * VOCAB; index++) second[0][index] = 0.8f * rows[0][index] + noise(random);
    return second;
}

// Only the first row is brought into the cache. The second is where the calls before have left it.
Case batch_case(const Rows<float> &rows, const Rows<float> *second, const std::string &config) {
    return {warm(rows), [=, solver = decoder(config), step = uint64_t(0)](size_t row) mutable {
                csx_result result;
                BatchCall call(rows[row], 1, &result);
                csx_input beside = call.input;
                if (second) beside.logits = (*second)[row], call.input.second = &beside;
                uint64_t seed = row;
                step++;
                call.settings.decoder = solver.get(), call.settings.seeds = &seed, call.settings.steps = &step;
                call.run();
            }};
}

}  // namespace

int main() {
    const auto rows = widened_rows(), second = weaker(rows);
    std::printf("| %-42s | Plain (us) | %-18s | %-18s |\n", "A second row (target on the top 200: 1.15)", "As guidance",
                "As the reference");
    std::printf("|%s|------------|--------------------|--------------------|\n", std::string(44, '-').c_str());
    auto compare = [&](const char *name, const std::string &keys) {
        auto times = measure({batch_case(rows, nullptr, "{" + keys + "}"),
                              batch_case(rows, &second, "{guidance: 0.5, " + keys + "}"),
                              batch_case(rows, &second, "{base_distribution: second_row, " + keys + "}")},
                             rows.count(), 101, Clock::own);
        std::printf("| %-42s | %10.1f | %-18s | %-18s |\n", name, times[0].median, (times[1] / times[0]).text(2).c_str(),
                    (times[2] / times[0]).text(2).c_str());
    };
    compare("top 200, KL's closed form", "top_k: 200, regularizers: [kl]");
    compare("top 200, best_of_k", "preset: best_of_k");
    compare("top 200, best_of_k_diversity", "preset: best_of_k_diversity");
    compare("top 200, the exact solver on JS + coverage", "top_k: 200, regularizers: [js, coverage]");
    compare("min-p 0.1, KL's closed form", "min_p: 0.1, regularizers: [kl]");
    compare("the full support, KL's closed form", "regularizers: [kl]");
    std::puts("");
}
