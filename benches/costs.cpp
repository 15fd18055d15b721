// What each kind of call costs, beside one plain read of the row and the plain Best-of-K call.

#include "harness.hpp"

using namespace bench;

namespace {

using Named = std::vector<std::pair<std::string, Case>>;

void report(const char *title, const Rows<float> &rows, const Named &named) {
    std::vector<Case> cases{read_case(rows), sample_case(rows, "best_of_k")};
    for (auto &entry : named) cases.push_back(entry.second);
    auto times = measure(cases, rows.count(), 41, Clock::own);
    std::printf("| %-44s | Time (us) | %-21s | Times best_of_k |\n|---|--:|---|--:|\n", title, "Reads");
    for (size_t index = 0; index < times.size(); index++) {
        const char *name = index == 0 ? "one plain read" : index == 1 ? "best_of_k" : named[index - 2].first.c_str();
        std::printf("| %-44s | %9.1f | %-21s | %15.2f |\n", name, times[index].median, (times[index] / times[0]).text().c_str(),
                    (times[index] / times[1]).median);
    }
    std::puts("");
}

Case in_place_case(const Rows<float> &rows, const std::string &config) {
    Rows<float> copy(1);
    return {[=](size_t row) { std::memcpy(copy[0], rows[row], VOCAB * sizeof(float)), warm(copy)(0); },
            [copy, decoder = decoder(config)](size_t) {
                check(csx_solve(decoder.get(), copy[0], 1, VOCAB, nullptr, &error));
            }};
}

Case write_case() {
    Rows<float> copy(1);
    return {[=](size_t) { warm(copy)(0); }, [=](size_t) { std::fill_n(copy[0], VOCAB, -INFINITY); }};
}

// Every mix of the six regularisers on the top 200, solved exactly and by ten steps.
void report_exact(const Rows<float> &rows) {
    const char *terms[] = {"entropy", "kl", "js", "quadratic", "coverage", "diversity"};
    struct Mix {
        double ratio, exact, iterated;
        std::string terms;
    };
    std::vector<Mix> mixes;
    for (unsigned chosen = 1; chosen < 64; chosen++) {
        std::string list;
        for (unsigned term = 0; term < 6; term++)
            if (chosen >> term & 1) list += (list.empty() ? "" : ", ") + std::string(terms[term]);
        std::string config = "{preset: best_of_k, regularizers: [" + list + "], solver: ";
        auto times = measure({sample_case(rows, config + "exact}"), sample_case(rows, config + "mirror_ascent}")},
                             rows.count(), 21, Clock::own);
        mixes.push_back({(times[0] / times[1]).median, times[0].median, times[1].median, list});
    }
    std::sort(mixes.begin(), mixes.end(), [](const Mix &a, const Mix &b) { return a.ratio < b.ratio; });
    std::printf("| Of 63 mixes | %-48s | Exact (us) | 10 steps | Ratio |\n", "Regularisers");
    std::puts("|-------------|--------------------------------------------------|------------|----------|-------|");
    for (auto [name, rank] : {std::pair("lowest", 0), {"median", 31}, {"highest", 62}}) {
        const Mix &mix = mixes[rank];
        std::printf("| %-11s | %-48s | %10.1f | %8.1f | %5.2f |\n", name, mix.terms.c_str(), mix.exact, mix.iterated,
                    mix.ratio);
    }
    std::puts("");
}

// How much the CPU gains by learning a call's branches, when the same few rows come round again.
void report_repetition(const Rows<float> &real) {
    auto rows = repeated(real, 128);
    std::mt19937 random(6);
    for (size_t index = 0; index < rows.count() * VOCAB; index++) rows[0][index] += 0.5f * float(random()) * 0x1p-32f;
    std::puts("| Different rows | best_of_k (us) |\n|---|--:|");
    for (size_t count : {1, 8, 128})
        std::printf("| %14zu | %14.1f |\n", count, measure({sample_case(rows, "best_of_k")}, count, 21, Clock::own)[0].median);
    std::puts("");
}

using Setup = std::function<void(csx_input &, csx_settings &, csx_output &)>;

template <class T>
Case general_case(const Rows<T> &rows, int32_t dtype, const Setup &setup, const char *config = "best_of_k") {
    return {warm(rows), [=, decoder = decoder(config), step = uint64_t(0)](size_t row) mutable {
                uint64_t seed = row;
                csx_result result;
                BatchCall call(rows[row], 1, &result);
                call.input.dtype = dtype;
                call.settings.decoder = decoder.get(), call.settings.seeds = &seed, call.settings.steps = &++step;
                if (setup) setup(call.input, call.settings, call.output);
                call.run();
            }};
}

Setup grammar(double masked) {
    return [words = random_mask(masked)](csx_input &input, csx_settings &, csx_output &) { input.masks = words.data(); };
}

Setup history(size_t length) {
    auto tokens = std::make_shared<std::vector<int32_t>>(random_tokens(length));
    return [tokens, first = tokens->data(), length](csx_input &, csx_settings &settings, csx_output &) {
        settings.histories = &first, settings.history_lengths = &length;
    };
}

Setup asking(uint32_t wanted, size_t alternatives) {
    auto buffer = std::make_shared<std::vector<csx_alternative>>(alternatives);
    return [=](csx_input &, csx_settings &, csx_output &output) {
        output.wanted |= wanted, output.alternatives = buffer->data(), output.alternative_capacity = alternatives;
    };
}

}  // namespace

int main() {
    auto rows = widened_rows();
    report("Call", rows,
           {{"one plain write", write_case()},
            {"best_of_k, in place", in_place_case(rows, "best_of_k")},
            {"plain softmax, in place", in_place_case(rows, "{}")},
            {"best_of_k, typical 0.95", sample_case(rows, "{preset: best_of_k, support: typical}")},
            {"best_of_k, eta 5e-4", sample_case(rows, "{preset: best_of_k, support: eta}")},
            {"best_of_k, full vocabulary", sample_case(rows, "{preset: best_of_k, support: full}")},
            {"best_of_k_diversity, full vocabulary", sample_case(rows, "{preset: best_of_k_diversity, support: full}")}});
    report_exact(rows);
    report_repetition(rows);
    report("csx_batch_run with best_of_k", rows,
           {{"f32", general_case(rows, CSX_F32, nullptr)},
            {"bf16", general_case(narrowed(rows, CSX_BF16), CSX_BF16, nullptr)},
            {"f16", general_case(narrowed(rows, CSX_F16), CSX_F16, nullptr)},
            {"10% masked", general_case(rows, CSX_F32, grammar(0.1))},
            {"99.9% masked", general_case(rows, CSX_F32, grammar(0.999))},
            {"penalties over 64 tokens",
             general_case(rows, CSX_F32, history(64), "{preset: best_of_k, repetition_penalty: 1.1}")},
            {"raw log-probability and 5 alternatives", general_case(rows, CSX_F32, asking(CSX_WANT_RAW_LOG_PROB, 5))},
            {"metrics and gap", general_case(rows, CSX_F32, asking(CSX_WANT_METRICS | CSX_WANT_GAP, 0))}});
}
