// What a rival is given and returns. Rivals in C++, Rust and Python share it, so that one run times them all.
#pragma once

#include <cstddef>
#include <cstdint>

// The last two have the settings of `best_of_k`, on the full support.
enum class Problem : uint32_t {
    plain,
    exact_best_of_k,
    js_and_coverage,  // at most 10 steps of 0.1, with the default stopping test
};

enum class Wanted : uint32_t {
    token,
    log_prob,     // the token, and its log-probability
    raw_top_five,  // the token, its raw log-probability, and the raw model's five best tokens with theirs
    ln_q,         // written over the row, with no token
};

// With a top-k, the rules run in this order and the temperature last, as in llama.cpp. Without one, the
// temperature is first, as in Transformers, and at most one rule follows. Temperature 0 is greedy.
struct Recipe {
    uint32_t top_k;  // 0 keeps all
    float top_p, min_p, temperature;
    Wanted wanted = Wanted::token;
    Problem problem = Problem::plain;
};

// What is wanted besides the token.
struct Report {
    float log_prob;
    int32_t best[5];
    float best_log_probs[5];
};

constexpr int32_t NOT_OFFERED = -1;

// Returns a token, 0 if none is wanted, or NOT_OFFERED. The row is finite, starts a cache line, and has a
// multiple of 128 logits.
extern "C" int32_t rival_draw(const Recipe *recipe, float *row, size_t vocab, Report *report);

struct Rival {
    const char *name;
    decltype(rival_draw) *draw;
};
