/* Spread draws, a sampler's state, and what a decoder says about itself. */

#include "check.h"

static void a_group_of_four_draws_0_0_1_2(void) {
    enum { K = 4 };
    const float row[3] = {logf(0.5f), logf(0.25f), logf(0.25f)};
    float rows[K][3];
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *group[K], *alone;
    csx_result results[K];
    int32_t token, seen[3] = {0};
    for (size_t index = 0; index < K; index++) {
        CHECK_OK(csx_sampler_new_spread(decoder, 5, index, K, &group[index], &error));
        memcpy(rows[index], row, sizeof row);
    }
    csx_input input = {.struct_size = sizeof input, .logits = rows, .rows = K, .vocab = 3};
    csx_settings settings = {.struct_size = sizeof settings, .advancing_samplers = group};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results};
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "CSX_WANT_TOKEN");
    output.wanted = CSX_WANT_TOKEN;
    csx_sampler *twice[K] = {group[0], group[1], group[2], group[1]};
    settings.advancing_samplers = twice;
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "twice");
    settings.advancing_samplers = group;
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    for (size_t index = 0; index < K; index++) seen[results[index].token]++;
    CHECK(seen[0] == 2 && seen[1] == 1 && seen[2] == 1);

    const uint32_t none = 0;
    CHECK_OK(csx_sampler_new_spread(decoder, 5, 2, K, &alone, &error));
    for (int step = 0; step < 9; step++) {
        CHECK_FAILS(csx_sampler_next(alone, row, 3, &none, &token, &error), CSX_EMPTY_SUPPORT, "masked");
        CHECK(token == -1);
        CHECK_OK(csx_sampler_next(alone, row, 3, NULL, &token, &error));
        CHECK(token == results[2].token);
        CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    }
    csx_sampler_free(alone);
    CHECK_REFUSED(csx_sampler_new_spread(decoder, 5, K, K, &alone, &error), "index");
    CHECK(alone == NULL);
    for (size_t index = 0; index < K; index++) csx_sampler_free(group[index]);
    csx_decoder_free(decoder);
}

static void state_is_saved_and_never_dropped(void) {
    const float row[4] = {2, 1, 0.5f, 0};
    const int32_t prompt[3] = {1, 2, -100};
    const uint64_t seed = 1;
    csx_decoder *decoder = decoder_of("mirostat: {tau: 1, eta: 1}");
    csx_sampler *sampler, *loaded;
    unsigned char saved[1024];
    size_t size, before;
    int32_t token, again;
    CHECK_REFUSED(csx_sample(decoder, row, 1, 4, &seed, 0, &token, NULL, &error), "mirostat");
    CHECK_OK(csx_sampler_new(decoder, seed, &sampler, &error));
    CHECK_OK(csx_sampler_save(sampler, NULL, 0, &before, &error));
    CHECK_REFUSED(csx_sampler_extend(sampler, prompt, 3, CSX_ROLE_PROMPT, &error), "accepted token");
    CHECK_REFUSED(csx_sampler_extend(sampler, prompt, 2, 2, &error), "role");
    CHECK_OK(csx_sampler_extend(sampler, prompt, 2, CSX_ROLE_PROMPT, &error));
    CHECK_OK(csx_sampler_next(sampler, row, 4, NULL, &token, &error));
    CHECK_REFUSED(csx_sampler_save(sampler, saved, before, &size, &error), "buffer");
    CHECK_OK(csx_sampler_save(sampler, saved, sizeof saved, &size, &error));
    CHECK(size >= before + 3 * sizeof token);
    CHECK_REFUSED(csx_sampler_load(decoder, saved, size - 1, &loaded, &error), "damaged");
    CHECK_OK(csx_sampler_load(decoder, saved, size, &loaded, &error));
    for (int step = 0; step < 20; step++) {
        CHECK_OK(csx_sampler_next(sampler, row, 4, NULL, &token, &error));
        CHECK_OK(csx_sampler_sample(loaded, row, 4, NULL, &again, &error));
        CHECK_OK(csx_sampler_accept(loaded, token, &error));
    }
    csx_sampler_free(sampler);
    csx_sampler_free(loaded);
    csx_decoder_free(decoder);
}

static void a_decoder_that_reads_the_history_needs_one(void) {
    csx_decoder *decoder = decoder_of("{temperature: 0, frequency_penalty: 1}");
    float row[2] = {0, 1};
    int32_t token;
    csx_status status;
    CHECK_REFUSED(csx_solve(decoder, row, 1, 2, &status, &error), "frequency_penalty reads the tokens so far");
    CHECK(status == CSX_INVALID_ARGUMENT && row[0] == 0 && row[1] == 1);
    CHECK_REFUSED(csx_sample(decoder, row, 1, 2, NULL, 0, &token, NULL, &error), "use a sampler");
    CHECK(token == -1);

    const int32_t *empty = NULL;
    const size_t length = 0;
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 2};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .overwrite = row};
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "give a history");
    settings.histories = &empty, settings.history_lengths = &length;
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    CHECK(row[1] == 0);
    csx_decoder_free(decoder);
}

static void given_tokens_prompt_lengths_and_a_destination(void) {
    csx_decoder *decoder = decoder_of("{presence_penalty: 1.5, penalties_skip_prompt: [presence]}");
    float rows[2][2] = {{0, 0}, {1.5f, 0}}, q[2][3] = {{7, 7, 7}, {7, 7, 7}};
    const int32_t history = 0, *histories[2] = {&history, &history}, given[2] = {1, 0};
    const size_t lengths[2] = {1, 1}, prompt_lengths[2] = {1, 0};
    csx_result results[2];
    csx_input input = {.struct_size = sizeof input, .logits = rows, .rows = 2, .vocab = 2};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .histories = histories,
                             .history_lengths = lengths, .given_tokens = given};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN, .overwrite_with = CSX_FORM_PROB,
                         .destination = q, .destination_stride = 3};
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "penalties_skip_prompt");
    CHECK(q[0][0] == 7);
    settings.prompt_lengths = prompt_lengths;
    CHECK_OK(csx_batch_run(&input, &settings, &output, &error));
    for (int row = 0; row < 2; row++) {
        CHECK(results[row].token == given[row] && q[row][2] == 7);
        CHECK_NEAR(results[row].log_prob, log(0.5));
        CHECK_NEAR(q[row][0], 0.5);
    }
    CHECK(rows[1][0] == 1.5f);
    output.destination = rows[1];
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "overlaps");
    output.destination = q, output.overwrite = rows;
    CHECK_REFUSED(csx_batch_run(&input, &settings, &output, &error), "only one");
    csx_decoder_free(decoder);
}

static void needs_for_older_and_newer_callers(void) {
    csx_decoder *decoder = decoder_of("{top_k: 5, dry: {window: -1}, adaptive_p: 0.3, logit_bias: {8: 1, 2: 1}}");
    struct { csx_needs known; size_t future; } newer = {{.struct_size = sizeof newer}, 9};
    CHECK_OK(csx_decoder_needs(decoder, 100, &newer.known, &error));
    CHECK(newer.known.history == SIZE_MAX && newer.known.best_tokens == 5 && newer.future == 0);
    CHECK(newer.known.flags == (CSX_NEEDS_SEED | CSX_NEEDS_SAMPLER) && newer.known.backend == CSX_BACKEND_AUTO);
    csx_needs older = {.struct_size = offsetof(csx_needs, best_tokens), .best_tokens = 77};
    CHECK_OK(csx_decoder_needs(decoder, 100, &older, &error));
    CHECK(older.history == SIZE_MAX && older.best_tokens == 77);
    CHECK_REFUSED(csx_decoder_needs(decoder, 0, &older, &error), "vocabulary");

    int32_t named[2];
    size_t count;
    CHECK_REFUSED(csx_decoder_named_tokens(decoder, named, 1, &count, &error), "buffer");
    CHECK_OK(csx_decoder_named_tokens(decoder, named, 2, &count, &error));
    CHECK(count == 2 && named[0] == 2 && named[1] == 8);
    csx_decoder_free(decoder);
}

static void a_stochastic_search_and_its_copy(void) {
    static const float flat[1000];
    const uint64_t seed = 3;
    csx_beam_options options = {.struct_size = sizeof options, .width = 2, .max_length = 9, .seed = &seed};
    csx_input input = {.struct_size = sizeof input, .logits = flat, .rows = 1, .vocab = 1000};
    csx_beam *beam, *copy;
    csx_extension own[2], copied[2];
    size_t live;
    CHECK_OK(csx_beam_new(&options, &beam, &error));
    CHECK_OK(csx_beam_clone(beam, &copy, &error));
    CHECK_OK(csx_beam_step(beam, &input, own, 2, &live, &error));
    csx_beam_free(beam);
    CHECK_OK(csx_beam_step(copy, &input, copied, 2, &live, &error));
    /* An ordinary search would take tokens 0 and 1. */
    CHECK(live == 2 && own[0].token > 1 && own[0].token != own[1].token && !memcmp(own, copied, sizeof own));
    csx_beam_free(copy);
}

void test_sequences(void) {
    a_group_of_four_draws_0_0_1_2();
    state_is_saved_and_never_dropped();
    a_decoder_that_reads_the_history_needs_one();
    given_tokens_prompt_lengths_and_a_destination();
    needs_for_older_and_newer_callers();
    a_stochastic_search_and_its_copy();
}
