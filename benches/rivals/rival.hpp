// What a rival is given and returns. Rivals in C++, Rust and Python share it, so that one run times them all.
#pragma once

#include <cstddef>
#include <cstdint>

// With a top-k, the rules run in this order and the temperature last, as in llama.cpp. Without one, the
// temperature is first, as in Transformers, and at most one rule follows. Temperature 0 is greedy.
struct Recipe {
    uint32_t top_k;  // 0 keeps all
    float top_p, min_p, temperature;
};

constexpr int32_t NOT_OFFERED = -1;

// Returns a token, or NOT_OFFERED. The row is finite, starts a cache line, and has a multiple of 128 logits.
extern "C" int32_t rival_draw(const Recipe *recipe, const float *row, size_t vocab);

struct Rival {
    const char *name;
    decltype(rival_draw) *draw;
};
