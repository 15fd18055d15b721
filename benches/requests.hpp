// The requests that a search for the slowest one can reach: each is a config, a row and a history.
#pragma once

#include <array>

#include "harness.hpp"

namespace bench {

constexpr size_t WIDEST_VOCAB = 262144, LONGEST_HISTORY = 262144;

// Each gene makes one choice, so a change to one leaves the rest of the request as it was.
class Genes {
public:
    explicit Genes(std::mt19937 &random) {
        for (uint32_t &gene : genes_) gene = uint32_t(random());
    }
    Genes mutated(std::mt19937 &random) const {
        Genes child = *this;
        for (size_t changes = 1 + random() % 6; changes > 0; changes--) child.genes_[random() % used_] = uint32_t(random());
        child.used_ = 0;
        return child;
    }
    size_t below(size_t count) { return genes_.at(used_++) % count; }
    std::string among(std::initializer_list<const char *> choices) { return choices.begin()[below(choices.size())]; }
    // `text`, one time in so many.
    std::string rarely(size_t times, const std::string &text) { return below(times) == 0 ? text : ""; }

private:
    std::array<uint32_t, 192> genes_;
    size_t used_ = 0;
};

// The part of a config that a search leans on. Any other part still comes now and then.
enum class Focus { exact, mirror_ascent, rules, history, custom };

struct Request {
    std::string keys, rules;
    size_t row, history;

    // A `top_k` of 0 keeps every token.
    std::string config(size_t top_k) const {
        return "{" + keys + "support: [{type: top_k, value: " + std::to_string(top_k) + "}, " + rules + "]}";
    }
};

template <class T>
using Named = std::vector<std::pair<const char *, std::vector<T>>>;

template <class T>
std::vector<T> generated(size_t length, const std::function<T(size_t)> &entry) {
    std::vector<T> entries(length);
    for (size_t place = 0; place < length; place++) entries[place] = entry(place);
    return entries;
}

// A real row, and shapes that defeat a grid or a search by peaks.
inline Named<float> awkward_rows(const float *real) {
    std::mt19937 random(5);
    auto unit = [&] { return std::uniform_real_distribution<float>()(random); };
    auto row = [](const std::function<float(size_t)> &logit) { return generated(WIDEST_VOCAB, logit); };
    return {
        {"real", row([&](size_t id) { return real[id]; })},
        {"flat", row([](size_t) { return 0.0f; })},
        {"nearly flat", row([&](size_t) { return 0.1f * unit(); })},
        {"uniform", row([&](size_t) { return 10 * unit(); })},
        {"ramp", row([](size_t id) { return 1e-4f * float(id); })},
        {"tied", row([&](size_t id) { return 8 * std::round(real[id] / 8); })},
        {"300 far ahead", row([&](size_t id) { return real[id] + (id % 873 == 0 ? 1e4f : 0); })},
        {"half far behind", row([&](size_t id) { return real[id] - (unit() < 0.48f ? 1e3f * unit() : 0); })},
        {"one at -1e25", row([&](size_t id) { return id == 9 ? -1e25f : real[id]; })},
        {"half behind, one at -1e25", row([&](size_t id) { return id == 9 ? -1e25f : real[id] - (unit() < 0.48f ? 1e3f * unit() : 0); })},
        {"every magnitude", row([&](size_t) { return -std::exp(-80 * unit()); })},
        {"half masked", row([&](size_t id) { return unit() < 0.5f ? real[id] : -INFINITY; })},
    };
}

inline Named<int32_t> awkward_histories() {
    std::mt19937 random(6);
    auto any = [&](size_t among) { return int32_t(random() % among); };
    auto history = [](const std::function<int32_t(size_t)> &token) { return generated(LONGEST_HISTORY, token); };
    return {
        {"all distinct", history([](size_t place) { return int32_t(place * 40503 % (WIDEST_VOCAB - 1)); })},
        {"random", history([&](size_t) { return any(WIDEST_VOCAB); })},
        {"5,000 distinct", history([&](size_t) { return 50 * any(5000); })},
        {"two tokens", history([&](size_t) { return 7 * any(2); })},
        {"one token", history([](size_t) { return 7; })},
        {"every other alike", history([&](size_t place) { return place % 2 ? 7 : any(WIDEST_VOCAB); })},
        {"two in three alike", history([&](size_t place) { return place % 3 != 1 ? 7 : any(WIDEST_VOCAB); })},
    };
}

inline std::string joined(size_t count, const std::function<std::string(size_t)> &item) {
    std::string text;
    for (size_t index = 0; index < count; index++) text += item(index) + ",";
    return text;
}

// Sequences that a history of one token matches up to their last place.
inline std::string near_misses(Genes &genes) {
    const size_t shapes[][2] = {{0, 0}, {0, 0}, {6000, 1}, {4000, 3}, {1000, 21}, {100, 256}, {1, 256}};
    const size_t *shape = shapes[genes.below(std::size(shapes))];
    const std::string start = shape[0] ? joined(shape[1] - 1, [](size_t) { return "7"; }) : "";
    return "[" + joined(shape[0], [&](size_t index) { return "[" + start + std::to_string(8 + 40 * index) + "]"; }) + "]";
}

inline std::string scale(Genes &genes) {
    return genes.among({"1", "1", "1", "1", "0.5", "3", "100", "0.01", "1e5", "1e-5", "1e-30", "1e30"});
}

inline std::string objective(Genes &genes, Focus focus) {
    auto draws = [&] { return ", K: " + genes.among({"1", "2", "16", "16", "60", "256", "4095"}); };
    std::vector<std::string> kinds{"entropy", "kl", "js", "quadratic", "coverage", "diversity"};
    kinds[4] += draws();
    kinds[4] += ", top_m: " + genes.among({"8", "8", "64", "256", "1000", "100000"});
    kinds[4] += ", weight_mode: " + genes.among({"topm", "topm_uniform", "reference"});
    kinds[5] += draws();
    kinds[5] += ", gap_tau: " + scale(genes);
    kinds[5] += ", normalize: " + genes.among({"true", "false"});
    if (focus == Focus::custom) kinds.push_back("custom, name: " + genes.among({"chi_square", "entmax", "rough", "rough_sum"}));
    std::vector<double> shares;
    double total = 0;
    for (const std::string &kind : kinds) {
        double share = std::stod(genes.among({"0", "0", "0", "0", "0", "1", "1", "1", "0.2", "0.02", "1e-3", "1e-12"}));
        total += shares.emplace_back(kind.rfind("custom", 0) == 0 && share == 0 ? 1 : share);
    }
    std::string keys = "lambda: " + scale(genes);
    keys += ", base_distribution: {" + genes.rarely(8, "type: second_row, ");
    keys += "temperature: " + scale(genes) + "}, ";
    std::string optimizer = "solver: mirror_ascent, optimizer: {steps: " + genes.among({"1", "3", "8", "12", "50", "300", "10000"});
    optimizer += ", lr: " + genes.among({"1e-30", "1e-3", "0.1", "0.1", "0.5", "1.9"});
    optimizer += ", tol: " + genes.among({"0", "1e-5", "1e-300"}) + "}, ";
    bool ascends = genes.below(4) == 0 ? focus != Focus::exact : focus == Focus::mirror_ascent;
    bool is_plain = genes.below(3) > 0 && (focus == Focus::rules || focus == Focus::history);
    if (total == 0 || is_plain) return "";
    keys += "regularizers: [";
    for (size_t index = 0; index < kinds.size(); index++) {
        char alpha[32];
        std::snprintf(alpha, sizeof alpha, "%.12g", shares[index] / total);
        if (shares[index] > 0) keys += "{type: " + kinds[index] + ", alpha: " + alpha + "}, ";
    }
    return keys + "], " + (ascends ? optimizer : "");
}

inline std::string edits(Genes &genes, size_t times) {
    auto window = [&] { return genes.among({"-1", "-1", "-1", "131072", "60000", "20000", "4096"}); };
    std::string keys = genes.rarely(times, "repetition_penalty: 1.1, presence_penalty: 1, penalty_window: " + window() + ", ");
    std::string ngram = "no_repeat_ngram: {size: " + genes.among({"1", "2", "3"});
    keys += genes.rarely(times, ngram + ", window: " + window() + "}, ");
    std::string dry = "dry: {base: " + genes.among({"1.75", "1.75", "1.1", "1.01", "1.000001", "1"});
    dry += ", allowed_length: " + genes.among({"0", "1", "2", "3000"});
    dry += ", window: " + window();
    keys += genes.rarely(times, dry + ", breakers: " + near_misses(genes) + "}, ");
    keys += genes.rarely(2 * times, "banned_sequences: " + near_misses(genes) + ", ");
    static const std::string biases = joined(5000, [](size_t index) { return std::to_string(index * 52) + ": 9"; });
    static const std::string allowed = joined(9000, [](size_t index) { return std::to_string(index * 29); });
    keys += genes.rarely(4 * times, "logit_bias: {" + biases + "}, ");
    return keys + genes.rarely(8 * times, "allowed_token_ids: [" + allowed + "], ");
}

inline std::string rule(Genes &genes) {
    std::string chosen = genes.among({"top_k, value: 4000", "top_k, value: 131000", "top_k, value: 260000", "top_p, value: 0.5",
                                      "top_p, value: 0.999999", "top_p, value: 0.99", "typical, value: 0.5", "typical, value: 0.9",
                                      "typical, value: 0.999999", "min_p, value: 1e-30", "min_p, value: 0.9", "eta, value: 1e-9",
                                      "epsilon, value: 1e-9", "top_h, value: 0.9", "top_n_sigma, value: 1", "top_n_sigma, value: 99"});
    return "{type: " + chosen + ", temperature: " + genes.among({"1", "5", "1e4", "0.01"}) + "}, ";
}

inline Request request_of(Genes &genes, Focus focus, size_t rows, size_t histories) {
    const size_t for_rules = focus == Focus::rules ? 1 : 4;
    Request request;
    request.keys = "temperature: " + scale(genes) + ", ";
    request.keys += objective(genes, focus);
    request.keys += edits(genes, focus == Focus::history ? 2 : 12);
    request.keys += genes.rarely(4 * for_rules, "min_keep: " + genes.among({"100", "4000", "200000"}) + ", ");
    request.keys += genes.rarely(2 * for_rules, genes.among({"dynamic_temperature: 0.5, ", "adaptive_p: 0.3, ", "chooser: gumbel, ",
                                                             "mirostat: {version: 1, tau: 8.5}, ", "mirostat: {tau: 20}, "}));
    request.keys += genes.rarely(8, "guidance: " + genes.among({"1", "-0.5", "1e5"}) + ", ");
    std::string xtc = "{type: xtc, threshold: " + genes.among({"0.1", "1e-4", "1e-5", "3.8e-6", "1e-9"}) + "}, ";
    for (size_t place = 0; place < 12; place++) {
        request.rules += genes.rarely(3 * for_rules * for_rules, rule(genes));
        if (place == 3) request.rules += genes.rarely(4 * for_rules, xtc);
        if (place == 6) request.rules += genes.rarely(4, genes.among({"penalties, ", "dry, ", "dry, penalties, "}));
    }
    request.row = genes.below(rows), request.history = genes.below(histories);
    return request;
}

}  // namespace bench
