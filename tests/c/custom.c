/* What a custom regulariser declares, and what it is told. */

#include <math.h>
#include <stdint.h>

#include "check.h"

static int32_t entmax(void *unused, const csx_iterate *at, float *gradient) {
    (void)unused;
    for (size_t i = 0; i < at->count; i++) gradient[i] = 2 * sqrtf(at->q[i]);
    return 0;
}

static void a_sum_over_tokens_has_exact_zeros(void) {
    csx_regularizer term = {.struct_size = sizeof term, .gradient = entmax, .flags = CSX_SUM_OVER_TOKENS};
    csx_admission admission = {.struct_size = sizeof admission, .dialect = "vllm", .settings = "{\"temperature\": 0.5}",
                               .config = "regularizers: [custom]", .regularizers = &term, .regularizer_count = 1,
                               .flags = CSX_ADMIT_TRUSTED};
    csx_decoder *decoder;
    CHECK_OK(csx_decoder_admit(&admission, &decoder, &error));
    /* Here q = max(z - t, 0)^2, and t is 0. */
    float row[3] = {0.8f, 0.6f, -0.01f};
    CHECK_OK(csx_solve(decoder, row, 1, 3, NULL, &error));
    CHECK_NEAR(expf(row[0]), 0.64f);
    CHECK_NEAR(expf(row[1]), 0.36f);
    CHECK(row[2] == -INFINITY);
    csx_decoder_free(decoder);

    term.flags = 2;
    CHECK_REFUSED(csx_decoder_admit(&admission, &decoder, &error), "sets a flag");
}

static csx_iterate seen[8];

/* It rewards the token before the last. */
static int32_t echo(void *unused, const csx_iterate *at, float *gradient) {
    (void)unused;
    seen[at->row] = *at;
    for (size_t i = 0; i < at->count; i++) gradient[i] = at->history_length == 2 && at->ids[i] == at->history[0] ? -50 : 0;
    return 0;
}

static void it_sees_its_row_the_step_and_the_history(void) {
    csx_regularizer term = {.struct_size = sizeof term, .gradient = echo, .history = 2};
    csx_decoder *decoder;
    CHECK_OK(csx_decoder_new_custom("{regularizers: [kl, custom], chooser: argmax, threads: 1}", &term, 1, &decoder, &error));
    float rows[2][4] = {{1, 0, 0, 0}, {1, 0, 0, 0}};
    CHECK_REFUSED(csx_solve(decoder, rows[0], 2, 4, NULL, &error), "a custom regulariser reads the tokens so far");

    const int32_t tokens[] = {1, 2, 3, 1}, *histories[] = {tokens, tokens};
    const size_t lengths[] = {4, 1}, prompt_lengths[] = {3, 1}, labels[] = {7, 5};
    const uint64_t steps[] = {10, 11};
    csx_result results[2];
    csx_input input = {.struct_size = sizeof input, .logits = rows, .rows = 2, .vocab = 4};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .histories = histories, .history_lengths = lengths};
    csx_output output = {.struct_size = sizeof output, .wanted = CSX_WANT_TOKEN, .results = results, .result_size = sizeof *results};
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    CHECK(results[0].token == 3 && results[1].token == 0);
    CHECK(seen[0].history_length == 2 && seen[1].history_length == 1 && seen[1].flags == 0);

    settings.steps = steps, settings.prompt_lengths = prompt_lengths, settings.row_labels = labels;
    output.wanted = 0;
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    CHECK(seen[7].flags == (CSX_ITERATE_HAS_STEP | CSX_ITERATE_HAS_PROMPT_LENGTH));
    CHECK(seen[7].step == 10 && seen[7].prompt_length == 1 && seen[5].step == 11 && seen[5].prompt_length == 1);
    csx_decoder_free(decoder);
}

static void in_verifying_its_row_is_the_sequence(void) {
    csx_regularizer term = {.struct_size = sizeof term, .gradient = echo};
    csx_decoder *decoder;
    CHECK_OK(csx_decoder_new_custom("{regularizers: [kl, custom], chooser: argmax}", &term, 1, &decoder, &error));
    const float rows[2][2] = {{1, 0}, {1, 0}};
    const int32_t drafted[] = {1, 0};
    csx_input target = {.struct_size = sizeof target, .logits = rows, .rows = 2, .vocab = 2};
    csx_draft drafts[2];
    csx_verification each[2];
    csx_verdict verdicts[2];
    for (int index = 0; index < 2; index++) {
        drafts[index] = (csx_draft){.struct_size = sizeof *drafts, .tokens = drafted + index, .count = 1};
        each[index] = (csx_verification){.struct_size = sizeof *each, .target = &target, .draft = drafts + index};
        CHECK_OK(csx_sampler_new(decoder, 0, &each[index].sampler, &error));
    }
    /* The first draft fails at once, so the second sequence has its next row to itself. */
    CHECK_OK(csx_batch_verify(each, 2, 1, verdicts, &error));
    CHECK(seen[0].step == 0 && seen[1].step == 1);
    for (int index = 0; index < 2; index++) csx_sampler_free(each[index].sampler);
    csx_decoder_free(decoder);
}

void test_custom_terms(void) {
    a_sum_over_tokens_has_exact_zeros();
    it_sees_its_row_the_step_and_the_history();
    in_verifying_its_row_is_the_sequence();
}
