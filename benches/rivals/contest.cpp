// Times csx_sample beside its rivals, from a row of logits to a token. run.py loads it and brings the rivals.

#include <immintrin.h>
#include <malloc.h>

#include <sstream>

#include "../harness.hpp"
#include "rival.hpp"

using namespace bench;

namespace {

struct Setting {
    const char *name;
    Recipe recipe;
    const char *preset = nullptr;  // for our side alone: the rivals sample plainly from the same support
};

const Setting SETTINGS[] = {
    {"greedy", {0, 1, 0, 0}},
    {"llama.cpp's default", {40, 0.95f, 0.05f, 0.8f}},
    {"top-p 0.95 at 0.7", {0, 0.95f, 0, 0.7f}},
    {"min-p 0.05", {0, 1, 0.05f, 1}},
    {"plain softmax", {0, 1, 0, 1}},
    {"Best-of-K, top 40", {40, 1, 0, 0.5f}, "best_of_k"},
    {"Best-of-K, top 200", {200, 1, 0, 0.5f}, "best_of_k"},
};

std::string config_of(const Recipe &recipe, const char *preset = nullptr) {
    std::ostringstream text;
    text << "{temperature: " << recipe.temperature;
    if (preset) text << ", preset: " << preset << ", top_k: " << recipe.top_k;
    else if (recipe.top_k == 0) text << ", top_p: " << recipe.top_p << ", min_p: " << recipe.min_p;
    else
        text << ", support: [{type: top_k, value: " << recipe.top_k << "}, {type: top_p, value: " << recipe.top_p
             << "}, {type: min_p, value: " << recipe.min_p << "}]";
    return text.str() + "}";
}

struct Draw {
    size_t row;
    int32_t token;
};

// A rival that is fast because it is wrong must not win. Its tokens must be in our support, but for a little
// slack at top-p's edge, and be as likely on average as draws from our q.
void check_draws(const std::string &name, const Rows<float> &rows, Recipe recipe, const std::vector<Draw> &draws) {
    auto solved = [&] {
        auto log_q = repeated(rows, rows.count());
        check(csx_solve(decoder(config_of(recipe)).get(), log_q[0], rows.count(), rows.vocab(), nullptr, &error));
        return log_q;
    };
    auto log_q = solved();
    recipe.top_p = std::min(recipe.top_p + 0.005f, 1.0f);
    auto allowed = solved();
    std::vector<double> squares(rows.count()), cubes(rows.count());
    for (size_t row = 0; row < rows.count(); row++) {
        for (size_t token = 0; token < rows.vocab(); token++) {
            double q = log_q[row][token] < -12 ? 0 : std::exp(log_q[row][token]);
            squares[row] += q * q, cubes[row] += q * q * q;
        }
    }
    double excess = 0, variance = 0;
    for (auto [row, token] : draws) {
        if (size_t(token) >= rows.vocab() || std::isinf(allowed[row][token])) fail(name + " drew outside the support");
        excess += std::exp(log_q[row][token]) - squares[row], variance += cubes[row] - squares[row] * squares[row];
    }
    if (excess * excess > 25 * variance + 1e-6) fail(name + " does not follow the distribution");
}

__attribute__((target("clflushopt"))) void evict(float *row, size_t vocab) {
    for (size_t token = 0; token < vocab; token += 16) _mm_clflushopt(row + token);
    _mm_mfence();
}

void compare(const Rows<float> &rows, bool from_memory, const Setting &setting, const std::vector<Rival> &rivals,
             size_t rounds) {
    std::vector<Case> cases{read_case(rows), sample_case(rows, config_of(setting.recipe, setting.preset))};
    std::vector<std::vector<Draw>> draws(rivals.size());
    for (size_t index = 0; index < rivals.size(); index++) {
        if (rivals[index].draw(&setting.recipe, rows[0], rows.vocab()) == NOT_OFFERED) continue;
        draws[index].reserve(rounds * (rows.count() + 1));
        cases.push_back({warm(rows), [&, index](size_t row) {
                             draws[index].push_back({row, rivals[index].draw(&setting.recipe, rows[row], rows.vocab())});
                         }});
    }
    if (from_memory)
        for (Case &each : cases) each.prepare = [&](size_t row) { evict(rows[row], rows.vocab()); };
    auto times = measure(cases, rows.count(), rounds, Clock::own);

    const Timing &ours = times[1], *fastest = &times[2], *next = fastest;
    std::printf("| %s | %s | %.1f |", setting.name, ours.text().c_str(), (ours / times[0]).median);
    for (size_t index = 0; index < rivals.size(); index++) {
        if (draws[index].empty()) {
            std::printf(" |");
            continue;
        }
        check_draws(rivals[index].name, rows, setting.recipe, draws[index]);
        std::printf(" %.*f |", next->median < 100, next->median);
        if (next->median < fastest->median) fastest = next;
        next++;
    }
    std::printf(" %s | %s |\n", (*fastest / ours).text(2).c_str(), (times[2] / ours).text().c_str());
    std::fflush(stdout);
}

}  // namespace

// The first rival offers every setting, and gets a column of ratios to itself.
extern "C" void run_contest(const Rival *first, size_t count, size_t vocab, bool from_memory, size_t rounds) {
    // Rivals that allocate for each row would otherwise pay for fresh pages each time.
    mallopt(M_MMAP_THRESHOLD, 32 << 20), mallopt(M_TRIM_THRESHOLD, 256 << 20);
    std::vector<Rival> rivals(first, first + count);
    auto rows = widened_rows(vocab);
    std::printf("%zu logits, %s, %s. In us: the median over rows (lowest-highest)\n\n| Setting | Ours | Reads |", vocab,
                from_memory ? "from memory" : "warm", csx_simd_level());
    for (const Rival &rival : rivals) std::printf(" %s |", rival.name);
    std::printf(" Fastest rival / ours | %s / ours |\n|---|", rivals[0].name);
    for (size_t column = 0; column < count + 4; column++) std::printf("--:|");
    std::puts("");
    for (const Setting &setting : SETTINGS) compare(rows, from_memory, setting, rivals, rounds);
    std::puts("");
    std::fflush(stdout);
}
