// The sampling fields of a llama.cpp server request, and seeded random ones.
#pragma once

#include <composimplex.hpp>
#include <random>

namespace test {

// The defaults are llama.cpp's.
struct Request {
    std::vector<std::string> samplers{"penalties", "dry",   "top_n_sigma", "top_k",      "typ_p",
                                      "top_p",     "min_p", "xtc",         "temperature"};
    std::map<int32_t, float> logit_bias;
    std::vector<std::string> dry_sequence_breakers{"\n", ":", "\"", "*"};
    std::map<std::string, float> numbers{
        {"temperature", 0.8f},    {"top_k", 40},           {"top_p", 0.95f},          {"min_p", 0.05f},
        {"typical_p", 1},         {"top_n_sigma", -1},     {"min_keep", 0},           {"repeat_last_n", 64},
        {"repeat_penalty", 1},    {"presence_penalty", 0}, {"frequency_penalty", 0},  {"dynatemp_range", 0},
        {"dynatemp_exponent", 1}, {"xtc_probability", 0},  {"xtc_threshold", 0.1f},   {"dry_multiplier", 0},
        {"dry_base", 1.75f},      {"dry_allowed_length", 2}, {"dry_penalty_last_n", 64}, {"mirostat", 0},
        {"mirostat_tau", 5},      {"mirostat_eta", 0.1f},  {"adaptive_target", -1},   {"adaptive_decay", 0.9f}};

    float operator[](const std::string &field) const { return numbers.at(field); }
    int32_t whole(const std::string &field) const { return int32_t(numbers.at(field)); }

    Request &set(const std::map<std::string, float> &fields) {
        for (const auto &[field, value] : fields) numbers.at(field) = value;
        return *this;
    }

    // Leaves out what has its default, so that the dialect's own defaults are tried too.
    std::string json() const {
        using namespace composimplex::detail;
        const Request usual;
        Fields fields;
        for (const auto &[field, value] : numbers) {
            if (value != usual[field]) fields[field] = (std::ostringstream() << value).str();
        }
        if (samplers != usual.samplers) fields["samplers"] = json_list(samplers, json_string);
        if (dry_sequence_breakers != usual.dry_sequence_breakers) {
            fields["dry_sequence_breakers"] = json_list(dry_sequence_breakers, json_string);
        }
        auto pair = [](std::pair<int32_t, float> entry) {
            return "[" + std::to_string(entry.first) + ", " + (std::isinf(entry.second) ? "false" : json_number(entry.second)) + "]";
        };
        std::vector<std::pair<int32_t, float>> biases(logit_bias.begin(), logit_bias.end());
        if (!biases.empty()) fields["logit_bias"] = json_list(biases, pair);
        return json_object(fields);
    }
};

// Texts that are inside a token, that start in one token and end in another, and that span several.
inline const std::vector<std::string> BREAKER_TEXTS{"\n", ":", "\"", "*", ".", ", and", "lamp", "he lamp is", "\nKeeper:", "é"};

// `tokens` are those to choose among for a bias.
inline Request random_request(uint32_t seed, const std::vector<int32_t> &tokens, bool reorder) {
    std::mt19937 random(seed);
    auto one_in = [&](uint32_t count) { return random() % count == 0; };
    auto any_of = [&](std::initializer_list<float> values) { return values.begin()[random() % values.size()]; };
    Request request;
    auto sometimes = [&](uint32_t count, const char *field, std::initializer_list<float> values) {
        if (one_in(count)) request.set({{field, any_of(values)}});
    };
    sometimes(1, "temperature", {0, 0.3f, 0.7f, 0.8f, 1, 1, 1.3f, 2});
    sometimes(2, "top_k", {0, 0, 0, -1, 1, 5, 100, 2000});
    sometimes(2, "top_p", {1, 1, 1, 0, 0.5f, 0.8f, 0.9f, 0.99f});
    sometimes(2, "min_p", {0, 0, 0.005f, 0.02f, 0.1f, 0.3f});
    sometimes(5, "typical_p", {0.2f, 0.7f, 0.9f, 0.95f});
    sometimes(5, "top_n_sigma", {0, 0.5f, 1, 1.5f, 2});
    sometimes(3, "min_keep", {1, 2, 3, 10});
    sometimes(2, "repeat_penalty", {0.9f, 1.05f, 1.1f, 1.5f});
    sometimes(4, "presence_penalty", {-0.5f, 0.4f, 1.5f});
    sometimes(4, "frequency_penalty", {-0.1f, 0.2f, 1});
    sometimes(2, "repeat_last_n", {0, 8, 256, 2048});
    sometimes(3, "dynatemp_range", {0.2f, 0.5f, 1});
    sometimes(2, "dynatemp_exponent", {0.5f, 2});
    sometimes(3, "xtc_probability", {0.25f, 0.5f, 1});
    sometimes(2, "xtc_threshold", {0.02f, 0.05f, 0.2f, 0.6f});
    sometimes(2, "dry_multiplier", {0.3f, 0.8f, 2});
    sometimes(3, "dry_base", {0.9f, 1, 1.2f, 3});
    sometimes(3, "dry_allowed_length", {1, 3, 5});
    sometimes(1, "dry_penalty_last_n", {0, 16, 64, 128, 2048, 2048});
    if (one_in(2)) {
        request.dry_sequence_breakers.clear();
        for (const std::string &text : BREAKER_TEXTS) {
            if (one_in(5)) request.dry_sequence_breakers.push_back(text);
        }
        // The server refuses an empty list.
        if (request.dry_sequence_breakers.empty()) request.dry_sequence_breakers = {"*"};
    }
    for (uint32_t count = one_in(3) ? 12 : 0; count > 0; count--) {
        float bias = any_of({-INFINITY, -2, 1.5f, 4});
        request.logit_bias[tokens[random() % tokens.size()]] = bias;
    }
    if (reorder) {
        auto &names = request.samplers;
        for (size_t index = names.size(); index > 1; index--) std::swap(names[index - 1], names[random() % index]);
        names.resize(names.size() - random() % 3);
    }
    return request;
}

}  // namespace test
