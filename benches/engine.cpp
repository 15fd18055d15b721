// What an engine's other calls cost, each as a multiple of the call that it should cost no more than.

#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t CLIENTS = 16, TOP = 5;

void report(const char *what, const Case &base, const Case &other, size_t rows) {
    auto times = measure({base, other}, rows, 21, Clock::own);
    std::printf("| %-78s | %8.2f | %5.2f |\n", what, times[1].median, (times[1] / times[0]).median);
}

// The first `curious` clients want the raw model's top 5.
Case batch(const Rows<float> &rows, size_t curious) {
    std::vector<uint32_t> wanted(CLIENTS);
    std::vector<size_t> alternatives(CLIENTS);
    std::fill_n(wanted.begin(), curious, CSX_WANT_RAW_LOG_PROB);
    std::fill_n(alternatives.begin(), curious, TOP);
    return cold([=, top_k = decoder("{top_k: 40, threads: 1}")](size_t) {
        const uint64_t zeros[CLIENTS] = {};
        csx_result results[CLIENTS];
        csx_alternative top[CLIENTS * TOP];
        BatchCall call(rows[0], CLIENTS, results);
        call.settings.decoder = top_k.get(), call.settings.seeds = call.settings.steps = zeros;
        call.output.row_wanted = wanted.data(), call.output.row_alternatives = alternatives.data();
        call.output.alternatives = top, call.output.alternative_capacity = TOP;
        call.output.rank_by = CSX_RANK_BY_RAW_MODEL;
        call.run();
    });
}

// Each call takes back 8 tokens that the sampler has counted and drawn under Mirostat.
Case undoing(size_t history) {
    Sampler drawing = sampler(decoder("{mirostat: 2, presence_penalty: 1, penalty_window: -1}"));
    check(csx_sampler_extend(drawing.get(), random_tokens(history).data(), history, CSX_ROLE_PROMPT, &error));
    auto draw = [drawing, row = std::vector<float>(VOCAB)](size_t) {
        int32_t token;
        for (int count = 0; count < 8; count++) check(csx_sampler_next(drawing.get(), row.data(), VOCAB, nullptr, &token, &error));
    };
    return {draw, [drawing](size_t) { check(csx_sampler_undo(drawing.get(), 8, &error)); }};
}

Case biased(const Rows<float> &rows, size_t entries) {
    std::vector<csx_bias> bias;
    for (int32_t id : random_tokens(entries)) bias.push_back({id, -1});
    return {warm(rows), [=, top_k = decoder("top_k: 40")](size_t row) {
                const uint64_t zero = 0;
                const csx_bias *start = bias.data();
                csx_result result;
                BatchCall call(rows[row], 1, &result);
                call.settings.decoder = top_k.get(), call.settings.seeds = call.settings.steps = &zero;
                call.input.biases = &start, call.input.bias_counts = &entries;
                call.run();
            }};
}

}  // namespace

int main() {
    auto real = widened_rows();
    auto clients = repeated(real, CLIENTS);
    std::printf("| %-78s | Time, us | Ratio |\n|%s|---------:|------:|\n", "Call, and what it is compared with", std::string(80, '-').c_str());
    report("16 rows of top-k 40, one with the raw top 5; against none", batch(clients, 0), batch(clients, 1), 1);
    report("the same, all with the raw top 5", batch(clients, 0), batch(clients, CLIENTS), 1);
    report("a row's own bias on 100 tokens; against none", biased(real, 0), biased(real, 100), real.count());
    report("undoing 8 tokens after 100,000; against after 1,000", undoing(1000), undoing(100000), 1);
    std::puts("");
}
