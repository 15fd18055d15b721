// llama.cpp's own samplers, put together for a request as its server does.
#pragma once

#include <numeric>

#include "../fixtures.hpp"
#include "request.hpp"

namespace test {

// Mends in llama.cpp's chain the differences that docs/llama-cpp.md lists, and no others.
struct Mending {
    // -1, 0 or 1: moves each boundary by as much as rounding may.
    float nudge = 0;
};

// What top-p or typical keeps of `all` when its sums are exact.
inline std::vector<llama_token_data> exact_cut(const Candidates &all, bool is_typical, double mass, size_t least) {
    auto kept = Candidates(all).apply(llama_sampler_ptr(llama_sampler_init_dist(1))).data;  // it sums in f64
    double entropy = 0;
    for (auto [id, logit, p] : kept) entropy -= p > 0 ? p * std::log(double(p)) : 0;
    auto key = [&](const llama_token_data &candidate) {
        return is_typical ? std::abs(std::log(double(candidate.p)) + entropy) : -double(candidate.logit);
    };
    std::stable_sort(kept.begin(), kept.end(), [&](const auto &a, const auto &b) { return key(a) < key(b); });
    size_t count = 0;
    for (double sum = 0; count < kept.size() && (sum < mass || count < std::max<size_t>(least, 1));) sum += kept[count++].p;
    kept.resize(count);
    return kept;
}

// Whether two cuts of the same candidates are no further apart than llama.cpp's sums in f32 explain.
inline bool differ_by_rounding(const std::vector<llama_token_data> &first, const std::vector<llama_token_data> &second) {
    std::vector<double> unshared(VOCAB);
    for (auto [id, logit, p] : first) unshared[id] = p;
    for (auto [id, logit, p] : second) unshared[id] = unshared[id] > 0 ? 0 : p;
    // The token at the boundary may have any mass.
    return std::accumulate(unshared.begin(), unshared.end(), 0.0) - *std::max_element(unshared.begin(), unshared.end()) < 1e-3;
}

class TheirChain {
public:
    explicit TheirChain(Request request) : request_(std::move(request)) {
        const Request &r = request_;
        std::vector<llama_logit_bias> biases;
        for (auto [token, bias] : r.logit_bias) biases.push_back({token, bias});
        bias_.reset(llama_sampler_init_logit_bias(VOCAB, int32_t(biases.size()), biases.data()));
        penalties_.reset(init_penalties(VOCAB, r.whole("repeat_last_n"), r["repeat_penalty"], r["frequency_penalty"],
                                        r["presence_penalty"]));
        // The server puts the default in place of a base below 1.
        float base = r["dry_base"] < 1 ? Request()["dry_base"] : r["dry_base"];
        dry_.reset(init_dry(llama_model_get_vocab(model), r["dry_multiplier"], base, r.whole("dry_allowed_length"),
                            r.whole("dry_penalty_last_n"), r.dry_sequence_breakers));
    }

    void accept(llama_token token) {
        llama_sampler_accept(penalties_.get(), token);
        llama_sampler_accept(dry_.get(), token);
    }

    // The law of the token, over XTC's coin too.
    std::vector<double> distribution(const Row &row, std::optional<Mending> mending = {}) const {
        llama_sampler_ptr dist(llama_sampler_init_dist(1));
        double fires = request_["xtc_probability"];
        auto law = filtered(row, false, mending).apply(dist).probabilities();
        if (fires == 0) return law;
        auto fired = filtered(row, true, mending).apply(dist).probabilities();
        for (size_t id = 0; id < law.size(); id++) law[id] = (1 - fires) * law[id] + fires * fired[id];
        return law;
    }

    // What the last stage gets.
    Candidates filtered(const Row &row, bool xtc_fires = false, std::optional<Mending> mending = {}) const {
        Candidates left(row);
        left.apply(bias_);
        if (request_["mirostat"] != 0) return left.apply(llama_sampler_ptr(llama_sampler_init_temp(request_["temperature"])));
        for (const std::string &name : request_.samplers) {
            if (name == "penalties") left.apply(penalties_);
            else if (name == "dry") left.apply(dry_);
            else if (name == "adaptive_p" || (name == "xtc" && !xtc_fires)) continue;
            else if (mending) apply_mended(name, *mending, left);
            else left.apply(stage(name, 1));
        }
        return left;
    }

private:
    llama_sampler_ptr stage(const std::string &name, float threshold_factor) const {
        const Request &r = request_;
        auto least = size_t(r["min_keep"]);
        llama_sampler *made = nullptr;
        if (name == "top_n_sigma") made = llama_sampler_init_top_n_sigma(r["top_n_sigma"] * threshold_factor);
        if (name == "top_k") made = llama_sampler_init_top_k(r.whole("top_k"));
        if (name == "typ_p") made = llama_sampler_init_typical(r["typical_p"], least);
        if (name == "top_p") made = llama_sampler_init_top_p(r["top_p"], least);
        if (name == "min_p") made = llama_sampler_init_min_p(r["min_p"] * threshold_factor, least);
        if (name == "xtc") made = llama_sampler_init_xtc(1, r["xtc_threshold"] * threshold_factor, least, 1);
        if (name == "temperature") made = llama_sampler_init_temp_ext(r["temperature"], r["dynatemp_range"], r["dynatemp_exponent"]);
        CHECK(made);
        return llama_sampler_ptr(made);
    }

    void apply_mended(const std::string &name, const Mending &mending, Candidates &left) const {
        bool is_typical = name == "typ_p";
        float mass = is_typical ? request_["typical_p"] : name == "top_p" ? request_["top_p"] : 1;
        if (mass >= 1) return void(left.apply(stage(name, 1 + 2e-4f * mending.nudge)));

        if (is_typical) {  // one candidate of probability 0 makes its entropy NaN
            left.apply(llama_sampler_ptr(llama_sampler_init_min_p(1e-37f, 0)));
        }
        auto exact = exact_cut(left, is_typical, mass + 2e-5 * mending.nudge, size_t(request_["min_keep"]));
        left.apply(stage(name, 1));
        if (differ_by_rounding(exact, left.data)) left.data = exact, left.sorted = false;
    }

    Request request_;
    llama_sampler_ptr bias_, penalties_, dry_;
};

}  // namespace test
