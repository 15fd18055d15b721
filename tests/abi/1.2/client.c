/* A program written against release 1.2, which calls every function and sets every field that it added.
 * Never edit this folder: each later library must run it as it is.
 *
 * The pinned tokens are from double-precision arithmetic and a separate generator. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "composimplex.h"

static csx_error error;

static void require(int holds, int line) {
    if (holds) return;
    printf("FAIL %s:%d (last message: \"%s\")\n", __FILE__, line, error.message);
    exit(1);
}
#define REQUIRE(condition) require((condition), __LINE__)
#define OK(call) REQUIRE((call) == CSX_OK)
#define NEAR(found, expected) REQUIRE(fabs((found) - (expected)) < 1e-4)

/* The probabilities .5, .25 and .25. */
static const float HALF_AND_QUARTERS[3] = {0.69314718f, 0, 0};

static csx_decoder *decoder_of(const char *config) {
    csx_decoder *decoder;
    OK(csx_decoder_new(config, &decoder, &error));
    return decoder;
}

static csx_sampler_info info_of(const csx_sampler *sampler) {
    csx_sampler_info info = {.struct_size = sizeof info};
    OK(csx_sampler_describe(sampler, &info, &error));
    return info;
}

static void require_draws(csx_sampler *sampler, const int32_t *pinned, size_t count) {
    for (size_t index = 0; index < count; index++) {
        int32_t token;
        OK(csx_sampler_next(sampler, HALF_AND_QUARTERS, 3, NULL, &token, &error));
        REQUIRE(token == pinned[index]);
    }
}

/* The row spans three blocks of noise, the last of them short. */
static void steady_draws_are_pinned(void) {
    enum { VOCAB = 600, STEPS = 8 };
    const int32_t pinned[STEPS] = {216, 556, 189, 513, 452, 88, 142, 436};
    const uint64_t seed = 42;
    float row[VOCAB];
    for (int id = 0; id < VOCAB; id++) row[id] = (float)-(id % 4);
    csx_decoder *decoder = decoder_of("chooser: gumbel");
    for (uint64_t step = 0; step < STEPS; step++) {
        int32_t token;
        OK(csx_sample(decoder, row, 1, VOCAB, &seed, step, &token, NULL, &error));
        REQUIRE(token == pinned[step]);
    }
    csx_needs needs = {.struct_size = sizeof needs};
    OK(csx_decoder_needs(decoder, VOCAB, &needs, &error));
    REQUIRE(needs.flags & CSX_NEEDS_SEED && needs.flags & CSX_NEEDS_CHOICE);
    csx_decoder_free(decoder);
}

static void redraws_are_pinned(void) {
    const int32_t first[12] = {0, 2, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0};
    const int32_t after_redraws[2][10] = {{1, 2, 1, 2, 1, 0, 1, 0, 0, 1}, {2, 0, 0, 1, 1, 1, 0, 0, 1, 1}};
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *sampler;
    OK(csx_sampler_new(decoder, 42, &sampler, &error));
    require_draws(sampler, first, 12);
    for (int redraws = 0; redraws < 2; redraws++) {
        OK(csx_sampler_undo(sampler, 10, &error));
        csx_sampler_redraw(sampler);
        require_draws(sampler, after_redraws[redraws], 10);
    }
    REQUIRE(info_of(sampler).seed == 42);
    OK(csx_sampler_undo(sampler, 12, &error));
    require_draws(sampler, first, 12);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static void editing_a_sequence(void) {
    const int32_t prompt[3] = {2, 1, 0}, from_step_100[4] = {1, 1, 1, 2}, one_invalid[2] = {0, -1}, mode = 0;
    csx_decoder *decoder = decoder_of("{}"), *greedy = decoder_of("greedy");
    csx_sampler *sampler;
    int32_t kept[3];
    OK(csx_sampler_new(decoder, 42, &sampler, &error));
    OK(csx_sampler_accept_all(sampler, prompt, 3, CSX_ACCEPT_SHARED, &error));
    REQUIRE(csx_sampler_accept_all(sampler, one_invalid, 2, 0, &error) == CSX_INVALID_ARGUMENT);
    csx_sampler_set_step(sampler, 100);
    require_draws(sampler, from_step_100, 4);

    OK(csx_sampler_forget(sampler, 1, 1, &error));
    csx_sampler_info info = info_of(sampler);
    REQUIRE(info.length == 6 && info.prompt_length == 2 && info.step == 104 && info.seed == 42);
    OK(csx_sampler_tokens(sampler, 0, 3, kept, &error));
    REQUIRE(kept[0] == 2 && kept[1] == 0 && kept[2] == 1);

    OK(csx_sampler_set_decoder(sampler, greedy, &error));
    for (int step = 0; step < 8; step++) require_draws(sampler, &mode, 1);
    REQUIRE(info_of(sampler).step == 112);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder), csx_decoder_free(greedy);
}

/* This release saved it in format 2. It has seed 7 and the prompt [2, 1]. It took two tokens, redrew, took a
 * third, and has drawn a fourth that it has not yet accepted. */
static void a_saved_sampler(void) {
    static const unsigned char saved[] = {
        99, 115, 120, 115, 101, 113, 2, 0, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0,
        234, 236, 219, 144, 212, 112, 244, 193, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 196, 94, 118, 50, 51, 51, 0, 64, 0, 0, 0, 0, 0, 0,
        0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 77, 28, 99, 151, 153, 153, 249, 63, 0, 0, 0, 0,
        0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0,
        0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 102, 102, 102, 102, 102, 102, 2, 64, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0,
        0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 145, 43, 67, 255, 255, 255, 253, 63, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0,
        0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 98, 47, 59, 153, 153, 153, 3, 64, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 1,
        0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 141, 203, 193, 123};
    const int32_t output[15] = {1, 0, 2, 2, 0, 2, 0, 1, 0, 0, 1, 1, 0, 1, 0};
    csx_decoder *decoder = decoder_of("mirostat: {version: 2, tau: 1.15, eta: 0.5}");
    csx_sampler *sampler;
    OK(csx_sampler_load(decoder, saved, sizeof saved, &sampler, &error));
    csx_sampler_info info = info_of(sampler);
    REQUIRE(info.length == 5 && info.prompt_length == 2 && info.step == 5 && info.seed == 7);
    OK(csx_sampler_accept(sampler, output[3], &error));
    require_draws(sampler, output + 4, 11);

    /* Its record for undoing takes back the redraw, and all that Mirostat learnt. */
    OK(csx_sampler_undo(sampler, 15, &error));
    require_draws(sampler, output, 2);
    csx_sampler_redraw(sampler);
    require_draws(sampler, output + 2, 13);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

/* A bias makes the first row .25, .5 and .25, and a mask makes the second 0, .5 and .5. */
static void inputs_and_outputs_for_each_row(void) {
    const float flat[3] = {0, 0, 0};
    const uint32_t not_the_first = 6, *const masks[2] = {NULL, &not_the_first};
    const void *const rows[2] = {flat, HALF_AND_QUARTERS};
    const csx_bias doubled = {.id = 1, .bias = 0.69314718f}, *const biases[2] = {&doubled, NULL};
    const size_t only_the_first[2] = {1, 0}, only_the_second[2] = {0, 2};
    const uint32_t wanted[2] = {CSX_WANT_TOKEN, CSX_WANT_TOKEN_ALONE};
    csx_decoder *decoder = decoder_of("chooser: argmax");
    csx_result results[2];
    csx_token_prob pairs[2][2];
    csx_alternative alternatives[2][2];
    csx_input input = {.struct_size = sizeof input, .logit_rows = rows, .rows = 2, .vocab = 3, .mask_rows = masks,
                       .biases = biases, .bias_counts = only_the_first};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .sparse = pairs[0], .sparse_capacity = 2, .alternatives = alternatives[0],
                         .alternative_capacity = 2, .row_wanted = wanted, .row_sparse = only_the_second,
                         .row_alternatives = only_the_first};
    OK(csx_batch_run(&input, &settings, &output, &error));
    REQUIRE(results[0].token == 1 && results[1].token == 1);
    NEAR(results[0].log_prob, -0.6931);
    REQUIRE(results[0].alternative_count == 1 && results[1].alternative_count == 0 && alternatives[0][0].id == 1);
    REQUIRE(pairs[1][0].id == 1 && pairs[1][1].id == 2);
    NEAR(pairs[1][1].prob, 0.5);
    csx_decoder_free(decoder);
}

/* The list has the tokens of probability .5 and .25, from a row in which no other has more than .125. */
static void a_list_with_its_totals(void) {
    const float listed[2] = {1.38629436f, 0.69314718f};
    const int32_t ids[2] = {3, 8};
    const csx_totals totals = {.raw_log_total = 2.07944154, .log_total = 2.07944154, .ceiling = 0};
    csx_decoder *narrow = decoder_of("{top_p: 0.6, chooser: argmax}"), *wide = decoder_of("{top_p: 0.9, chooser: argmax}");
    csx_result result;
    csx_input input = {.struct_size = sizeof input, .logits = listed, .rows = 1, .vocab = 1000, .width = 2,
                       .candidate_ids = ids, .totals = &totals};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = narrow};
    csx_output output = {.struct_size = sizeof output, .results = &result, .result_size = sizeof result,
                         .wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB};
    OK(csx_batch_run(&input, &settings, &output, &error));
    REQUIRE(result.token == 3);
    NEAR(result.log_prob, -0.4055);
    NEAR(result.raw_log_prob, -0.6931);
    settings.decoder = wide;
    REQUIRE(csx_batch_run(&input, &settings, &output, &error) == CSX_LIST_TOO_SHORT);

    csx_selection selection = {.struct_size = sizeof selection};
    OK(csx_decoder_selection(narrow, 100000, 0, CSX_WANT_TOKEN, &selection, &error));
    NEAR(selection.total_temperature, 1);
    csx_decoder *penalised = decoder_of("{top_k: 5, presence_penalty: -1}");
    OK(csx_decoder_selection(penalised, 100000, 3, CSX_WANT_TOKEN, &selection, &error));
    REQUIRE(selection.best >= 5 && selection.flags & CSX_SELECTION_NEEDS_EDITED && selection.flags & CSX_SELECTION_CERTAIN);
    csx_decoder_free(narrow), csx_decoder_free(wide), csx_decoder_free(penalised);
}

/* The scores are 2z - r, so q is in the ratio 1/2 : 1 : 1. */
static void a_second_row(void) {
    const float flat[3] = {0, 0, 0};
    float q[3];
    csx_decoder *decoder = decoder_of("guidance: 1");
    csx_input second = {.struct_size = sizeof second, .logits = HALF_AND_QUARTERS, .rows = 1, .vocab = 3};
    csx_input input = {.struct_size = sizeof input, .logits = flat, .rows = 1, .vocab = 3, .second = &second};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .destination = q, .overwrite_with = CSX_FORM_PROB};
    OK(csx_batch_run(&input, &settings, &output, &error));
    NEAR(q[0], 0.2);
    NEAR(q[1], 0.4);
    csx_needs needs = {.struct_size = sizeof needs};
    OK(csx_decoder_needs(decoder, 3, &needs, &error));
    REQUIRE(needs.flags & CSX_NEEDS_SECOND_ROW);
    csx_decoder_free(decoder);
}

/* The term is half the sum of the squares of q. It fails unless it is shown the context that the call gave. */
static int32_t square(void *user_data, const csx_iterate *at, float *gradient) {
    (void)user_data;
    memcpy(gradient, at->q, at->count * sizeof *gradient);
    return !(at->row == 17 && at->flags & CSX_ITERATE_HAS_STEP && at->step == 9 && at->history_length == 2 &&
             at->history[0] == 1 && at->history[1] == 2 && at->flags & CSX_ITERATE_HAS_PROMPT_LENGTH &&
             at->prompt_length == 1);
}

/* The optimum under that term is the row's projection on the simplex. */
static void a_custom_term(void) {
    const float row[3] = {1, 0.5f, -1};
    const int32_t tokens[3] = {0, 1, 2}, *history = tokens;
    const size_t length = 3, prompt_length = 2, label = 17;
    const uint64_t step = 9;
    float q[3];
    csx_regularizer term = {.struct_size = sizeof term, .gradient = square, .history = 2, .flags = CSX_SUM_OVER_TOKENS};
    csx_admission admission = {.struct_size = sizeof admission, .config = "{regularizers: [custom], lambda: 1, threads: 1}",
                               .regularizers = &term, .regularizer_count = 1, .flags = CSX_ADMIT_TRUSTED};
    csx_decoder *decoder;
    OK(csx_decoder_admit(&admission, &decoder, &error));
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 3};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .steps = &step, .histories = &history,
                             .history_lengths = &length, .prompt_lengths = &prompt_length, .row_labels = &label};
    csx_output output = {.struct_size = sizeof output, .destination = q, .overwrite_with = CSX_FORM_PROB};
    OK(csx_batch_run(&input, &settings, &output, &error));
    NEAR(q[0], 0.75);
    NEAR(q[1], 0.25);
    REQUIRE(q[2] == 0);
    csx_decoder_free(decoder);
}

static void admitting_a_request(void) {
    const char *pieces[3] = {"a", "b", "c"}, *host_key = "response_format";
    const size_t lengths[3] = {1, 1, 1};
    const int32_t end = 0, pinned[3] = {1, 1, 0};
    csx_vocabulary vocabulary = {.struct_size = sizeof vocabulary, .pieces = pieces, .piece_lengths = lengths, .count = 3};
    csx_admission admission = {.struct_size = sizeof admission, .config = "chooser: argmax", .dialect = "vllm",
                               .settings = "{\"min_tokens\": 2, \"response_format\": 12345}", .vocab = 3,
                               .vocabulary = &vocabulary, .end_tokens = &end, .end_token_count = 1, .host_keys = &host_key,
                               .host_key_count = 1, .max_work = CSX_DEFAULT_MAX_WORK, .max_text_bytes = 100,
                               .max_history = 64};
    csx_decoder *decoder;
    csx_sampler *sampler;
    char json[64];
    size_t size;
    OK(csx_decoder_admit(&admission, &decoder, &error));
    OK(csx_decoder_host_settings(decoder, json, sizeof json, &size, &error));
    REQUIRE(size == strlen(json) + 1 && strstr(json, "\"response_format\"") && strstr(json, "12345"));
    OK(csx_sampler_new(decoder, 0, &sampler, &error));
    require_draws(sampler, pinned, 3);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);

    admission.config = "threads: 2";
    REQUIRE(csx_decoder_admit(&admission, &decoder, &error) == CSX_INVALID_CONFIG && decoder == NULL);
    admission.config = NULL, admission.max_work = 1;
    REQUIRE(csx_decoder_admit(&admission, &decoder, &error) == CSX_INVALID_CONFIG);
}

static int32_t bans_0_in_one_row(void *banned_row, size_t row, const int32_t *tokens, size_t count, uint8_t *allowed) {
    for (size_t index = 0; index < count; index++) allowed[index] = row != *(size_t *)banned_row || tokens[index] != 0;
    return 0;
}

/* Both sequences would take the whole draft. A grammar stops the first, and an end token the second. */
static void verifying_a_batch(void) {
    const float rows[3][3] = {{2, 1, 0}, {2, 0, 1}, {2, 1, 0}};
    const int32_t drafted[2] = {0, 0}, end = 0;
    size_t banned_row = 1;
    csx_decoder *decoder = decoder_of("chooser: argmax");
    csx_result results[3];
    csx_verdict verdicts[2];
    csx_input target = {.struct_size = sizeof target, .logits = rows, .rows = 3, .vocab = 3};
    csx_draft draft = {.struct_size = sizeof draft, .tokens = drafted, .count = 2};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN};
    csx_verification sequences[2] = {
        {.struct_size = sizeof *sequences, .target = &target, .draft = &draft, .output = &output,
         .test = bans_0_in_one_row, .user_data = &banned_row},
        {.struct_size = sizeof *sequences, .target = &target, .draft = &draft, .end_tokens = &end, .end_token_count = 1}};
    for (int index = 0; index < 2; index++) OK(csx_sampler_new(decoder, 1, &sequences[index].sampler, &error));
    OK(csx_batch_verify(sequences, 2, 1, verdicts, &error));
    REQUIRE(verdicts[0].status == CSX_OK && verdicts[0].accepted == 1 && verdicts[0].token == 2 && !verdicts[0].has_ended);
    NEAR(results[0].log_prob, -0.4076);
    NEAR(results[1].log_prob, -0.3133);
    REQUIRE(verdicts[1].status == CSX_OK && verdicts[1].accepted == 0 && verdicts[1].token == 0 && verdicts[1].has_ended);
    csx_sampler_free(sequences[0].sampler), csx_sampler_free(sequences[1].sampler);
    csx_decoder_free(decoder);
}

static csx_gpu_description description_of(const csx_gpu_plan *plan) {
    csx_gpu_description description = {.struct_size = sizeof description};
    OK(csx_gpu_plan_describe(plan, &description, &error));
    return description;
}

static const csx_gpu_buffer *buffer_of(const csx_gpu_plan *plan, int32_t role) {
    csx_gpu_description description = description_of(plan);
    size_t index = 0;
    while (index < description.buffer_count && description.buffers[index].role != role) index++;
    REQUIRE(index < description.buffer_count);
    return &description.buffers[index];
}

/* No device is opened. A plan's shaders, buffers and dispatches may change, so they need only fit one another. */
static void a_gpu_plan(void) {
    csx_decoder *decoder = decoder_of("best_of_k");
    const csx_decoder *served = decoder;
    csx_gpu_options options = {.struct_size = sizeof options, .rows = 2, .vocab = 1000, .width = 1008, .stride = 1024,
                               .mask_stride = 40, .history = 64, .dtype = CSX_F16,
                               .flags = CSX_GPU_MASKS | CSX_GPU_RAW_LOG_PROB | CSX_GPU_OVERWRITE};
    csx_gpu_plan *plan;
    const void *code;
    size_t size;
    OK(csx_gpu_shader(CSX_GPU_WGSL, &code, &size, &error));
    REQUIRE(strlen(code) == size);
    OK(csx_gpu_plan_new(&served, 1, &options, &plan, &error));
    csx_gpu_description description = description_of(plan);
    REQUIRE(description.rows == 2 && description.result_size >= sizeof(csx_gpu_result) && description.candidates == 0);
    REQUIRE(description.dispatch_count > 0);
    for (size_t index = 0; index < description.dispatch_count; index++) {
        const csx_gpu_dispatch *dispatch = &description.dispatches[index];
        REQUIRE(strstr(code, dispatch->entry_point) && dispatch->groups > 0 && dispatch->workgroup_size > 0);
    }
    const csx_gpu_buffer *logits = buffer_of(plan, CSX_GPU_BUFFER_LOGITS), *results = buffer_of(plan, CSX_GPU_BUFFER_RESULTS);
    REQUIRE(logits->size >= (1024 + 1008) * sizeof(uint16_t) && logits->contents == NULL && logits->binding != results->binding);
    REQUIRE(results->size >= 2 * description.result_size && !results->is_read_only);
    REQUIRE(buffer_of(plan, CSX_GPU_BUFFER_MASKS)->size >= (40 + 32) * sizeof(uint32_t));

    const uint64_t numbers[2] = {1, 2};
    const size_t capacity = buffer_of(plan, CSX_GPU_BUFFER_PARAMETERS)->size;
    void *parameters = malloc(capacity);
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .seeds = numbers, .steps = numbers};
    csx_gpu_step step = {.struct_size = sizeof step, .rows = 2, .settings = &settings, .logits_offset = 8, .mask_offset = 4};
    OK(csx_gpu_plan_write_step(plan, &step, parameters, capacity, &size, &error));
    REQUIRE(size > 0 && size <= capacity);
    free(parameters);
    csx_gpu_plan_free(plan);

    options.flags = CSX_GPU_CANDIDATES, options.candidates = 300;
    OK(csx_gpu_plan_new(&served, 1, &options, &plan, &error));
    description = description_of(plan);
    REQUIRE(description.candidates >= 300);
    REQUIRE(description.result_size >= sizeof(csx_gpu_candidates) + description.candidates * (sizeof(int32_t) + sizeof(float)));
    csx_gpu_plan_free(plan);

    const csx_gpu_result handed_back = {.status = CSX_HANDED_BACK, .token = -1};
    csx_sampler *sampler;
    OK(csx_sampler_new(decoder, 1, &sampler, &error));
    REQUIRE(csx_sampler_accept_gpu(sampler, &handed_back, &error) == CSX_HANDED_BACK && info_of(sampler).length == 0);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static void a_driver_that_does_nothing_fails_the_trial(void) {
    csx_gpu_plan *trial;
    OK(csx_gpu_plan_new_trial(&trial, &error));
    const csx_gpu_buffer *logits = buffer_of(trial, CSX_GPU_BUFFER_LOGITS);
    const size_t size = buffer_of(trial, CSX_GPU_BUFFER_RESULTS)->size;
    void *zeros = calloc(size, 1);
    REQUIRE(csx_gpu_trial_check(logits->contents, logits->size, zeros, size, &error) == CSX_BACKEND_UNAVAILABLE);
    free(zeros);
    csx_gpu_plan_free(trial);
}

int main(void) {
    steady_draws_are_pinned();
    redraws_are_pinned();
    editing_a_sequence();
    a_saved_sampler();
    inputs_and_outputs_for_each_row();
    a_list_with_its_totals();
    a_second_row();
    a_custom_term();
    admitting_a_request();
    verifying_a_batch();
    a_gpu_plan();
    a_driver_that_does_nothing_fails_the_trial();
    puts("The client of release 1.2 passed.");
    return 0;
}
