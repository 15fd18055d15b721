// What finding a support costs on rows of awkward shapes, as a multiple of its cost on real rows.

#include <cmath>

#include "harness.hpp"

using namespace bench;

namespace {

using Reshape = std::function<void(float *row)>;

Rows<float> reshaped(const Rows<float> &real, const Reshape &reshape) {
    auto rows = repeated(real, real.count());
    for (size_t row = 0; row < rows.count(); row++) reshape(rows[row]);
    return rows;
}

Reshape each(const std::function<float(float *row, size_t token)> &logit) {
    return [=](float *row) {
        for (size_t token = 0; token < VOCAB; token++) row[token] = logit(row, token);
    };
}

}  // namespace

int main() {
    std::mt19937 random(4);
    std::uniform_real_distribution<float> unit;
    const std::pair<const char *, Reshape> shapes[] = {
        {"flat", each([](float *, size_t) { return 0.0f; })},
        {"nearly flat", each([&](float *, size_t) { return 0.1f * unit(random); })},
        {"ascending", [](float *row) { std::sort(row, row + VOCAB); }},
        {"descending", [](float *row) { std::sort(row, row + VOCAB, std::greater<>()); }},
        {"ramp", each([](float *, size_t token) { return 1e-4f * float(token); })},
        {"tied", each([](float *row, size_t token) { return 8 * std::round(row[token] / 8); })},
        {"period 16", each([](float *row, size_t token) { return row[token % 16]; })},
        {"period 1000", each([](float *row, size_t token) { return row[token % 1000]; })},
        {"99.9% masked", each([&](float *row, size_t token) { return unit(random) < 1e-3 ? row[token] : -INFINITY; })},
    };
    const std::pair<const char *, const char *> rules[] = {
        {"top-k 200", "{type: top_k, value: 200}"}, {"top-p 0.9", "top_p"}, {"min-p 0.05", "min_p"},
        {"typical 0.95", "typical"},                {"eta 5e-4", "eta"},
    };

    auto real = widened_rows();
    std::vector<Rows<float>> all{real};
    std::printf("| %-12s | Real (us) |", "Rule");
    for (auto &[name, reshape] : shapes) {
        all.push_back(reshaped(real, reshape));
        std::printf(" %s |", name);
    }
    std::printf("\n|--------------|-----------|");
    for (auto &shape : shapes) std::printf("%s|", std::string(std::strlen(shape.first) + 2, '-').c_str());
    for (auto [name, rule] : rules) {
        // At temperature 0 there is nothing to solve once the support is found.
        std::vector<Case> cases;
        for (auto &rows : all) cases.push_back(sample_case(rows, std::string("{temperature: 0, support: ") + rule + "}"));
        auto times = measure(cases, real.count(), 21);
        std::printf("\n| %-12s | %9.1f |", name, times[0].median);
        for (size_t index = 1; index < times.size(); index++)
            std::printf(" %*.1f |", int(std::strlen(shapes[index - 1].first)), times[index].median / times[0].median);
    }
    std::puts("\n");
}
