// llama.cpp's samplers, as llama_sampler_sample runs them: fill the candidates, then apply the chain.

#include <llama.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "rival.hpp"

namespace {

llama_sampler *chain_for(const Recipe &recipe) {
    llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    auto add = [=](llama_sampler *stage) { llama_sampler_chain_add(chain, stage); };
    if (recipe.temperature == 0) return add(llama_sampler_init_greedy()), chain;
    bool scales = recipe.temperature != 1;
    if (recipe.top_k > 0) add(llama_sampler_init_top_k(int32_t(recipe.top_k)));
    else if (scales) add(llama_sampler_init_temp(recipe.temperature));
    if (recipe.top_p < 1) add(llama_sampler_init_top_p(recipe.top_p, 1));
    if (recipe.min_p > 0) add(llama_sampler_init_min_p(recipe.min_p, 1));
    if (recipe.top_k > 0 && scales) add(llama_sampler_init_temp(recipe.temperature));
    add(llama_sampler_init_dist(1));
    return chain;
}

Recipe latest;
llama_sampler *chain;
std::vector<llama_token_data> candidates;

}  // namespace

int32_t rival_draw(const Recipe *recipe, float *row, size_t vocab, Report *report) {
    // Its library reports only the chain's own probabilities.
    if (recipe->problem != Problem::plain || recipe->wanted > Wanted::log_prob) return NOT_OFFERED;
    if (!chain || std::memcmp(recipe, &latest, sizeof latest) != 0) llama_sampler_free(chain), chain = chain_for(latest = *recipe);
    candidates.resize(vocab);
    llama_token_data *data = candidates.data();
    for (size_t id = 0; id < vocab; id++) data[id] = {llama_token(id), row[id], 0.0f};
    llama_token_data_array array{data, vocab, -1, false};
    llama_sampler_apply(chain, &array);
    if (recipe->wanted == Wanted::log_prob) report->log_prob = std::log(array.data[array.selected].p);
    return array.data[array.selected].id;
}
