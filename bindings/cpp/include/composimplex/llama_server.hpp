// What composimplex.patch calls from llama.cpp's common_sampler. As there, failures are exceptions.
// It changes with the patch, from release to release: programs of your own want llama.hpp.
// SPDX-License-Identifier: MIT OR Apache-2.0
#pragma once

#include "llama_request.hpp"

namespace composimplex::llama::server {

class Sampling;

// Spares a model's requests the set-up that they have in common.
class Cache {
    friend class Sampling;
    detail::ModelCache model_;
};

// Throws if the operator's config is bad whatever the model, or asks for a GPU that is not there.
inline void check_config(const std::string &config) {
    // No model has been loaded, so a token that no config is likely to name stands in for its end tokens.
    Admission terms = Admission().trusted().end_tokens({detail::ANY_VOCAB - 1});
    if (detail::if_servable(terms.create(config))->needs(detail::ANY_VOCAB)->backend == CSX_BACKEND_GPU) gpu_adapter().value();
}

// What the log and /props say, as JSON on one line. It is empty if no flag is on.
template <class Params>
std::string status(const Params &params) {
    using namespace detail;
    if (!params.composimplex_import && params.composimplex.empty()) return "";
    uint64_t max_work = params.composimplex_max_work;
    return json_object({{"version", json_string(csx_version())},
                        {"import", params.composimplex_import ? "true" : "false"},
                        {"config", params.composimplex.empty() ? "null" : json_string(params.composimplex)},
                        {"max_work", std::to_string(max_work ? max_work : CSX_DEFAULT_MAX_WORK)}});
}

// Prepares a request for `count` completions. The reply reports the seed, and a spread group shares it, so a
// random one is chosen here.
template <class Params>
void set_group(Params &params, int count) {
    bool is_on = params.composimplex_import || !params.composimplex.empty();
    if (is_on && params.seed == LLAMA_DEFAULT_SEED) params.seed = std::random_device()() >> 1;
    params.composimplex_count = static_cast<uint32_t>(count);
}

// One completion's sampling. It is false if llama.cpp's own samplers do the work. Once add_stages() has
// built the chain, go on with the copy that in() finds there.
class Sampling {
public:
    // `params` is the patched common_params_sampling: this sets its `composimplex_report` and `composimplex_used`,
    // and may change its `backend_sampling` and `seed`. `suppressed` has the tokens that the model bans. It throws
    // for a bad request.
    template <class Params>
    Sampling(const llama_vocab *vocab, Params &params, Span<const llama_token> suppressed) {
        // A request starts as a copy of the server's own settings, which have been through here.
        params.composimplex_used.clear();
        const std::string &field = params.composimplex_request;
        bool opts_out = field == "null" || field == "false";
        bool has_config = !field.empty() && !opts_out, is_asked_for = has_config || params.composimplex_spread;
        bool is_imported = params.composimplex_import;
        if (!is_imported && (params.composimplex.empty() ? is_asked_for : !field.empty())) {
            throw detail::refused_field("this server was not started with --composimplex-import");
        }
        if (!is_imported && params.composimplex.empty()) return;
        // The request's seed plus the index can come to the one that means random, which no reply could report.
        if (params.seed == LLAMA_DEFAULT_SEED && params.composimplex_index > 0 && !params.composimplex_spread) {
            params.seed = std::random_device()() >> 1;
        }

        auto cache = params.composimplex_cache ? params.composimplex_cache : std::make_shared<Cache>();
        const std::string config = has_config ? field : opts_out ? "" : params.composimplex;
        // An operator's config that does not fit the model is an error, and no reason to fall back.
        if (!has_config && !config.empty()) {
            auto alone = cache->model_.prepare(vocab, {"", config, true, false, 0});
            if (!alone) throw detail::refused_field(alone.error().what());
        }
        auto prepared = cache->model_.prepare(vocab, {is_imported ? detail::settings_json(params) : "", config, !has_config,
                                                      params.dry_multiplier != 0, params.composimplex_max_work});
        if (!prepared && is_imported && !is_asked_for) {
            params.composimplex_report = fallback_report(prepared.error().what(), params.seed);
            return;
        }
        if (!prepared) throw detail::refused_field(prepared.error().what());

        auto plan = std::make_shared<Plan>();
        plan->prepared = prepared.value();
        plan->vocab = static_cast<size_t>(llama_vocab_n_tokens(vocab));
        // llama.cpp passes over a bias on a token that the model lacks.
        for (const llama_logit_bias &entry : params.logit_bias) {
            if (static_cast<size_t>(entry.token) < plan->vocab) plan->bias.push_back({entry.token, entry.bias});
        }
        for (llama_token token : suppressed) plan->bias.push_back({token, -INFINITY});
        plan->masks_first = !config.empty() || params.composimplex_spread;
        plan->seed = params.seed;
        if (params.composimplex_spread) {
            // The server gives completion i the request's seed plus i.
            plan->seed -= params.composimplex_index;
            plan->member = detail::SpreadMember{params.composimplex_index, params.composimplex_count};
            auto member = Sampler::spread(plan->prepared->decoder, plan->seed, plan->member->index, plan->member->count);
            if (!member) throw detail::refused_field(member.error().what());
        }

        const std::string &grammar = params.grammar.grammar;
        if (!grammar.empty()) plan->grammar.emplace(cache->model_.prefixes(vocab), grammar);
        if (params.backend_sampling && grammar.empty()) {
            plan->top_k = detail::backend_top_k(plan->prepared->decoder, plan->bias, plan->vocab);
            if (plan->top_k == 0 && !plan->masks_first) {
                params.composimplex_report = fallback_report("backend sampling, and no top-k decides these settings", params.seed);
                return;
            }
        }
        params.backend_sampling = plan->top_k > 0;
        params.composimplex_report = report(*plan, !grammar.empty());
        detail::Fields used = plan->prepared->used_fields;
        if (plan->member) used["seed"] = std::to_string(plan->seed);
        if (!used.empty()) params.composimplex_used = detail::json_object(used);
        listed_ = plan->n_probs = static_cast<size_t>((std::max)(params.n_probs, 0));
        plan_ = std::move(plan);
    }

    explicit operator bool() const { return plan_ != nullptr; }

    // Puts our stages around `stages`, which holds llama.cpp's logit bias or nothing. A copy of this is one of
    // them, so llama.cpp clones and frees it with the chain. No backend can run it, so the stages after it stay on the host.
    void add_stages(std::vector<llama_sampler *> &stages) const {
        stages.insert(stages.begin(), llama_sampler_init(table(), new Sampling(*this)));
        if (plan_->top_k > 0) stages.insert(stages.begin(), llama_sampler_init_top_k(static_cast<int32_t>(plan_->top_k)));
        stages.push_back(detail::LlamaSampler::create(plan_->prepared->decoder, plan_->vocab, plan_->seed, plan_->member).value());
    }

    // The copy that add_stages() put in the chain, or null if llama.cpp's own samplers do the work.
    static Sampling *in(llama_sampler *chain) {
        Sampling *found = nullptr;
        detail::for_each_stage(chain, [&](llama_sampler *stage) {
            if (detail::is_named(stage, NAME)) found = static_cast<Sampling *>(stage->ctx);
            return !found;
        });
        return found;
    }

    // Draws from output `index` where it lies, and accepts nothing. `grammar` may be null. The array gets the
    // drawn token with probability 1, so a verifier that draws from it goes by match.
    llama_token sample(llama_sampler *chain, llama_context *context, int32_t index, llama_sampler *grammar,
                       bool grammar_first, std::vector<llama_token_data> &storage, llama_token_data_array &array) {
        detail::LlamaSampler &ours = last_stage(chain);
        row_ = detail::ContextRow::read(context, index, plan_->vocab).value();
        row_.bias = plan_->bias;
        mask_.clear();
        const Outputs outputs = listed_ == 0 || ours.takes_mode() ? Outputs() : Outputs().token().sparse(listed_);
        auto draw = [&] { return ours.draw(masked_row(), outputs).value(); };

        // For its own settings, llama.cpp masks the row only if the grammar refuses a free draw.
        bool draws_freely = !grammar || !(grammar_first || plan_->masks_first);
        llama_token token = draws_freely ? draw() : LLAMA_TOKEN_NULL;
        if (grammar && !(draws_freely && allows(grammar, token))) {
            mask_ = ours.find_mask(row_, plan_->grammar->at(grammar)).value();
            token = draw();
        }
        ours.keep(masked_row());
        storage.assign(1, {token, 0.0f, 1.0f});
        array = {storage.data(), 1, 0, true};
        return token;
    }

    // Between sample() and the next accepted token, gives the array all of q, for verifying a draft by rejection.
    // That would replace the draw, so the array stays as it is where the draw is the point.
    void list_all(llama_sampler *chain, std::vector<llama_token_data> &storage, llama_token_data_array &array) {
        // Whoever asks once will ask again, and a list of this length is cheaper than a second solve.
        constexpr size_t USUAL = 1024;
        detail::LlamaSampler &ours = last_stage(chain);
        if (!ours.can_repeat_draw() || ours.owns_choice() || ours.is_spread()) return;
        listed_ = (std::max)(listed_, USUAL);
        auto support = [&] { return size_t{ours.batch().results()[0].sparse_count}; };
        while (ours.batch().sparse(0).size() < (std::max)(support(), size_t{1})) {
            ours.repeat_draw(masked_row().logits(), Outputs().token().sparse((std::max)(listed_, support()))).value();
        }
        storage = probs(chain);
        array = {storage.data(), storage.size(), -1, true};
        array.selected = static_cast<int64_t>(detail::place_of(array, ours.batch().results()[0].token));
    }

    // Of the latest draw, at least the `n_probs` likeliest tokens under q, and then the drawn one if it is not among them.
    std::vector<llama_token_data> probs(llama_sampler *chain) const {
        const Batch &batch = last_stage(chain).batch();
        std::vector<llama_token_data> listed;
        for (auto [id, prob] : batch.sparse(0)) listed.push_back({id, std::log(prob), prob});
        // With no list, the token was a choice that had all the probability.
        return with_token(listed, batch.results()[0].token, listed.empty() ? 0.0f : batch.results()[0].log_prob);
    }

    // The same under the raw model, for the `token` that was drawn from an output.
    std::vector<llama_token_data> raw_probs(llama_context *context, int32_t index, llama_token token) const {
        static const Decoder greedy = Decoder::create("greedy").value();
        auto row = detail::ContextRow::read(context, index, plan_->vocab).value();
        Batch batch;
        batch.add(greedy).given_tokens({&token, 1});
        batch.run(row.logits(), Outputs().raw_log_prob().alternatives(plan_->n_probs, RankBy::raw_model)).value();

        std::vector<llama_token_data> listed;
        for (const csx_alternative &likely : batch.alternatives(0)) {
            listed.push_back({likely.id, likely.raw_log_prob, std::exp(likely.raw_log_prob)});
        }
        return with_token(listed, token, batch.results()[0].raw_log_prob);
    }

private:
    static constexpr const char *NAME = "composimplex-request";

    struct Plan {
        std::shared_ptr<const detail::Prepared> prepared;
        size_t vocab = 0;
        std::vector<csx_bias> bias;
        uint32_t seed = 0;
        std::optional<detail::SpreadMember> member;
        // A composed objective must see the allowed set, and a redraw would take a member out of its group.
        bool masks_first = false;
        std::optional<GrammarTester> grammar;
        size_t top_k = 0, n_probs = 0;
    };

    static llama_sampler_i *table() {
        static llama_sampler_i filled = [] {
            llama_sampler_i slots{};
            slots.name = [](const llama_sampler *) { return NAME; };
            slots.apply = [](llama_sampler *, llama_token_data_array *) {};
            slots.clone = [](const llama_sampler *self) {
                return llama_sampler_init(table(), new Sampling(*static_cast<const Sampling *>(self->ctx)));
            };
            slots.free = [](llama_sampler *self) { delete static_cast<Sampling *>(self->ctx); };
            return slots;
        }();
        return &filled;
    }

    static bool allows(llama_sampler *grammar, llama_token token) {
        llama_token_data candidate{token, 0.0f, 0.0f};
        llama_token_data_array array{&candidate, 1, -1, false};
        llama_sampler_apply(grammar, &array);
        return candidate.logit > -INFINITY;
    }

    static detail::LlamaSampler &last_stage(llama_sampler *chain) {
        auto *ours = detail::LlamaSampler::as_ours(llama_sampler_chain_get(chain, llama_sampler_chain_n(chain) - 1));
        if (!ours) throw detail::bad_argument("the chain does not end in the composimplex sampler");
        return *ours;
    }

    static std::string fallback_report(const std::string &reason, uint32_t seed) {
        using namespace detail;
        return json_object({{"sampler", json_string("llama.cpp")}, {"reason", json_string(reason)}, {"seed", std::to_string(seed)}});
    }

    static std::string report(const Plan &plan, bool has_grammar) {
        using namespace detail;
        Fields fields{{"sampler", json_string("composimplex")}, {"config", plan.prepared->config}, {"seed", std::to_string(plan.seed)}};
        if (has_grammar) fields["grammar"] = json_string(plan.masks_first ? "mask" : "check");
        if (plan.member) {
            fields["spread"] = json_object({{"index", std::to_string(plan.member->index)}, {"count", std::to_string(plan.member->count)}});
        }
        return json_object(fields);
    }

    static std::vector<llama_token_data> with_token(std::vector<llama_token_data> listed, llama_token token, float log_prob) {
        auto is_it = [token](const llama_token_data &candidate) { return candidate.id == token; };
        if (std::none_of(listed.begin(), listed.end(), is_it)) listed.push_back({token, log_prob, std::exp(log_prob)});
        return listed;
    }

    detail::ContextRow masked_row() const { return {row_.values, row_.ids, row_.vocab, mask_, row_.bias}; }

    std::shared_ptr<const Plan> plan_;
    size_t listed_ = 0;
    // Those of the latest draw.
    detail::ContextRow row_;
    std::vector<uint32_t> mask_;
};

}  // namespace composimplex::llama::server
