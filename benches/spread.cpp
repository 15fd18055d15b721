// What a spread draw costs beside an ordinary one.

#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t GROUP = 16;

Sampler member(const Decoder &of, size_t index) {
    csx_sampler *made;
    check(csx_sampler_new_spread(of.get(), 1, index % GROUP, GROUP, &made, &error));
    return {made, csx_sampler_free};
}

// A member soon goes its own way, and then draws as any sampler does. So each call here starts afresh,
// with a new seed, and times a draw from the lattice.
void restart(const Sampler &drawing, uint64_t seed, const std::vector<int32_t> &prompt) {
    csx_sampler_reset(drawing.get());
    csx_sampler_set_seed(drawing.get(), seed);
    check(csx_sampler_extend(drawing.get(), prompt.data(), prompt.size(), CSX_ROLE_PROMPT, &error));
}

Case next_case(const Rows<float> &rows, const Sampler &drawing, const uint32_t *mask) {
    return {[=, prompt = random_tokens(64), seed = uint64_t(0)](size_t row) mutable {
                restart(drawing, seed++, prompt), warm(rows)(row);
            },
            [=](size_t row) {
                int32_t token;
                check(csx_sampler_next(drawing.get(), rows[row], VOCAB, mask, &token, &error));
            }};
}

Case batch_case(const Rows<float> &batch, const std::vector<Sampler> &group) {
    std::vector<csx_sampler *> handles;
    for (const Sampler &each : group) handles.push_back(each.get());
    return {[=, prompt = random_tokens(64), seed = uint64_t(0)](size_t) mutable {
                for (const Sampler &each : group) restart(each, seed, prompt);
                seed++;
            },
            [=, results = std::vector<csx_result>(GROUP)](size_t) mutable {
                BatchCall call(batch[0], GROUP, results.data());
                call.settings.advancing_samplers = handles.data(), call.settings.threads = 1;
                call.run();
            }};
}

void line(const char *name, const std::vector<Timing> &times) {
    std::printf("| %-40s | %11.1f | %8.1f | %5.3f |\n", name, times[0].median, times[1].median,
                times[0].median / times[1].median);
}

}  // namespace

int main() {
    auto rows = widened_rows();
    std::printf("| %-40s | Spread (us) | Ordinary | Ratio |\n", "csx_sampler_next (target: 1.05)");
    std::printf("|%s|-------------|----------|-------|\n", std::string(42, '-').c_str());
    auto compare = [&](const char *name, const char *config, const uint32_t *mask) {
        Decoder solver = decoder(config);
        line(name, measure({next_case(rows, member(solver, 5), mask), next_case(rows, sampler(solver), mask)}, rows.count(), 101));
    };
    compare("best_of_k", "best_of_k", nullptr);
    compare("min-p 0.05", "min_p: 0.05", nullptr);
    compare("plain softmax", "{}", nullptr);
    compare("best_of_k, with penalties and a mask", "{preset: best_of_k, repetition_penalty: 1.1}", random_mask(0.1).data());

    Decoder solver = decoder("best_of_k");
    std::vector<Sampler> spread, ordinary;
    for (size_t index = 0; index < GROUP; index++) spread.push_back(member(solver, index)), ordinary.push_back(sampler(solver));
    auto batch = repeated(rows, GROUP);
    line("best_of_k, a batch of 16", measure({batch_case(batch, spread), batch_case(batch, ordinary)}, 1, 301));
    std::puts("");
}
