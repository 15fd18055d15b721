// Turns the fuzzer's bytes into configs and rows.
#pragma once

#include <array>
#include <random>

#include "checks.hpp"

namespace fuzz {

// Gives zeros once the bytes run out.
class Choices {
public:
    Choices(const uint8_t *bytes, size_t size) : next_(bytes), end_(bytes + size) {}

    bool remain() const { return next_ < end_; }

    template <class T>
    T any() {
        T value{};
        size_t taken = std::min<size_t>(sizeof value, end_ - next_);
        if (taken) std::memcpy(&value, next_, taken);
        next_ += taken;
        return value;
    }
    size_t below(size_t limit) { return (limit <= 256 ? any<uint8_t>() : any<uint16_t>()) % limit; }
    bool often() { return below(2); }
    bool rarely() { return below(32) == 31; }
    template <class T>
    T one_of(std::initializer_list<T> options) { return options.begin()[below(options.size())]; }

    Term term() {
        Term term{Term::Shape(below(Term::shapes))};
        if (rarely()) term.offset = any<float>();
        if (rarely()) term.scale = any<float>();
        term.history = one_of<size_t>({0, 0, 2, SIZE_MAX});
        term.flags = often() ? CSX_SUM_OVER_TOKENS : 0;
        return term;
    }

    std::string config() {
        std::string text = "{backend: cpu, temperature: " + scale() + ", lambda: " + scale() +
                           ", base_distribution: {type: " + (below(8) == 7 ? "second_row" : "softmax") +
                           ", temperature: " + scale() + "}, support: [";
        for (size_t rules = below(3); rules > 0; rules--) {
            std::string type = one_of({"top_k", "top_p", "min_p", "typical", "eta", "epsilon", "top_n_sigma", "top_h"});
            std::string value = type == "top_k" ? std::to_string(below(600)) : fraction();
            text += "{type: " + type + ", value: " + value + ", temperature: " + scale() + "},";
        }
        text += one_of({"", "", "", "penalties,", "dry,", "xtc, min_p,"});
        text += "], K: " + std::to_string(one_of({16, 1, 2, 4096})) + ", regularizers: [";
        for (const char *term : {"entropy", "kl", "js", "quadratic"}) text += below(3) == 1 ? term + std::string(",") : "";
        if (often()) {
            text += "{type: coverage, top_m: " + std::to_string(1 + below(40)) +
                    ", weight_mode: " + one_of({"topm", "reference", "topm_l2", "topm_uniform"}) + "},";
        }
        if (often()) text += "{type: diversity, gap_tau: " + scale() + ", normalize: " + one_of({"true", "false"}) + "},";
        text += below(12) == 11 ? "custom]" : "]";
        if (often()) {
            text += ", optimizer: {steps: " + std::to_string(1 + below(20)) + ", lr: " + scale() +
                    ", tol: " + one_of({"0", "1e-5"}) + "}";
        }
        if (often()) text += ", repetition_penalty: " + scale() + ", frequency_penalty: -" + scale();
        if (rarely()) text += ", logit_bias: {" + std::to_string(below(40)) + ": " + one_of({"-inf", "3e38", "-1"}) + "}";
        if (often()) text += other_sampler();
        if (rarely()) text += other_sampler();
        if (below(8) == 7) text += ", guidance: " + (one_of({"", "-"}) + scale());
        return text + (rarely() ? ", chooser: argmax}" : below(4) == 3 ? ", chooser: gumbel}" : "}");
    }

    // Random values of one spread, perhaps tied, and then a few with any bits.
    std::vector<float> logits(size_t count) {
        std::minstd_rand random(any<uint16_t>());
        float spread = one_of({10.0f, 0.0f, 1e-40f, 1e-3f, 100.0f, 3e38f}), shift = rarely() ? any<float>() : 0;
        unsigned levels = one_of({1u << 20, 2u, 64u});
        std::vector<float> values(count);
        for (float &value : values) value = shift + float(random() % levels) / float(levels) * spread;
        for (size_t odd = count ? below(8) : 0; odd > 0; odd--) {
            values[below(count)] = often() ? any<float>() : one_of({-INFINITY, 30.0f, -1e30f, -9e29f, INFINITY, 3.4e38f});
        }
        return values;
    }

private:
    std::string other_sampler() {
        std::string id = std::to_string(below(8)), window = one_of({"-1", "3"});
        switch (below(9)) {
            case 0: return ", min_keep: " + std::to_string(below(400));
            case 1: return ", xtc: {probability: " + fraction() + ", threshold: " + fraction() + ", temperature: " + scale() + "}";
            case 2: return ", dynamic_temperature: {range: " + scale() + ", exponent: " + scale() + "}";
            case 3: return ", mirostat: {version: " + std::to_string(below(3)) + ", tau: " + scale() + ", eta: " + scale() + "}";
            case 4: return ", adaptive_p: {target: " + fraction() + ", decay: " + fraction() + "}";
            case 5: return ", no_repeat_ngram: {size: " + std::to_string(below(4)) + ", window: " + window + "}";
            case 6: return ", sequence_bias: [{tokens: [1, " + id + "], bias: " + scale() + "}], banned_sequences: [[" + id + ", 2]]";
            case 7: return ", penalties_skip_prompt: [frequency], penalty_window: " + window;
        }
        return ", dry: {multiplier: " + (one_of({"", "-"}) + scale()) + ", base: " + scale() + ", allowed_length: " +
               std::to_string(below(3)) + ", window: " + window + ", breakers: [" + id + ", [0, 1]]}";
    }
    std::string scale() {
        if (!rarely()) return one_of({"0.5", "1", "0.1", "1e-4", "30", "1e4"});
        return std::to_string(1 + below(9)) + "e" + std::to_string(int(below(631)) - 323);
    }
    std::string fraction() { return one_of({"0.9", "0", "1", "0.5", "0.05", "1e-7", "1e-300", "0.9999999"}); }

    const uint8_t *next_, *end_;
};

}  // namespace fuzz
