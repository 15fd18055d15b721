// llama_steady MODEL DRAFTER [REPLIES]: under each chooser, how many replies of a seed stay the same between batch
// sizes, and how many of a drafter's tokens match.

#include <llama-cpp.h>

#include <composimplex/llama.hpp>

#include "harness.hpp"

namespace csx = composimplex;

namespace {

using Tokens = std::vector<llama_token>;

constexpr int BATCH = 8;
constexpr size_t LENGTH = 48;
constexpr const char *OPENINGS[BATCH] = {"Once upon a time",       "The best way to learn",   "My favourite season is",
                                         "Scientists have found",  "Dear neighbour,",         "The history of the bicycle",
                                         "To make a good soup,",   "In the last minute of the match"};

class Model {
public:
    explicit Model(const char *path) : model_(llama_model_load_from_file(path, llama_model_default_params())) {
        if (!model_) bench::fail(std::string("cannot load ") + path);
        llama_context_params params = llama_context_default_params();
        params.n_seq_max = BATCH;
        params.n_ctx = BATCH * 2 * LENGTH;
        params.n_threads = params.n_threads_batch = 1;
        context_.reset(llama_init_from_model(model_.get(), params));
    }
    ~Model() { llama_batch_free(batch_); }

    const llama_vocab *vocab() const { return llama_model_get_vocab(model_.get()); }

    void clear() {
        llama_memory_clear(llama_get_memory(context_.get()), false);
        std::fill(std::begin(read_), std::end(read_), 0);
    }

    // Reads what is new in each text, in one batch, and gives the row after each new token.
    std::vector<std::vector<csx::Span<const float>>> read(const std::vector<Tokens> &texts) {
        batch_.n_tokens = 0;
        for (size_t text = 0; text < texts.size(); text++) {
            for (; read_[text] < texts[text].size(); read_[text]++) {
                int32_t index = batch_.n_tokens++;
                batch_.token[index] = texts[text][read_[text]];
                batch_.pos[index] = llama_pos(read_[text]);
                batch_.n_seq_id[index] = 1;
                batch_.seq_id[index][0] = llama_seq_id(text);
                batch_.logits[index] = true;
            }
        }
        if (llama_decode(context_.get(), batch_) != 0) bench::fail("cannot decode");
        std::vector<std::vector<csx::Span<const float>>> rows(texts.size());
        for (int32_t index = 0; index < batch_.n_tokens; index++) {
            rows[batch_.seq_id[index][0]].emplace_back(llama_get_logits_ith(context_.get(), index), llama_vocab_n_tokens(vocab()));
        }
        return rows;
    }

private:
    llama_model_ptr model_;
    llama_context_ptr context_;
    llama_batch batch_ = llama_batch_init(BATCH * 2 * LENGTH, 0, 1);
    size_t read_[BATCH]{};
};

struct Counts {
    size_t same = 0, changed = 0, compared = 0, matched = 0, matched_on_another_seed = 0;
};

// Reply i has the seed `first_seed` + i, and a token's step is its place. End tokens end nothing.
void count_batch(Model &target, Model &drafter, const csx::Decoder &decoder, uint64_t first_seed, Counts &counts) {
    std::vector<Tokens> together;
    for (std::string opening : OPENINGS) {
        Tokens &tokens = together.emplace_back(opening.size());
        auto size = int32_t(opening.size());
        tokens.resize(llama_tokenize(target.vocab(), opening.data(), size, tokens.data(), size, false, false));
    }
    const std::vector<Tokens> prompts = together;
    target.clear();
    for (size_t step = 0; step < LENGTH; step++) {
        auto rows = target.read(together);
        for (size_t reply = 0; reply < BATCH; reply++) {
            together[reply].push_back(decoder.sample(rows[reply].back(), first_seed + reply, together[reply].size()).value());
        }
    }

    for (size_t reply = 0; reply < BATCH; reply++) {
        const Tokens &text = together[reply];
        uint64_t seed = first_seed + reply;
        // Alone, until the first token that differs.
        target.clear();
        Tokens alone = prompts[reply];
        while (alone.size() < text.size() && alone.back() == text[alone.size() - 1]) {
            alone.push_back(decoder.sample(target.read({alone})[0].back(), seed, alone.size()).value());
            counts.compared++;
        }
        (alone == text ? counts.same : counts.changed)++;

        drafter.clear();
        auto rows = drafter.read({text})[0];
        for (size_t place = prompts[reply].size(); place < text.size(); place++) {
            counts.matched += decoder.sample(rows[place - 1], seed, place).value() == text[place];
            counts.matched_on_another_seed += decoder.sample(rows[place - 1], ~seed, place).value() == text[place];
        }
    }
}

}  // namespace

int main(int argc, char **argv) {
    int replies = argc == 4 ? std::atoi(argv[3]) : 32;
    if (argc < 3 || argc > 4 || replies <= 0 || replies % BATCH != 0) {
        bench::fail("usage: llama_steady MODEL.gguf DRAFTER.gguf [REPLIES, a multiple of 8]");
    }
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    Model target(argv[1]), drafter(argv[2]);

    std::printf("%d replies of %zu tokens at temperature 1, alone and in batches of %d\n\n", replies, LENGTH, BATCH);
    std::puts("| Chooser | Replies the same | Draws changed | Drafts that match | On another seed |");
    std::puts("|---|--:|--:|--:|--:|");
    for (const char *chooser : {"multinomial", "gumbel"}) {
        const csx::Decoder decoder = csx::Decoder::create(std::string("chooser: ") + chooser).value();
        Counts counts;
        for (int first = 0; first < replies; first += BATCH) count_batch(target, drafter, decoder, uint64_t(first), counts);
        double percent = 100.0 / double(size_t(replies) * LENGTH);
        std::printf("| `%s` | %zu of %d | %zu of %zu | %.0f%% | %.0f%% |\n", chooser, counts.same, replies, counts.changed,
                    counts.compared, double(counts.matched) * percent, double(counts.matched_on_another_seed) * percent);
        std::fflush(stdout);
    }
}
