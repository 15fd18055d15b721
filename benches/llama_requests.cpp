// A llama.cpp server request, imported, against the chain that the server builds for it. Both sides
// start from the raw logits, and accept a token after each draw.

#include "constructors.hpp"
#include "llama_case.hpp"

using namespace bench;

namespace {

constexpr size_t WINDOW = 2048;

// Like prose, it has a few frequent tokens and many rare ones, and it repeats a phrase now and then.
std::vector<int32_t> prose(size_t length) {
    std::mt19937 random(5);
    std::uniform_real_distribution<double> unit;
    std::vector<int32_t> text;
    while (text.size() < length) {
        if (text.size() > 100 && random() % 20 == 0) {
            size_t back = 10 + random() % std::min(text.size() - 10, WINDOW);
            for (size_t left = 2 + random() % 8; left > 0; left--) text.push_back(text[text.size() - back]);
        }
        text.push_back(int32_t(size_t(std::pow(20000.0, unit(random))) * 7919 % VOCAB));
    }
    return text;
}

// Every case accepts this text, and not its draws, so that all see the same histories.
const std::vector<int32_t> TEXT = prose(2 * WINDOW);

Case then_accepting(const Case &draw, const std::function<void(int32_t)> &accept) {
    for (size_t place = 0; place < WINDOW; place++) accept(TEXT[place]);
    return {draw.prepare, [=, place = WINDOW](size_t row) mutable { draw.call(row), accept(TEXT.at(place++)); }};
}

Case sampler_case(const Rows<float> &rows, const Decoder &solver) {
    Sampler drawing = sampler(solver);
    auto draw = [=](size_t row) {
        int32_t token;
        check(csx_sampler_sample(drawing.get(), rows[row], VOCAB, nullptr, &token, &error));
    };
    return then_accepting({warm(rows), draw}, [=](int32_t token) { check(csx_sampler_accept(drawing.get(), token, &error)); });
}

// As the adapter's direct call does it.
Case history_case(const Rows<float> &rows, const Decoder &solver) {
    auto history = std::make_shared<std::vector<int32_t>>();
    auto draw = [=](size_t row) {
        const int32_t *first = history->data();
        size_t length = history->size();
        uint64_t step = length;
        csx_result result;
        BatchCall call(rows[row], 1, &result);
        call.settings.decoder = solver.get(), call.settings.seeds = call.settings.steps = &step;
        call.settings.histories = &first, call.settings.history_lengths = &length;
        call.run();
    };
    return then_accepting({warm(rows), draw}, [=](int32_t token) { history->push_back(token); });
}

void compare(const Rows<float> &rows, const char *name, const char *request, const Chain &chain, int target) {
    csx_decoder *made;
    check(csx_decoder_import("llama.cpp", request, nullptr, &made, &error));
    Decoder solver(made, csx_decoder_free);
    Case theirs = then_accepting(apply_case(rows, chain), [=](int32_t token) { llama_sampler_accept(chain.get(), token); });
    auto times = measure({theirs, sampler_case(rows, solver), history_case(rows, solver)}, rows.count(), 101);
    std::printf("| %-15s | %14.1f | %9.1f | %12.1f | %9.1f | %12.1f | %6d |\n", name, times[0].median, times[1].median,
                times[0].median / times[1].median, times[2].median, times[0].median / times[2].median, target);
}

}  // namespace

int main() {
    auto rows = widened_rows();
    std::puts("| Request         | llama.cpp (us) | A sampler | Times faster | A history | Times faster | Target |");
    std::puts("|-----------------|----------------|-----------|--------------|-----------|--------------|--------|");
    // The stages that a request leaves off do nothing in llama.cpp's chain, and are left out of it here.
    compare(rows, "the default", "{}",
            chain_of({llama_sampler_init_top_k(40), llama_sampler_init_top_p(0.95f, 0), llama_sampler_init_min_p(0.05f, 0),
                      llama_sampler_init_temp_ext(0.8f, 0, 1), llama_sampler_init_dist(1)}),
            10);
    // Neither side has breakers, which need a model's vocabulary. So DRY searches its whole window.
    compare(rows, "the chat preset",
            R"({"repeat_penalty": 1.1, "repeat_last_n": 2048, "dry_multiplier": 0.8, "dry_penalty_last_n": 2048,
                "dry_sequence_breakers": [], "top_k": 0, "top_p": 1, "min_p": 0.05, "xtc_probability": 0.5,
                "temperature": 1, "dynatemp_range": 0.5})",
            chain_of({init_penalties(VOCAB, WINDOW, 1.1f, 0, 0), init_dry(nullptr, 0.8f, 1.75f, 2, WINDOW, {}),
                      llama_sampler_init_min_p(0.05f, 0), llama_sampler_init_xtc(0.5f, 0.1f, 0, 1),
                      llama_sampler_init_temp_ext(1, 0.5f, 1), llama_sampler_init_dist(1)}),
            8);
    std::puts("");
}
