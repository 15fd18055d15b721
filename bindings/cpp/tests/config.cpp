// The config builder, errors and custom regularisers.

#include <atomic>
#include <clocale>

#include "check.hpp"

using namespace test;

namespace {

void check_means(const Config &config, const std::string &text) {
    context = config.json();
    CHECK(Decoder::create(config)->config().value() == decoder_of(text).config().value());
}

const std::vector<float> ROW{0, 0, 0};
constexpr const char *WITH_CUSTOM = "{regularizers: [kl, {type: custom, name: own}], optimizer: {steps: 200, tol: 0}}";

}  // namespace

TEST(the_builder_writes_every_key) {
    check_means(Config(), "{}");
    check_means(Config().preset("best_of_k").k(4).optimizer(Optimizer().steps(5).lr(0.2).tol(1e-7)),
                "{preset: best_of_k, K: 4, optimizer: {steps: 5, lr: 0.2, tol: 1e-7}}");
    check_means(Config().temperature(9).temperature(0.7).base_temperature(2).lambda(3).threads(2),
                "{temperature: 0.7, base_distribution: {temperature: 2}, lambda: 3, threads: 2}");
    check_means(Config().support({Rule::full(), Rule::top_k(7), Rule::top_p(0.8).temperature(2), Rule::min_p(0.1),
                                  Rule::typical(0.6), Rule::epsilon(1e-3), Rule::eta(2e-3), Rule::top_n_sigma(1.5)}),
                "support: [full, {type: topm, value: 7}, {type: topp, top_p: 0.8, temperature: 2}, "
                "{type: minp, min_p: 0.1}, {type: typical, typical_p: 0.6}, {type: epsilon, epsilon_cutoff: 1e-3}, "
                "{type: eta, eta_cutoff: 2e-3}, {type: top_n_sigma, n: 1.5}]");
    check_means(Config().top_n_sigma(2).top_k(9).top_p(0.9).min_p(0.1).typical_p(0.8),
                "{top_n_sigma: 2, top_k: 9, top_p: 0.9, min_p: 0.1, typical_p: 0.8}");
    check_means(Config().epsilon_cutoff(0.01).eta_cutoff(0.2), "{epsilon_cutoff: 0.01, eta_cutoff: 0.2}");
    check_means(Config().regularizers({Term::entropy(), Term::kl(), Term::js(), Term::quadratic()}),
                "regularizers: [entropy, kl, js, quadratic]");
    check_means(Config().regularizers({Term::coverage().alpha(0.25).k(3).top_m(5),
                                       Term::diversity_gap().alpha(0.75).gap_tau(2).normalize(false)}),
                "regularizers: [{type: coverage, alpha: 0.25, K: 3, top_m: 5}, "
                "{type: diversity, alpha: 0.75, gap_tau: 2, normalize: false}]");
    check_means(Config().logit_bias({{3, -INFINITY}, {50000, 1.5}}), "logit_bias: {3: -.inf, 50000: 1.5}");
    check_means(Config().repetition_penalty(1.1).frequency_penalty(0.2).presence_penalty(0.3).penalty_window(-1),
                "{repetition_penalty: 1.1, frequency_penalty: 0.2, presence_penalty: 0.3, penalty_window: -1}");
}

TEST(the_builder_writes_the_other_tools_samplers) {
    check_means(Config().top_h(0.4).min_p(0.1).min_keep(3), "{top_h: 0.4, min_p: 0.1, min_keep: 3}");
    check_means(Config().xtc(Xtc().probability(0.3).threshold(0.2).temperature(2)),
                "xtc: {probability: 0.3, threshold: 0.2, temperature: 2}");
    check_means(Config().dynamic_temperature(DynamicTemperature().range(0.4).exponent(2)),
                "dynamic_temperature: {range: 0.4, exponent: 2}");
    check_means(Config().mirostat(Mirostat().version(1).tau(3).eta(0.2)), "mirostat: {version: 1, tau: 3, eta: 0.2}");
    check_means(Config().adaptive_p(AdaptiveP().target(0.4).decay(0.8)), "adaptive_p: {target: 0.4, decay: 0.8}");
    check_means(Config().dry(Dry().multiplier(0.7).base(2).allowed_length(3).window(-1).breakers({{198}, {5, 6}})),
                "dry: {multiplier: 0.7, base: 2, allowed_length: 3, window: -1, breakers: [[198], [5, 6]]}");
    check_means(Config().skip_unknown_tokens(true), "skip_unknown_tokens: true");
    check_means(Config().no_repeat_ngram(3), "no_repeat_ngram: 3");
    check_means(Config().no_repeat_ngram(2, 50), "no_repeat_ngram: {size: 2, window: 50}");
    check_means(Config().sequence_bias({{{5, 6}, -2}, {{7, 8}, -INFINITY}}).banned_sequences({{1, 2}, {3}}),
                "{sequence_bias: [{tokens: [5, 6], bias: -2}, {tokens: [7, 8], bias: -.inf}], "
                "banned_sequences: [[1, 2], [3]]}");
    Config penalised = Config().repetition_penalty(1.1).presence_penalty(1).frequency_penalty(1);
    const std::string penalties = "repetition_penalty: 1.1, presence_penalty: 1, frequency_penalty: 1, ";
    for (auto [penalty, name] : {std::pair{Penalty::repetition, "repetition"}, {Penalty::presence, "presence"},
                                 {Penalty::frequency, "frequency"}}) {
        check_means(Config(penalised).penalties_skip_prompt({penalty}),
                    "{" + penalties + "penalties_skip_prompt: [" + name + "]}");
    }
    check_means(penalised.dry(Dry().multiplier(1)).support({Rule::top_h(0.5).temperature(2), Rule::dry(),
                                                            Rule::penalties(), Rule::xtc(0.3, 0.2)}),
                "{" + penalties + "dry: {multiplier: 1}, support: [{type: top_h, top_h: 0.5, temperature: 2}, dry, "
                "penalties, {type: xtc, probability: 0.3, threshold: 0.2}]}");
}

TEST(the_builder_names_every_choice) {
    check_means(Config().solver(Solver::automatic).chooser(Chooser::multinomial).backend(Backend::automatic), "{}");
    check_means(Config().solver(Solver::closed_form).chooser(Chooser::argmax).backend(Backend::cpu),
                "{solver: closed_form, chooser: argmax, backend: cpu}");
    check_means(Config().solver(Solver::mirror_ascent), "solver: mirror_ascent");
    check_means(Config().solver(Solver::exact), "solver: exact");
    check_means(Config().solver(Solver::softmax), "solver: softmax");
    CHECK(Config().backend(Backend::gpu).json() == R"({"backend": "gpu"})");
    for (auto [mode, name] : {std::pair{WeightMode::reference, "reference"}, {WeightMode::topm, "topm"},
                              {WeightMode::topm_l2, "topm_l2"}, {WeightMode::topm_uniform, "topm_uniform"}}) {
        check_means(Config().regularizers({Term::coverage().weight_mode(mode)}),
                    std::string("regularizers: [{type: coverage, weight_mode: ") + name + "}]");
    }
}

TEST(numbers_keep_every_bit_in_any_locale) {
    struct German : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };
    std::locale::global(std::locale(std::locale::classic(), new German));
    // The second name is for Windows.
    CHECK((std::setlocale(LC_NUMERIC, "de_DE") || std::setlocale(LC_NUMERIC, "German")) && std::to_string(0.5) == "0,500000");
    check_means(Config().temperature(0.1 + 0.2).top_k(12345).logit_bias({{54321, 1234.5}}),
                "{temperature: 0.30000000000000004, top_k: 12345, logit_bias: {54321: 1234.5}}");
    std::locale::global(std::locale::classic());
}

TEST(bad_values_are_the_librarys_errors) {
    CHECK_FAILS(Decoder::create(Config().temperature(NAN)), CSX_INVALID_CONFIG, "temperature");
    CHECK_FAILS(Decoder::create(Config().lambda(INFINITY)), CSX_INVALID_CONFIG, "lambda");
    CHECK_FAILS(Decoder::create(Config().solver(Solver(99))), CSX_INVALID_CONFIG, "solver");
    CHECK_FAILS(Decoder::create(Config().preset("greedy\", \"K\": \"1")), CSX_INVALID_CONFIG, "preset");
    CHECK_FAILS(Decoder::create(std::string("greedy\0x", 8)), CSX_INVALID_CONFIG, "NUL");
}

TEST(the_value_of_a_failure_throws) {
    try {
        Decoder::create("top_p: 2").value();
        CHECK(false);
    } catch (const Error &error) {
        CHECK(error.status() == CSX_INVALID_CONFIG && std::string(error.what()).find("top_p") == 0);
    }
}

TEST(a_lambda_regularises) {
    // With KL and a linear cost c, each at weight 1/2, q is p * exp(-c), normalised.
    std::string name = "a \"quoted\\\n name, \xc3\xa9";
    Regularizer cost(name, [on_last = std::make_unique<float>(std::log(2.0f))](const csx_iterate &at, Span<float> out) {
        CHECK(at.count == 3 && out.size() == 3 && at.ids[2] == 2);
        out[2] = *on_last;
    });
    auto config = Config().regularizers({Term::kl(), Term::custom(name)}).optimizer(Optimizer().steps(200).tol(0));
    std::vector<float> row = ROW;
    CHECK(Decoder::create(config, {cost})->solve(row));
    CHECK(near(row[0], std::log(0.4)) && near(row[2], std::log(0.2)) && !cost.last_exception());
}

TEST(a_lambda_fails_only_its_row) {
    auto refuses = [](const csx_iterate &at, Span<float>) { return at.logits[0] == 0; };
    auto throws = [](const csx_iterate &at, Span<float>) {
        if (at.logits[0] != 0) throw 42;
    };
    Regularizer throwing("own", throws);
    for (const Regularizer &regularizer : {Regularizer("own", refuses), throwing}) {
        Decoder decoder = Decoder::create(WITH_CUSTOM, {regularizer}).value();
        // Wide enough to be worth the library's threads.
        constexpr size_t ROWS = 8, VOCAB = 20000;
        std::vector<float> rows(ROWS * VOCAB);
        Batch batch;
        for (size_t row = 0; row < ROWS; row++) {
            rows[row * VOCAB] = row != 3;
            batch.add(decoder);
        }
        CHECK_FAILS(batch.threads(2).run({rows, ROWS}, Outputs().token()), CSX_REGULARIZER_FAILED, "own");
        for (size_t row = 0; row < ROWS; row++) CHECK((batch.results()[row].token >= 0) == (row == 3));
    }
    try {
        CHECK(throwing.last_exception());
        std::rethrow_exception(throwing.last_exception());
    } catch (int thrown) {
        CHECK(thrown == 42);
    }
}

TEST(a_lambda_lives_as_long_as_anything_can_call_it) {
    auto calls = std::make_shared<std::atomic<int>>();
    auto make = [&](const char *config) {
        return Decoder::create(config, {{"own", [calls](const csx_iterate &, Span<float>) { ++*calls; }}});
    };
    CHECK_FAILS(make("regularizers: [{type: custom, name: other}]"), CSX_INVALID_CONFIG, "other");
    CHECK(make("greedy"));
    CHECK(calls.use_count() == 1);
    {
        Sampler sampler = Sampler::create(make(WITH_CUSTOM).value(), 1).value();
        CHECK(calls.use_count() == 2 && sampler.sample(ROW) && *calls == 200);
    }
    CHECK(calls.use_count() == 1);
}
