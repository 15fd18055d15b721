// How the time grows when each input is ten times its usual size. In proportion, the ratio is at most 10.

#include "harness.hpp"

using namespace bench;

namespace {

using Work = std::function<void()>;

// So short that reading a row does not hide what a list or a history costs.
constexpr size_t SHORT_VOCAB = 2048;

const Rows<float> &recorded() {
    static const auto rows = widened_rows(RECORDED_VOCAB);
    return rows;
}

// `count` different sequences of `length` tokens, as JSON. All but their last two tokens are 0.
std::string sequences(size_t count, size_t length) {
    std::string json, zeros;
    for (size_t place = 2; place < length; place++) zeros += "0,";
    for (size_t index = 0; index < count; index++) {
        json += (index ? ",[" : "[[") + zeros + std::to_string(index / 1000) + "," + std::to_string(1 + index % 1000) + "]";
    }
    return json + "]";
}

std::string dry(size_t breakers) { return R"({"dry": {"window": -1, "breakers": )" + sequences(breakers, 2) + "}}"; }
std::string banned(size_t count, size_t length) { return R"({"banned_sequences": )" + sequences(count, length) + "}"; }

Work loading(const std::string &config) {
    return [=] { decoder(config); };
}

// A history of one token is the worst for all that looks for repeats.
Work one_row(const std::string &config, size_t history) {
    Sampler drawing = sampler(decoder(config));
    check(csx_sampler_extend(drawing.get(), std::vector<int32_t>(history).data(), history, CSX_ROLE_PROMPT, &error));
    return [=] {
        int32_t token;
        check(csx_sampler_sample(drawing.get(), recorded()[0], SHORT_VOCAB, nullptr, &token, &error));
    };
}

Work importing(size_t count) {
    return [settings = R"({"bad_words_ids": )" + sequences(count, 3) + "}"] {
        csx_decoder *made;
        check(csx_decoder_import("transformers", settings.c_str(), nullptr, &made, &error));
        csx_decoder_free(made);
    };
}

// Each piece is its token's id in decimal, and each text is a number that few pieces hold or start.
Work making_breakers(size_t text_count, size_t vocab) {
    auto words = std::make_shared<std::vector<std::string>>();
    for (size_t id = 0; id < vocab; id++) words->push_back(std::to_string(id) + "_");
    std::vector<const char *> pieces;
    std::vector<size_t> lengths;
    for (const std::string &word : *words) pieces.push_back(word.c_str()), lengths.push_back(word.size());
    return [=, words = words] {
        csx_vocabulary vocabulary{sizeof vocabulary, pieces.data(), lengths.data(), vocab, nullptr, nullptr};
        size_t size;
        check(csx_dry_breakers(&pieces[1000], text_count, &vocabulary, nullptr, 0, &size, &error));
    };
}

csx_input short_rows(const std::vector<float> &values) {
    csx_input input{};
    input.struct_size = sizeof input, input.logits = values.data();
    input.vocab = SHORT_VOCAB, input.rows = values.size() / SHORT_VOCAB;
    return input;
}

std::vector<float> copies_of_a_short_row(size_t count) {
    std::vector<float> values;
    for (size_t row = 0; row < count; row++) values.insert(values.end(), recorded()[0], recorded()[0] + SHORT_VOCAB);
    return values;
}

// The drafter is the target itself, so every token stands.
Work verifying(size_t count, bool by_rejection) {
    Decoder solver = decoder("best_of_k");
    Sampler verifier = sampler(solver);
    auto rows = copies_of_a_short_row(count + 1), distributions = copies_of_a_short_row(count);
    check(csx_solve(solver.get(), distributions.data(), count, SHORT_VOCAB, nullptr, &error));
    std::vector<int32_t> tokens(count);
    for (int32_t &token : tokens) check(csx_sampler_next(verifier.get(), rows.data(), SHORT_VOCAB, nullptr, &token, &error));
    return [=] {
        csx_input target = short_rows(rows), drawn_from = short_rows(distributions);
        csx_draft draft{sizeof draft, tokens.data(), count, by_rejection ? &drawn_from : nullptr, CSX_FORM_LOG_PROB, 0};
        size_t accepted;
        int32_t token;
        csx_sampler_reset(verifier.get());
        check(csx_sampler_verify(verifier.get(), &target, &draft, &accepted, &token, &error));
        if (accepted != count) fail("a draft was rejected");
    };
}

// Under typical, no round ends the search early.
Work testing_a_whole_row(size_t vocab) {
    return [rows = widened_rows(vocab), finder = sampler(decoder("typical_p: 0.9")), mask = std::vector<uint32_t>(vocab / 32)]() mutable {
        csx_input row{};
        row.struct_size = sizeof row, row.logits = rows[0], row.rows = 1, row.vocab = rows.vocab();
        auto allow_all = [](void *, const int32_t *, size_t count, uint8_t *allowed) { return std::fill_n(allowed, count, 1), 0; };
        check(csx_sampler_find_mask(finder.get(), &row, allow_all, nullptr, mask.data(), &error));
    };
}

Work a_groups_first_token(size_t count) {
    return [count, solver = decoder("best_of_k")] {
        for (size_t index = 0; index < count; index++) {
            csx_sampler *member;
            int32_t token;
            check(csx_sampler_new_spread(solver.get(), 1, index, count, &member, &error));
            check(csx_sampler_next(member, recorded()[0], SHORT_VOCAB, nullptr, &token, &error));
            csx_sampler_free(member);
        }
    };
}

// A stochastic search on real rows, or a plain one on rows whose tokens all tie.
Work searching(size_t width, bool is_stochastic) {
    auto rows = is_stochastic ? copies_of_a_short_row(width) : std::vector<float>(width * SHORT_VOCAB);
    return [=, beams = std::vector<csx_extension>(width)]() mutable {
        const uint64_t seed = 1;
        csx_beam_options options{};
        options.struct_size = sizeof options, options.width = width, options.max_length = 4;
        options.seed = is_stochastic ? &seed : nullptr;
        csx_beam *search;
        check(csx_beam_new(&options, &search, &error));
        csx_input input = short_rows(rows);
        for (size_t live = 1; live > 0;) {
            input.rows = live;
            check(csx_beam_step(search, &input, beams.data(), width, &live, &error));
        }
        csx_beam_free(search);
    };
}

Work saving_and_loading(size_t length) {
    return [solver = decoder("{presence_penalty: 1, penalty_window: -1}"), tokens = random_tokens(length),
            bytes = std::vector<uint8_t>(4 * length + 1024)]() mutable {
        Sampler original = sampler(solver);
        csx_sampler *loaded;
        size_t size;
        check(csx_sampler_extend(original.get(), tokens.data(), tokens.size(), CSX_ROLE_PROMPT, &error));
        check(csx_sampler_save(original.get(), bytes.data(), bytes.size(), &size, &error));
        check(csx_sampler_load(solver.get(), bytes.data(), size, &loaded, &error));
        csx_sampler_free(loaded);
    };
}

Work snapshot(size_t count) {
    std::vector<float> row(count);
    for (size_t id = 0; id < count; id++) row[id] = float(id * 37 % count) / float(count);
    check(csx_solve(decoder("{}").get(), row.data(), 1, count, nullptr, &error));
    return [=, text = std::vector<char>(20 * count)]() mutable {
        size_t size;
        check(csx_snapshot_render(row.data(), nullptr, count, count, 6, text.data(), text.size(), &size, &error));
        check(csx_snapshot_compare(row.data(), nullptr, count, text.data(), 1e-4, &error));
    };
}

void line(const char *name, size_t usual, const std::function<Work(size_t size)> &work) {
    auto timed = [&](size_t size) { return cold([run = work(size)](size_t) { run(); }); };
    auto times = measure({timed(usual), timed(10 * usual)}, 1, 21, Clock::own);
    std::printf("| %-50s | %6zu | %9.1f | %9.1f | %5.1f |\n", name, usual, times[0].median, times[1].median,
                times[1].median / times[0].median);
}

}  // namespace

int main() {
    std::printf("| %-50s |  Usual | Time (us) | Ten times | Ratio |\n", "What grows");
    std::printf("|%s|--------|-----------|-----------|-------|\n", std::string(52, '-').c_str());
    line("breakers, to load", 2000, [](size_t size) { return loading(dry(size)); });
    line("breakers, for a row", 2000, [](size_t size) { return one_row(dry(size), 2048); });
    line("texts, to make breakers", 4, [](size_t size) { return making_breakers(size, RECORDED_VOCAB); });
    line("vocabulary, to make breakers", RECORDED_VOCAB, [](size_t size) { return making_breakers(4, size); });
    line("history under DRY, for a row", 2048, [](size_t size) { return one_row(dry(2000), size); });
    line("history under an n-gram ban, for a row", 2048, [](size_t size) { return one_row("no_repeat_ngram: 3", size); });
    line("banned sequences, to import", 1000, importing);
    line("banned sequences, for a row", 1000, [](size_t size) { return one_row(banned(size, 4), 256); });
    line("tokens in each of 1,000 sequences, for a row", 25, [](size_t size) { return one_row(banned(1000, size), 256); });
    line("drafted tokens, by match", 8, [](size_t size) { return verifying(size, false); });
    line("drafted tokens, by rejection", 8, [](size_t size) { return verifying(size, true); });
    line("vocabulary, to find a mask by testing all of it", RECORDED_VOCAB, testing_a_whole_row);
    line("a spread group, to start and draw", 16, a_groups_first_token);
    line("a stochastic search's width, for 4 steps", 16, [](size_t size) { return searching(size, true); });
    line("a plain search's width, for 4 steps on tied rows", 64, [](size_t size) { return searching(size, false); });
    line("a sampler's tokens, to extend, save and load", 4096, saving_and_loading);
    line("a snapshot's lines, to render and compare", 200, snapshot);
    std::puts("");
}
