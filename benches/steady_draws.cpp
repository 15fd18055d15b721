// What `chooser: gumbel` costs beside the ordinary draw.

#include "harness.hpp"

using namespace bench;

namespace {

// A draw's cost depends on its random numbers, so a row's figure is the mean over these steps. Each step's is
// the least of several tries, which leaves out whatever else the machine was doing.
constexpr size_t STEPS = 32, TRIES = 15;

// The mean over rows and steps, in microseconds.
std::vector<double> means(const Rows<float> &rows, const std::vector<std::function<void(size_t, uint64_t)>> &calls) {
    std::vector<double> least(calls.size() * rows.count() * STEPS, INFINITY), sums(calls.size());
    // Every other draw comes between two tries of one, so that the branch predictor cannot learn it.
    for (size_t attempt = 0; attempt < TRIES; attempt++) {
        for (size_t slot = 0; slot < least.size(); slot++) {
            size_t step = slot % STEPS, call = slot / STEPS % calls.size(), row = slot / STEPS / calls.size();
            if (step == 0) warm(rows)(row);
            least[slot] = std::min(least[slot], microseconds([&] { calls[call](row, step); }));
        }
    }
    for (size_t slot = 0; slot < least.size(); slot++) sums[slot / STEPS % calls.size()] += least[slot] / (rows.count() * STEPS);
    return sums;
}

}  // namespace

int main() {
    const auto rows = widened_rows();
    auto draw = [&](const std::string &config) {
        return [&rows, solver = decoder(config)](size_t row, uint64_t step) {
            uint64_t seed = row;
            int32_t token;
            check(csx_sample(solver.get(), rows[row], 1, VOCAB, &seed, step, &token, nullptr, &error));
        };
    };
    std::printf("| %-42s | A read (us) | Gumbel (reads) | Ordinary |\n", "csx_sample (target for plain softmax: 1.6)");
    std::printf("|%s|-------------|----------------|----------|\n", std::string(44, '-').c_str());
    auto compare = [&](const char *name, const std::string &keys) {
        auto times = means(rows, {[&](size_t row, uint64_t) { plain_read(rows[row]); },
                                  draw("{chooser: gumbel, " + keys + "}"), draw("{" + keys + "}")});
        std::printf("| %-42s | %11.2f | %14.2f | %8.2f |\n", name, times[0], times[1] / times[0], times[2] / times[0]);
    };
    compare("plain softmax", "");
    compare("plain softmax at temperature 2", "temperature: 2");
    compare("top-p 0.95", "top_p: 0.95");
    compare("best_of_k", "preset: best_of_k");
    compare("greedy, which is the scan alone", "temperature: 0");
    std::puts("");
}
