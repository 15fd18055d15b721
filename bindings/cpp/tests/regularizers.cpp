// What a regulariser declares, and what it is told.

#include "check.hpp"

using namespace test;

TEST(a_sum_over_tokens_has_exact_zeros) {
    Regularizer entmax("custom", [](const csx_iterate &at, Span<float> out) {
        for (size_t i = 0; i < at.count; i++) out[i] = 2 * std::sqrt(at.q[i]);
    });
    Decoder decoder = Decoder::create("regularizers: [custom]", {entmax.sum_over_tokens()}).value();
    std::vector<float> q = q_of(decoder, {1.6f, 1.2f, -0.01f});
    CHECK(all_close(q, {0.64, 0.36, 0}) && q[2] == 0);
}

TEST(a_regularizer_sees_its_row_the_step_and_the_history) {
    Regularizer reward("custom", [](const csx_iterate &at, Span<float> out) {
        CHECK(at.history_length == 1);
        out[at.row + at.step + size_t(at.history[0])] = -50;
    });
    Decoder decoder = Decoder::create("{regularizers: [kl, custom], chooser: argmax}", {reward.history(1)}).value();
    std::vector<float> rows(2 * 16);
    CHECK_REFUSED(decoder.solve(rows), "a custom regulariser reads the tokens so far");

    std::vector<int32_t> history{0, 2};
    std::vector<size_t> labels{8, 9};
    Batch batch;
    batch.add(decoder, 0, 4, history).add(decoder, 0, 4, history);
    CHECK(batch.run({rows, 2}, Outputs().token()));
    CHECK(batch.results()[0].token == 6 && batch.results()[1].token == 7);
    CHECK(batch.row_labels(labels).run({rows, 2}, Outputs().token()));
    CHECK(batch.results()[0].token == 14 && batch.results()[1].token == 15);
    labels.pop_back();
    CHECK_REFUSED(batch.row_labels(labels).run({rows, 2}, Outputs().token()), "one label for each row");
}
