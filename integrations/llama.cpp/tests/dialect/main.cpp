// The "llama.cpp" dialect against llama.cpp's own samplers, on the model's logits along a real text.

#include "their_chain.hpp"

using namespace test;

namespace {

// It repeats itself, within lines and across them, so that DRY and the penalties have work to do.
constexpr const char *TEXT = R"(The keeper of the lighthouse wrote the same words in the log every night.
Keeper: "The lamp is lit, and the sea is calm, and no ship is in sight."
Visitor: "Do you never write anything else?"
Keeper: "The lamp is lit, and the sea is calm. What else is there to write?"
* Monday: the lamp is lit, and the sea is calm, and no ship is in sight
* Tuesday: the lamp is lit, and the sea is rough, and no ship is in sight
The visitor walked up the stairs and down the stairs and up the stairs and down the stairs and then sat in the café by the
harbour, where the waves came in and the waves went out and the waves came in and the waves went out again.
Keeper: "The lamp is lit, and the sea is calm, and no ship is in sight."
On the last night of the year a ship came at last, and the keeper of the lighthouse wrote the same words in the log.)";

constexpr double TOLERANCE = 1e-4;

std::vector<llama_token> text;
std::vector<Row> rows;  // row i follows token i
std::optional<Vocabulary> pieces;
uint32_t request_count = 60;

Result<Decoder> imported(const Request &request) {
    context = request.json();
    return Decoder::from_settings("llama.cpp", request.json(), "", &*pieces);
}

struct Tally {
    int rows = 0, mended = 0, refused = 0, differing = 0;
    double worst = 0;

    void report() const {
        std::printf("    %d rows within L1 %.1e, %d of them at a documented difference; %d requests refused\n", rows, worst,
                    mended, refused);
        CHECK(differing == 0 && mended < rows / 10);
    }
};

void print_best(const char *whose, std::vector<double> q) {
    std::printf("      %s, of %td tokens:", whose, VOCAB - std::count(q.begin(), q.end(), 0.0));
    for (int rank = 0; rank < 5; rank++) {
        auto best = std::max_element(q.begin(), q.end());
        if (*best > 0) std::printf(" %td: %.5f", best - q.begin(), std::exchange(*best, 0));
    }
    std::puts("");
}

// Compares at every `stride`th place in the text, from `first`. With no `context`, differences are expected,
// and are not printed.
void compare(const Request &request, const Decoder &decoder, size_t first, size_t stride, Tally &tally) {
    TheirChain theirs(request);
    llama_sampler_ptr our_sampler(llama::sampler_init(decoder, VOCAB, 1));
    for (size_t place = 0; place < text.size(); place++) {
        theirs.accept(text[place]);
        llama_sampler_accept(our_sampler.get(), text[place]);
        if (place % stride != first) continue;
        auto found = Candidates(rows[place]).apply(our_sampler).probabilities();
        double apart = distance(found, theirs.distribution(rows[place]));
        tally.rows++;
        tally.mended += !(apart < TOLERANCE);
        for (float nudge : {0, -1, 1}) {
            if (!(apart < TOLERANCE)) apart = distance(found, theirs.distribution(rows[place], Mending{nudge}));
        }
        if (apart < TOLERANCE) {
            tally.worst = std::max(tally.worst, apart);
            continue;
        }
        tally.differing++;
        if (context.empty()) continue;
        std::printf("    L1 %.1e after token %zu: %s\n", apart, place, context.c_str());
        print_best("ours", found);
        print_best("llama.cpp's", theirs.distribution(rows[place]));
        print_best("mended", theirs.distribution(rows[place], Mending{}));
    }
}

Tally compare_random_requests(bool reorder) {
    constexpr size_t STRIDE = 53;
    Tally tally;
    for (uint32_t seed = 0; seed < request_count; seed++) {
        Request request = random_request(2 * seed + reorder, text, reorder);
        auto decoder = imported(request);
        if (decoder) {
            compare(request, decoder.value(), seed * 7 % STRIDE, STRIDE, tally);
        } else {
            std::printf("    refused: %s\n", decoder.error().what());
            tally.refused++;
        }
    }
    return tally;
}

// Mirostat's cut rests on a softmax that llama.cpp sums in f32, so it can fall a token or so away.
bool agree_but_for_the_cut(std::vector<double> ours, std::vector<double> theirs) {
    double our_mass = 0, their_mass = 0, shared = 0, unshared = 0;
    for (size_t id = 0; id < ours.size(); id++) {
        shared += ours[id] > 0 && theirs[id] > 0;
        unshared += (ours[id] > 0) != (theirs[id] > 0);
        if (ours[id] == 0 || theirs[id] == 0) ours[id] = theirs[id] = 0;
        our_mass += ours[id], their_mass += theirs[id];
    }
    for (size_t id = 0; id < ours.size(); id++) ours[id] /= our_mass, theirs[id] /= their_mass;
    return unshared <= 1 + shared / 500 && distance(ours, theirs) < TOLERANCE;
}

// llama.cpp draws 200 tokens, and both sides accept them.
Tally follow(const Request &request, const Decoder &decoder) {
    constexpr size_t PROMPT = 16, LENGTH = 200;
    int32_t version = request.whole("mirostat");
    float tau = request["mirostat_tau"], eta = request["mirostat_eta"];
    llama_sampler_ptr last(version == 1   ? llama_sampler_init_mirostat(VOCAB, 1, tau, eta, 100)
                           : version == 2 ? llama_sampler_init_mirostat_v2(1, tau, eta)
                                          : llama_sampler_init_adaptive_p(request["adaptive_target"], request["adaptive_decay"], 1));
    llama_sampler_ptr our_sampler(llama::sampler_init(decoder, VOCAB, 1));
    TheirChain theirs(request);
    Tally tally;
    for (size_t place = 0; place < PROMPT + LENGTH && tally.differing == 0; place++) {
        llama_token token = text.at(place);
        if (place >= PROMPT) {
            const Row &row = rows[place - 1];
            Candidates expected = theirs.filtered(row).apply(last);
            auto found = Candidates(row).apply(our_sampler).probabilities();
            double apart = distance(found, expected.probabilities());
            token = expected.token();
            tally.rows++;
            if (apart < TOLERANCE) tally.worst = std::max(tally.worst, apart);
            else if (version != 0 && agree_but_for_the_cut(found, expected.probabilities())) tally.mended++;
            else tally.differing++;
            if (tally.differing > 0 && !context.empty()) print_best("ours", found), print_best("llama.cpp's", expected.probabilities());
        }
        theirs.accept(token);
        llama_sampler_accept(last.get(), token);
        llama_sampler_accept(our_sampler.get(), token);
    }
    return tally;
}

Request only(std::vector<std::string> samplers, const std::map<std::string, float> &fields) {
    Request request;
    request.samplers = std::move(samplers);
    return request.set(fields);
}

}  // namespace

TEST(random_requests_give_llama_cpps_distribution) {
    Tally tally = compare_random_requests(false);
    tally.report();
    CHECK(tally.refused == 0);
}

TEST(so_do_random_orders_of_the_samplers_unless_refused) {
    Tally tally = compare_random_requests(true);
    tally.report();
    CHECK(tally.refused < int(request_count) / 3);
}

TEST(breakers_from_text_act_as_llama_cpps_at_every_place) {
    Tally tally;
    for (std::vector<std::string> texts : {Request().dry_sequence_breakers, {", and", "he lamp is", "\nKeeper:", "é", "stairs"}}) {
        Request request = only({"dry", "min_p"}, {{"dry_multiplier", 0.8f}, {"dry_base", 1.2f}, {"dry_penalty_last_n", 2048}});
        request.dry_sequence_breakers = texts;
        context = request.json();
        Dry dry = Dry().multiplier(0.8).base(1.2).window(2048);
        auto with = [](const Dry &settings) { return Decoder::create(Config().dry(settings).min_p(0.05)).value(); };
        Tally without_breakers;
        compare(request, with(Dry(dry).breakers(pieces->dry_breakers(texts).value())), 0, 1, tally);
        context.clear();
        compare(request, with(dry), 0, 8, without_breakers);
        CHECK(without_breakers.differing > 0);
    }
    tally.report();
}

TEST(mirostat_and_adaptive_p_stay_with_llama_cpps_for_200_tokens) {
    const Request requests[] = {
        // These rows can reach this tau. One that they cannot sends llama.cpp's k past what an int holds.
        Request().set({{"mirostat", 1}, {"mirostat_tau", 2}, {"mirostat_eta", 0.05f}, {"temperature", 1.3f}, {"repeat_penalty", 1.5f}}),
        Request().set({{"mirostat", 2}, {"mirostat_tau", 3}, {"mirostat_eta", 0.3f}, {"temperature", 1.2f}}),
        only({"min_p", "adaptive_p"}, {{"adaptive_target", 0.3f}}),
        only({"adaptive_p", "penalties", "dry", "top_k", "temperature"},
             {{"adaptive_target", 0.55f}, {"adaptive_decay", 0.6f}, {"repeat_penalty", 1.1f}, {"dry_multiplier", 0.8f}}),
    };
    for (const Request &request : requests) {
        follow(request, imported(request).value()).report();
        // The comparison must notice a state that moves a little differently.
        Request other = request;
        other.set({{"mirostat_eta", request["mirostat_eta"] * 1.1f}, {"adaptive_decay", request["adaptive_decay"] * 0.99f}});
        Decoder wrong = imported(other).value();
        context.clear();
        CHECK(follow(request, wrong).differing > 0);
    }
}

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    CHECK(argc == 2 || argc == 3);
    if (argc == 3) request_count = uint32_t(std::stoul(argv[2]));
    llama_model_ptr loaded = load_model(argv[1]);
    pieces = llama::vocabulary(llama_model_get_vocab(model));
    text = tokens_of(TEXT);

    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    llama_context_ptr evaluated(llama_init_from_model(model, params));
    llama_batch batch = llama_batch_get_one(text.data(), int32_t(text.size()));
    std::vector<int8_t> every_row(text.size(), 1);
    batch.logits = every_row.data();
    CHECK(llama_decode(evaluated.get(), batch) == 0);
    for (int32_t place = 0; place < batch.n_tokens; place++) {
        const float *row = llama_get_logits_ith(evaluated.get(), place);
        rows.emplace_back(row, row + VOCAB);
    }
    run_all();
}
