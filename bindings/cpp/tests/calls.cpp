// Containers, layouts and handles: what the shared vectors leave out.

#include <array>

#include "check.hpp"

using namespace test;

TEST(any_contiguous_container_is_input) {
    Decoder greedy = decoder_of("greedy");
    float plain[] = {0, 2, 1};
    const std::array<float, 3> array{3, 2, 1};
    CHECK(greedy.sample(plain, 0, 0).value() == 1);
    CHECK(greedy.sample(array, 0, 0).value() == 0);
    CHECK(greedy.sample(std::vector<float>{0, 1, 2}, 0, 0).value() == 2);
    CHECK(greedy.sample({plain + 1, 2}, 0, 0).value() == 0);
    CHECK(greedy.solve(plain) && plain[0] == -INFINITY && plain[1] == 0);
    CHECK_REFUSED(greedy.sample(std::vector<float>(), 0, 0), "");
    static_assert(!std::is_constructible_v<Span<float>, const std::vector<float> &>);
    static_assert(!std::is_constructible_v<Logits, std::vector<double> &>);
}

TEST(each_row_has_its_own_decoder_and_the_stride_is_untouched) {
    Decoder greedy = decoder_of("greedy"), softmax = decoder_of("{}");
    std::vector<float> rows{0, 1, 9, 7, 0, 0, 9, 7};
    Batch batch;
    batch.add(greedy).add(softmax).backend(Backend::cpu).threads(0);
    CHECK(batch.run(Logits(rows, 2).width(3).vocab(2), Outputs().overwrite(Form::prob).sparse(1).alternatives(9)));
    std::vector<float> expected{0, 1, 0, 7, 0.5, 0.5, 0, 7};
    CHECK(std::equal(rows.begin(), rows.end(), expected.begin(), near));
    CHECK(batch.results()[0].solver == CSX_SOLVER_GREEDY && batch.results()[1].backend == CSX_BACKEND_CPU);
    CHECK(batch.results()[1].sparse_count == 2 && batch.sparse(1).size() == 1 && batch.sparse(1)[0].id == 0);
    CHECK(batch.alternatives(0).size() == 1 && batch.alternatives(1).size() == 2 && batch.alternatives(1)[1].id == 1);
}

TEST(half_precision_is_overwritten_in_its_own_type) {
    Decoder softmax = decoder_of("{}");
    std::array<uint16_t, 2> f16{}, bf16{};
    Batch batch;
    CHECK(batch.add(softmax).run(Logits::f16(f16), Outputs().overwrite(Form::prob)) && f16[1] == 0x3800);
    CHECK(batch.run(Logits::bf16(bf16), Outputs().overwrite(Form::prob)) && bf16[1] == 0x3f00);
}

TEST(a_destination_gets_the_distribution_and_the_logits_stay) {
    Decoder softmax = decoder_of("{}");
    const std::vector<float> rows{0, 0, NAN, 0};
    std::vector<float> out(6, 7);
    Batch batch;
    CHECK_FAILS(batch.add(softmax).add(softmax).run({rows, 2}, Outputs().write_to(out, Form::prob)), CSX_INVALID_LOGITS, "row 1");
    CHECK(all_close(out, {0.5, 0.5, 7, 7, 7, 7}));

    const std::array<uint16_t, 2> f16{};
    std::array<uint16_t, 2> halves{};
    CHECK(batch.clear().add(softmax).run(Logits::f16(f16), Outputs().write_to(halves, Form::prob)) && halves[1] == 0x3800);
    CHECK_REFUSED(batch.run(Logits::f16(f16), Outputs().write_to(out)), "type");
    std::vector<float> row(7);
    CHECK_REFUSED(batch.run(row, Outputs().write_to(out)), "width");
    CHECK_REFUSED(batch.run(Span(row.data(), 6), Outputs().write_to(out).overwrite()), "overwrite");
}

TEST(a_decoder_says_what_it_needs) {
    csx_needs plain = decoder_of("{preset: best_of_k, backend: cpu, threads: 3}").needs(1000).value();
    CHECK(plain.history == 0 && plain.best_tokens == 200 && plain.flags == CSX_NEEDS_SEED);
    CHECK(plain.backend == CSX_BACKEND_CPU && plain.threads == 3);
    CHECK(decoder_of("{repetition_penalty: 2, penalty_window: -1}").needs(1000)->history == SIZE_MAX);
    CHECK(decoder_of("chooser: argmax").needs(1000)->flags == CSX_NEEDS_CHOICE);
    CHECK_REFUSED(decoder_of("{}").needs(0), "vocab");
    CHECK(decoder_of("logit_bias: {9: 1, 2: -.inf}").named_tokens().value() == std::vector{2, 9});
    CHECK(decoder_of("{}").named_tokens()->empty());
}

TEST(a_huge_id_is_padding_and_the_lowest_f16_is_masked) {
    Decoder softmax = decoder_of("{}");
    std::vector<float> listed{0, 0, 9};
    const int32_t ids[] = {1, 3, INT32_MAX};
    Batch batch;
    CHECK(batch.add(softmax).run(Logits(listed).vocab(6).candidates(ids), Outputs().overwrite(Form::prob)));
    CHECK(all_close(listed, {0.5, 0.5, 0}));
    const uint16_t lowest[] = {0xfbff, 0};
    CHECK(batch.run(Logits::f16(lowest), Outputs().metrics()) && batch.results()[0].support_size == 1);
}

TEST(a_beam_search_passes_over_a_forced_token_that_is_masked) {
    const float row[] = {INFINITY, 1, 2};
    const uint32_t mask[] = {0b110};
    auto live = BeamSearch::create({2, 3})->step(Logits(row).masks(mask)).value();
    CHECK(live.size() == 2 && live[0].token == 2 && live[1].token == 1);
}

TEST(candidates_and_masks_go_by_row) {
    Decoder greedy = decoder_of("greedy");
    const float logits[] = {1, 2, 3, 1, 2, 3};
    const int32_t ids[] = {50, 40, 30, 20, 10, 0};
    const size_t counts[] = {3, 2};
    const uint32_t masks[] = {0b001, 0, 0b011, 0};
    Batch batch;
    CHECK(batch.add(greedy).add(greedy).run(Logits(logits, 2).vocab(64).candidates(ids, counts), Outputs().token()));
    CHECK(batch.results()[0].token == 30 && batch.results()[1].token == 10);
    CHECK(batch.run(Logits(logits, 2).masks(masks), Outputs().token()));
    CHECK(batch.results()[0].token == 0 && batch.results()[1].token == 1);
}

TEST(the_gap_shows_an_unfinished_solve) {
    Decoder one_step = decoder_of("{preset: best_of_k, optimizer: {steps: 1}}");
    const float row[] = {0, 1, 2};
    Batch batch;
    CHECK(batch.add(one_step).run(row, Outputs().gap()));
    CHECK(batch.results()[0].gap > 0.01 && batch.results()[0].iterations == 1 && batch.results()[0].token == -1);
}

TEST(a_bad_row_leaves_the_others_solved) {
    Decoder greedy = decoder_of("greedy");
    const float rows[] = {0, NAN, 0, 1};
    Batch batch;
    CHECK_FAILS(batch.add(greedy).add(greedy).run({rows, 2}, Outputs().token().sparse(2)), CSX_INVALID_LOGITS, "row 0");
    CHECK(batch.results()[0].token == -1 && batch.sparse(0).empty() && batch.results()[1].token == 1);
}

TEST(lengths_that_c_cannot_see_are_checked) {
    Decoder greedy = decoder_of("greedy");
    Sampler sampler = Sampler::create(greedy, 0).value();
    const std::vector<float> row(40);
    const std::vector<int32_t> ids(40);
    const uint32_t short_mask[] = {1};
    const size_t counts[] = {1, 1};
    Batch batch;
    auto refuses = [&](const Logits &logits, const char *cause, const Outputs &outputs = {}) {
        context = cause;
        CHECK_REFUSED(batch.run(logits, outputs), cause);
        CHECK(batch.results().empty());
    };
    CHECK(batch.run({std::vector<float>(), 0}, {}));
    CHECK(batch.add(greedy).run(row, {}));
    refuses({row, 3}, "evenly");
    refuses({row, 0}, "evenly");
    refuses({row, 2}, "for each row");
    refuses(Logits(row).width(41), "width");
    refuses(Logits(row).vocab(0), "vocab");
    refuses(Logits(row).masks(short_mask), "mask");
    refuses(Logits(row).masks({}), "mask");
    refuses(Logits(row).candidates(ids), "candidates");
    refuses(Logits(row).vocab(50).candidates({ids.data(), 39}), "candidates");
    refuses(Logits(row).vocab(50).candidates(ids, counts), "candidates");
    refuses(row, "const", Outputs().overwrite());
    batch.add(sampler);
    refuses({row, 2}, "for each row");
    CHECK_REFUSED(sampler.sample(row, short_mask), "mask");
}

TEST(samplers_clone_reseed_reset_and_batch) {
    Decoder softmax = decoder_of("{}");
    const std::vector<float> row(5000), rows(10000);
    auto draw = [&](uint64_t seed, uint64_t step) { return softmax.sample(row, seed, step).value(); };
    CHECK(draw(1, 0) != draw(1, 1) && draw(1, 1) != draw(2, 1));

    Sampler first = Sampler::create(softmax, 1).value();
    CHECK(first.accept(7));
    Sampler second = first.clone().value();
    second.set_seed(2);
    first.reset();
    Batch batch;
    CHECK(batch.add(first).add(second).run({rows, 2}, Outputs().token()));
    CHECK(batch.results()[0].token == draw(1, 0) && batch.results()[1].token == draw(2, 1));
    CHECK_REFUSED(first.accept(-1), "token");

    first = std::move(second);
    CHECK(first.sample(row).value() == draw(2, 1));
    CHECK_REFUSED(second.sample(row), "NULL");
}

TEST(a_beam_search_names_parents_and_survives_a_bad_step) {
    CHECK_REFUSED(BeamSearch::create({}), "width");
    BeamSearch search = BeamSearch::create({2, 3}).value();
    const float first[] = {0, 1, -9}, second[] = {0, 0, 0, -9, -9, 9};
    CHECK_REFUSED(search.step({first, 2}), "evenly");
    CHECK(search.step(first)->size() == 2 && search.finished()->empty());
    BeamSearch clone = search.clone().value();
    csx_extension best = search.step({second, 2})->front();
    CHECK(best.parent == 1 && best.token == 2);
    CHECK(search.step({second, 2})->empty() && clone.finished()->empty() && clone.step({second, 2})->front().parent == 1);
}
