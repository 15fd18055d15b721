// What the patch calls, driven as the patched common_sampler drives it.

#include <composimplex/llama_server.hpp>

#include "fixtures.hpp"

using namespace test;
using llama::server::Sampling;

namespace {

struct SamplerType {
    const char *name;
};
std::string common_sampler_type_to_str(SamplerType type) { return type.name; }

// What the header reads of common_params_sampling, with llama.cpp's defaults and --composimplex-import.
struct Params {
    uint32_t seed = 1;
    int32_t n_probs = 0, min_keep = 0, top_k = 40, penalty_last_n = 64, dry_allowed_length = 2, dry_penalty_last_n = 64, mirostat = 0;
    float top_p = 0.95f, min_p = 0.05f, xtc_probability = 0, xtc_threshold = 0.1f, typ_p = 1, temp = 0.8f, top_n_sigma = -1,
          dynatemp_range = 0, dynatemp_exponent = 1, penalty_repeat = 1, penalty_freq = 0, penalty_present = 0,
          dry_multiplier = 0, dry_base = 1.75f, adaptive_target = -1, adaptive_decay = 0.9f, mirostat_tau = 5, mirostat_eta = 0.1f;
    std::vector<std::string> dry_sequence_breakers{"\n", ":"};
    std::vector<SamplerType> samplers{{"penalties"}, {"dry"},   {"top_n_sigma"}, {"top_k"},      {"typ_p"},
                                      {"top_p"},     {"min_p"}, {"xtc"},         {"temperature"}};
    struct {
        std::string grammar;
    } grammar;
    std::vector<llama_logit_bias> logit_bias;
    bool backend_sampling = false;

    static inline const auto shared_cache = std::make_shared<llama::server::Cache>();
    std::shared_ptr<llama::server::Cache> composimplex_cache = shared_cache;
    std::string composimplex, composimplex_request, composimplex_report, composimplex_used;
    bool composimplex_import = true, composimplex_spread = false;
    uint64_t composimplex_max_work = 0;
    uint32_t composimplex_index = 0, composimplex_count = 1;
};

constexpr const char *BEST_OF_K = "{preset: best_of_k, temperature: 0.5, support: {type: top_k, value: 200}}";

Params with_field(const std::string &config) {
    Params params;
    params.composimplex_request = config;
    return params;
}

struct Completion {
    Params params;
    Sampling sampling;
    llama_sampler_ptr stages = chain({}), grammar;
    std::vector<llama_token_data> storage;
    llama_token_data_array array{};

    explicit Completion(Params given, const std::vector<llama_token> &suppressed = {})
        : params(std::move(given)), sampling(vocab(), params, suppressed) {
        if (!sampling) return;
        std::vector<llama_sampler *> made{
            llama_sampler_init_logit_bias(VOCAB, int32_t(params.logit_bias.size()), params.logit_bias.data())};
        sampling.add_stages(made);
        for (llama_sampler *stage : made) llama_sampler_chain_add(stages.get(), stage);
        if (!params.grammar.grammar.empty()) grammar.reset(llama_sampler_init_grammar(vocab(), params.grammar.grammar.c_str(), "root"));
    }

    Sampling &in_chain() const { return *Sampling::in(stages.get()); }

    llama_token sample(llama_context *from = prompted) {
        return in_chain().sample(stages.get(), from, -1, grammar.get(), false, storage, array);
    }

    void accept(llama_token token) {
        if (grammar) llama_sampler_accept(grammar.get(), token);
        llama_sampler_accept(stages.get(), token);
    }

    std::vector<double> q(llama_context *from = prompted) {
        llama_token token = sample(from);
        in_chain().list_all(stages.get(), storage, array);
        CHECK(array.data[array.selected].id == token);
        std::vector<double> dense(VOCAB);
        for (const llama_token_data &candidate : storage) dense.at(candidate.id) = candidate.p;
        return dense;
    }
};

std::string refusal(Params params) {
    try {
        Sampling(vocab(), params, {});
    } catch (const Error &error) {
        return error.what();
    }
    return "";
}

std::vector<double> solved(const std::string &config, const Row &row, const std::vector<int32_t> &history = {}) {
    auto q = q_of(decoder_of(config), row, history);
    return {q.begin(), q.end()};
}

}  // namespace

TEST(an_imported_request_has_the_q_of_llama_cpps_chain_and_leaves_the_row_alone) {
    const Row row = logits();
    llama_token best = decoder_of("greedy").sample(row, 0, 0).value();
    Params params;
    params.temp = 1.4f, params.top_k = 30, params.min_p = 0.01f, params.penalty_repeat = 1.05f, params.penalty_freq = 0.2f;
    params.dry_multiplier = 0.8f, params.dry_allowed_length = 1;
    params.logit_bias = {{best, 1}, {best, 0.5f}, {7000, 14}};
    Completion completion(params);
    auto theirs = chain({llama_sampler_init_logit_bias(VOCAB, 3, params.logit_bias.data()), init_penalties(VOCAB, 64, 1.05f, 0.2f, 0),
                         init_dry(vocab(), 0.8f, 1.75f, 1, 64, params.dry_sequence_breakers), llama_sampler_init_top_k(30),
                         llama_sampler_init_top_p(0.95f, 0), llama_sampler_init_min_p(0.01f, 0), llama_sampler_init_temp(1.4f),
                         llama_sampler_init_dist(1)});
    for (llama_token token : {500, best, 500}) completion.accept(token), llama_sampler_accept(theirs.get(), token);
    auto expected = Candidates(row).apply(theirs).probabilities();
    CHECK(distance(completion.q(), expected) < 1e-4 && logits() == row);
    // A reasoning budget's forced tokens go through the chain.
    CHECK(distance(Candidates(row).apply(completion.stages).probabilities(), expected) < 1e-4);

    params.composimplex_request = "logit_bias: {5: 1}";
    CHECK(expected[best] > 0 && Completion(params, {best}).q()[best] == 0);
}

TEST(the_bias_needs_no_write_to_the_row_and_passes_over_unknown_tokens) {
    Params params = with_field("{}");
    params.logit_bias = {{7000, 99}, {VOCAB, 1}, {-1, 1}};
    params.grammar.grammar = "root ::= .*";
    Completion completion(params);
    // A grammar stage runs in the middle of the call, where an edited row would show.
    static Row seen;
    llama_sampler_i watching{};
    watching.apply = [](llama_sampler *, llama_token_data_array *) { seen = logits(); };
    completion.grammar.reset(llama_sampler_init(&watching, nullptr));
    CHECK(completion.sample() == 7000 && seen == logits());
}

TEST(min_tokens_bans_the_models_end_tokens) {
    llama_token end = llama::end_tokens(vocab()).at(0);
    Params params = with_field("min_tokens: 2");
    params.logit_bias = {{end, 99}};
    Completion completion(params);
    for (llama_token token : tokens_of("A prompt of some length")) completion.accept(token);
    for (int step = 0; step < 3; step++) {
        llama_token token = completion.sample();
        CHECK((token == end) == (step == 2));
        completion.accept(token);
    }
}

TEST(the_flags_decide_what_a_request_may_do) {
    Params off;
    off.composimplex_import = false;
    CHECK(!Completion(off).sampling && Completion(off).params.composimplex_report.empty());
    Params fixed = off;
    fixed.composimplex = "best_of_k";
    CHECK(distance(Completion(fixed).q(), solved("best_of_k", logits())) < 1e-6);
    for (Params params : {off, fixed}) {
        params.composimplex_request = "greedy";
        CHECK(holds(refusal(params), "--composimplex-import"));
    }
    fixed.composimplex_import = true;
    CHECK(Completion(fixed).q() == Completion(with_field("best_of_k")).q());
}

TEST(a_temperature_of_0_stays_greedy_unless_the_requests_own_field_replaces_it) {
    const auto greedy = solved("greedy", logits());
    auto best = size_t(std::max_element(greedy.begin(), greedy.end()) - greedy.begin());
    auto q = [](const std::string &operators, const std::string &field) {
        Params params = with_field(field);
        params.temp = 0, params.composimplex = operators;
        return Completion(params).q();
    };
    for (const char *config : {"best_of_k", BEST_OF_K, "{temperature: 1, mirostat: 2}", "dynamic_temperature: 2",
                               "xtc: {probability: 1, threshold: 0.01}", "{temperature: 1, typical_p: 0.01}"}) {
        CHECK(q(context = config, "") == greedy);
    }
    CHECK(q("", "best_of_k") == greedy && q("", "{preset: best_of_k, mirostat: 2}") == greedy);
    CHECK(distance(q("", BEST_OF_K), solved("best_of_k", logits())) < 1e-6);
    CHECK(q("{preset: best_of_k, logit_bias: {" + std::to_string(best) + ": -.inf}}", "")[best] == 0);

    // For llama.cpp these are not greedy.
    Params dynamic, unused;
    dynamic.dynatemp_range = 2, unused.samplers = {{"top_k"}};
    for (Params params : {dynamic, unused}) {
        params.temp = 0, params.composimplex = "best_of_k";
        CHECK(Completion(params).q()[best] < 0.99);
    }
}

TEST(a_request_opts_out_of_the_operators_config) {
    for (const char *none : {"null", "false"}) {
        Params params = with_field(none);
        params.composimplex = "best_of_k", params.composimplex_used = "the server's own";
        Completion plain(params);
        CHECK(plain.q() == Completion(Params()).q() && plain.params.composimplex_used.empty());
        params.composimplex_import = false;
        CHECK(holds(refusal(params), "--composimplex-import"));
        params.composimplex = "";
        CHECK(!Completion(params).sampling);
    }
}

TEST(a_sampler_that_the_field_turns_on_has_the_requests_settings) {
    Params own, by_field = with_field("{dry: {multiplier: 0.5}, xtc: 0.25}");
    own.dry_multiplier = 0.5f, own.xtc_probability = 0.25f;
    for (Params *params : {&own, &by_field}) {
        params->dry_sequence_breakers = {"\n"}, params->dry_base = 2, params->xtc_threshold = 0.125f;
    }
    std::string report = Completion(by_field).params.composimplex_report;
    CHECK(report == Completion(own).params.composimplex_report);
    CHECK(holds(report, "[" + std::to_string(tokens_of("\n").at(0)) + "]"));
}

TEST(the_servers_fields_are_reported_as_they_were_used) {
    auto used = [](const Params &params) { return detail::json_fields(Completion(params).params.composimplex_used); };
    auto has = [](detail::Fields fields, const detail::Fields &expected) {
        for (const auto &[key, value] : expected) CHECK(fields[context = key] == value);
    };
    CHECK(used(Params()).empty());
    Params fixed;
    fixed.composimplex_import = false, fixed.composimplex = "best_of_k", fixed.penalty_repeat = 2, fixed.dry_multiplier = 1;
    has(used(fixed), {{"temperature", "0.5"}, {"top_k", "200"}, {"top_p", "1"}, {"min_p", "0"}, {"repeat_penalty", "1"},
                      {"dry_multiplier", "0"}, {"composimplex", decoder_of("best_of_k").config().value()}});
    fixed.composimplex = "{temperature: 2, top_n_sigma: 3, top_p: 0.5, min_p: 0.25, typical_p: 0.75, xtc: 0.125, "
                         "dry: {window: -1}, dynamic_temperature: 0.5}";
    has(used(fixed), {{"top_n_sigma", "3"}, {"top_k", "0"}, {"top_p", "0.5"}, {"min_p", "0.25"}, {"typical_p", "0.75"},
                      {"xtc_probability", "0.125"}, {"dry_penalty_last_n", "2147483647"}, {"dry_sequence_breakers", "null"},
                      {"dynatemp_range", "0.5"},
                      {"samplers", R"(["penalties","dry","top_k","top_n_sigma","temperature","top_p","min_p","typ_p","xtc"])"}});

    Params field = with_field("{top_k: 7, mirostat: {tau: 3}}");
    field.dry_multiplier = 0.5f;
    has(used(field), {{"top_k", "7"}, {"mirostat", "2"}, {"mirostat_tau", "3"}, {"dry_multiplier", "0.5"}});
    CHECK(!used(field).count("dry_sequence_breakers"));
    Params member;
    member.composimplex_spread = true, member.composimplex_count = 2, member.composimplex_index = 1, member.seed = 71;
    has(used(member), {{"seed", "70"}});
}

TEST(a_request_is_refused_or_falls_back_with_the_cause) {
    const char *heavy = "{preset: best_of_k, support: full, optimizer: {steps: 1000}}";
    const std::pair<std::string, std::string> refused[] = {
        {"temprature: 1", "did you mean"},  {"backend: GPU", "backend"}, {"backend: cpu", "backend"},
        {R"(backend: "g\x70u")", "backend"}, {"threads: 2", "threads"},   {"best_of_k.yaml", "composimplex"},
        {"logit_bias: {49152: 1}", "49152"}, {heavy, "allows " + std::to_string(CSX_DEFAULT_MAX_WORK)},   {std::string(70000, ' '), "bytes"}};
    for (const auto &[config, cause] : refused) CHECK(holds(refusal(with_field(config)), context = cause));
    Params allowed = with_field(heavy);
    allowed.composimplex_max_work = UINT64_MAX;
    CHECK(refusal(allowed).empty());
    for (const char *harmless : {"top_k: 5 # tuned on the GPU box", R"({"\u0074op_k": 5})", "dry: {multiplier: 1, window: -1}"}) {
        CHECK(refusal(with_field(context = harmless)).empty());
    }

    // The operator may name a backend, but no flag lets the config name a token that the model lacks.
    Params operators;
    operators.composimplex = "{backend: cpu, threads: 1}";
    CHECK(Completion(operators).sampling);
    operators.composimplex = "logit_bias: {49152: 1}";
    CHECK(holds(refusal(operators), "49152"));

    Params infill;
    infill.samplers = {{"infill"}};
    Completion fallen(infill);
    CHECK(!fallen.sampling && holds(fallen.params.composimplex_report, "cannot honour infill"));
    infill.composimplex_spread = true;
    CHECK(holds(refusal(infill), "infill"));
}

TEST(the_array_has_the_draw_alone_and_all_of_q_on_request) {
    Params params = with_field("{support: full, temperature: 3}");
    params.n_probs = 3;
    Completion wide(params);
    auto expected = solved("temperature: 3", logits());
    llama_token token = wide.sample();
    wide.accept(token);
    wide.in_chain().list_all(wide.stages.get(), wide.storage, wide.array);
    CHECK(wide.array.size == 1 && wide.array.selected == 0 && wide.storage[0].id == token && wide.storage[0].p == 1);
    auto best = wide.in_chain().probs(wide.stages.get());
    CHECK(best.size() == 4 && best[3].id == token && near(best[0].p, *std::max_element(expected.begin(), expected.end())));
    for (auto listed : best) CHECK(std::abs(listed.p / expected[listed.id] - 1) < 1e-4);
    for (int time = 0; time < 2; time++) CHECK(distance(wide.q(), expected) < 1e-4);

    auto raw = solved("{}", logits());
    auto probs = wide.sampling.raw_probs(prompted, -1, 7);
    CHECK(probs.size() == 4 && probs[3].id == 7 && wide.sampling.raw_probs(prompted, -1, probs[1].id).size() == 3);
    for (auto listed : probs) CHECK(std::abs(listed.p / raw[listed.id] - 1) < 1e-4);

    CHECK(Completion(with_field("chooser: argmax")).q()[probs[0].id] == 1);
}

TEST(the_completions_of_a_spread_request_are_one_group) {
    Params params = with_field("{support: {type: top_k, value: 8}, temperature: 1e6}");
    params.composimplex_spread = true, params.composimplex_count = 8;
    std::vector<bool> seen(VOCAB);
    for (uint32_t index = 0; index < 8; index++) {
        params.composimplex_index = index, params.seed = 70 + index;
        Completion member(params);
        llama_token token = member.sample();
        CHECK(!seen[token] && llama::seed(member.stages.get()) == 70 && holds(member.params.composimplex_report, "\"seed\": 70"));
        seen[token] = true;
        // A verifier must not replace a member's draw.
        auto q = member.q();
        CHECK(q[member.storage[0].id] == 1);
    }
}

TEST(a_steady_draw_reports_q_and_is_never_replaced_by_a_verifier) {
    const char *config = "{support: full, temperature: 2, chooser: gumbel}";
    Params params = with_field(config);
    params.n_probs = 2;
    Completion steady(params);
    auto expected = solved(config, logits());
    for (uint64_t step = 0; step < 8; step++) {
        llama_token token = decoder_of(config).sample(logits(), 1, step).value();
        CHECK(steady.q()[token] == 1);
        auto listed = steady.in_chain().probs(steady.stages.get());
        CHECK(listed.size() >= 2);
        for (auto entry : listed) CHECK(std::abs(entry.p / expected[entry.id] - 1) < 1e-4);
        steady.accept(token);
    }
    params.composimplex_spread = true, params.composimplex_count = 2;
    CHECK(holds(refusal(params), "gumbel"));
}

TEST(the_operators_config_is_checked_before_the_model_loads) {
    auto complaint = [](const char *config) -> std::string {
        try {
            llama::server::check_config(config);
        } catch (const Error &error) {
            return error.what();
        }
        return "";
    };
    CHECK(complaint("{min_tokens: 4, backend: cpu}").empty());
    CHECK(holds(complaint("temprature: 1"), "did you mean") && holds(complaint("guidance: 1"), "second row"));
}

TEST(a_config_that_reads_a_second_row_is_refused_whoever_gives_it) {
    for (const char *config : {"guidance: 0.5", "base_distribution: {type: second_row}"}) {
        Params operators;
        operators.composimplex = context = config;
        CHECK(holds(refusal(with_field(config)), "second row") && holds(refusal(operators), "second row"));
    }
}

TEST(a_clone_of_the_chain_goes_on_as_the_original_does) {
    Params params = with_field("{temperature: 3, presence_penalty: 1}");
    params.logit_bias = {{7000, 9}};
    Completion original(params), copy{Params()};
    original.accept(original.sample());
    copy.stages.reset(llama_sampler_clone(original.stages.get()));
    auto expected = original.q();
    original.stages.reset();
    CHECK(copy.q() == expected && !Sampling::in(chain({llama_sampler_init_greedy()}).get()));
}

TEST(the_status_names_the_flags_and_a_request_gets_a_seed) {
    Params params;
    params.composimplex = "top_k: 1\nK: 2", params.seed = LLAMA_DEFAULT_SEED, params.composimplex_max_work = 5000000000;
    CHECK(llama::server::status(params) == R"({"config": "top_k: 1\u000aK: 2", "import": true, "max_work": 5000000000, "version": ")" +
                                               std::string(csx_version()) + "\"}");
    Params off = params;
    off.composimplex = "", off.composimplex_import = false;
    llama::server::set_group(params, 3), llama::server::set_group(off, 3);
    CHECK(params.seed != LLAMA_DEFAULT_SEED && params.composimplex_count == 3);
    CHECK(off.seed == LLAMA_DEFAULT_SEED && llama::server::status(off).empty());
}

TEST(a_later_completion_reports_its_seed_even_where_that_means_random) {
    Params params;
    params.seed = LLAMA_DEFAULT_SEED, params.composimplex_index = 1, params.composimplex_count = 2;
    Completion second(params);
    uint32_t seed = llama::seed(second.stages.get());
    CHECK(seed != LLAMA_DEFAULT_SEED && holds(second.params.composimplex_report, "\"seed\": " + std::to_string(seed)));
}

TEST(a_verifiers_own_token_moves_the_state_by_the_biased_row) {
    Row row = logits();
    Params params;
    // This puts the token in the support, and leaves it unlikely to be drawn.
    float lift = *std::max_element(row.begin(), row.end()) - 3 - row[7000];
    params.mirostat = 2, params.mirostat_eta = 1, params.logit_bias = {{7000, lift}};
    Completion completion(params);
    CHECK(completion.q()[7000] > 0 && completion.array.data[completion.array.selected].id != 7000);
    completion.accept(7000);

    row[7000] += lift;
    Sampler reference = Sampler::create(decoder_of("{temperature: 0.8, mirostat: {version: 2, tau: 5, eta: 1}}"), 1).value();
    const int32_t taken[] = {7000};
    CHECK(Batch().add_advancing(reference).given_tokens(taken).run(row, Outputs().token()));
    CHECK(Batch().add(reference).run(row, Outputs().overwrite(Form::prob)));
    CHECK(distance(completion.q(), {row.begin(), row.end()}) < 1e-4);
}

TEST(under_a_grammar_a_composed_objective_has_the_full_masks_q) {
    Params params = with_field("{preset: best_of_k, temperature: 0.5, support: {type: top_k, value: 200}, presence_penalty: 2}");
    params.grammar.grammar = R"(root ::= "{" " "? "\"" [a-z ]* "\": " [0-9]+ "}")";
    Completion completion(params);
    std::vector<int32_t> history;
    for (llama_token token : tokens_of("{\"snow and snow\": 4}")) {
        Row masked;
        Candidates candidates(logits());
        for (auto candidate : candidates.apply(completion.grammar).data) masked.push_back(candidate.logit);
        CHECK(distance(completion.q(), solved("{preset: best_of_k, presence_penalty: 2}", masked, history)) < 1e-4);
        completion.accept(history.emplace_back(token));
    }
    CHECK(llama_vocab_is_eog(vocab(), completion.sample()));
}

TEST(llama_cpps_own_settings_mask_the_row_only_after_a_refusal) {
    Params params;
    params.grammar.grammar = "root ::= [^0-9]*";
    Completion free{Params()};
    CHECK(Completion(params).q() == free.q());
    params.grammar.grammar = "root ::= [0-9]";
    Completion digits(params);
    auto theirs = chain({llama_sampler_clone(digits.grammar.get()), llama_sampler_init_top_k(40), llama_sampler_init_top_p(0.95f, 0),
                         llama_sampler_init_min_p(0.05f, 0), llama_sampler_init_temp(0.8f), llama_sampler_init_dist(1)});
    CHECK(distance(digits.q(), Candidates(logits()).apply(theirs).probabilities()) < 1e-4);
}

TEST(a_backends_top_k_gives_the_dense_q) {
    Params listing, lowered;
    listing.n_probs = 40;
    auto best = Completion(listing).sampling.raw_probs(prompted, -1, 0);
    lowered.top_k = 5, lowered.min_p = 0, lowered.penalty_present = 9;
    for (size_t rank = 20; rank < 40; rank++) lowered.logit_bias.push_back({best[rank].id, rank % 2 ? -INFINITY : -1});
    Params lowered_by_config = with_field("{top_k: 5, min_p: 0, presence_penalty: 9, logit_bias: {" + std::to_string(best[20].id) + ": -9}}");
    for (Params params : {with_field(BEST_OF_K), lowered, lowered_by_config}) {
        params.backend_sampling = true;
        Completion on_backend(params), dense(params);
        for (size_t rank = 0; rank < 20; rank++) on_backend.accept(best[rank].id), dense.accept(best[rank].id);
        llama_context_ptr selecting = prompt_context(on_backend.stages.get());
        CHECK(on_backend.params.backend_sampling && llama_get_sampled_logits_count_ith(selecting.get(), -1) < 256);
        CHECK(distance(on_backend.q(selecting.get()), dense.q()) < 1e-6);
    }
}

TEST(a_backend_does_not_select_where_any_token_could_rise) {
    auto is_selected = [](Params params) {
        params.backend_sampling = true;
        return Completion(params).params.backend_sampling;
    };
    Params raised = with_field("best_of_k"), rewarded = raised, wide;
    CHECK(is_selected(raised) && is_selected(with_field("{presence_penalty: 1, logit_bias: {5: -1}}")));
    raised.logit_bias = {{5, 1}};
    rewarded.penalty_repeat = 0.9f;
    for (const Params &params : {raised, rewarded, with_field("logit_bias: {5: 1}"), with_field("presence_penalty: -1"), with_field("support: full")}) {
        CHECK(!is_selected(params));
    }
    // llama.cpp's own samplers can run these on the device.
    wide.top_k = 0, wide.backend_sampling = true;
    CHECK(!Completion(wide).sampling && is_selected(wide));
}
