// Draft verification, and finding a grammar's mask lazily.

#include <set>

#include "check.hpp"

using namespace test;

namespace {

const std::vector<float> Q{0.5f, 0.3f, 0.2f};

std::vector<float> log_rows(const std::vector<float> &probs, size_t rows) {
    std::vector<float> values;
    for (size_t index = 0; index < rows * probs.size(); index++) values.push_back(std::log(probs[index % probs.size()]));
    return values;
}

std::vector<float> slope(size_t vocab) {
    std::vector<float> row;
    for (size_t id = 0; id < vocab; id++) row.push_back(-0.01f * float(id * 37 % vocab));
    return row;
}

}  // namespace

TEST(by_match_a_draft_gives_the_tokens_of_plain_sampling) {
    Decoder decoder = decoder_of("presence_penalty: 1");
    auto row = log_rows(Q, 1), rows = log_rows(Q, 4);
    for (size_t right = 0; right <= 3; right++) {
        Sampler plain = Sampler::create(decoder, right).value(), verifier = plain.clone().value();
        std::vector<int32_t> tokens;
        while (tokens.size() <= right) tokens.push_back(plain.next(row).value());
        std::vector<int32_t> draft = tokens;
        draft.back() = (draft.back() + 1) % 3;
        draft.resize(3);
        auto [accepted, token] = verifier.verify({rows, 4}, draft).value();
        CHECK(accepted == right && token == tokens.back() && verifier.save().value() == plain.save().value());
    }
}

TEST(by_rejection_the_first_token_follows_q_in_either_form) {
    constexpr int DRAWS = 4000;
    const std::vector<float> drafted{0.1f, 0.1f, 0.8f}, log_drafted = log_rows(drafted, 1), rows = log_rows(Q, 2);
    Decoder softmax = decoder_of("{}");
    std::vector<double> found(3);
    double kept = 0;
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        const int32_t draft[] = {softmax.sample(log_drafted, seed, 0).value()};
        Sampler verifier = Sampler::create(softmax, seed).value();
        Verdict verdict = (seed % 2 ? verifier.verify({rows, 2}, draft, drafted, Form::prob)
                                    : verifier.verify({rows, 2}, draft, log_drafted)).value();
        found.at(verdict.accepted ? draft[0] : verdict.token) += 1.0 / DRAWS;
        kept += double(verdict.accepted) / DRAWS;
    }
    for (size_t id = 0; id < 3; id++) CHECK(std::abs(found[id] - Q[id]) < 0.03);
    // The overlap of the two distributions.
    CHECK(std::abs(kept - 0.4) < 0.03);
}

TEST(an_empty_draft_draws_one_token_and_a_bad_one_changes_nothing) {
    auto rows = log_rows(Q, 2), row = log_rows(Q, 1);
    Sampler sampler = Sampler::create(decoder_of("{}"), 1).value();
    const auto before = sampler.save().value();
    const int32_t draft[] = {0};
    CHECK_REFUSED(sampler.verify(row, draft), "row");
    CHECK_REFUSED(sampler.verify({rows, 2}, draft, {rows, 2}), "distributions has length 2");
    CHECK_REFUSED(sampler.verify({rows, 4}, draft), "divide");
    CHECK_REFUSED(Sampler::spread(decoder_of("{}"), 1, 0, 2)->verify({rows, 2}, draft, row), "spread");
    rows[0] = NAN;
    CHECK_FAILS(sampler.verify({rows, 2}, draft), CSX_INVALID_LOGITS, "row 0");
    CHECK(sampler.save().value() == before);

    int32_t drawn = sampler.sample(row).value();
    CHECK(sampler.clone()->verify(row, {})->token == drawn);
    CHECK(sampler.verify(row, {}, {Span<const float>(), 0})->accepted == 0);
}

TEST(a_lazy_mask_gives_the_full_masks_q_from_few_tests) {
    constexpr size_t VOCAB = 5000;
    const auto row = slope(VOCAB);
    Sampler sampler = Sampler::create(decoder_of("{preset: best_of_k, top_k: 20}"), 1).value();
    auto q_under = [&](const std::vector<uint32_t> &mask) {
        std::vector<float> q(VOCAB);
        CHECK(Batch().add(sampler).run(Logits(row).masks(mask), Outputs().write_to(q, Form::prob)));
        return q;
    };
    std::set<int32_t> tested;
    auto one_in_four = [&](Span<const int32_t> tokens, Span<uint8_t> allowed) {
        for (size_t index = 0; index < tokens.size(); index++) {
            CHECK(tested.insert(tokens[index]).second);
            allowed[index] = tokens[index] % 4 == 0;
        }
    };
    auto words = [](uint32_t word) { return std::vector<uint32_t>((VOCAB + 31) / 32, word); };
    CHECK(q_under(sampler.find_mask(row, one_in_four).value()) == q_under(words(0x11111111)));
    CHECK(tested.size() < VOCAB / 10);

    tested.clear();
    auto known = words(0x0f0f0f0f);
    CHECK(q_under(sampler.find_mask(Logits(row).masks(known), one_in_four).value()) == q_under(words(0x01010101)));
    for (int32_t token : tested) CHECK(token % 8 < 4);
}

TEST(finding_a_mask_can_fail) {
    const auto row = slope(100);
    Sampler sampler = Sampler::create(decoder_of("best_of_k"), 1).value();
    auto nothing = [](Span<const int32_t>, Span<uint8_t>) {};
    CHECK_FAILS(sampler.find_mask(row, nothing), CSX_EMPTY_SUPPORT, "");
    CHECK_REFUSED(sampler.find_mask(row, nullptr), "test");
    CHECK_REFUSED(sampler.find_mask({row, 2}, nothing), "row");
    CHECK_REFUSED(sampler.find_mask(Logits(row).vocab(SIZE_MAX), nothing), "dense");
    try {
        static_cast<void>(sampler.find_mask(row, [](Span<const int32_t>, Span<uint8_t>) { throw 7; }));
        CHECK(false);
    } catch (int thrown) {
        CHECK(thrown == 7);
    }
}
