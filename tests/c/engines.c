/* What a continuous-batching engine calls: editing a sequence, rows that lie apart, lists and many drafts. */

#include "check.h"

static csx_sampler *sampler_of(const char *config) {
    csx_decoder *decoder = decoder_of(config);
    csx_sampler *sampler;
    CHECK_OK(csx_sampler_new(decoder, 9, &sampler, &error));
    csx_decoder_free(decoder);
    return sampler;
}

static void a_sequence_is_edited_and_read(void) {
    const int32_t prompt[4] = {5, 6, 7, 8}, half_bad[2] = {1, -1};
    const float row[3] = {0, 1, 2};
    int32_t read[3] = {0}, token;
    csx_sampler *sampler = sampler_of("{}");
    csx_decoder *greedy = decoder_of("greedy");
    csx_sampler_info info = {.struct_size = sizeof info};
    CHECK_OK(csx_sampler_accept_all(sampler, prompt, 4, 0, &error));
    CHECK_REFUSED(csx_sampler_accept_all(sampler, half_bad, 2, 0, &error), "accepted token");
    CHECK_REFUSED(csx_sampler_accept_all(sampler, prompt, 4, 2, &error), "flags");
    CHECK_OK(csx_sampler_forget(sampler, 1, 1, &error));
    CHECK_REFUSED(csx_sampler_undo(sampler, 3, &error), "only 2");
    CHECK_OK(csx_sampler_undo(sampler, 1, &error));
    CHECK_OK(csx_sampler_set_decoder(sampler, greedy, &error));
    csx_decoder_free(greedy);
    csx_sampler_redraw(sampler), csx_sampler_redraw(NULL), csx_sampler_set_step(NULL, 1);
    CHECK_OK(csx_sampler_next(sampler, row, 3, NULL, &token, &error));
    CHECK_OK(csx_sampler_describe(sampler, &info, &error));
    CHECK(info.length == 3 && info.prompt_length == 2 && info.step == 4 && info.seed == 9);
    CHECK_REFUSED(csx_sampler_tokens(sampler, 1, 3, read, &error), "past the end");
    CHECK_OK(csx_sampler_tokens(sampler, 0, 3, read, &error));
    CHECK(read[0] == 5 && read[1] == 7 && read[2] == 2);
    csx_sampler_set_step(sampler, UINT64_MAX);
    CHECK_OK(csx_sampler_describe(sampler, &info, &error));
    CHECK(info.step == UINT64_MAX);
    csx_sampler_free(sampler);
}

static void a_shared_sampler_refuses_a_token_that_two_rows_gave(void) {
    const float sure[2] = {0, -INFINITY}, likely[2] = {5, 0};
    int32_t first, second;
    csx_sampler *sampler = sampler_of("mirostat: 2");
    CHECK_OK(csx_sampler_sample(sampler, sure, 2, NULL, &first, &error));
    CHECK_OK(csx_sampler_sample(sampler, sure, 2, NULL, &first, &error));
    CHECK_OK(csx_sampler_accept_all(sampler, &first, 1, CSX_ACCEPT_SHARED, &error));
    CHECK_OK(csx_sampler_sample(sampler, sure, 2, NULL, &first, &error));
    CHECK_OK(csx_sampler_sample(sampler, likely, 2, NULL, &second, &error));
    CHECK(first == second);
    CHECK_REFUSED(csx_sampler_accept_all(sampler, &first, 1, CSX_ACCEPT_SHARED, &error), "which draw");
    CHECK_OK(csx_sampler_accept_all(sampler, &first, 1, 0, &error));
    csx_sampler_free(sampler);
}

static void each_row_has_its_own_place_mask_bias_and_outputs(void) {
    float first[3] = {2, 1, 0}, second[3] = {2, 1, 0}, third[3] = {2, 1, 0};
    void *starts[3] = {third, first, second};
    const uint32_t last_two = 6, *masks[3] = {NULL, &last_two, NULL};
    const csx_bias lift[2] = {{2, 1.5f}, {2, 1.5f}}, *biases[3] = {NULL, NULL, lift};
    size_t bias_counts[3] = {0, 0, 2}, row_alternatives[3] = {0, 0, 2};
    uint32_t row_wanted[3] = {0, CSX_WANT_TOKEN, CSX_WANT_RAW_LOG_PROB};
    csx_alternative top[3][2] = {{{-7, 0, 0}}};
    csx_result results[3];
    csx_decoder *decoder = decoder_of("greedy");
    csx_input input = {.struct_size = sizeof input, .logit_rows = (const void *const *)starts, .rows = 3, .vocab = 3,
                       .mask_rows = masks, .biases = biases, .bias_counts = bias_counts};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN_ALONE, .row_wanted = row_wanted, .alternatives = top[0],
                         .alternative_capacity = 2, .row_alternatives = row_alternatives,
                         .rank_by = CSX_RANK_BY_RAW_MODEL};
#define RUN csx_batch_run(&input, &settings, &output, &error)
    CHECK_OK(RUN);
    CHECK(results[0].token == 0 && isnan(results[0].log_prob) && top[0][0].id == -7);
    CHECK(results[1].token == 1 && results[1].log_prob == 0 && isnan(results[1].raw_log_prob));
    CHECK(results[2].token == 2 && results[2].alternative_count == 2 && top[2][0].id == 0 && second[2] == 0);
    CHECK_NEAR(results[2].raw_log_prob, -2.407606);

    row_alternatives[0] = 3;
    CHECK_REFUSED(RUN, "less capacity");
    row_alternatives[0] = 0, row_wanted[0] = 1u << 30;
    CHECK_REFUSED(RUN, "unknown flag");
    row_wanted[0] = 0, bias_counts[0] = 1;
    CHECK_REFUSED(RUN, "input.biases");
    bias_counts[0] = 0, starts[1] = NULL;
    CHECK_REFUSED(RUN, "input.logit_rows");
    starts[1] = first, input.logits = first;
    CHECK_REFUSED(RUN, "only one of logits");
    input.logits = NULL, input.masks = &last_two;
    CHECK_REFUSED(RUN, "only one of masks");
    input.masks = NULL, output.destination = second;
    CHECK_REFUSED(RUN, "overlaps");
    output.destination = NULL, output.overwrite = starts, output.overwrite_with = CSX_FORM_PROB;
    starts[1] = third;
    CHECK_REFUSED(RUN, "logit_rows overlap");
    starts[1] = first;
    CHECK_OK(RUN);
    CHECK(third[0] == 1 && first[1] == 1 && second[2] == 1 && second[0] == 0);
    csx_decoder_free(decoder);
}

static void a_list_stands_for_its_row_or_is_too_short(void) {
    /* The row's probabilities are 0.5, 0.3 and twenty of 0.01. */
    const float logits[2][2] = {{logf(0.5f), logf(0.3f)}, {logf(0.5f), logf(0.3f)}};
    const int32_t ids[2][2] = {{4, 1}, {4, 1}};
    const csx_totals totals[2] = {{0, 0, log(0.01)}, {0, 0, log(0.01)}};
    const int32_t given[2] = {1, 1};
    csx_decoder *decoders[2] = {decoder_of("top_p: 0.6"), decoder_of("top_p: 0.9")};
    csx_selection selection = {.struct_size = sizeof selection};
    csx_result results[2];
    CHECK_OK(csx_decoder_selection(decoders[0], 5000, 0, CSX_WANT_TOKEN, &selection, &error));
    CHECK(selection.best < 5000 && selection.total_temperature == 1 && selection.flags == 0);
    csx_input input = {.struct_size = sizeof input, .logits = logits, .rows = 2, .vocab = 22, .width = 2,
                       .candidate_ids = ids[0], .totals = totals};
    csx_settings settings = {.struct_size = sizeof settings, .decoders = (const csx_decoder *const *)decoders,
                             .given_tokens = given};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB};
    CHECK_FAILS(RUN, CSX_LIST_TOO_SHORT, "row 1: the list");
    CHECK_NEAR(results[0].log_prob, log(0.375));
    CHECK_NEAR(results[0].raw_log_prob, log(0.3));
    input.candidate_ids = NULL;
    CHECK_REFUSED(RUN, "needs candidate_ids");
    csx_decoder_free(decoders[0]), csx_decoder_free(decoders[1]);
}

/* It forbids token 0 in the second row, and fails if it has no user data. */
static int32_t grammar(void *rows_seen, size_t row, const int32_t *tokens, size_t count, uint8_t *allowed) {
    if (!rows_seen) return 3;
    *(size_t *)rows_seen = row + 1;
    for (size_t index = 0; index < count; index++) allowed[index] = row != 1 || tokens[index] != 0;
    return 0;
}

static void many_drafts_are_verified_in_one_call(void) {
    const float rows[3][2] = {{1, 0}, {1, 0}, {1, 0}};
    const int32_t drafted[2] = {0, 0}, end = 0;
    size_t rows_seen = 0;
    csx_result results[3] = {{.status = -1}, {.status = -1}, {.status = -1}};
    csx_input target = {.struct_size = sizeof target, .logits = rows, .rows = 3, .vocab = 2};
    csx_draft draft = {.struct_size = sizeof draft, .tokens = drafted, .count = 2};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB};
    csx_verification each[4];
    csx_verdict verdicts[4];
    for (int index = 0; index < 4; index++) {
        each[index] = (csx_verification){
            .struct_size = sizeof *each, .sampler = sampler_of("greedy"), .target = &target, .draft = &draft};
    }
    each[1].test = each[2].test = grammar;
    each[2].user_data = &rows_seen, each[2].output = &output;
    each[3].end_tokens = &end, each[3].end_token_count = 1;
    CHECK_FAILS(csx_batch_verify(each, 4, 0, verdicts, &error), CSX_CALLBACK_FAILED, "sequence 1: row 0");
    CHECK(verdicts[0].status == CSX_OK && verdicts[0].accepted == 2 && !verdicts[0].has_ended);
    CHECK(verdicts[1].status == CSX_CALLBACK_FAILED && verdicts[1].token == -1);
    CHECK(verdicts[2].accepted == 1 && verdicts[2].token == 1 && rows_seen == 2 && results[2].status == -1);
    CHECK_NEAR(results[1].raw_log_prob, -1.3132617);
    CHECK(verdicts[3].accepted == 0 && verdicts[3].token == 0 && verdicts[3].has_ended);

    /* A draft that only its own sequence cannot take stops no other. */
    const int32_t unknown[2] = {0, 2};
    csx_draft outside = {.struct_size = sizeof outside, .tokens = unknown, .count = 2};
    each[0].draft = &outside, each[1].test = NULL;
    CHECK_REFUSED(csx_batch_verify(each, 2, 0, verdicts, &error), "sequence 0");
    CHECK(verdicts[0].status == CSX_INVALID_ARGUMENT && verdicts[1].status == CSX_OK && verdicts[1].accepted == 2);

    static const int32_t many_ends[4097];
    each[0].draft = &draft, each[0].end_tokens = many_ends, each[0].end_token_count = 4096;
    CHECK_OK(csx_batch_verify(each, 1, 0, verdicts, &error));
    each[0].end_token_count = 4097;
    CHECK_REFUSED(csx_batch_verify(each, 2, 0, verdicts, &error), "4096 end tokens");
    CHECK(verdicts[0].status == CSX_INVALID_ARGUMENT && verdicts[1].status == CSX_OK);

    csx_verification twice[2] = {each[0], each[0]};
    CHECK_REFUSED(csx_batch_verify(twice, 2, 0, verdicts, &error), "twice");
    CHECK_REFUSED(csx_batch_verify(each, 4, 0, NULL, &error), "verdicts");
    each[3].draft = NULL;
    CHECK_REFUSED(csx_batch_verify(each, 4, 0, verdicts, &error), "sequence 3: draft");
    CHECK_OK(csx_batch_verify(NULL, 0, 0, NULL, &error));
    for (int index = 0; index < 4; index++) csx_sampler_free(each[index].sampler);
}

static void a_bias_and_overwritten_rows_have_limits(void) {
    enum { MOST_ROWS = 1 << 18 };
    static float logits[MOST_ROWS + 1];
    static const void *starts[MOST_ROWS + 1];
    for (size_t row = 0; row <= MOST_ROWS; row++) starts[row] = logits + row;
    csx_decoder *decoder = decoder_of("greedy");
    csx_input input = {.struct_size = sizeof input, .logit_rows = starts, .rows = MOST_ROWS + 1, .vocab = 1};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .overwrite = starts};
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "at most 262144");

    /* The count is refused before any entry is read. */
    const csx_bias unknown = {1, 0}, *bias = &unknown;
    const size_t count = (1 << 24) + 1;
    input.rows = 1, input.biases = &bias, input.bias_counts = &count;
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "at most 16777216");
    csx_decoder_free(decoder);
}

void test_engines(void) {
    a_sequence_is_edited_and_read();
    a_shared_sampler_refuses_a_token_that_two_rows_gave();
    each_row_has_its_own_place_mask_bias_and_outputs();
    a_list_stands_for_its_row_or_is_too_short();
    many_drafts_are_verified_in_one_call();
    a_bias_and_overwritten_rows_have_limits();
}
