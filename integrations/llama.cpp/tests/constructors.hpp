// The llama.cpp constructors whose arguments differ from build to build.
#pragma once

#include <llama.h>

#include <string>
#include <type_traits>
#include <vector>

// Newer builds take the vocabulary's size first.
template <auto init = llama_sampler_init_penalties>
llama_sampler *init_penalties([[maybe_unused]] int32_t vocab, int32_t window, float repeat, float frequency, float presence) {
    if constexpr (std::is_invocable_v<decltype(init), int32_t, float, float, float>) {
        return init(window, repeat, frequency, presence);
    } else {
        return init(vocab, window, repeat, frequency, presence);
    }
}

// Older builds take the context's size, which caps the window.
template <auto init = llama_sampler_init_dry>
llama_sampler *init_dry(const llama_vocab *vocab, float multiplier, float base, int32_t allowed_length, int32_t window,
                        const std::vector<std::string> &breakers) {
    std::vector<const char *> texts;
    for (const std::string &breaker : breakers) texts.push_back(breaker.c_str());
    if constexpr (std::is_invocable_v<decltype(init), const llama_vocab *, float, float, int, int, const char **, size_t>) {
        return init(vocab, multiplier, base, allowed_length, window, texts.data(), texts.size());
    } else {
        return init(vocab, 8192, multiplier, base, allowed_length, window, texts.data(), texts.size());
    }
}
