/* Samplers, custom regularisers and beam search. */

#include "check.h"

static void samplers(void) {
    csx_decoder *decoder = decoder_of("{temperature: 0, presence_penalty: 9}");
    csx_sampler *sampler, *clone;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    csx_decoder_free(decoder);

    const float rows[2][3] = {{3, 2, 1}, {3, 2, 1}};
    const uint32_t only_last = 4, none = 0;
    int32_t token;
    CHECK_OK(csx_sampler_accept(sampler, 0, &error));
    CHECK_REFUSED(csx_sampler_accept(sampler, -1, &error), "accepted token");
    CHECK_OK(csx_sampler_clone(sampler, &clone, &error));
    csx_sampler_reset(sampler);
    CHECK_OK(csx_sampler_sample(clone, rows[0], 3, &only_last, &token, &error));
    CHECK(token == 2);
    CHECK_FAILS(csx_sampler_sample(clone, rows[0], 3, &none, &token, &error), CSX_EMPTY_SUPPORT, "masked");
    CHECK(token == -1);

    const csx_sampler *both[2] = {sampler, clone};
    csx_result results[2];
    csx_input input = {.struct_size = sizeof input, .logits = rows, .rows = 2, .vocab = 3};
    csx_settings settings = {.struct_size = sizeof settings, .samplers = both};
    csx_output output = {
        .struct_size = sizeof output, .results = results, .result_size = sizeof *results, .wanted = CSX_WANT_TOKEN};
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    CHECK(results[0].token == 0 && results[1].token == 1);
    csx_sampler_free(sampler);
    csx_sampler_free(clone);
    csx_sampler_free(NULL);
    csx_sampler_reset(NULL);
}

static void a_sampler_draws_as_csx_sample_does(void) {
    static const float flat[1000];
    const uint64_t seed = 77;
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *sampler;
    int32_t token, expected;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    csx_sampler_set_seed(sampler, seed);
    CHECK_OK(csx_sampler_accept(sampler, 5, &error));
    CHECK_OK(csx_sampler_sample(sampler, flat, 1000, NULL, &token, &error));
    CHECK_OK(csx_sample(decoder, flat, 1, 1000, &seed, 1, &expected, NULL, &error));
    CHECK(token == expected);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

/* KL(q || p), but it gives up on a row that starts with 9. */
static int32_t own_kl(void *released, const csx_iterate *at, float *gradient) {
    CHECK(*(int *)released == 0 && at->struct_size == sizeof *at && at->ids[at->count - 1] == 2);
    for (size_t i = 0; i < at->count; i++) gradient[i] = logf(at->q[i] / at->p[i]) + 1;
    return at->logits[0] == 9 ? 42 : 0;
}

static void count_release(void *released) { ++*(int *)released; }

static void custom_regularizers(void) {
    int released = 0, spare_released = 0;
    csx_regularizer given[2] = {
        {sizeof *given, "spare", own_kl, &spare_released, count_release, 0, 0, 0},
        {sizeof *given, NULL, own_kl, &released, count_release, 0, 0, 0},
    };
    const char *config = "{preset: best_of_k, regularizers: [custom, {type: coverage, weight_mode: topm_l2}]}";
    csx_decoder *own, *built_in = decoder_of("best_of_k");
    CHECK_FAILS(csx_decoder_new_custom(config, given, 1, &own, &error), CSX_INVALID_CONFIG, "\"custom\"");
    CHECK(own == NULL && spare_released == 0);
    CHECK_OK(csx_decoder_new_custom(config, given, 2, &own, &error));
    CHECK(spare_released == 1);

    float rows[2][3] = {{9, 1, 0}, {2, 1, 0}}, expected[3] = {2, 1, 0};
    csx_status statuses[2];
    CHECK_FAILS(csx_solve(own, rows[0], 2, 3, statuses, &error), CSX_REGULARIZER_FAILED, "returned 42");
    CHECK(statuses[0] == CSX_REGULARIZER_FAILED && statuses[1] == CSX_OK && rows[0][0] == 9);
    CHECK_OK(csx_solve(built_in, expected, 1, 3, NULL, &error));
    for (int id = 0; id < 3; id++) CHECK_NEAR(rows[1][id], expected[id]);

    csx_sampler *sampler;
    CHECK_OK(csx_sampler_new(own, 0, &sampler, &error));
    csx_decoder_free(own);
    CHECK(released == 0);
    csx_sampler_free(sampler);
    CHECK(released == 1);
    given[0].gradient = NULL;
    CHECK_REFUSED(csx_decoder_new_custom(config, given, 2, &own, &error), "gradient is NULL");
    csx_decoder_free(built_in);
}

static void beam_search(void) {
    enum { THE, A, CAT, END, VOCAB };
    const float chances[3][VOCAB] = {{.5f, .4f, .05f, .05f}, {.15f, .15f, .4f, .3f}, {.02f, .03f, .9f, .05f}};
    float rows[3][VOCAB];
    for (int i = 0; i < 3 * VOCAB; i++) rows[i / VOCAB][i % VOCAB] = logf(chances[i / VOCAB][i % VOCAB]);
    const int32_t end = END;
    csx_beam_options options = {.struct_size = sizeof options, .width = 2, .max_length = 2, .length_penalty = 1};
    options.end_tokens = &end, options.end_token_count = 1;
    csx_beam *beam;
    CHECK_OK(csx_beam_new(&options, &beam, &error));

    csx_input input = {.struct_size = sizeof input, .logits = rows[0], .rows = 1, .vocab = VOCAB};
    csx_extension next[2];
    size_t live, length;
    CHECK_REFUSED(csx_beam_step(beam, &input, next, 1, &live, &error), "it needs 2");
    CHECK_OK(csx_beam_step(beam, &input, next, 2, &live, &error));
    CHECK(live == 2 && next[0].token == THE && next[1].token == A && next[1].parent == 0);
    CHECK_REFUSED(csx_beam_step(beam, &input, next, 2, &live, &error), "one row for each");
    input.logits = rows[1], input.rows = 2;
    CHECK_OK(csx_beam_step(beam, &input, next, 2, &live, &error));
    CHECK(live == 0 && csx_beam_finished_count(beam) == 2);
    CHECK_REFUSED(csx_beam_step(beam, &input, next, 2, &live, &error), "over");

    int32_t tokens[2];
    double log_prob, score;
    CHECK_OK(csx_beam_finished(beam, 0, tokens, 2, &length, &log_prob, &score, &error));
    CHECK(length == 2 && tokens[0] == A && tokens[1] == CAT);
    CHECK_NEAR(exp(log_prob), 0.36);
    CHECK_NEAR(exp(score), 0.6);
    CHECK_REFUSED(csx_beam_finished(beam, 1, tokens, 1, &length, NULL, NULL, &error), "it needs 2");
    CHECK_REFUSED(csx_beam_finished(beam, 2, NULL, 0, &length, NULL, NULL, &error), "rank");
    csx_beam_free(beam);
    options.width = 0;
    CHECK_REFUSED(csx_beam_new(&options, &beam, &error), "width");
    CHECK(beam == NULL);
}

void test_handles(void) {
    samplers();
    a_sampler_draws_as_csx_sample_does();
    custom_regularizers();
    beam_search();
}
