/* Draft verification, and masks that are found lazily. */

#include "check.h"

static void a_draft_is_verified_both_ways(void) {
    float rows[3][3] = {{0, -INFINITY, -INFINITY}, {-INFINITY, 0, 0}, {NAN, 0, 0}};
    const float d[2][3] = {{0.5f, 0.5f, 0}, {0.5f, 0.5f, 0}};
    int32_t tokens[2] = {0, 0}, token = 7;
    size_t accepted = 7;
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *sampler;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    csx_input target = {.struct_size = sizeof target, .logits = rows, .rows = 2, .vocab = 3};
    csx_input distributions = {.struct_size = sizeof distributions, .logits = d, .rows = 2, .vocab = 3};
    csx_draft draft = {.struct_size = sizeof draft, .tokens = tokens, .count = 2};
#define VERIFY csx_sampler_verify(sampler, &target, &draft, &accepted, &token, &error)
    CHECK_REFUSED(VERIFY, "needs 3");
    CHECK(accepted == 7 && token == 7);
    target.rows = 3;
    CHECK_OK(VERIFY);
    CHECK(accepted == 1 && token > 0);

    draft.distributions = &distributions;
    CHECK_FAILS(VERIFY, CSX_INVALID_LOGITS, "row 0: the draft's distribution adds up to");
    draft.form = CSX_FORM_PROB;
    for (int round = 0; round < 20; round++) {
        CHECK_OK(VERIFY);
        CHECK(accepted == 1 && token == 2);
    }
    tokens[1] = 1;
    CHECK_FAILS(VERIFY, CSX_INVALID_LOGITS, "row 2: the logit of token 0 is NaN");
    CHECK(accepted == 0 && token == -1);
    tokens[1] = -1;
    CHECK_REFUSED(VERIFY, "token -1");
    draft.form = 2;
    CHECK_REFUSED(VERIFY, "draft.form");

    draft = (csx_draft){.struct_size = sizeof draft}, target.rows = 1;
    CHECK_OK(VERIFY);
    CHECK(accepted == 0 && token == 0);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static int32_t allow_odd(void *tested, const int32_t *tokens, size_t count, uint8_t *allowed) {
    if (!tested) return -5;
    *(size_t *)tested += count;
    for (size_t index = 0; index < count; index++) allowed[index] = tokens[index] % 2 ? 255 : 0;
    return 0;
}

static void only_the_best_tokens_are_tested(void) {
    float row[100];
    for (int id = 0; id < 100; id++) row[id] = (float)-id;
    uint32_t mask[4] = {9, 9, 9, 9};
    size_t tested = 0;
    csx_decoder *decoder = decoder_of("top_k: 10");
    csx_sampler *sampler;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 100};
    CHECK_FAILS(csx_sampler_find_mask(sampler, &input, allow_odd, NULL, mask, &error), CSX_CALLBACK_FAILED, "-5");
    CHECK_REFUSED(csx_sampler_find_mask(sampler, &input, NULL, NULL, mask, &error), "test is NULL");
    CHECK_REFUSED(csx_sampler_find_mask(sampler, &input, allow_odd, &tested, NULL, &error), "mask is NULL");
    CHECK(mask[0] == 9 && mask[3] == 9);
    CHECK_OK(csx_sampler_find_mask(sampler, &input, allow_odd, &tested, mask, &error));
    CHECK(tested == 32 && mask[0] == 0xaaaaaaaa && !(mask[1] | mask[2] | mask[3]));
    input.rows = 0;
    CHECK_REFUSED(csx_sampler_find_mask(sampler, &input, allow_odd, &tested, mask, &error), "one row");
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

void test_drafts(void) {
    a_draft_is_verified_both_ways();
    only_the_best_tokens_are_tested();
}
