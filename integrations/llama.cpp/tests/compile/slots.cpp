// Compiled once for each size of llama.cpp's sampler table.

#include <composimplex/llama.hpp>

static_assert(sizeof(llama_sampler_i) == SLOTS * sizeof(void (*)()), "this llama.h has another number of slots");
