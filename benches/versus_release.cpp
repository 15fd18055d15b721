// Two builds of the library in one process: how far their results are apart, and which is faster.

#include <dlfcn.h>
#include <regex.h>

#include "harness.hpp"

using namespace bench;

namespace {

struct Build {
    explicit Build(const char *path) : handle(dlopen(path, RTLD_NOW | RTLD_LOCAL)) {
        if (!handle) fail(dlerror());
    }

    template <class Function>
    Function *find(const char *name) const {
        void *symbol = dlsym(handle, name);
        if (!symbol) fail(dlerror());
        return reinterpret_cast<Function *>(symbol);
    }

    void *handle;
#define BIND(name) decltype(::name) *name = find<decltype(::name)>(#name)
    BIND(csx_version);
    BIND(csx_simd_level);
    BIND(csx_decoder_new);
    BIND(csx_decoder_free);
    BIND(csx_solve);
    BIND(csx_sample);
    BIND(csx_batch_run);
#undef BIND

    Decoder decoder(const std::string &config) const {
        csx_decoder *made;
        check(csx_decoder_new(config.c_str(), &made, &error));
        return {made, csx_decoder_free};
    }
};

enum class Entry { sample, solve, batch_run };

struct Job {
    std::string name, config;
    Entry entry = Entry::sample;
    std::function<void(BatchCall &, size_t row)> setup{};  // for Entry::batch_run
    size_t vocab = VOCAB, rows = 1;
    size_t calls = 1;  // in one timing, for calls too short for the clock
};

class Runner {
public:
    Runner(const Build &build, const Job &job, const Rows<float> &logits, const Rows<float> &copy)
        : build_(build), job_(job), logits_(logits), copy_(copy), decoder_(build.decoder(job.config)) {}

    void prepare(size_t row) const {
        if (job_.entry == Entry::solve) std::copy_n(logits_[row], VOCAB, copy_[0]), warm(copy_)(0);
        else if (job_.rows == 1) warm(logits_)(row);
    }

    // Returns the tokens, which csx_solve leaves at 0.
    const std::vector<int32_t> &call(size_t row, uint64_t step) {
        seeds_[0] = row;
        if (job_.entry == Entry::solve) {
            check(build_.csx_solve(decoder_.get(), copy_[0], 1, job_.vocab, nullptr, &error));
        } else if (job_.entry == Entry::sample) {
            check(build_.csx_sample(decoder_.get(), logits_[row], job_.rows, job_.vocab, seeds_.data(), step,
                                    tokens_.data(), nullptr, &error));
        } else {
            csx_result result;
            BatchCall call = general_call(row, &step, &result);
            check(build_.csx_batch_run(&call.input, &call.settings, &call.output, &error));
            tokens_[0] = result.token;
        }
        return tokens_;
    }

    // The row's q, for each token.
    std::vector<float> distribution(size_t row) const {
        uint64_t step = 0;
        csx_result result;
        BatchCall call = general_call(row, &step, &result);
        std::vector<csx_token_prob> sparse(job_.vocab);
        call.output.sparse = sparse.data(), call.output.sparse_capacity = sparse.size();
        check(build_.csx_batch_run(&call.input, &call.settings, &call.output, &error));
        std::vector<float> q(job_.vocab);
        for (size_t index = 0; index < result.sparse_count; index++) q[sparse[index].id] = sparse[index].prob;
        return q;
    }

private:
    BatchCall general_call(size_t row, const uint64_t *step, csx_result *result) const {
        BatchCall call(logits_[row], 1, result);
        call.input.vocab = job_.vocab;
        call.settings.decoder = decoder_.get(), call.settings.seeds = seeds_.data(), call.settings.steps = step;
        if (job_.setup) job_.setup(call, row);
        return call;
    }

    const Build &build_;
    const Job &job_;
    Rows<float> logits_, copy_;
    Decoder decoder_;
    std::vector<uint64_t> seeds_ = std::vector<uint64_t>(job_.rows, 7);
    std::vector<int32_t> tokens_ = std::vector<int32_t>(job_.rows);
};

Case timed(Runner &runner, size_t calls) {
    return {[&runner](size_t row) { runner.prepare(row); }, [&runner, calls](size_t row) {
                for (size_t call = 0; call < calls; call++) runner.call(row, timed_step * calls + call);
            }};
}

// Each build promises to be within 1e-4 of the true distribution.
constexpr double L1_LIMIT = 2e-4;

// Prints the job's line, and returns whether the builds agreed.
bool compare(const Build &baseline, const Build &candidate, const Job &job, const Rows<float> &logits) {
    Rows<float> copy(1);
    Runner before(baseline, job, logits, copy), after(candidate, job, logits, copy);
    size_t rows = job.rows == 1 ? 8 : 1;
    bool same_tokens = true;
    double worst_l1 = 0;
    for (size_t row = 0; row < rows; row++) {
        for (uint64_t step = 0; step < 8 && job.entry != Entry::solve; step++)
            same_tokens &= before.call(row, step) == after.call(row, step);
        auto first = before.distribution(row), second = after.distribution(row);
        double l1 = 0;
        for (size_t token = 0; token < job.vocab; token++) l1 += std::fabs(double(first[token]) - double(second[token]));
        if (!(l1 <= worst_l1)) worst_l1 = l1;
    }
    Case read{[&](size_t row) { warm(logits)(row); }, [&](size_t row) {
                  for (size_t call = 0; call < job.calls; call++) plain_read(logits[row], job.rows * job.vocab);
              }};
    std::vector<Case> cases{timed(before, job.calls), timed(after, job.calls), read};
    if (job.vocab < VOCAB) cases.pop_back();
    double a_round = own_microseconds([&] { measure(cases, rows, 1); });
    auto rounds = STEPS * std::clamp<size_t>(size_t(300e3 / a_round) / STEPS, 3, 25);
    auto times = measure(cases, rows, rounds, job.rows == 1 ? Clock::own : Clock::wall, STEPS);
    std::printf("| %-56s | %11.2f | %8.2f | %-21s | %-18s | %-6s | %8.1e |\n", job.name.c_str(),
                times[0].mean / double(job.calls), times[1].mean / double(job.calls),
                times.size() > 2 ? times[1].mean_over(times[2]).c_str() : "", times[0].mean_over(times[1], 2).c_str(),
                same_tokens ? "same" : "DIFFER", worst_l1);
    std::fflush(stdout);
    return same_tokens && worst_l1 <= L1_LIMIT;
}

std::vector<Job> jobs(const Rows<float> &real) {
    auto best_of_k = [](const std::string &keys) { return "{preset: best_of_k, " + keys + "}"; };
    auto typed = [&](int32_t dtype) {
        return [dtype, halves = narrowed(real, dtype)](BatchCall &call, size_t row) {
            call.input.logits = halves[row], call.input.dtype = dtype;
        };
    };
    auto masked = [](double share) {
        return [words = random_mask(share)](BatchCall &call, size_t) { call.input.masks = words.data(); };
    };
    auto history = [tokens = random_tokens(64), first = (const int32_t *)nullptr, length = size_t(64)](BatchCall &call,
                                                                                                     size_t) mutable {
        first = tokens.data();
        call.settings.histories = &first, call.settings.history_lengths = &length;
    };
    auto asking = [](uint32_t wanted, size_t count) {
        return [=, buffer = std::vector<csx_alternative>(count)](BatchCall &call, size_t) mutable {
            call.output.wanted |= wanted, call.output.rank_by = CSX_RANK_BY_RAW_MODEL;
            call.output.alternatives = buffer.data(), call.output.alternative_capacity = count;
        };
    };
    std::string exact = best_of_k("support: full, solver: exact");
    std::string exact_js = best_of_k("support: full, regularizers: [js, coverage], solver: exact");
    std::string js = "{temperature: 0.5, regularizers: [js, {type: coverage, weight_mode: topm_l2}], optimizer: ";
    std::vector<Job> all{
        {"goal: greedy", "greedy"},
        {"goal: top-k 40, with the raw log-probability and top 5", "{top_k: 40}", Entry::batch_run,
         asking(CSX_WANT_RAW_LOG_PROB, 5)},
        {"goal: plain softmax, with its log-probability", "{}", Entry::batch_run},
        {"goal: plain softmax, writing ln q", "{}", Entry::solve},
        {"goal: best_of_k, exact, full support", exact},
        {"goal: best_of_k, exact, full support, writing ln q", exact, Entry::solve},
        {"goal: JS + coverage, exact, full support", exact_js},
        {"goal: JS + coverage, exact, full support, writing ln q", exact_js, Entry::solve},
        {"goal: JS + coverage, 10 steps, default tol", js + "{steps: 10, lr: 0.1}}"},
        {"JS + coverage, 10 steps, tol 0", js + "{steps: 10, lr: 0.1, tol: 0}}"},
        {"KL + entropy, full support, until it converges", "{regularizers: [kl, entropy], optimizer: {}}"},
        {"entropy + coverage, exact, full support", "{temperature: 1.5, regularizers: [entropy, coverage]}"},
        {"best_of_k, top 200", "best_of_k"},
        {"best_of_k, top 40", best_of_k("support: {type: top_k, value: 40}")},
        {"top-p 0.95 at 0.7", "{temperature: 0.7, top_p: 0.95}"},
        {"plain softmax", "{}"},
        {"plain softmax at 0.7", "{temperature: 0.7}"},
        {"plain softmax with metrics", "{}", Entry::batch_run, asking(CSX_WANT_METRICS, 0)},
        {"plain softmax, with the raw log-probability and top 5", "{}", Entry::batch_run, asking(CSX_WANT_RAW_LOG_PROB, 5)},
        {"greedy, with its log-probability", "greedy", Entry::batch_run},
        {"chat: top-k 40, top-p 0.95, min-p 0.05", "{temperature: 0.8, support: [{type: top_k, value: 40}, {type: top_p, value: 0.95}, min_p]}"},
        {"top-k 50", "{temperature: 0.7, top_k: 50}"},
        {"top-p 0.9 at 0.6", "{temperature: 0.6, top_p: 0.9}"},
        {"top-p 0.95 at 1", "{top_p: 0.95}"},
        {"min-p 0.05 at 1", "{min_p: 0.05}"},
        {"best_of_k, top-p 0.9", best_of_k("support: top_p")},
        {"best_of_k, min-p 0.05", best_of_k("support: min_p")},
        {"best_of_k, typical 0.95", best_of_k("support: typical")},
        {"best_of_k, eta 5e-4", best_of_k("support: eta")},
        {"best_of_k, exact", best_of_k("solver: exact")},
        {"best_of_k_diversity", "best_of_k_diversity"},
        {"all six regularisers, exact",
         best_of_k("solver: exact, regularizers: [entropy, kl, js, quadratic, coverage, diversity]")},
        {"sparsemax on the top 200", "{top_k: 200, regularizers: [quadratic]}"},
        {"best_of_k, full vocabulary", best_of_k("support: full")},
        {"best_of_k_diversity, full vocabulary", "{preset: best_of_k_diversity, support: full}"},
        {"best_of_k, in place", "best_of_k", Entry::solve},
        {"csx_batch_run, f32", "best_of_k", Entry::batch_run},
        {"bf16", "best_of_k", Entry::batch_run, typed(CSX_BF16)},
        {"f16", "best_of_k", Entry::batch_run, typed(CSX_F16)},
        {"10% masked", "best_of_k", Entry::batch_run, masked(0.1)},
        {"99.9% masked", "best_of_k", Entry::batch_run, masked(0.999)},
        {"penalties over 64 tokens", best_of_k("repetition_penalty: 1.1"), Entry::batch_run, history},
        {"raw log-probability and 5 alternatives", "best_of_k", Entry::batch_run, asking(CSX_WANT_RAW_LOG_PROB, 5)},
        {"metrics and gap", "best_of_k", Entry::batch_run, asking(CSX_WANT_METRICS | CSX_WANT_GAP, 0)},
        {"8 logits, greedy", "greedy", Entry::sample, {}, 8, 1, 100},
        {"8 logits, plain softmax", "{}", Entry::sample, {}, 8, 1, 100},
        {"8 logits, best_of_k", "best_of_k", Entry::sample, {}, 8, 1, 100},
        {"8 logits, best_of_k, csx_batch_run", "best_of_k", Entry::batch_run, {}, 8, 1, 100},
        {"64 rows, best_of_k, one thread", best_of_k("threads: 1"), Entry::sample, {}, VOCAB, 64},
        {"64 rows, best_of_k", "best_of_k", Entry::sample, {}, VOCAB, 64},
        {"64 rows of 1,024 logits, best_of_k", "best_of_k", Entry::sample, {}, 1024, 64},
    };
    // Where one way of iterating gives way to another.
    for (std::string preset : {"best_of_k", "best_of_k_diversity"})
        for (size_t vocab : {512, 1024, 2048, 4096, 8192, 16384, 49152})
            all.push_back({preset + " on all of " + std::to_string(vocab) + " logits",
                           "{preset: " + preset + ", support: full}", Entry::sample, {}, vocab});
    for (std::string preset : {"best_of_k", "best_of_k_diversity"})
        for (std::string count : {"1024", "4096", "16384"})
            all.push_back({preset + " on the top " + count, "{preset: " + preset + ", top_k: " + count + "}"});
    return all;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) fail("usage: versus_release BASELINE_LIBRARY CANDIDATE_LIBRARY [PATTERN_OF_NAMES]");
    regex_t pattern;
    if (regcomp(&pattern, argc == 4 ? argv[3] : ".", REG_EXTENDED | REG_NOSUB) != 0) fail("that is no regular expression");
    Build baseline(argv[1]), candidate(argv[2]);
    if (baseline.handle == candidate.handle) fail("both paths name the same file");
    auto real = widened_rows();
    auto batch = repeated(real, 64);
    std::printf("Release %s (%s) against %s (%s), %zu logits: the mean over rows and steps (lowest row-highest)\n\n",
                candidate.csx_version(), candidate.csx_simd_level(), baseline.csx_version(), baseline.csx_simd_level(), VOCAB);
    std::printf("| %-56s | Before (us) | Now (us) | %-21s | %-18s | Tokens | Worst L1 |\n", "Call", "Reads", "Times faster");
    std::puts("|---|--:|--:|---|---|---|--:|");
    size_t compared = 0, agreed = 0;
    for (const Job &job : jobs(real))
        if (regexec(&pattern, job.name.c_str(), 0, nullptr, 0) == 0) compared++, agreed += compare(baseline, candidate, job, batch);
    regfree(&pattern);
    if (compared == 0) fail("no call has such a name");
    if (agreed < compared) fail("the builds disagree");
}
