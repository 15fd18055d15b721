// A small continuous-batching engine: engine MODEL.gguf [CONTEXT [DRAFT]]
//
// Each line of input is an OpenAI-style completion request with an "id", or {"cancel": ID}. Each line of output is a
// request's new tokens, its end or its error. A sequence keeps at most CONTEXT tokens (256), and drafts up to DRAFT (4).

#include <llama-cpp.h>

#include <composimplex/llama.hpp>
#include <future>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

namespace csx = composimplex;
using nlohmann::json;
using Tokens = std::vector<llama_token>;

constexpr llama_seq_id SLOTS = 8;
// A context shift keeps this many of the first tokens.
constexpr size_t KEPT = 4;

void require(bool holds, const char *complaint) {
    if (!holds) throw std::runtime_error(complaint);
}

void send(const json &event) { std::cout << event.dump(-1, ' ', false, json::error_handler_t::replace) << std::endl; }

struct Request {
    json id;
    csx::Sampler sampler;  // the tokens so far, the seed, and all that the decoder remembers
    size_t tokens_left;
    std::optional<size_t> logprobs{};
    llama_sampler_ptr grammar{};
    std::optional<csx::llama::GrammarTester> tester{};
    size_t cached = 0;  // how many of the sampler's tokens the model has read
    Tokens draft{};
    std::string text{};
};

// Guesses that the text goes on as it did after the latest other appearance of its last token.
Tokens look_up_draft(const Tokens &tokens, size_t most) {
    auto earlier = std::find(tokens.rbegin() + 1, tokens.rend(), tokens.back());
    if (earlier == tokens.rend()) return {};
    return {earlier.base(), earlier.base() + std::min<ptrdiff_t>(ptrdiff_t(most), tokens.end() - earlier.base())};
}

class Engine {
public:
    Engine(llama_model *model, size_t context_size, size_t draft_size)
        : vocab_(llama_model_get_vocab(model)), context_size_(context_size), draft_size_(draft_size) {
        llama_context_params params = llama_context_default_params();
        params.n_seq_max = SLOTS;
        params.n_ctx = params.n_batch = uint32_t(SLOTS * context_size);
        params.n_threads = params.n_threads_batch = 1;
        context_.reset(llama_init_from_model(model, params));
        require(context_ && llama_memory_can_shift(memory()), "this model cannot shift its context");
        batch_ = llama_batch_init(int32_t(params.n_batch), 0, 1);
    }
    ~Engine() { llama_batch_free(batch_); }

    bool is_idle() const { return requests_.empty(); }

    void start(const std::string &line, const json &body) {
        llama_seq_id slot = 0;
        while (requests_.count(slot)) slot++;
        require(slot < SLOTS, "every slot is busy");
        require(body.value("stop", json::array()).empty() && body.value("n", 1) == 1, "this example has no stop and no n");
        csx::Decoder decoder = admission_.from_settings("openai", line).value();
        Request request{body.at("id"), csx::Sampler::create(decoder, body.value("seed", uint64_t{std::random_device()()})).value(),
                        body.value("max_tokens", size_t{16})};
        Tokens prompt = tokenize(body.at("prompt"));
        require(!prompt.empty() && prompt.size() + draft_size_ <= context_size_, "the prompt is empty, or too long");
        require(request.tokens_left > 0, "max_tokens must be at least 1");
        request.sampler.extend(prompt, csx::Role::prompt).value();
        if (body.contains("logprobs")) request.logprobs = body["logprobs"].get<size_t>();
        if (body.contains("grammar")) {
            const std::string rules = body["grammar"];
            request.grammar.reset(rules.empty() ? nullptr : llama_sampler_init_grammar(vocab_, rules.c_str(), "root"));
            require(request.grammar != nullptr, "the grammar is not valid");
            request.tester.emplace(prefixes_, rules);
        }
        requests_.emplace(slot, std::move(request));
    }

    void cancel(const json &id) {
        auto found = std::find_if(requests_.begin(), requests_.end(), [&](auto &entry) { return entry.second.id == id; });
        if (found != requests_.end()) finish(found->first, {{"finish_reason", "cancelled"}});
    }

    // Runs the model once, on every request's new tokens and its draft.
    void step() {
        batch_.n_tokens = 0;
        std::vector<std::pair<llama_seq_id, int32_t>> ends;
        for (auto &[slot, request] : requests_) ends.emplace_back(slot, feed(slot, request));
        require(llama_decode(context_.get(), batch_) == 0, "the model failed");

        std::vector<csx::Verification> drafts;
        for (auto [slot, end] : ends) {
            Request &request = requests_.at(slot);
            std::vector<csx::Span<const float>> rows;
            for (int32_t index = end - int32_t(request.draft.size()) - 1; index < end; index++) {
                rows.emplace_back(llama_get_logits_ith(context_.get(), index), size_t(llama_vocab_n_tokens(vocab_)));
            }
            auto &draft = drafts.emplace_back(request.sampler, csx::Logits::from_rows(rows), request.draft).end_tokens(end_tokens_);
            if (request.grammar) draft.test(request.tester->along(request.grammar.get(), request.draft));
            if (request.logprobs) draft.outputs(csx::Outputs().raw_log_prob().alternatives(*request.logprobs, csx::RankBy::raw_model));
        }
        // A sequence that fails leaves the others to go on, and its verdict says so.
        static_cast<void>(csx::Verification::run(drafts));
        for (size_t index = 0; index < ends.size(); index++) deliver(ends[index].first, drafts[index]);
    }

private:
    llama_memory_t memory() const { return llama_get_memory(context_.get()); }

    Tokens tokenize(const std::string &text) const {
        auto length = int32_t(text.size());
        Tokens tokens(-llama_tokenize(vocab_, text.data(), length, nullptr, 0, true, true));
        llama_tokenize(vocab_, text.data(), length, tokens.data(), int32_t(tokens.size()), true, true);
        return tokens;
    }

    std::string piece(llama_token token) const {
        std::string text(-llama_token_to_piece(vocab_, token, nullptr, 0, 0, false), '\0');
        llama_token_to_piece(vocab_, token, text.data(), int32_t(text.size()), 0, false);
        return text;
    }

    // Adds what the model has yet to read to the batch, and returns where that ends.
    int32_t feed(llama_seq_id slot, Request &request) {
        if (request.sampler.describe()->length + draft_size_ > context_size_) {
            size_t dropped = (request.cached - KEPT) / 2;
            llama_memory_seq_rm(memory(), slot, KEPT, llama_pos(KEPT + dropped));
            llama_memory_seq_add(memory(), slot, llama_pos(KEPT + dropped), -1, -llama_pos(dropped));
            request.sampler.forget(KEPT, dropped).value();
            request.cached -= dropped;
        }
        Tokens tokens = request.sampler.tokens().value();
        size_t length = tokens.size();
        request.draft = look_up_draft(tokens, std::min(draft_size_, request.tokens_left - 1));
        tokens.insert(tokens.end(), request.draft.begin(), request.draft.end());
        for (size_t place = std::exchange(request.cached, length); place < tokens.size(); place++) {
            int32_t index = batch_.n_tokens++;
            batch_.token[index] = tokens[place];
            batch_.pos[index] = llama_pos(place);
            batch_.n_seq_id[index] = 1;
            batch_.seq_id[index][0] = slot;
            batch_.logits[index] = place + 1 >= length;
        }
        return batch_.n_tokens;
    }

    void deliver(llama_seq_id slot, const csx::Verification &verified) {
        Request &request = requests_.at(slot);
        const csx_verdict &verdict = verified.verdict();
        if (verdict.status != CSX_OK) return finish(slot, {{"error", csx_status_name(verdict.status)}});
        Tokens tokens = request.sampler.tokens(request.cached).value();
        request.cached += verdict.accepted;
        llama_memory_seq_rm(memory(), slot, llama_pos(request.cached), -1);

        json event{{"id", request.id}, {"tokens", tokens}};
        for (size_t row = 0; row < tokens.size(); row++) {
            if (request.grammar) llama_sampler_accept(request.grammar.get(), tokens[row]);
            request.text += piece(tokens[row]);
            if (!request.logprobs) continue;
            json top = json::array();
            for (auto likely : verified.alternatives(row)) top.push_back({likely.id, likely.raw_log_prob});
            event["logprobs"].push_back({{"logprob", verified.results()[row].raw_log_prob}, {"top", top}});
        }
        send(event);
        request.tokens_left -= tokens.size();
        if (verdict.has_ended || request.tokens_left == 0) finish(slot, {{"finish_reason", verdict.has_ended ? "stop" : "length"}});
    }

    void finish(llama_seq_id slot, json event) {
        const Request &request = requests_.at(slot);
        event.update({{"id", request.id}, {"text", request.text}, {"context", request.sampler.describe()->length}});
        send(event);
        llama_memory_seq_rm(memory(), slot, -1, -1);
        requests_.erase(slot);
    }

    const llama_vocab *vocab_;
    const size_t context_size_, draft_size_;
    const Tokens end_tokens_ = csx::llama::end_tokens(vocab_);
    const csx::llama::TokenPrefixes prefixes_{vocab_};
    const csx::Admission admission_ =
        csx::Admission(size_t(llama_vocab_n_tokens(vocab_))).end_tokens(end_tokens_).host_keys({"grammar"}).max_history(context_size_);
    llama_context_ptr context_;
    llama_batch batch_{};
    std::map<llama_seq_id, Request> requests_;
};

// A bad line is its sender's error, and the other requests go on.
void obey(Engine &engine, const std::string &line) {
    json body;
    try {
        // As in OpenAI's API, a field that is null has its default. A merge patch leaves such fields out.
        body.merge_patch(json::parse(line));
        body.contains("cancel") ? engine.cancel(body["cancel"]) : engine.start(line, body);
    } catch (const std::exception &refusal) {
        send({{"id", body.contains("id") ? body["id"] : json()}, {"error", refusal.what()}});
    }
}

void serve(Engine &engine) {
    auto read = [] {
        return std::async(std::launch::async, [] {
            std::string line;
            return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
        });
    };
    // Only this thread may touch the output.
    std::cin.tie(nullptr);
    for (auto next = read(); next.valid() || !engine.is_idle();) {
        if (!engine.is_idle() && (!next.valid() || next.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready)) {
            engine.step();
        } else if (auto line = next.get()) {
            obey(engine, *line);
            next = read();
        }
    }
}

}  // namespace

int main(int argc, char **argv) try {
    require(argc >= 2 && argc <= 4, "usage: engine MODEL.gguf [CONTEXT [DRAFT]]");
    size_t context_size = argc > 2 ? std::stoul(argv[2]) : 256, draft_size = argc > 3 ? std::stoul(argv[3]) : 4;
    // A shift then frees more room than a step can fill.
    require(draft_size <= 16 && context_size >= 16 + 4 * draft_size && context_size <= 65536,
            "DRAFT is at most 16, and CONTEXT from 16 + 4 * DRAFT to 65536");
    llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
    ggml_backend_load_all();
    llama_model_ptr model(llama_model_load_from_file(argv[1], llama_model_default_params()));
    require(model != nullptr, "cannot load the model");
    Engine engine(model.get(), context_size, draft_size);
    serve(engine);
} catch (const std::exception &failure) {
    std::cerr << "engine: " << failure.what() << '\n';
    return 1;
}
