// What a regulariser in C costs beside the built-in exact solve.

#include "harness.hpp"

using namespace bench;

namespace {

using Gradient = decltype(csx_regularizer::gradient);

template <float (*slope)(float q, float p)>
int32_t gradient_of(void *, const csx_iterate *at, float *gradient) {
    for (size_t i = 0; i < at->count; i++) gradient[i] = slope(at->q[i], at->p[i]);
    return 0;
}

float entmax(float q, float) { return 2 * std::sqrt(q); }
float chi_square(float q, float p) { return 2 * (q / p - 1); }
float reverse_kl(float q, float p) { return -p / q; }

std::string config_with(const std::string &terms) { return "{top_k: 200, lambda: 2, regularizers: [" + terms + "]}"; }

Decoder custom(const std::string &terms, Gradient gradient, uint32_t flags) {
    csx_regularizer term{};
    term.struct_size = sizeof term, term.gradient = gradient, term.flags = flags;
    csx_decoder *made;
    check(csx_decoder_new_custom(config_with(terms).c_str(), &term, 1, &made, &error));
    return {made, csx_decoder_free};
}

Case drawing(const Rows<float> &rows, const Decoder &decoder) {
    return {warm(rows), [rows, decoder](size_t row) {
                uint64_t seed = row;
                int32_t token;
                check(csx_sample(decoder.get(), rows[row], 1, rows.vocab(), &seed, 0, &token, nullptr, &error));
            }};
}

// The best 256 logits of each row, so that selecting them hides little of the solver's cost.
Rows<float> best_of(const Rows<float> &rows) {
    Rows<float> best(rows.count(), 256);
    for (size_t row = 0; row < rows.count(); row++) {
        std::vector<float> logits(rows[row], rows[row] + rows.vocab());
        std::nth_element(logits.begin(), logits.begin() + 256, logits.end(), std::greater<>());
        std::copy_n(logits.begin(), 256, best[row]);
    }
    return best;
}

}  // namespace

int main() {
    auto whole = widened_rows(), few = best_of(whole);
    std::printf("| %-34s | %-16s | %-16s | %-16s |\n", "Times KL + coverage (target: 3)", "A sum", "On 256 logits", "Not declared");
    std::printf("|%s|------------------|------------------|------------------|\n", std::string(36, '-').c_str());
    Decoder built_in = decoder(config_with("kl, coverage"));
    auto line = [&](const char *name, const std::string &terms, Gradient gradient) {
        Decoder sum = custom(terms, gradient, CSX_SUM_OVER_TOKENS);
        auto times = measure({drawing(whole, built_in), drawing(whole, sum), drawing(whole, custom(terms, gradient, 0)),
                              drawing(few, built_in), drawing(few, sum)},
                             whole.count(), 41, Clock::own);
        std::printf("| %-34s | %-16s | %-16s | %-16s |\n", name, (times[1] / times[0]).text(2).c_str(),
                    (times[4] / times[3]).text(2).c_str(), (times[2] / times[0]).text().c_str());
    };
    line("entmax-1.5", "custom", gradient_of<entmax>);
    line("chi-square", "custom", gradient_of<chi_square>);
    line("reverse KL", "custom", gradient_of<reverse_kl>);
    line("entmax-1.5 + coverage", "custom, coverage", gradient_of<entmax>);
    line("reverse KL + KL + coverage", "custom, kl, coverage", gradient_of<reverse_kl>);
}
