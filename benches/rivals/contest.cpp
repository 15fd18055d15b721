// Times csx_batch_run, as the adapters call it, beside its rivals. run.py loads it and brings the rivals.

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
    {"top-k 40, with the raw log-probability and top 5", {40, 1, 0, 1, Wanted::raw_top_five}},
    {"plain softmax, with its log-probability", {0, 1, 0, 1, Wanted::log_prob}},
    {"plain softmax, writing ln q", {0, 1, 0, 1, Wanted::ln_q}},
    {"Best-of-K, exact, full support", {0, 1, 0, 0.5f, Wanted::token, Problem::exact_best_of_k}},
    {"the same, writing ln q", {0, 1, 0, 0.5f, Wanted::ln_q, Problem::exact_best_of_k}},
    {"JS + coverage, 10 steps, full support", {0, 1, 0, 0.5f, Wanted::token, Problem::js_and_coverage}},
    {"llama.cpp's default", {40, 0.95f, 0.05f, 0.8f}},
    {"top-p 0.95 at 0.7", {0, 0.95f, 0, 0.7f}},
    {"min-p 0.05", {0, 1, 0.05f, 1}},
    {"plain softmax", {0, 1, 0, 1}},
    {"Best-of-K, top 40", {40, 1, 0, 0.5f}, "best_of_k"},
    {"Best-of-K, top 200", {200, 1, 0, 0.5f}, "best_of_k"},
};

std::string config_of(const Recipe &recipe, const char *preset = nullptr) {
    if (recipe.problem == Problem::exact_best_of_k) return "{preset: best_of_k, support: full, solver: exact}";
    if (recipe.problem == Problem::js_and_coverage)
        return "{temperature: 0.5, regularizers: [js, {type: coverage, weight_mode: topm_l2}], optimizer: {steps: 10, lr: 0.1}}";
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
    Report report;
};

Rows<float> solved(const Rows<float> &rows, const std::string &config) {
    auto log_q = repeated(rows, rows.count());
    check(csx_solve(decoder(config).get(), log_q[0], rows.count(), rows.vocab(), nullptr, &error));
    return log_q;
}

void require_close(const std::string &name, float found, float expected) {
    if (!(std::fabs(found - expected) < 1e-3f * (1 + std::fabs(expected)))) fail(name + " gave a wrong log-probability");
}

void check_reports(const std::string &name, const Rows<float> &rows, Recipe recipe, const std::vector<Draw> &draws) {
    auto log_q = solved(rows, recipe.wanted == Wanted::log_prob ? config_of(recipe) : "{}");
    for (auto &[row, token, report] : draws) {
        require_close(name, report.log_prob, log_q[row][token]);
        for (size_t rank = 0; rank < 5 && recipe.wanted == Wanted::raw_top_five; rank++) {
            float own = log_q[row][report.best[rank]];
            require_close(name, report.best_log_probs[rank], own);
            if (size_t(std::count_if(log_q[row], log_q[row + 1], [=](float other) { return other > own; })) > rank)
                fail(name + " missed one of the best tokens");
        }
    }
}

void check_written(const Rival &rival, const Rows<float> &rows, Recipe recipe) {
    auto log_q = solved(rows, config_of(recipe)), written = repeated(rows, rows.count());
    for (size_t row = 0; row < rows.count(); row++) {
        rival.draw(&recipe, written[row], rows.vocab(), nullptr);
        for (size_t token = 0; token < rows.vocab(); token++) require_close(rival.name, written[row][token], log_q[row][token]);
    }
}

// A rival that is fast because it is wrong must not win. Its tokens must be in our support, but for a little
// slack at top-p's edge, and be as likely on average as draws from our q.
void check_draws(const std::string &name, const Rows<float> &rows, Recipe recipe, const std::vector<Draw> &draws) {
    auto log_q = solved(rows, config_of(recipe));
    recipe.top_p = std::min(recipe.top_p + 0.005f, 1.0f);
    auto allowed = solved(rows, config_of(recipe));
    std::vector<double> squares(rows.count()), cubes(rows.count());
    for (size_t row = 0; row < rows.count(); row++) {
        for (size_t token = 0; token < rows.vocab(); token++) {
            double q = log_q[row][token] < -12 ? 0 : std::exp(log_q[row][token]);
            squares[row] += q * q, cubes[row] += q * q * q;
        }
    }
    double excess = 0, variance = 0;
    for (auto &[row, token, report] : draws) {
        if (size_t(token) >= rows.vocab() || std::isinf(allowed[row][token])) fail(name + " drew outside the support");
        excess += std::exp(log_q[row][token]) - squares[row], variance += cubes[row] - squares[row] * squares[row];
    }
    if (excess * excess > 25 * variance + 1e-6) fail(name + " does not follow the distribution");
}

__attribute__((target("clflushopt"))) void evict(float *row, size_t vocab) {
    for (size_t token = 0; token < vocab; token += 16) _mm_clflushopt(row + token);
    _mm_mfence();
}

void run_ours(const csx_decoder *solver, Wanted wanted, float *row, size_t vocab, uint64_t seed) {
    csx_result result;
    csx_alternative best[5];
    BatchCall call(row, 1, &result);
    call.input.vocab = vocab;
    call.settings.decoder = solver, call.settings.seeds = &seed, call.settings.steps = &timed_step;
    if (wanted == Wanted::token) call.output.wanted = CSX_WANT_TOKEN_ALONE;
    if (wanted == Wanted::ln_q) call.output.wanted = 0, call.output.overwrite = row;
    if (wanted == Wanted::raw_top_five) {
        call.output.wanted |= CSX_WANT_RAW_LOG_PROB, call.output.rank_by = CSX_RANK_BY_RAW_MODEL;
        call.output.alternatives = best, call.output.alternative_capacity = 5;
    }
    call.run();
}

void compare(const Rows<float> &rows, bool from_memory, const Setting &setting, const std::vector<Rival> &rivals,
             size_t rounds) {
    const Recipe &recipe = setting.recipe;
    size_t vocab = rows.vocab();
    Rows<float> copy(1, vocab);
    auto logits = [&](size_t row) { return recipe.wanted == Wanted::ln_q ? copy[0] : rows[row]; };
    auto prepare = [&](size_t row) {
        if (logits(row) != rows[row]) std::copy_n(rows[row], vocab, logits(row));
        if (from_memory) return evict(logits(row), vocab);
        for (int read = 0; read < 6; read++) plain_read(logits(row), vocab);
    };
    Decoder solver = decoder(config_of(recipe, setting.preset));
    std::vector<Case> cases{{prepare, [&](size_t row) { plain_read(logits(row), vocab); }},
                            {prepare, [&](size_t row) { run_ours(solver.get(), recipe.wanted, logits(row), vocab, row); }}};
    std::vector<std::vector<Draw>> draws(rivals.size());
    for (size_t index = 0; index < rivals.size(); index++) {
        Report unread;
        prepare(0);
        if (rivals[index].draw(&recipe, logits(0), vocab, &unread) == NOT_OFFERED) continue;
        draws[index].reserve(rounds * (rows.count() + 1));
        cases.push_back({prepare, [&, index](size_t row) {
                             Draw &draw = draws[index].emplace_back(Draw{row, 0, {}});
                             draw.token = rivals[index].draw(&recipe, logits(row), vocab, &draw.report);
                         }});
    }
    auto times = measure(cases, rows.count(), rounds, Clock::own, STEPS);

    const Timing &ours = times[1], *fastest = &times[2], *next = fastest;
    std::printf("| %s | %.1f | %.1f |", setting.name, ours.mean, ours.mean / times[0].mean);
    for (size_t index = 0; index < rivals.size(); index++) {
        if (draws[index].empty()) {
            std::printf(" |");
            continue;
        }
        if (recipe.wanted == Wanted::ln_q) check_written(rivals[index], rows, recipe);
        else check_draws(rivals[index].name, rows, recipe, draws[index]);
        if (recipe.wanted == Wanted::log_prob || recipe.wanted == Wanted::raw_top_five)
            check_reports(rivals[index].name, rows, recipe, draws[index]);
        std::printf(" %.*f |", next->mean < 100, next->mean);
        if (next->mean < fastest->mean) fastest = next;
        next++;
    }
    std::printf(" %s |\n", fastest->mean_over(ours, 2).c_str());
    std::fflush(stdout);
}

}  // namespace

// Each setting is offered by some rival. `rounds` is a multiple of STEPS.
extern "C" void run_contest(const Rival *first, size_t count, size_t vocab, bool from_memory, size_t rounds) {
    // Rivals that allocate for each row would otherwise pay for fresh pages each time.
    mallopt(M_MMAP_THRESHOLD, 32 << 20), mallopt(M_TRIM_THRESHOLD, 256 << 20);
    std::vector<Rival> rivals(first, first + count);
    auto rows = widened_rows(vocab);
    std::printf("%zu logits, %s, %s. In us: the mean over rows and steps (lowest row-highest)\n\n| Setting | Ours | Reads |", vocab,
                from_memory ? "from memory" : "warm", csx_simd_level());
    for (const Rival &rival : rivals) std::printf(" %s |", rival.name);
    std::printf(" Fastest rival / ours |\n|---|");
    for (size_t column = 0; column < count + 3; column++) std::printf("--:|");
    std::puts("");
    for (const Setting &setting : SETTINGS) compare(rows, from_memory, setting, rivals, rounds);
    std::puts("");
    std::fflush(stdout);
}
