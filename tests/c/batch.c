/* csx_batch_run. */

#include "check.h"

typedef struct call {
    csx_input input;
    csx_settings settings;
    csx_output output;
} call;

static const uint64_t SEEDS[2] = {4, 5}, STEPS[2] = {6, 7};
static csx_result results[2];

static call call_of(const csx_decoder *decoder, const void *logits, size_t rows, size_t vocab) {
    call made = {
        {.struct_size = sizeof(csx_input), .logits = logits, .rows = rows, .vocab = vocab},
        {.struct_size = sizeof(csx_settings), .decoder = decoder, .seeds = SEEDS, .steps = STEPS},
        {.struct_size = sizeof(csx_output), .results = results, .result_size = sizeof(csx_result)},
    };
    made.output.wanted = CSX_WANT_TOKEN;
    return made;
}

static csx_status run(call given) { return csx_batch_run(&given.input, &given.settings, &given.output, &error); }

static void layout_types_and_masks(const csx_decoder *plain) {
    enum { BF16_NAN = 0x7fc0, BF16_HALF = 0x3f00, BF16_ONE = 0x3f80, F16_ONE = 0x3c00, GAP = 0x1234 };
    uint16_t rows[2][5] = {{0, BF16_NAN, 0, BF16_ONE, GAP}, {0, 0, 0, BF16_NAN, GAP}};
    const uint16_t expected[2][5] = {{BF16_HALF, 0, BF16_HALF, 0, GAP}, {0, BF16_ONE, 0, 0, GAP}};
    const uint32_t masks[2][2] = {{0xfffffffd, 0}, {2, 0}};
    call c = call_of(plain, rows, 2, 3);
    c.input.dtype = CSX_BF16, c.input.width = 4, c.input.stride = 5;
    c.input.masks = masks[0], c.input.mask_stride = 2;
    c.output.overwrite = rows, c.output.overwrite_with = CSX_FORM_PROB;
    CHECK_OK(run(c));
    CHECK(memcmp(rows, expected, sizeof rows) == 0 && results[1].token == 1);

    const uint16_t halves[2] = {0, F16_ONE};
    c = call_of(plain, halves, 1, 2);
    c.input.dtype = CSX_F16, c.output.wanted = CSX_WANT_METRICS;
    CHECK_OK(run(c));
    CHECK_NEAR(results[0].entropy, 0.5822);
    CHECK(results[0].token == -1 && isnan(results[0].log_prob) && isnan(results[0].gap));
}

static void candidates(const csx_decoder *plain) {
    float dense[2][9], listed[2][3] = {{1, 0.5f, 0}, {0, 2, NAN}};
    const int32_t ids[2][3] = {{8, 2, 5}, {7, 1, -1}};
    const size_t counts[2] = {3, 2};
    for (int row = 0; row < 2; row++) {
        for (int id = 0; id < 9; id++) dense[row][id] = -INFINITY;
        for (size_t i = 0; i < counts[row]; i++) dense[row][ids[row][i]] = listed[row][i];
    }
    call c = call_of(plain, listed, 2, 9);
    c.input.width = 3, c.input.candidate_ids = ids[0], c.input.candidate_counts = counts;
    c.output.overwrite = listed;
    CHECK_OK(run(c));
    for (int row = 0; row < 2; row++) {
        int32_t token;
        CHECK_OK(csx_sample(plain, dense[row], 1, 9, &SEEDS[row], STEPS[row], &token, NULL, &error));
        CHECK(results[row].token == token);
    }
    CHECK_NEAR(listed[1][1], -0.1269);
    CHECK(isnan(listed[1][2]));
}

static void every_output_with_a_decoder_and_history_for_each_row(void) {
    csx_decoder *sharp = decoder_of("{temperature: 0.5, chooser: argmax}");
    csx_decoder *wary = decoder_of("{preset: best_of_k, presence_penalty: 50}");
    const csx_decoder *decoders[2] = {sharp, wary};
    const float rows[2][2] = {{0, 1}, {0, 1}};
    const int32_t seen = 1, *histories[2] = {NULL, &seen};
    const size_t lengths[2] = {0, 1};
    csx_token_prob sparse[2];
    csx_alternative best[2][3];

    call c = call_of(NULL, rows, 2, 2);
    c.settings.decoders = decoders, c.settings.histories = histories, c.settings.history_lengths = lengths;
    c.settings.backend = CSX_BACKEND_CPU, c.settings.threads = CSX_THREADS_ALL;
    c.output.wanted |= CSX_WANT_RAW_LOG_PROB | CSX_WANT_METRICS | CSX_WANT_GAP;
    c.output.sparse = sparse, c.output.sparse_capacity = 1;
    c.output.alternatives = best[0], c.output.alternative_capacity = 3, c.output.rank_by = CSX_RANK_BY_RAW_MODEL;
    CHECK_OK(run(c));
    CHECK(results[0].token == 1 && results[1].token == 0);
    CHECK_NEAR(results[0].log_prob, -0.1269);
    CHECK_NEAR(results[0].raw_log_prob, -0.3133);
    CHECK(results[0].sparse_count == 2 && sparse[0].id == 1 && sparse[1].id == 0);
    CHECK_NEAR(sparse[0].prob, 0.8808);
    CHECK(results[1].alternative_count == 2 && best[1][0].id == 1 && best[1][0].log_prob < -40);
    CHECK_NEAR(best[1][1].raw_log_prob, -1.3133);
    CHECK(results[0].solver == CSX_SOLVER_CLOSED_FORM && results[0].gap == 0 && results[0].support_size == 2);
    CHECK(results[1].solver == CSX_SOLVER_MIRROR_ASCENT && results[1].iterations == 10);
    CHECK(results[1].backend == CSX_BACKEND_CPU && results[1].status == CSX_OK);
    CHECK_NEAR(results[0].kl_q_p, 0.0671);
    CHECK_NEAR(results[0].js_q_p, 0.0183);
    CHECK_NEAR(results[0].unique_token_coverage, 0.1168);
    CHECK_NEAR(results[0].topm_coverage, 0.9344);
    CHECK_NEAR(results[0].diversity_gap, 0.8688);
    CHECK_NEAR(results[0].effective_choices, 1.4410);
    csx_decoder_free(sharp);
    csx_decoder_free(wary);
}

static void older_and_newer_callers(const csx_decoder *plain) {
    const float rows[2][2] = {{-INFINITY, 0}, {NAN, 0}};
    call c = call_of(plain, rows, 2, 2);
    c.input.struct_size = offsetof(csx_input, width), c.input.dtype = 99;
    int32_t short_results[5] = {9, 9, 9, 9, 9};
    c.output.results = (csx_result *)short_results, c.output.result_size = 2 * sizeof(int32_t);
    CHECK_FAILS(run(c), CSX_INVALID_LOGITS, "row 1");
    CHECK(memcmp(short_results, (int32_t[]){CSX_OK, 1, CSX_INVALID_LOGITS, -1, 9}, sizeof short_results) == 0);

    c = call_of(plain, rows, 1, 2);
    struct { csx_input known; size_t future; } input = {c.input, 0};
    struct { csx_result known; int32_t future; } result = {results[0], 9};
    input.known.struct_size = sizeof input;
    c.output.results = &result.known, c.output.result_size = sizeof result;
    CHECK_OK(csx_batch_run(&input.known, &c.settings, &c.output, &error));
    CHECK(result.known.token == 1 && result.future == 0);
    input.future = 1;
    CHECK_REFUSED(csx_batch_run(&input.known, &c.settings, &c.output, &error), "does not have");
}

static void bad_arguments_touch_nothing(const csx_decoder *plain) {
    float rows[2][2] = {{1, 2}, {3, 4}};
    const csx_decoder *with_a_hole[2] = {plain, NULL};
    const int32_t *no_histories[2] = {NULL, NULL}, ids[4] = {0};
    const size_t sizes[2] = {0, 3};
    const uint32_t mask = 0;
    call good = call_of(plain, rows, 2, 2), c;
    good.output.overwrite = rows;
    results[0].status = -9;
#define REFUSED_WITH(change, cause) (c = good, change, CHECK_REFUSED(run(c), cause))
    REFUSED_WITH(c.input.struct_size = 0, "input needs its size");
    REFUSED_WITH(c.input.dtype = 3, "dtype");
    REFUSED_WITH(c.input.reserved = 1, "reserved");
    REFUSED_WITH(c.input.width = 1, "a row has length 1");
    REFUSED_WITH(c.input.stride = 1, "stride");
    REFUSED_WITH(c.input.stride = SIZE_MAX, "overflows");
    REFUSED_WITH(c.input.logits = c.output.overwrite = (char *)rows + 1, "aligned");
    REFUSED_WITH(c.input.candidate_counts = sizes, "needs candidate_ids");
    REFUSED_WITH((c.input.candidate_counts = sizes, c.input.candidate_ids = ids), "it needs 3");
    REFUSED_WITH((c.input.masks = &mask, c.input.vocab = 33, c.input.mask_stride = 1), "masks");
    REFUSED_WITH(c.settings.decoder = NULL, "exactly one");
    REFUSED_WITH(c.settings.decoders = with_a_hole, "exactly one");
    REFUSED_WITH((c.settings.decoder = NULL, c.settings.decoders = with_a_hole), "NULL");
    REFUSED_WITH(c.settings.steps = NULL, "steps");
    REFUSED_WITH((c.settings.histories = no_histories, c.settings.history_lengths = sizes), "histories");
    REFUSED_WITH(c.settings.backend = 4, "backend");
    REFUSED_WITH(c.settings.threads = -2, "threads");
    REFUSED_WITH(c.output.overwrite = rows[1], "same pointer");
    REFUSED_WITH(c.output.overwrite_with = 2, "overwrite_with");
    REFUSED_WITH(c.output.wanted = 1u << 30, "unknown flag");
    REFUSED_WITH(c.output.wanted = CSX_WANT_RAW_LOG_PROB, "needs CSX_WANT_TOKEN");
    REFUSED_WITH(c.output.rank_by = 2, "rank_by");
    REFUSED_WITH(c.output.results = NULL, "results is NULL");
    REFUSED_WITH(c.output.result_size = 0, "results needs its size");
    REFUSED_WITH(c.output.sparse_capacity = 1, "sparse is NULL");
    CHECK_REFUSED(csx_batch_run(&good.input, NULL, &good.output, &error), "settings is NULL");
    CHECK(results[0].status == -9 && rows[0][0] == 1);
    CHECK_OK(run(call_of(NULL, NULL, 0, 2)));
}

void test_batch(void) {
    csx_decoder *plain = decoder_of("{}");
    layout_types_and_masks(plain);
    candidates(plain);
    every_output_with_a_decoder_and_history_for_each_row();
    older_and_newer_callers(plain);
    bad_arguments_touch_nothing(plain);
    csx_decoder_free(plain);
}
