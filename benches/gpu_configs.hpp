// The decoders that `backend: gpu` is timed on, from the least work to the most.
#pragma once

namespace bench {

struct NamedConfig {
    const char *name, *config;
};

constexpr NamedConfig BEST_OF_K{"`best_of_k`", "best_of_k"};
constexpr NamedConfig JS_AND_COVERAGE{"JS + coverage, 50 steps, full support",
                                      "{regularizers: [js, coverage], optimizer: {steps: 50, lr: 0.1, tol: 0}}"};

constexpr NamedConfig GPU_CONFIGS[] = {
    BEST_OF_K,
    {"KL + coverage, exact, full support", "{regularizers: [kl, coverage], solver: exact}"},
    {"`best_of_k`, full support", "{preset: best_of_k, support: full}"},
    JS_AND_COVERAGE,
};

}  // namespace bench
