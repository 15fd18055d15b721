/* A program written against release 1.1, which calls every function and sets every field that it added.
 * Never edit this folder: each later library must run it as it is. */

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

static csx_decoder *decoder_of(const char *config) {
    csx_decoder *decoder;
    OK(csx_decoder_new(config, &decoder, &error));
    return decoder;
}

static void imported_settings(void) {
    const float row[2] = {0, 0};
    const int32_t tokens[2] = {0, 1}, *history = tokens, given = 1;
    const size_t length = 2, prompt_length = 1;
    const uint64_t zero = 0;
    float q[3];
    csx_decoder *decoder;
    csx_result result;
    OK(csx_decoder_import("vllm", "{\"presence_penalty\": 1.5}", "threads: 1", &decoder, &error));
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 2};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .seeds = &zero, .steps = &zero,
                             .histories = &history, .history_lengths = &length, .prompt_lengths = &prompt_length,
                             .given_tokens = &given};
    csx_output output = {.struct_size = sizeof output, .results = &result, .result_size = sizeof result,
                         .wanted = CSX_WANT_TOKEN, .destination = q, .destination_stride = 3,
                         .overwrite_with = CSX_FORM_PROB};
    OK(csx_batch_run(&input, &settings, &output, &error));
    REQUIRE(result.token == 1);
    NEAR(result.log_prob, -1.7014);
    NEAR(q[0], 0.8176);

    csx_needs needs = {.struct_size = sizeof needs};
    OK(csx_decoder_needs(decoder, 100, &needs, &error));
    REQUIRE(needs.flags & CSX_NEEDS_SEED && needs.flags & CSX_NEEDS_PROMPT_LENGTH);
    REQUIRE(!(needs.flags & (CSX_NEEDS_CHOICE | CSX_NEEDS_SAMPLER)));
    REQUIRE(needs.history == SIZE_MAX && needs.best_tokens == 100 && needs.best_tokens_for_metrics == 100);
    REQUIRE(needs.work >= 100 && needs.backend == CSX_BACKEND_AUTO && needs.threads == 1);
    csx_decoder_free(decoder);
}

static int32_t always_fails(void *calls, const char *text, size_t length, int32_t *tokens, size_t capacity) {
    (void)text, (void)length, (void)tokens, (void)capacity;
    ++*(int *)calls;
    return -1;
}

static void a_vocabulary(void) {
    const char *pieces[3] = {"a<", ">", "x<>"}, *breaker = "<>";
    const size_t lengths[3] = {2, 1, 3};
    csx_vocabulary vocabulary = {.struct_size = sizeof vocabulary, .pieces = pieces, .piece_lengths = lengths, .count = 3};
    char json[64];
    size_t size;
    OK(csx_dry_breakers(&breaker, 1, &vocabulary, json, sizeof json, &size, &error));
    REQUIRE(strcmp(json, "[[0,1],[2]]") == 0);

    const char *settings = "{\"dry_multiplier\": 0.8, \"dry_sequence_breakers\": [\"<>\"], \"logit_bias\": [[2, 1]]}";
    csx_decoder *decoder;
    int32_t named;
    OK(csx_decoder_import_with_vocabulary("llama.cpp", settings, NULL, &vocabulary, &decoder, &error));
    OK(csx_decoder_named_tokens(decoder, &named, 1, &size, &error));
    REQUIRE(size == 1 && named == 2);
    csx_decoder_free(decoder);

    int calls = 0;
    vocabulary.tokenize = always_fails, vocabulary.user_data = &calls;
    REQUIRE(csx_dry_breakers(&breaker, 1, &vocabulary, json, sizeof json, &size, &error) == CSX_CALLBACK_FAILED);
    REQUIRE(calls == 1);
}

/* The probabilities .5, .25 and .25. */
static const float HALF_AND_QUARTERS[3] = {0.69314718f, 0, 0};

/* The tokens are from exact arithmetic and a separate generator. */
static void spread_draws_are_pinned(void) {
    enum { MEMBERS = 4, STEPS = 6 };
    const int32_t pinned[MEMBERS][STEPS] = {
        {1, 0, 2, 2, 0, 2}, {0, 0, 0, 0, 1, 0}, {2, 0, 0, 0, 0, 2}, {0, 2, 2, 0, 0, 0}};
    csx_decoder *decoder = decoder_of("{}");
    for (size_t index = 0; index < MEMBERS; index++) {
        csx_sampler *member;
        OK(csx_sampler_new_spread(decoder, 42, index, MEMBERS, &member, &error));
        for (int step = 0; step < STEPS; step++) {
            int32_t token;
            OK(csx_sampler_next(member, HALF_AND_QUARTERS, 3, NULL, &token, &error));
            REQUIRE(token == pinned[index][step]);
        }
        csx_sampler_free(member);
    }
    csx_decoder_free(decoder);
}

/* A sampler that this release saved goes on as one that was never saved. */
static void a_saved_sampler(void) {
    static const unsigned char saved[] = {
        99, 115, 120, 115, 101, 113, 1, 0, 7, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0,
        255, 255, 255, 255, 255, 255, 255, 255, 64, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 228, 247, 225, 111,
        6, 61, 217, 63, 6, 131, 10, 113, 211, 170, 232, 63, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 22, 194,
        66, 111, 117, 209, 7, 64, 1, 0, 0, 0, 0, 0, 36, 64, 64, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 228,
        247, 225, 111, 6, 61, 217, 63, 6, 131, 10, 113, 211, 170, 232, 63, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0,
        0, 0, 22, 194, 66, 111, 117, 209, 7, 64, 1, 0, 0, 0, 0, 0, 36, 64, 2, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0};
    const int32_t prompt = 2, forced = 1;
    csx_decoder *decoder = decoder_of("{presence_penalty: 0.5, penalties_skip_prompt: [presence], adaptive_p: {target: 0.3}}");
    csx_sampler *samplers[2];
    int32_t token;
    size_t size;
    OK(csx_sampler_new_spread(decoder, 7, 5, 64, &samplers[0], &error));
    OK(csx_sampler_extend(samplers[0], &prompt, 1, CSX_ROLE_PROMPT, &error));
    OK(csx_sampler_extend(samplers[0], &forced, 1, CSX_ROLE_OUTPUT, &error));
    OK(csx_sampler_next(samplers[0], HALF_AND_QUARTERS, 3, NULL, &token, &error));
    OK(csx_sampler_save(samplers[0], NULL, 0, &size, &error));
    REQUIRE(size > 0);
    OK(csx_sampler_load(decoder, saved, sizeof saved, &samplers[1], &error));

    const float rows[2][3] = {{1, 0, 0.5f}, {1, 0, 0.5f}};
    csx_result results[2];
    csx_input input = {.struct_size = sizeof input, .logits = rows, .rows = 2, .vocab = 3};
    csx_settings settings = {.struct_size = sizeof settings, .advancing_samplers = samplers};
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results,
                         .wanted = CSX_WANT_TOKEN};
    for (int step = 0; step < 10; step++) {
        OK(csx_batch_run(&input, &settings, &output, &error));
        REQUIRE(results[0].token == results[1].token);
        NEAR(results[0].log_prob, results[1].log_prob);
    }
    csx_sampler_free(samplers[0]), csx_sampler_free(samplers[1]);
    csx_decoder_free(decoder);
}

static int32_t allows_odd(void *calls, const int32_t *tokens, size_t count, uint8_t *allowed) {
    ++*(int *)calls;
    for (size_t index = 0; index < count; index++) allowed[index] = (uint8_t)(tokens[index] % 2);
    return 0;
}

static void a_draft_and_a_grammar(void) {
    const float only_0_1_2[3][3] = {{0, -INFINITY, -INFINITY}, {-INFINITY, 0, -INFINITY}, {-INFINITY, -INFINITY, 0}};
    const float drafted_from[2][3] = {{0.5f, 0.5f, 0}, {0, 0.5f, 0.5f}};
    const int32_t tokens[2] = {0, 2};
    csx_input target = {.struct_size = sizeof target, .logits = only_0_1_2, .rows = 3, .vocab = 3};
    csx_input distributions = {.struct_size = sizeof distributions, .logits = drafted_from, .rows = 2, .vocab = 3};
    csx_draft draft = {.struct_size = sizeof draft, .tokens = tokens, .count = 2, .form = CSX_FORM_PROB};
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *sampler;
    OK(csx_sampler_new(decoder, 1, &sampler, &error));
    for (int by_rejection = 0; by_rejection < 2; by_rejection++) {
        size_t accepted;
        int32_t token;
        draft.distributions = by_rejection ? &distributions : NULL;
        OK(csx_sampler_verify(sampler, &target, &draft, &accepted, &token, &error));
        REQUIRE(accepted == 1 && token == 1);
    }

    const float logits[4] = {3, 2, 1, 0};
    csx_input row = {.struct_size = sizeof row, .logits = logits, .rows = 1, .vocab = 4};
    uint32_t mask;
    int calls = 0;
    OK(csx_sampler_find_mask(sampler, &row, allows_odd, &calls, &mask, &error));
    REQUIRE(mask == 0xa && calls > 0);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static void distinct_samples(void) {
    const uint64_t seed = 3;
    csx_beam_options options = {.struct_size = sizeof options, .width = 3, .max_length = 1, .seed = &seed};
    csx_input input = {.struct_size = sizeof input, .logits = HALF_AND_QUARTERS, .rows = 1, .vocab = 3};
    csx_extension extensions[3];
    csx_beam *beam, *clone;
    size_t live, length;
    const int32_t pinned[3] = {2, 0, 1};
    OK(csx_beam_new(&options, &beam, &error));
    OK(csx_beam_clone(beam, &clone, &error));
    csx_beam_free(beam);
    OK(csx_beam_step(clone, &input, extensions, 3, &live, &error));
    for (size_t rank = 0; rank < 3; rank++) {
        int32_t token;
        double log_prob, score;
        OK(csx_beam_finished(clone, rank, &token, 1, &length, &log_prob, &score, &error));
        REQUIRE(token == pinned[rank]);
        NEAR(log_prob, token == 0 ? -0.6931 : -1.3863);
    }
    csx_beam_free(clone);
}

static void a_snapshot(void) {
    const float ln_q[3] = {-1.3862944f, -0.6931472f, -1.3862944f};
    const int32_t ids[3] = {4, 9, 6};
    char text[128];
    size_t size;
    OK(csx_snapshot_render(ln_q, ids, 3, 2, 2, text, sizeof text, &size, &error));
    REQUIRE(strcmp(text, "9: 0.50\n4: 0.25\nrest: 0.25\n") == 0);
    OK(csx_snapshot_compare(ln_q, ids, 3, text, 0, &error));
    REQUIRE(csx_snapshot_compare(ln_q, NULL, 3, text, 0.01, &error) == CSX_SNAPSHOT_DIFFERS);
}

int main(void) {
    imported_settings();
    a_vocabulary();
    spread_draws_are_pinned();
    a_saved_sampler();
    a_draft_and_a_grammar();
    distinct_samples();
    a_snapshot();
    puts("The client of release 1.1 passed.");
    return 0;
}
