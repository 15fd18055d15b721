// Runs the vectors that all bindings share, and then every other test. See tests/vectors/README.md.

#include <fstream>

#include "check.hpp"

using namespace test;

namespace {

struct Case {
    std::map<std::string, std::string> lines;

    bool has(const char *key) const { return lines.count(key) != 0; }
    const std::string &text(const char *key) const { return lines.at(key); }

    template <class T>
    std::vector<T> list(const char *key) const {
        std::vector<T> values;
        std::istringstream words(has(key) ? text(key) : "");
        for (std::string word; words >> word;) {
            values.push_back(std::is_integral_v<T> ? T(std::stoull(word)) : T(std::stod(word)));
        }
        return values;
    }

    template <class T>
    T one(const char *key) const {
        return list<T>(key).at(0);
    }
};

void check_distribution(const Case &row, const std::vector<float> &found) {
    auto q = row.list<double>("q");
    CHECK(found.size() == q.size());
    double distance = 0;
    for (size_t id = 0; id < q.size(); id++) distance += std::abs(found[id] - q[id]);
    CHECK(distance <= 1e-4);
}

void check_metrics(const Case &row, const csx_result &r) {
    double metrics[] = {r.kl_q_p,        r.js_q_p,        r.entropy,           r.unique_token_coverage,
                        r.topm_coverage, r.diversity_gap, r.effective_choices, double(r.support_size)};
    for (size_t index = 0; index < 8; index++) CHECK(near(metrics[index], row.list<double>("metrics").at(index)));
}

void check_listings(const Case &row, const Batch &batch) {
    std::vector<float> q(row.list<float>("logits").size());
    std::vector<int32_t> sparse, raw_top;
    for (auto [id, prob] : batch.sparse(0)) {
        sparse.push_back(id);
        q[id] = prob;
    }
    CHECK(sparse == row.list<int32_t>("sparse"));
    check_distribution(row, q);

    for (csx_alternative alternative : batch.alternatives(0)) {
        CHECK(near(alternative.raw_log_prob, row.list<double>("raw_top_log_probs").at(raw_top.size())));
        raw_top.push_back(alternative.id);
    }
    CHECK(raw_top == row.list<int32_t>("raw_top"));
    check_metrics(row, batch.results()[0]);
}

void check_row(const Case &row) {
    Decoder decoder = decoder_of(row.text("config"));
    auto f32 = row.list<float>("logits");
    auto f16 = row.list<uint16_t>("f16"), bf16 = row.list<uint16_t>("bf16");
    auto mask = row.list<uint32_t>("mask");
    auto history = row.list<int32_t>("history"), tokens = row.list<int32_t>("tokens");
    CHECK(!tokens.empty());

    Batch batch;
    auto run = [&](Logits logits, uint64_t step, const Outputs &outputs) {
        logits.vocab(row.one<size_t>("vocab"));
        if (row.has("mask")) logits.masks(mask);
        batch.clear().add(decoder, row.one<uint64_t>("seed"), step, history).run(logits, outputs).value();
        return batch.results()[0];
    };
    for (const Logits &logits : {Logits(f32), Logits::f16(f16), Logits::bf16(bf16)}) {
        for (size_t step = 0; step < tokens.size(); step++) {
            CHECK(run(logits, step, Outputs().token_alone()).token == tokens[step]);
            csx_result result = run(logits, step, Outputs().raw_log_prob());
            CHECK(result.token == tokens[step]);
            CHECK(near(result.log_prob, row.list<double>("log_probs").at(step)));
            CHECK(near(result.raw_log_prob, row.list<double>("raw_log_probs").at(step)));
        }
        run(logits, 0, Outputs().metrics().sparse(SIZE_MAX).alternatives(3, RankBy::raw_model));
        check_listings(row, batch);
    }
    auto check_q = [&] {
        std::vector<float> q = f32;
        run(q, 0, Outputs().overwrite(Form::prob));
        check_distribution(row, q);
    };
    check_q();
    if (!row.has("mask")) return;

    Sampler sampler = Sampler::create(decoder, 0).value();
    CHECK(sampler.extend(history, Role::prompt));
    mask = sampler.find_mask(Logits(f32).vocab(row.one<size_t>("vocab")), [&](Span<const int32_t> asked, Span<uint8_t> allowed) {
        for (size_t index = 0; index < asked.size(); index++) allowed[index] = mask.at(asked[index] / 32) >> asked[index] % 32 & 1;
    }).value();
    check_q();
}

void check_second(const Case &pair) {
    Decoder decoder = decoder_of(pair.text("config"));
    const auto first = pair.list<float>("logits"), f32 = pair.list<float>("second");
    const auto bf16 = pair.list<uint16_t>("second_bf16");
    const auto tokens = pair.list<int32_t>("tokens");
    CHECK(!tokens.empty());
    for (const Logits &second : {Logits(f32), Logits::bf16(bf16)}) {
        const Logits both = Logits(first).second(second);
        Batch batch;
        for (size_t step = 0; step < tokens.size(); step++) {
            CHECK(batch.clear().add(decoder, pair.one<uint64_t>("seed"), step).run(both, Outputs().token()));
            CHECK(batch.results()[0].token == tokens[step]);
        }
        std::vector<float> q(first.size());
        CHECK(batch.run(both, Outputs().write_to(q, Form::prob).metrics()));
        check_distribution(pair, q);
        check_metrics(pair, batch.results()[0]);
    }
}

Sampler sampler_of(const Case &sequence) {
    Decoder decoder = decoder_of(sequence.text("config"));
    auto seed = sequence.one<uint64_t>("seed");
    auto spread = sequence.list<size_t>("spread");
    return (spread.empty() ? Sampler::create(decoder, seed) : Sampler::spread(decoder, seed, spread[0], spread.at(1))).value();
}

void check_draft(const Case &drafted) {
    Sampler sampler = sampler_of(drafted);
    CHECK(sampler.extend(drafted.list<int32_t>("prompt"), Role::prompt));
    auto draft = drafted.list<int32_t>("draft"), tokens = drafted.list<int32_t>("tokens");
    auto repeated = [&](const char *key, size_t times) {
        std::vector<float> row = drafted.list<float>(key), rows;
        while (times-- > 0) rows.insert(rows.end(), row.begin(), row.end());
        return rows;
    };
    auto rows = repeated("logits", draft.size() + 1), distributions = repeated("distribution", draft.size());
    Logits target(rows, draft.size() + 1);
    CHECK(!tokens.empty());
    for (size_t round = 0; round < tokens.size(); round++) {
        auto verdict = drafted.has("distribution") ? sampler.verify(target, draft, {distributions, draft.size()}, Form::prob)
                                                   : sampler.verify(target, draft);
        CHECK(verdict->accepted == drafted.list<size_t>("accepted").at(round) && verdict->token == tokens[round]);
    }
}

void check_sampler(const Case &sequence) {
    Sampler sampler = sampler_of(sequence);
    Sampler stepping = sampler.clone().value();
    for (int32_t token : sequence.list<int32_t>("prompt")) CHECK(sampler.accept(token));
    CHECK(stepping.extend(sequence.list<int32_t>("prompt"), Role::prompt));
    CHECK(sequence.has("tokens"));
    for (int32_t token : sequence.list<int32_t>("tokens")) {
        CHECK(sampler.sample(sequence.list<float>("logits")).value() == token);
        CHECK(sampler.accept(token));
        CHECK(stepping.next(sequence.list<float>("logits")).value() == token);
    }
}

void check_edited(const Case &edited) {
    Sampler sampler = sampler_of(edited);
    CHECK(sampler.accept_all(edited.list<int32_t>("prompt")));
    const std::function<void()> edits[] = {[] {},
                                           [&] { CHECK(sampler.undo(0)); },
                                           [&] { CHECK(sampler.undo(4)); },
                                           [&] { CHECK(sampler.forget(1, 4)); },
                                           [&] { sampler.redraw(); },
                                           [&] { sampler.set_step(100); },
                                           [&] { CHECK(sampler.set_decoder(decoder_of(edited.text("later_config")))); }};
    std::vector<int32_t> drawn;
    for (const auto &edit : edits) {
        edit();
        for (int count = 0; count < 4; count++) drawn.push_back(sampler.next(edited.list<float>("logits")).value());
    }
    CHECK(drawn == edited.list<int32_t>("tokens") && sampler.tokens().value() == edited.list<int32_t>("history"));
    csx_sampler_info info = sampler.describe().value();
    CHECK(info.prompt_length == edited.one<size_t>("prompt_length") && info.step == edited.one<uint64_t>("step"));
}

void check_list(const Case &list) {
    Decoder decoder = decoder_of(list.text("config"));
    auto logits = list.list<float>("logits"), q = logits;
    auto ids = list.list<int32_t>("ids"), tokens = list.list<int32_t>("tokens");
    auto sums = list.list<double>("totals");
    const csx_totals totals[] = {{sums.at(0), sums.at(1), sums.at(2)}};
    std::vector<csx_bias> bias;
    for (int32_t id : list.list<int32_t>("bias_ids")) bias.push_back({id, list.list<float>("bias_values").at(bias.size())});

    Batch batch;
    auto run = [&](uint64_t step, const Outputs &outputs) {
        batch.clear().add(decoder, list.has("seed") ? list.one<uint64_t>("seed") : 0, step);
        return batch.run(Logits(logits).vocab(list.one<size_t>("vocab")).candidates(ids).totals(totals).bias(bias), outputs);
    };
    if (list.has("status")) return CHECK_FAILS(run(0, Outputs().token()), list.one<csx_status>("status"), "");
    CHECK(run(0, Outputs().write_to(q, Form::prob)) && !tokens.empty());
    check_distribution(list, q);
    for (size_t step = 0; step < tokens.size(); step++) {
        CHECK(run(step, Outputs().raw_log_prob()) && batch.results()[0].token == tokens[step]);
        CHECK(near(batch.results()[0].raw_log_prob, list.list<double>("raw_log_probs").at(step)));
    }
}

void check_beam(const Case &beam) {
    BeamOptions options{beam.one<size_t>("width"), beam.one<size_t>("max_length"), beam.list<int32_t>("end_tokens"),
                        beam.one<float>("length_penalty")};
    options.prompt = beam.list<int32_t>("prompt");
    if (beam.has("config")) options.decoder = decoder_of(beam.text("config"));
    if (beam.has("seed")) options.seed = beam.one<uint64_t>("seed");
    BeamSearch search = BeamSearch::create(options).value();

    auto table = beam.list<float>("table");
    auto vocab = beam.one<size_t>("vocab");
    for (std::vector<csx_extension> live{{0, options.prompt.back()}}; !live.empty();) {
        std::vector<float> rows;
        for (auto [parent, token] : live) rows.insert(rows.end(), &table[token * vocab], &table[token * vocab] + vocab);
        live = search.step({rows, live.size()}).value();
    }

    std::vector<int32_t> tokens;
    std::vector<size_t> lengths;
    for (const Sequence &sequence : search.finished().value()) {
        CHECK(near(sequence.log_prob, beam.list<double>("log_probs").at(lengths.size())));
        CHECK(near(sequence.score, beam.list<double>("scores").at(lengths.size())));
        tokens.insert(tokens.end(), sequence.tokens.begin(), sequence.tokens.end());
        lengths.push_back(sequence.tokens.size());
    }
    CHECK(tokens == beam.list<int32_t>("tokens") && lengths == beam.list<size_t>("lengths"));
}

void check_error(const Case &error) {
    auto status = error.one<csx_status>("status");
    auto decoder = Decoder::create(error.text("config"));
    if (!error.has("logits")) return CHECK_FAILS(decoder, status, error.text("message"));
    auto row = error.list<float>("logits");
    auto mask = error.list<uint32_t>("mask");
    Logits logits(row);
    if (!mask.empty()) logits.masks(mask);
    CHECK_FAILS(Batch().add(decoder.value()).run(logits, Outputs().token()), status, error.text("message"));
}

std::vector<Case> read_cases(const char *path) {
    std::ifstream file(path);
    std::vector<Case> cases;
    for (std::string key, rest; file >> key >> std::ws && std::getline(file, rest);) {
        if (key == "case") cases.emplace_back();
        cases.at(cases.size() - 1).lines[key] = rest;
    }
    return cases;
}

}  // namespace

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const std::map<std::string, void (*)(const Case &)> kinds{
        {"row", check_row},   {"sampler", check_sampler}, {"draft", check_draft}, {"edited", check_edited},
        {"list", check_list}, {"second", check_second},   {"beam", check_beam},   {"error", check_error}};
    auto cases = read_cases(argv[1]);
    CHECK(!cases.empty());
    for (const Case &one : cases) {
        context = one.text("case");
        kinds.at(context.substr(0, context.find(' ')))(one);
    }
    std::printf("ok: %zu shared vectors\n", cases.size());
    run_all();
}
