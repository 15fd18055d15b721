/* A program written against release 1.0, which calls every function. Never edit this folder: each
 * later library must run it as it is. */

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

/* The tokens at steps 0 to 3 for each seed, from a float64 solve and a separate generator. */
static void draws_are_pinned(void) {
    enum { VOCAB = 1000, SEEDS = 3, STEPS = 4 };
    const uint64_t seeds[SEEDS] = {0, 42, UINT64_MAX};
    const struct {
        const char *config;
        int32_t tokens[SEEDS][STEPS];
    } pinned[] = {
        {"{}", {{648, 697, 386, 656}, {346, 948, 474, 64}, {366, 733, 502, 920}}},
        {"{temperature: 0.7, top_p: 0.9}", {{643, 692, 384, 656}, {346, 943, 469, 64}, {361, 733, 497, 920}}},
        {"best_of_k", {{661, 692, 387, 674}, {346, 920, 428, 41}, {351, 720, 433, 866}}},
        {"{preset: best_of_k, solver: exact}", {{674, 692, 387, 692}, {346, 866, 428, 41}, {346, 715, 428, 815}}},
    };
    float row[VOCAB];
    for (int id = 0; id < VOCAB; id++) row[id] = (float)(id * 389 % 997) / 128;
    for (size_t index = 0; index < sizeof pinned / sizeof *pinned; index++) {
        csx_decoder *decoder;
        OK(csx_decoder_new(pinned[index].config, &decoder, &error));
        for (int seed = 0; seed < SEEDS; seed++) {
            for (int step = 0; step < STEPS; step++) {
                int32_t token;
                OK(csx_sample(decoder, row, 1, VOCAB, &seeds[seed], step, &token, NULL, &error));
                REQUIRE(token == pinned[index].tokens[seed][step]);
            }
        }
        csx_decoder_free(decoder);
    }
}

static void the_general_call(const csx_decoder *decoder) {
    uint16_t logits[2][4] = {{0, 0x3f80, 0x4100, 0x4100}, {0x7fc0}}; /* bf16 0, 1, 8, 8; NaN */
    const uint32_t masks[2] = {3, 3};
    const uint64_t zeros[2] = {0};
    csx_result results[2];
    csx_token_prob sparse[2];
    csx_alternative best[2];
    csx_input input = {.struct_size = sizeof input, .logits = logits, .dtype = CSX_BF16, .masks = masks,
                       .rows = 2, .vocab = 3, .width = 4};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .seeds = zeros, .steps = zeros,
                             .backend = CSX_BACKEND_CPU, .threads = CSX_THREADS_ALL};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB | CSX_WANT_METRICS | CSX_WANT_GAP,
                         .sparse = sparse, .sparse_capacity = 1, .alternatives = best, .alternative_capacity = 1,
                         .rank_by = CSX_RANK_BY_RAW_MODEL, .overwrite = logits, .overwrite_with = CSX_FORM_PROB};
    REQUIRE(csx_batch_run(&input, &settings, &output, &error) == CSX_INVALID_LOGITS);
    REQUIRE(results[0].status == CSX_OK && results[1].status == CSX_INVALID_LOGITS && results[1].token == -1);
    REQUIRE(results[0].solver == CSX_SOLVER_CLOSED_FORM && results[0].support_size == 2);
    REQUIRE(results[0].sparse_count == 2 && sparse[0].id == 1 && best[0].id == 2 && logits[0][2] == 0);
    NEAR(sparse[0].prob, 0.8808);
    NEAR(results[0].entropy, 0.3653);
}

static void a_sampler(const csx_decoder *decoder) {
    const float row[2] = {0, 1};
    const uint32_t only_first = 1;
    csx_sampler *sampler, *clone;
    int32_t token;
    OK(csx_sampler_new(decoder, 1, &sampler, &error));
    OK(csx_sampler_accept(sampler, 1, &error));
    OK(csx_sampler_clone(sampler, &clone, &error));
    csx_sampler_free(sampler);
    csx_sampler_reset(clone);
    csx_sampler_set_seed(clone, 2);
    OK(csx_sampler_sample(clone, row, 2, &only_first, &token, &error));
    REQUIRE(token == 0);
    csx_sampler_free(clone);
}

static void a_beam_search(void) {
    const float row[2] = {0, 1};
    csx_beam_options options = {.struct_size = sizeof options, .width = 2, .max_length = 1};
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 2};
    csx_extension extensions[2];
    csx_beam *beam;
    size_t live, length;
    int32_t token;
    double log_prob, score;
    OK(csx_beam_new(&options, &beam, &error));
    OK(csx_beam_step(beam, &input, extensions, 2, &live, &error));
    OK(csx_beam_finished(beam, 0, &token, 1, &length, &log_prob, &score, &error));
    REQUIRE(live == 0 && csx_beam_finished_count(beam) == 2 && length == 1 && token == 1);
    NEAR(score, -0.3133);
    csx_beam_free(beam);
}

static int32_t no_pull(void *calls, const csx_iterate *at, float *gradient) {
    ++*(int *)calls;
    return at->count != 2 || at->logits[1] != 1 || gradient[1] != 0;
}

static void a_custom_regularizer(void) {
    int calls = 0;
    float row[2] = {0, 1};
    csx_regularizer custom = {.struct_size = sizeof custom, .gradient = no_pull, .user_data = &calls};
    csx_decoder *decoder;
    OK(csx_decoder_new_custom("{regularizers: [custom], optimizer: {steps: 2, lr: 0.5}}", &custom, 1, &decoder, &error));
    OK(csx_solve(decoder, row, 1, 2, NULL, &error));
    REQUIRE(calls == 2);
    NEAR(row[1], -0.1269);
    csx_decoder_free(decoder);
}

int main(void) {
    const char *adapter;
    csx_status gpu = csx_gpu_adapter(&adapter, &error);
    REQUIRE(gpu == CSX_OK || gpu == CSX_BACKEND_UNAVAILABLE);
    REQUIRE(atoi(csx_version()) == CSX_VERSION_MAJOR && *csx_simd_level());
    REQUIRE(strcmp(csx_status_name(CSX_OUT_OF_MEMORY), "CSX_OUT_OF_MEMORY") == 0);

    csx_decoder *decoder;
    char json[8192];
    size_t size;
    OK(csx_decoder_new("temperature: 0.5", &decoder, &error));
    OK(csx_decoder_config(decoder, json, sizeof json, &size, &error));
    csx_decoder_free(decoder);
    OK(csx_decoder_new(json, &decoder, &error));
    the_general_call(decoder);
    a_sampler(decoder);
    csx_decoder_free(decoder);
    a_beam_search();
    a_custom_regularizer();
    draws_are_pinned();
    puts("The client of release 1.0 passed.");
    return 0;
}
