// Searches for the slowest row that the default limits admit, as a multiple of the ordinary exact solve. Then it
// times admission itself.
//
// Arguments: how many requests to try for each focus, and the search's seed.

#include <optional>

#include "requests.hpp"

using namespace bench;

namespace {

int32_t chi_square(void *, const csx_iterate *at, float *gradient) {
    for (size_t index = 0; index < at->count; index++) gradient[index] = 2 * (at->q[index] / std::max(at->p[index], 1e-30f) - 1);
    return 0;
}

int32_t entmax(void *, const csx_iterate *at, float *gradient) {
    for (size_t index = 0; index < at->count; index++) gradient[index] = 2 * std::sqrt(at->q[index]);
    return 0;
}

// The last bits of q are as good as noise, so no solver settles on this.
int32_t rough(void *, const csx_iterate *at, float *gradient) {
    for (size_t index = 0; index < at->count; index++) {
        uint32_t bits;
        std::memcpy(&bits, &at->q[index], sizeof bits);
        gradient[index] = at->q[index] + 1e-2f * float(bits % 16);
    }
    return 0;
}

csx_regularizer term(const char *name, decltype(csx_regularizer::gradient) gradient, bool is_sum_over_tokens) {
    csx_regularizer made{};
    made.struct_size = sizeof made, made.name = name, made.gradient = gradient;
    made.flags = is_sum_over_tokens ? CSX_SUM_OVER_TOKENS : 0;
    return made;
}

// Null if the request is refused.
Decoder admitted(csx_admission request) {
    static const csx_regularizer terms[] = {term("chi_square", chi_square, false), term("entmax", entmax, true),
                                            term("rough", rough, false), term("rough_sum", rough, true)};
    request.struct_size = sizeof request, request.vocab = WIDEST_VOCAB;
    request.regularizers = terms, request.regularizer_count = std::size(terms);
    csx_decoder *made;
    csx_status status = csx_decoder_admit(&request, &made, &error);
    if (status == CSX_INVALID_CONFIG) return nullptr;
    check(status);
    return {made, csx_decoder_free};
}

Decoder admitted(const std::string &config) {
    csx_admission request{};
    request.config = config.c_str();
    return admitted(request);
}

csx_needs needs_of(const Decoder &decoder) {
    csx_needs needs{};
    needs.struct_size = sizeof needs;
    check(csx_decoder_needs(decoder.get(), WIDEST_VOCAB, &needs, &error));
    return needs;
}

template <class Work>
double least_microseconds(int laps, const Work &work) {
    double least = INFINITY;
    for (int lap = 0; lap < laps; lap++) least = std::min(least, own_microseconds(work));
    return least;
}

// For a token with its log-probability. A row that fails has taken its time too.
double row_microseconds(const Decoder &decoder, const float *row, const std::vector<int32_t> &history, int laps) {
    csx_result result;
    BatchCall call(row, 1, &result);
    call.input.vocab = WIDEST_VOCAB;
    static const auto other_logits = generated<float>(WIDEST_VOCAB, [](size_t id) { return float(id * 40503 % 1009) / 100; });
    csx_input second = call.input;
    second.logits = other_logits.data();
    if (needs_of(decoder).flags & CSX_NEEDS_SECOND_ROW) call.input.second = &second;
    const int32_t *tokens = history.data();
    const size_t length = history.size(), prompt_length = length / 2;
    const uint64_t zero = 0;
    Sampler own = needs_of(decoder).flags & CSX_NEEDS_SAMPLER ? sampler(decoder) : nullptr;
    csx_sampler *handle = own.get();
    if (own) {
        check(csx_sampler_extend(handle, tokens, length, CSX_ROLE_PROMPT, &error));
        call.settings.samplers = &handle;
    } else {
        // A history that is given is counted afresh, which is slower than a sampler's own.
        call.settings.decoder = decoder.get(), call.settings.seeds = call.settings.steps = &zero;
        call.settings.histories = &tokens, call.settings.history_lengths = &length, call.settings.prompt_lengths = &prompt_length;
    }
    return least_microseconds(laps, [&] {
        csx_status status = csx_batch_run(&call.input, &call.settings, &call.output, &error);
        if (status != CSX_EMPTY_SUPPORT && status != CSX_REGULARIZER_FAILED) check(status);
    });
}

// The median over real rows. It is timed anew beside each figure, since the machine's speed drifts.
double ordinary(const Rows<float> &real) {
    const Decoder exact = admitted("regularizers: [kl, coverage]");
    if (!exact) fail(error.message);
    std::vector<double> of_rows;
    for (size_t row = 0; row < real.count(); row++) of_rows.push_back(row_microseconds(exact, real[row], {}, 15));
    return median(of_rows);
}

// Nearly the largest leading top-k with which the request is admitted, so that the search presses on the cap.
std::optional<size_t> widest_top_k(const Request &request) {
    if (admitted(request.config(0))) return 0;
    if (!admitted(request.config(1))) return {};
    double low = 1, high = WIDEST_VOCAB;
    while (high > 1.05 * low) {
        double middle = std::sqrt(low * high);
        (admitted(request.config(size_t(middle))) ? low : high) = middle;
    }
    return size_t(low);
}

struct Found {
    Genes genes;
    Request request;
    std::string config;
    double microseconds;
};

struct Search {
    Named<float> rows;
    Named<int32_t> histories;
    std::mt19937 random;

    double time(const Found &found, int laps) const {
        return row_microseconds(admitted(found.config), rows[found.request.row].second.data(), histories[found.request.history].second, laps);
    }

    // It tries requests at random, and then climbs from the slowest few.
    Found slowest(Focus focus, size_t trials) {
        constexpr size_t CLIMBERS = 6;
        std::vector<Found> best;
        for (size_t trial = 0; trial < trials || best.size() < CLIMBERS; trial++) {
            bool climbs = trial >= trials / 3 && best.size() == CLIMBERS;
            size_t parent = random() % CLIMBERS;
            Found found{climbs ? best[parent].genes.mutated(random) : Genes(random), {}, {}, 0};
            found.request = request_of(found.genes, focus, rows.size(), histories.size());
            auto top_k = widest_top_k(found.request);
            if (!top_k) continue;
            found.config = found.request.config(*top_k);
            if (best.size() < CLIMBERS) {
                found.microseconds = time(found, 3);
                best.push_back(found);
                continue;
            }
            Found &rival = climbs ? best[parent] : *std::min_element(best.begin(), best.end(), is_faster);
            if (time(found, 1) > rival.microseconds && (found.microseconds = time(found, 3)) > rival.microseconds) rival = found;
        }
        for (Found &found : best) found.microseconds = time(found, 31);
        return *std::max_element(best.begin(), best.end(), is_faster);
    }

    static bool is_faster(const Found &a, const Found &b) { return a.microseconds < b.microseconds; }
};

// Without the middle of each long list.
std::string abridged(const std::string &config) {
    std::string text;
    size_t run = 0;
    for (char letter : config) {
        run = std::isalpha(static_cast<unsigned char>(letter)) ? 0 : run + 1;
        text += run < 30 ? std::string(1, letter) : run == 30 ? "... " : "";
    }
    return text;
}

void report_known_cases(const Search &search, double ordinary) {
    const std::string start = joined(99, [](size_t) { return "7"; });
    const std::string breakers = joined(294, [&](size_t index) { return "[" + start + std::to_string(8 + index) + "]"; });
    std::puts("\n| Config, on a real row after one token again and again | Work | Admitted | Times as long |\n|---|--:|---|--:|");
    for (const std::string &config : {std::string("best_of_k"), std::string("regularizers: [kl, coverage]"),
                                      std::string("{lambda: 1e5, regularizers: [js, quadratic], base_distribution: {temperature: 1e-30}}"),
                                      "dry: {window: -1, breakers: [" + breakers + "]}"}) {
        Decoder made = decoder(config);
        double took = row_microseconds(made, search.rows[0].second.data(), std::vector<int32_t>(LONGEST_HISTORY, 7), 5);
        std::printf("| `%s` | %llu | %s | %.1f |\n", abridged(config).c_str(), static_cast<unsigned long long>(needs_of(made).work),
                    admitted(config) ? "yes" : "no", took / ordinary);
    }
}

void report_admission_itself() {
    std::mt19937 random(7);
    auto word = [&](size_t length) { return generated<char>(length, [&](size_t) { return "eeettaaoinshrdlu"[random() % 16]; }); };
    std::vector<std::vector<char>> words;
    std::vector<const char *> pieces;
    std::vector<size_t> lengths;
    for (size_t token = 0; token < WIDEST_VOCAB; token++) words.push_back(word(1 + random() % 10));
    for (const auto &each : words) pieces.push_back(each.data()), lengths.push_back(each.size());
    const csx_vocabulary vocabulary{sizeof vocabulary, pieces.data(), lengths.data(), WIDEST_VOCAB, nullptr, nullptr};
    auto quoted = [&](size_t) {
        auto letters = word(40);
        return '"' + std::string(letters.begin(), letters.end()) + '"';
    };
    const std::pair<const char *, std::string> requests[] = {
        {"llama.cpp's defaults", "{}"},
        {"with DRY and its default breakers", R"({"dry_multiplier": 1})"},
        {"with 64 breakers of 40 letters", R"({"dry_multiplier": 1, "dry_sequence_breakers": [)" + joined(63, quoted) + quoted(0) + "]}"},
    };
    std::puts("\n| Admitting | Admitted | ms |\n|---|---|--:|");
    for (const auto &[name, settings] : requests) {
        csx_admission request{};
        request.dialect = "llama.cpp", request.settings = settings.c_str(), request.vocabulary = &vocabulary;
        double took = least_microseconds(3, [&] { admitted(request); });
        std::printf("| %s | %s | %.1f |\n", name, admitted(request) ? "yes" : error.message, took / 1e3);
    }
}

}  // namespace

int main(int argc, char **argv) {
    const size_t trials = argc > 1 ? std::stoul(argv[1]) : 400;
    const auto real = widened_rows(WIDEST_VOCAB);
    Search search{awkward_rows(real[1]), awkward_histories(), std::mt19937(argc > 2 ? std::stoul(argv[2]) : 1)};
    std::printf("KL + coverage, solved exactly on a real row of %zu tokens, takes %.0f us.\n\n", WIDEST_VOCAB, ordinary(real));
    std::puts("| Focus | Times as long | ns a unit | Row | History | Config |\n|---|--:|--:|---|---|---|");
    const std::pair<const char *, Focus> focuses[] = {{"the exact solver", Focus::exact}, {"mirror ascent", Focus::mirror_ascent},
                                                      {"rules", Focus::rules}, {"the history", Focus::history}, {"a custom term", Focus::custom}};
    for (auto [name, focus] : focuses) {
        Found found = search.slowest(focus, trials);
        std::printf("| %s | %.1f | %.2f | %s | %s | `%s` |\n", name, found.microseconds / ordinary(real),
                    1e3 * found.microseconds / double(needs_of(admitted(found.config)).work), search.rows[found.request.row].first,
                    search.histories[found.request.history].first, abridged(found.config).c_str());
        std::fflush(stdout);
    }
    report_known_cases(search, ordinary(real));
    report_admission_itself();
}
