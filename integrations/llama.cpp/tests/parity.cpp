// Plain configs against llama.cpp's own samplers, on recorded logits.

#include "fixtures.hpp"

using namespace test;

namespace {

// What a config needs beside llama.cpp's stages.
struct Extra {
    // For a rule that cuts by mass: its target, and the temperature of the softmax that it cuts.
    double mass = 0;
    float temperature = 1;
    // Accepted by both sides before each row.
    std::vector<llama_token> (*history)(const Row &) = nullptr;
};

// llama.cpp's filters sum the softmax in f32, which loses the tail, so they can stop a few tokens
// early. Its `dist` stage sums in f64, and is the judge: we must reach the mass where llama.cpp
// does not, and agree with it on the tokens that both keep.
void check_stopped_early(const Row &row, const Extra &extra, Candidates &found, const Candidates &expected) {
    auto exact = chain({llama_sampler_init_temp(extra.temperature), llama_sampler_init_dist(1)});
    auto softmax = Candidates(row).apply(exact).probabilities(), theirs = expected.probabilities();
    double our_mass = 0, shared_mass = 0;
    for (auto [id, logit, p] : found.data) {
        our_mass += softmax[id];
        if (theirs[id] > 0) shared_mass += softmax[id];
    }
    CHECK(our_mass >= extra.mass - 2e-5 && shared_mass < extra.mass && our_mass - shared_mass < 1e-3);
    for (auto &[id, logit, p] : found.data) p = theirs[id] > 0 ? float(p * our_mass / shared_mass) : 0;
}

void check_same(const std::string &config, std::initializer_list<llama_sampler *> stages, const Extra &extra = {}) {
    context = config;
    llama_sampler_ptr our_sampler(ours(config)), theirs = chain(stages);
    llama_sampler_chain_add(theirs.get(), llama_sampler_init_dist(1));
    double worst = 0;
    for (const Row &row : recorded) {
        for (llama_token token : extra.history ? extra.history(row) : std::vector<llama_token>()) {
            llama_sampler_accept(our_sampler.get(), token);
            llama_sampler_accept(theirs.get(), token);
        }
        Candidates found = Candidates(row).apply(our_sampler), expected = Candidates(row).apply(theirs);
        worst = std::max(worst, distance(found, expected));
        if (extra.mass > 0 && found.data.size() != expected.data.size()) {
            std::printf("    %zu tokens, and llama.cpp keeps %zu\n", found.data.size(), expected.data.size());
            check_stopped_early(row, extra, found, expected);
        }
        CHECK(distance(found, expected) < 1e-5);
    }
    std::printf("    L1 at most %.1e: %s\n", worst, config.c_str());
}

// More than a window of tokens, with repeats, and with logits of both signs.
std::vector<llama_token> likely_and_unlikely(const Row &row) {
    auto best = Candidates(row).apply(chain({llama_sampler_init_top_k(6)})).data;
    auto worst = llama_token(std::min_element(row.begin(), row.end()) - row.begin());
    return {best[5].id, best[4].id, best[0].id, best[1].id, worst, best[0].id, best[2].id, best[0].id};
}

std::vector<llama_token> kept(const Row &probabilities, llama_sampler *sampler) {
    Row row;
    for (float p : probabilities) row.push_back(std::log(p));
    std::vector<llama_token> ids;
    Candidates candidates = Candidates(row).apply(chain({sampler}));
    for (auto candidate : candidates.data) ids.push_back(candidate.id);
    return ids;
}

}  // namespace

TEST(each_rule_gives_llama_cpps_distribution) {
    check_same("temperature: 1", {});
    check_same("temperature: 1.5", {llama_sampler_init_temp(1.5f)});
    check_same("temperature: 0", {llama_sampler_init_temp(0)});
    check_same("top_k: 40", {llama_sampler_init_top_k(40)});
    check_same("top_k: 2000", {llama_sampler_init_top_k(2000)});
    check_same("top_p: 0.9", {llama_sampler_init_top_p(0.9f, 0)}, {0.9});
    check_same("min_p: 0.05", {llama_sampler_init_min_p(0.05f, 0)});
    check_same("typical_p: 0.5", {llama_sampler_init_typical(0.5f, 0)});
    check_same("typical_p: 0.95", {llama_sampler_init_typical(0.95f, 0)}, {0.95});
    check_same("top_n_sigma: 1.5", {llama_sampler_init_top_n_sigma(1.5f)});
}

TEST(both_orders_of_temperature_give_llama_cpps_distribution) {
    check_same("{temperature: 0.8, top_p: 0.9}", {llama_sampler_init_temp(0.8f), llama_sampler_init_top_p(0.9f, 0)},
               {0.9, 0.8f});
    check_same("{temperature: 0.8, support: [{type: top_k, value: 40}, {type: top_p, value: 0.95}, min_p]}",
               {llama_sampler_init_top_k(40), llama_sampler_init_top_p(0.95f, 0), llama_sampler_init_min_p(0.05f, 0),
                llama_sampler_init_temp(0.8f)});
}

TEST(penalties_give_llama_cpps_distribution) {
    check_same("{repetition_penalty: 1.3, frequency_penalty: 0.2, presence_penalty: 0.4, penalty_window: 6}",
               {init_penalties(VOCAB, 6, 1.3f, 0.2f, 0.4f)}, {0, 1, likely_and_unlikely});
}

TEST(ties_and_boundaries_differ_as_documented) {
    const Row even(4, 0.25f);
    CHECK(kept(even, ours("top_k: 2")) == std::vector{0, 1});
    CHECK(kept(even, ours("top_p: 0.5")).size() == 2);
    CHECK(kept(even, llama_sampler_init_top_p(0.5f, 0)).size() == 2);
    CHECK(kept(even, ours("typical_p: 0.5")).size() == 2);
    CHECK(kept(even, llama_sampler_init_typical(0.5f, 0)).size() == 3);
    const Row nearly{0.4999996f, 0.3f, 0.2000004f};
    CHECK(kept(nearly, ours("top_p: 0.5")).size() == 1);
    CHECK(kept(nearly, llama_sampler_init_top_p(0.5f, 0)).size() == 2);
}
