// Runs a chain that holds one of our samplers. Nothing here is public.
#pragma once

#include "llama_sampler.hpp"

namespace composimplex::detail {

// The latest draw in a chain.
struct ChainDraw {
    llama_token token = LLAMA_TOKEN_NULL;
    LlamaSampler *ours = nullptr;  // null if another kind of stage drew it
    bool is_followed = false;
    bool overrules_spread = false;
};

// The chain's token, given its latest draw, what our sampler `left` if a stage followed it, and the candidates at the end.
inline Result<llama_token> settle(const ChainDraw &latest, Span<const llama_token_data> left, const llama_token_data_array &array) {
    if (latest.ours && !latest.ours->outcome()) return latest.ours->outcome().error();
    auto is_same = [](const llama_token_data &a, const llama_token_data &b) { return a.id == b.id && a.logit == b.logit; };
    bool is_stale = latest.ours && latest.is_followed && !std::equal(left.begin(), left.end(), array.data, array.data + array.size, is_same);
    if (latest.overrules_spread || (is_stale && latest.ours->is_spread())) {
        return bad_argument("a later stage undoes the spread draw: put the spread sampler last in the chain");
    }
    if (is_stale && array.size > 0) {
        auto token = latest.ours->draw_plainly(array);
        if (token.status() != CSX_EMPTY_SUPPORT) return token;
    } else if (size_t place = place_of(array, latest.token); place < array.size && array.data[place].logit > -INFINITY) {
        return latest.token;
    }
    return Error(CSX_EMPTY_SUPPORT, "the chain ended with no token selected");
}

// It goes a stage at a time and follows the drawn token by its id, because a filter moves candidates and leaves
// `selected` as it was. The buffers are those of `owner`, one of the chain's stages.
inline Result<llama_token> draw_through(llama_sampler *chain, Span<const float> row, LlamaSampler &owner) {
    auto &[candidates, left] = owner.chain_buffers();
    candidates.resize(row.size());
    for (size_t id = 0; id < row.size(); id++) candidates[id] = {static_cast<llama_token>(id), row[id], 0.0f};
    llama_token_data_array array{candidates.data(), candidates.size(), -1, false};
    ChainDraw latest;
    for_each_stage(chain, [&, &left = left](llama_sampler *stage) {
        if (!stage || !stage->iface->apply) return true;
        if (latest.ours && !latest.is_followed) left.assign(array.data, array.data + array.size);
        latest.is_followed = true;
        array.selected = -1;
        llama_sampler_apply(stage, &array);
        LlamaSampler *ours = LlamaSampler::as_ours(stage);
        bool selected = static_cast<size_t>(array.selected) < array.size;
        if (ours || selected) {
            latest.overrules_spread |= latest.ours && latest.ours->is_spread();
            latest.token = selected ? array.data[array.selected].id : LLAMA_TOKEN_NULL;
            latest.ours = ours;
            latest.is_followed = false;
        }
        return !ours || static_cast<bool>(ours->outcome());
    });
    return settle(latest, left, array);
}

}  // namespace composimplex::detail
