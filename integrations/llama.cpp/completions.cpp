// Generates K completions of one prompt, all in the same llama.cpp batch.

#include <llama-cpp.h>

#include <chrono>
#include <composimplex/llama.hpp>
#include <cstdio>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>

namespace {

constexpr const char *USAGE = R"(usage: completions -m MODEL.gguf -p PROMPT [options]
  -c CONFIG   a config file, a preset, or JSON or YAML (best_of_k)
  -r REQUEST  a llama.cpp server request, as a file or JSON: use its settings, with -c over them
  -k COUNT    how many completions (4)
  -n TOKENS   the most tokens in each (64)
  -s SEED     completion i uses SEED + i (random)
  -t THREADS  for the model (llama.cpp's default)
  --spread    spread the draws, so that the completions repeat each other less; all use SEED
  --builtin   sample with llama.cpp's top-k 200 and temperature 0.5, for comparison
)";

struct Options {
    std::string model, prompt;
    std::optional<std::string> config, request;
    uint32_t count = 4, max_tokens = 64, seed = LLAMA_DEFAULT_SEED, threads = 0;
    bool spread = false, builtin = false;
};

struct Completion {
    llama_sampler_ptr sampler;
    std::string text{};
    int32_t output = -1;  // its row of the latest batch; at first, the prompt's last
    bool ended = false;
};

void require(bool holds, const std::string &complaint) {
    if (!holds) throw std::runtime_error(complaint);
}

uint32_t number(const std::string &flag, const std::string &text, uint32_t least, uint32_t most) {
    std::istringstream stream(text);
    int64_t value;
    require(stream >> value && stream.eof() && value >= least && value <= most,
            flag + " takes a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    return static_cast<uint32_t>(value);
}

Options parse(int argc, char **argv) {
    Options options;
    for (int index = 1; index < argc; index++) {
        std::string flag = argv[index];
        auto value = [&] {
            require(++index < argc, flag + " needs a value");
            return argv[index];
        };
        if (flag == "-m") options.model = value();
        else if (flag == "-p") options.prompt = value();
        else if (flag == "-c") options.config = value();
        else if (flag == "-r") options.request = value();
        else if (flag == "-k") options.count = number(flag, value(), 1, uint32_t(llama_max_parallel_sequences()));
        else if (flag == "-n") options.max_tokens = number(flag, value(), 1, 1 << 20);
        else if (flag == "-s") options.seed = number(flag, value(), 0, INT32_MAX);
        else if (flag == "-t") options.threads = number(flag, value(), 1, 512);
        else if (flag == "--spread") options.spread = true;
        else if (flag == "--builtin") options.builtin = true;
        else require(false, "unknown option " + flag + "\n" + USAGE);
    }
    require(!options.model.empty() && !options.prompt.empty(), std::string("give a model and a prompt\n") + USAGE);
    require(!options.builtin || !(options.spread || options.request), "--builtin goes with neither --spread nor -r");
    // A group needs one seed for all its members.
    if (options.spread && options.seed == LLAMA_DEFAULT_SEED) options.seed = std::random_device()() >> 1;
    return options;
}

std::string file_or_text(const std::string &config) {
    std::ifstream file(config);
    return file ? std::string(std::istreambuf_iterator<char>(file), {}) : config;
}

// Wraps the prompt as a user's message, if the model has a chat template.
std::vector<llama_token> tokenize(const llama_model *model, std::string text) {
    if (const char *chat = llama_model_chat_template(model, nullptr)) {
        llama_chat_message message{"user", text.c_str()};
        int32_t size = llama_chat_apply_template(chat, &message, 1, true, nullptr, 0);
        require(size > 0, "llama.cpp does not know this model's chat template");
        std::string wrapped(size, '\0');
        llama_chat_apply_template(chat, &message, 1, true, wrapped.data(), size + 1);
        text = wrapped;
    }
    const llama_vocab *vocab = llama_model_get_vocab(model);
    auto length = int32_t(text.size());
    std::vector<llama_token> tokens(-llama_tokenize(vocab, text.data(), length, nullptr, 0, true, true));
    llama_tokenize(vocab, text.data(), length, tokens.data(), int32_t(tokens.size()), true, true);
    return tokens;
}

std::string piece(const llama_vocab *vocab, llama_token token) {
    std::string text(-llama_token_to_piece(vocab, token, nullptr, 0, 0, false), '\0');
    llama_token_to_piece(vocab, token, text.data(), int32_t(text.size()), 0, false);
    return text;
}

llama_sampler *builtin_chain(uint32_t seed) {
    llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(chain, llama_sampler_init_top_k(200));
    llama_sampler_chain_add(chain, llama_sampler_init_temp(0.5f));
    llama_sampler_chain_add(chain, llama_sampler_init_dist(seed));
    return chain;
}

composimplex::Decoder make_decoder(const Options &options, const llama_vocab *vocab) {
    using composimplex::Decoder;
    if (!options.request) return Decoder::create(file_or_text(options.config.value_or("best_of_k"))).value();
    composimplex::Vocabulary pieces = composimplex::llama::vocabulary(vocab);
    std::string overrides = options.config ? file_or_text(*options.config) : "";
    return Decoder::from_settings("llama.cpp", file_or_text(*options.request), overrides, &pieces).value();
}

llama_sampler *make_sampler(const Options &options, const composimplex::Decoder &decoder, int32_t vocab, uint32_t index) {
    if (options.spread) {
        return composimplex::llama::sampler_init_spread(decoder, vocab, options.seed, index, options.count).value();
    }
    uint32_t seed = options.seed == LLAMA_DEFAULT_SEED ? options.seed : options.seed + index;
    return options.builtin ? builtin_chain(seed) : composimplex::llama::sampler_init(decoder, vocab, seed);
}

// Evaluates the prompt once, and shares it between the sequences.
llama_context_ptr start(llama_model *model, std::vector<llama_token> &prompt, const Options &options) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = uint32_t(prompt.size()) + options.count * options.max_tokens;
    params.n_batch = std::max(uint32_t(prompt.size()), options.count);
    params.n_seq_max = options.count;
    params.kv_unified = true;
    if (options.threads) params.n_threads = params.n_threads_batch = int32_t(options.threads);
    llama_context_ptr context(llama_init_from_model(model, params));
    require(context && llama_decode(context.get(), llama_batch_get_one(prompt.data(), int32_t(prompt.size()))) == 0,
            "cannot evaluate the prompt");
    for (uint32_t sequence = 1; sequence < options.count; sequence++) {
        llama_memory_seq_cp(llama_get_memory(context.get()), 0, llama_seq_id(sequence), -1, -1);
    }
    return context;
}

// Returns the mean time to sample a token, in microseconds.
double generate(llama_context *context, std::vector<Completion> &completions, llama_pos position,
                const Options &options) {
    const llama_vocab *vocab = llama_model_get_vocab(llama_get_model(context));
    std::chrono::duration<double, std::micro> sampling{};
    size_t sampled = 0;
    llama_batch batch = llama_batch_init(int32_t(options.count), 0, 1);
    std::shared_ptr<llama_batch> freed(&batch, [](llama_batch *used) { llama_batch_free(*used); });

    for (uint32_t step = 1;; step++, position++) {
        llama_synchronize(context);  // or the first sample would be charged for the model's work
        batch.n_tokens = 0;
        for (size_t sequence = 0; sequence < completions.size(); sequence++) {
            auto &[sampler, text, output, ended] = completions[sequence];
            if (ended) continue;
            auto began = std::chrono::steady_clock::now();
            llama_token token = options.builtin ? llama_sampler_sample(sampler.get(), context, output)
                                                : composimplex::llama::sample(sampler.get(), context, output).value();
            sampling += std::chrono::steady_clock::now() - began;
            sampled++;

            ended = llama_vocab_is_eog(vocab, token);
            if (ended) continue;
            text += piece(vocab, token);
            output = batch.n_tokens++;
            batch.token[output] = token;
            batch.pos[output] = position;
            batch.n_seq_id[output] = 1;
            batch.seq_id[output][0] = llama_seq_id(sequence);
            batch.logits[output] = true;
        }
        if (batch.n_tokens == 0 || step == options.max_tokens) return sampling.count() / double(sampled);
        require(llama_decode(context, batch) == 0, "cannot evaluate the batch");
    }
}

void run(const Options &options) {
    auto errors_only = [](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
    };
    llama_log_set(errors_only, nullptr);
    ggml_backend_load_all();
    llama_model_ptr model(llama_model_load_from_file(options.model.c_str(), llama_model_default_params()));
    require(model != nullptr, "cannot load " + options.model);
    const llama_vocab *vocab = llama_model_get_vocab(model.get());
    composimplex::Decoder decoder = make_decoder(options, vocab);
    std::vector<llama_token> prompt = tokenize(model.get(), options.prompt);
    llama_context_ptr context = start(model.get(), prompt, options);

    std::vector<Completion> completions;
    for (uint32_t index = 0; index < options.count; index++) {
        llama_sampler *sampler = make_sampler(options, decoder, llama_vocab_n_tokens(vocab), index);
        for (llama_token token : prompt) llama_sampler_accept(sampler, token);  // for the penalties
        completions.push_back({llama_sampler_ptr(sampler)});
    }

    double microseconds = generate(context.get(), completions, llama_pos(prompt.size()), options);
    for (size_t index = 0; index < completions.size(); index++) {
        std::printf("[%zu] %s\n", index + 1, completions[index].text.c_str());
    }
    std::fprintf(stderr, "%s: %.1f us to sample a token\n", options.builtin ? "llama.cpp" : "composimplex",
                 microseconds);
}

}  // namespace

int main(int argc, char **argv) {
    try {
        run(parse(argc, argv));
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "completions: %s\n", failure.what());
        return 1;
    }
}
