// A typed way to write a config. Each method is the key of the same name, and the library checks
// the values when a Decoder is made.
#pragma once

#include <cstdint>

#include "json.hpp"

namespace composimplex {

enum class Solver { automatic, closed_form, mirror_ascent, exact, softmax };
enum class Chooser { multinomial, argmax, gumbel };
enum class Backend { automatic, cpu, gpu };
enum class WeightMode { reference, topm, topm_l2, topm_uniform };
enum class Penalty { repetition, presence, frequency };

// A support rule.
class Rule : public detail::Builder<Rule> {
public:
    static Rule full() { return Rule("full"); }
    static Rule top_k(int k) { return Rule("top_k").number("value", k); }
    static Rule top_p(double p) { return Rule("top_p").number("value", p); }
    static Rule min_p(double p) { return Rule("min_p").number("value", p); }
    static Rule typical(double p) { return Rule("typical").number("value", p); }
    static Rule epsilon(double cutoff) { return Rule("epsilon").number("value", cutoff); }
    static Rule eta(double cutoff) { return Rule("eta").number("value", cutoff); }
    static Rule top_n_sigma(double n) { return Rule("top_n_sigma").number("value", n); }
    static Rule top_h(double share) { return Rule("top_h").number("value", share); }
    static Rule xtc(double probability, double threshold) {
        return Rule("xtc").number("probability", probability).number("threshold", threshold);
    }
    // These two make that edit at this place in the list, and not before the rules.
    static Rule penalties() { return Rule("penalties"); }
    static Rule dry() { return Rule("dry"); }

    Rule &temperature(double value) { return number("temperature", value); }

private:
    explicit Rule(const char *type) { text("type", type); }
};

// An entry of `regularizers`.
class Term : public detail::Builder<Term> {
public:
    static Term entropy() { return Term("entropy"); }
    static Term kl() { return Term("kl_to_base"); }
    static Term js() { return Term("js_to_base"); }
    static Term quadratic() { return Term("quadratic"); }
    static Term coverage() { return Term("coverage"); }
    static Term diversity_gap() { return Term("diversity_gap"); }
    // Stands for the Regularizer of that name.
    static Term custom(std::string_view name) { return Term("custom").text("name", name); }

    Term &alpha(double value) { return number("alpha", value); }
    Term &k(int samples) { return number("K", samples); }
    Term &top_m(int value) { return number("top_m", value); }
    Term &weight_mode(WeightMode mode) {
        return choice("weight_mode", mode, {"reference", "topm", "topm_l2", "topm_uniform"});
    }
    Term &gap_tau(double value) { return number("gap_tau", value); }
    Term &normalize(bool value) { return set("normalize", value ? "true" : "false"); }

private:
    explicit Term(const char *type) { text("type", type); }
};

// The settings of mirror ascent.
class Optimizer : public detail::Builder<Optimizer> {
public:
    Optimizer &steps(int value) { return number("steps", value); }
    Optimizer &lr(double value) { return number("lr", value); }
    Optimizer &tol(double value) { return number("tol", value); }
};

class Xtc : public detail::Builder<Xtc> {
public:
    Xtc &probability(double value) { return number("probability", value); }
    Xtc &threshold(double value) { return number("threshold", value); }
    Xtc &temperature(double value) { return number("temperature", value); }
};

// DRY's breakers, as Vocabulary::dry_breakers makes them from text.
class Breakers {
public:
    const std::string &json() const { return json_; }

private:
    friend class Vocabulary;
    Breakers() = default;

    std::string json_;
};

class Dry : public detail::Builder<Dry> {
public:
    Dry &multiplier(double value) { return number("multiplier", value); }
    Dry &base(double value) { return number("base", value); }
    Dry &allowed_length(int tokens) { return number("allowed_length", tokens); }
    Dry &window(int tokens) { return number("window", tokens); }
    Dry &breakers(const std::vector<std::vector<int32_t>> &sequences) {
        return set("breakers", detail::json_list(sequences, detail::json_tokens));
    }
    Dry &breakers(const Breakers &made) { return set("breakers", made.json()); }
};

class DynamicTemperature : public detail::Builder<DynamicTemperature> {
public:
    DynamicTemperature &range(double value) { return number("range", value); }
    DynamicTemperature &exponent(double value) { return number("exponent", value); }
};

class Mirostat : public detail::Builder<Mirostat> {
public:
    Mirostat &version(int value) { return number("version", value); }
    Mirostat &tau(double value) { return number("tau", value); }
    Mirostat &eta(double value) { return number("eta", value); }
};

class AdaptiveP : public detail::Builder<AdaptiveP> {
public:
    AdaptiveP &target(double value) { return number("target", value); }
    AdaptiveP &decay(double value) { return number("decay", value); }
};

// A bias on the last of these tokens, when the history ends in the others.
struct SequenceBias {
    std::vector<int32_t> tokens;
    double bias;

    std::string json() const {
        return detail::json_object({{"tokens", detail::json_tokens(tokens)}, {"bias", detail::json_number(bias)}});
    }
};

class Config : public detail::Builder<Config> {
public:
    Config &preset(std::string_view name) { return text("preset", name); }
    Config &temperature(double value) { return number("temperature", value); }
    Config &support(const std::vector<Rule> &rules) { return list("support", rules); }
    Config &base_temperature(double value) {
        return set("base_distribution", detail::json_object({{"temperature", detail::json_number(value)}}));
    }
    Config &lambda(double value) { return number("lambda", value); }
    Config &regularizers(const std::vector<Term> &terms) { return list("regularizers", terms); }
    Config &k(int samples) { return number("K", samples); }
    Config &solver(Solver value) {
        return choice("solver", value, {"auto", "closed_form", "mirror_ascent", "exact", "softmax"});
    }
    Config &optimizer(const Optimizer &value) { return set("optimizer", value.json()); }
    Config &chooser(Chooser value) { return choice("chooser", value, {"multinomial", "argmax", "gumbel"}); }
    Config &backend(Backend value) { return choice("backend", value, {"auto", "cpu", "gpu"}); }
    Config &threads(int value) { return number("threads", value); }

    // The flat rules, which cut after the temperature. They are an error beside support().
    Config &top_n_sigma(double value) { return number("top_n_sigma", value); }
    Config &top_h(double value) { return number("top_h", value); }
    Config &top_k(int value) { return number("top_k", value); }
    Config &top_p(double value) { return number("top_p", value); }
    Config &min_p(double value) { return number("min_p", value); }
    Config &typical_p(double value) { return number("typical_p", value); }
    Config &epsilon_cutoff(double value) { return number("epsilon_cutoff", value); }
    Config &eta_cutoff(double value) { return number("eta_cutoff", value); }

    Config &min_keep(int tokens) { return number("min_keep", tokens); }
    Config &xtc(const Xtc &value) { return set("xtc", value.json()); }
    Config &dynamic_temperature(const DynamicTemperature &value) { return set("dynamic_temperature", value.json()); }

    // These two keep state, so they need a Sampler.
    Config &mirostat(const Mirostat &value) { return set("mirostat", value.json()); }
    Config &adaptive_p(const AdaptiveP &value) { return set("adaptive_p", value.json()); }

    // A bias of -infinity bans the token.
    Config &logit_bias(const std::map<int32_t, double> &biases) {
        detail::Fields fields;
        for (auto [token, bias] : biases) fields[std::to_string(token)] = detail::json_number(bias);
        return set("logit_bias", detail::json_object(fields));
    }
    Config &repetition_penalty(double value) { return number("repetition_penalty", value); }
    Config &frequency_penalty(double value) { return number("frequency_penalty", value); }
    Config &presence_penalty(double value) { return number("presence_penalty", value); }
    Config &penalty_window(int tokens) { return number("penalty_window", tokens); }
    Config &penalties_skip_prompt(const std::vector<Penalty> &penalties) {
        auto name = [](Penalty penalty) { return detail::json_choice(penalty, {"repetition", "presence", "frequency"}); };
        return set("penalties_skip_prompt", detail::json_list(penalties, name));
    }
    Config &dry(const Dry &value) { return set("dry", value.json()); }
    Config &no_repeat_ngram(int size, int window = -1) {
        return set("no_repeat_ngram",
                   detail::json_object({{"size", std::to_string(size)}, {"window", std::to_string(window)}}));
    }
    Config &sequence_bias(const std::vector<SequenceBias> &biases) { return list("sequence_bias", biases); }
    Config &banned_sequences(const std::vector<std::vector<int32_t>> &sequences) {
        return set("banned_sequences", detail::json_list(sequences, detail::json_tokens));
    }
    // Whether a bias or ban on a token outside the vocabulary is skipped, where it would fail the row.
    Config &skip_unknown_tokens(bool value) { return set("skip_unknown_tokens", value ? "true" : "false"); }
};

}  // namespace composimplex
