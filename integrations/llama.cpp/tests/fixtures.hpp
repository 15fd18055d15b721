// Recorded rows, chains, and what a chain makes of a row.
#pragma once

#include <llama-cpp.h>

#include <composimplex/llama.hpp>

#include "check.hpp"
#include "constructors.hpp"

namespace test {

constexpr int32_t VOCAB = 49152;
using Row = std::vector<float>;

// main() sets these.
inline std::vector<Row> recorded;
inline llama_model *model;
inline llama_context *prompted;

inline const llama_vocab *vocab() { return llama_model_get_vocab(model); }

inline bool holds(const std::string &text, const std::string &part) { return text.find(part) != text.npos; }

inline Row logits() { return {llama_get_logits_ith(prompted, -1), llama_get_logits_ith(prompted, -1) + VOCAB}; }

inline llama_sampler *ours(const std::string &config, uint32_t seed = 1, int32_t vocab = VOCAB) {
    return llama::sampler_init(decoder_of(config), vocab, seed);
}

inline llama_sampler_ptr chain(std::initializer_list<llama_sampler *> stages) {
    llama_sampler_ptr made(llama_sampler_chain_init(llama_sampler_chain_default_params()));
    for (llama_sampler *stage : stages) llama_sampler_chain_add(made.get(), stage);
    return made;
}

struct Candidates {
    std::vector<llama_token_data> data;
    int64_t selected = -1;
    bool sorted = false;

    explicit Candidates(const Row &row) : data(row.size()) {
        for (size_t id = 0; id < row.size(); id++) data[id] = {llama_token(id), row[id], 0};
    }

    Candidates &apply(const llama_sampler_ptr &sampler) {
        llama_token_data_array array{data.data(), data.size(), selected, sorted};
        llama_sampler_apply(sampler.get(), &array);
        data = {array.data, array.data + array.size};  // XTC moves the start
        selected = array.selected;
        sorted = array.sorted;
        return *this;
    }

    llama_token token() const { return data.at(selected).id; }

    // By token id.
    std::vector<double> probabilities() const {
        std::vector<double> dense(VOCAB);
        for (const llama_token_data &candidate : data) dense.at(candidate.id) = candidate.p;
        return dense;
    }
};

inline double distance(const std::vector<double> &p, const std::vector<double> &q) {
    double sum = 0;
    for (size_t id = 0; id < p.size(); id++) sum += std::abs(p[id] - q[id]);
    return sum;
}

inline double distance(const Candidates &left, const Candidates &right) {
    return distance(left.probabilities(), right.probabilities());
}

inline llama_model_ptr load_model(const char *path) {
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    llama_model_ptr loaded(model = llama_model_load_from_file(path, llama_model_default_params()));
    CHECK(model && llama_vocab_n_tokens(llama_model_get_vocab(model)) == VOCAB);
    return loaded;
}

inline std::vector<llama_token> tokens_of(const std::string &text) {
    std::vector<llama_token> tokens(text.size());
    auto size = int32_t(text.size());
    tokens.resize(llama_tokenize(llama_model_get_vocab(model), text.data(), size, tokens.data(), size, false, false));
    return tokens;
}

// A context that has decoded the prompt of the first recorded row, with a chain on its backend if given.
inline llama_context_ptr prompt_context(llama_sampler *on_backend = nullptr) {
    llama_sampler_seq_config attached{0, on_backend};
    llama_context_params params = llama_context_default_params();
    params.n_ctx = 16;
    params.n_threads = params.n_threads_batch = 1;
    params.samplers = &attached;
    params.n_samplers = on_backend ? 1 : 0;
    llama_context_ptr made(llama_init_from_model(model, params));
    auto prompt = tokens_of("My favourite thing about winter is the");
    CHECK(llama_decode(made.get(), llama_batch_get_one(prompt.data(), int32_t(prompt.size()))) == 0);
    return made;
}

}  // namespace test
