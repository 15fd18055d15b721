// Times a llama.cpp sampler chain as llama_sampler_sample runs it: fill the candidates, then apply.
#pragma once

#include <llama.h>

#include "harness.hpp"

namespace bench {

using Chain = std::shared_ptr<llama_sampler>;

inline Chain chain_of(const std::vector<llama_sampler *> &stages) {
    Chain chain(llama_sampler_chain_init(llama_sampler_chain_default_params()), llama_sampler_free);
    for (llama_sampler *stage : stages) llama_sampler_chain_add(chain.get(), stage);
    return chain;
}

inline Case apply_case(const Rows<float> &rows, const Chain &chain) {
    return {warm(rows), [rows, chain, candidates = std::vector<llama_token_data>(VOCAB)](size_t row) mutable {
                const float *logits = rows[row];
                for (size_t id = 0; id < VOCAB; id++) candidates[id] = {llama_token(id), logits[id], 0.0f};
                llama_token_data_array array{candidates.data(), VOCAB, -1, false};
                llama_sampler_apply(chain.get(), &array);
                if (array.selected < 0 || array.data[array.selected].id < 0) fail("the chain selected nothing");
            }};
}

inline Case chain_case(const Rows<float> &rows, const std::vector<llama_sampler *> &stages) {
    return apply_case(rows, chain_of(stages));
}

}  // namespace bench
