// Between a resolved config and the sampling fields of llama.cpp's server. Nothing here is public.
//
// `Params` is the patched common_params_sampling. It holds the settings as the server resolved them, with
// the defaults of its command line and of the model.
#pragma once

#include <algorithm>
#include <utility>

#include "json.hpp"

namespace composimplex::detail {

// The request in the `llama.cpp` dialect. The logit bias is left out: it carries `ignore_eos` too, and a
// config's own would replace it.
template <class Params>
std::string settings_json(const Params &params) {
    const std::pair<const char *, double> numbers[] = {
        {"temperature", params.temp},
        {"top_k", params.top_k},
        {"top_p", params.top_p},
        {"min_p", params.min_p},
        {"typical_p", params.typ_p},
        {"top_n_sigma", params.top_n_sigma},
        {"min_keep", params.min_keep},
        {"repeat_penalty", params.penalty_repeat},
        {"repeat_last_n", params.penalty_last_n},
        {"frequency_penalty", params.penalty_freq},
        {"presence_penalty", params.penalty_present},
        {"dynatemp_range", params.dynatemp_range},
        {"dynatemp_exponent", params.dynatemp_exponent},
        {"xtc_probability", params.xtc_probability},
        {"xtc_threshold", params.xtc_threshold},
        {"dry_multiplier", params.dry_multiplier},
        {"dry_base", params.dry_base},
        {"dry_allowed_length", params.dry_allowed_length},
        {"dry_penalty_last_n", params.dry_penalty_last_n},
        {"mirostat", params.mirostat},
        {"mirostat_tau", params.mirostat_tau},
        {"mirostat_eta", params.mirostat_eta},
        {"adaptive_target", params.adaptive_target},
        {"adaptive_decay", params.adaptive_decay},
    };
    Fields fields;
    for (auto [key, value] : numbers) fields[key] = json_number(value);
    fields["samplers"] = json_list(params.samplers, [](auto type) { return json_string(common_sampler_type_to_str(type)); });
    fields["dry_sequence_breakers"] = json_list(params.dry_sequence_breakers, json_string);
    return json_object(fields);
}

// The items of a list that the library wrote, or an object's keys and values in turn.
inline std::vector<std::string> json_parts(std::string_view json) {
    std::vector<std::string> parts;
    std::string part;
    int depth = 0;
    bool is_in_string = false, is_escaped = false;
    for (char letter : json) {
        if (is_in_string) {
            is_in_string = is_escaped || letter != '"';
            is_escaped = !is_escaped && letter == '\\';
        } else if (letter == '"') {
            is_in_string = true;
        } else if (letter == '[' || letter == '{') {
            if (depth++ == 0) continue;
        } else if (letter == ' ' || letter == '\n') {
            continue;
        } else if (letter == ']' || letter == '}' ? --depth == 0 : depth == 1 && (letter == ',' || letter == ':')) {
            if (!part.empty()) parts.push_back(std::exchange(part, {}));
            continue;
        }
        part += letter;
    }
    return parts;
}

// An object that the library wrote. Its keys have no escapes.
inline Fields json_fields(std::string_view object) {
    Fields fields;
    std::vector<std::string> parts = json_parts(object);
    for (size_t at = 0; at + 1 < parts.size(); at += 2) fields[parts[at].substr(1, parts[at].size() - 2)] = parts[at + 1];
    return fields;
}

inline bool is_greedy(const Fields &config) { return config.at("temperature") == "0" && !config.count("dynamic_temperature"); }

// The config at temperature 0. Whatever could pass over the best token is taken from `requested`, which
// resolves just what the request asked for.
inline std::string at_temperature_0(Fields config, const Fields &requested) {
    config["temperature"] = "0";
    for (const char *key : {"mirostat", "adaptive_p", "xtc", "dynamic_temperature"}) config.erase(key);
    for (const char *key : {"support", "xtc", "dynamic_temperature"}) {
        if (requested.count(key)) config[key] = requested.at(key);
    }
    return json_object(config);
}

// The values that a resolved config gives to the server's sampling fields. A sampler that is off gets only
// the field that says so. `composimplex` has the whole config, since llama.cpp has no name for most of it.
inline Fields server_fields(const std::string &resolved) {
    Fields config = json_fields(resolved);
    Fields fields{{"top_k", "0"},          {"top_p", "1"},           {"min_p", "0"},    {"typical_p", "1"},
                  {"top_n_sigma", "-1"},   {"xtc_probability", "0"}, {"min_keep", "0"}, {"dry_multiplier", "0"},
                  {"dynatemp_range", "0"}, {"adaptive_target", "-1"}, {"mirostat", "0"}, {"composimplex", resolved}};
    using Names = std::initializer_list<std::pair<const char *, const char *>>;
    auto copy = [&](const Fields &from, Names ours_and_theirs) {
        for (auto [ours, theirs] : ours_and_theirs) {
            if (from.count(ours)) fields[theirs] = from.at(ours);
        }
    };
    auto copy_sampler = [&](const char *key, Names names) {
        if (config.count(key)) copy(json_fields(config[key]), names);
    };
    copy(config, {{"temperature", "temperature"}, {"min_keep", "min_keep"}, {"repetition_penalty", "repeat_penalty"},
                  {"penalty_window", "repeat_last_n"}, {"frequency_penalty", "frequency_penalty"},
                  {"presence_penalty", "presence_penalty"}});
    copy_sampler("dry", {{"multiplier", "dry_multiplier"}, {"base", "dry_base"}, {"allowed_length", "dry_allowed_length"},
                         {"window", "dry_penalty_last_n"}});
    copy_sampler("dynamic_temperature", {{"range", "dynatemp_range"}, {"exponent", "dynatemp_exponent"}});
    copy_sampler("mirostat", {{"version", "mirostat"}, {"tau", "mirostat_tau"}, {"eta", "mirostat_eta"}});
    copy_sampler("adaptive_p", {{"target", "adaptive_target"}, {"decay", "adaptive_decay"}});
    // The server refuses -1 for the whole history.
    for (const char *window : {"repeat_last_n", "dry_penalty_last_n"}) {
        if (fields.count(window) && fields[window] == "-1") fields[window] = std::to_string(INT32_MAX);
    }

    std::vector<std::string> order;
    auto has_run = [&](const std::string &name) { return std::find(order.begin(), order.end(), name) != order.end(); };
    auto run = [&](const std::string &name) {
        if (!has_run(name)) order.push_back(name);
    };
    std::vector<Fields> stages;
    for (const std::string &stage : json_parts(config["support"])) stages.push_back(json_fields(stage));
    if (config.count("xtc")) stages.emplace_back(json_fields(config["xtc"]))["type"] = json_string("xtc");
    for (Fields &stage : stages) {
        if (stage.count("temperature") && stage["temperature"] != "1") run("temperature");
        for (auto [type, name] : Names{{"topm", "top_k"}, {"topp", "top_p"}, {"minp", "min_p"}, {"typical", "typ_p"},
                                       {"top_n_sigma", "top_n_sigma"}, {"xtc", "xtc"}, {"penalties", "penalties"}, {"dry", "dry"}}) {
            if (stage["type"] != json_string(type) || has_run(name)) continue;
            run(name);
            copy(stage, {{"value", "top_k"}, {"top_p", "top_p"}, {"min_p", "min_p"}, {"typical_p", "typical_p"},
                         {"top_n_sigma", "top_n_sigma"}, {"probability", "xtc_probability"}, {"threshold", "xtc_threshold"}});
        }
    }
    run("temperature");
    if (config.count("adaptive_p")) run("adaptive_p");
    // Edits with no place of their own run first. Stages that are off are listed too, so that a client which
    // starts from these fields can turn one on.
    for (const char *name : {"xtc", "min_p", "top_p", "typ_p", "top_k", "top_n_sigma", "dry", "penalties"}) {
        if (!has_run(name)) order.insert(order.begin(), name);
    }
    fields["samplers"] = json_list(order, json_string);
    return fields;
}

}  // namespace composimplex::detail
