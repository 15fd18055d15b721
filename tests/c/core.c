/* Decoders, csx_solve and csx_sample. */

#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static void names(void) {
    char version[32];
    sprintf(version, "%d.%d.%d", CSX_VERSION_MAJOR, CSX_VERSION_MINOR, CSX_VERSION_PATCH);
    CHECK(strcmp(csx_version(), version) == 0);
    CHECK(strcmp(csx_status_name(CSX_EMPTY_SUPPORT), "CSX_EMPTY_SUPPORT") == 0);
    CHECK(strcmp(csx_status_name(-5), "CSX_UNKNOWN") == 0);
    CHECK(strstr("avx512 avx2 neon baseline", csx_simd_level()) != NULL);
}

static void configs(void) {
    csx_decoder *decoder = decoder_of("best_of_k"), *refused = decoder;
    CHECK_FAILS(csx_decoder_new("lamda: 1", &refused, &error), CSX_INVALID_CONFIG, "lambda");
    CHECK(refused == NULL);
    CHECK_FAILS(csx_decoder_new("\xff", &refused, &error), CSX_INVALID_CONFIG, "UTF-8");
    CHECK_REFUSED(csx_decoder_new(NULL, &refused, &error), "config is NULL");
    CHECK(csx_decoder_new("greedy", NULL, NULL) == CSX_INVALID_ARGUMENT);
    csx_decoder_free(NULL);

    char json[2048] = "", again[2048];
    size_t size;
    CHECK_OK(csx_decoder_config(decoder, NULL, 0, &size, &error));
    CHECK_REFUSED(csx_decoder_config(decoder, json, size - 1, &size, &error), "it needs");
    CHECK(json[0] == 0);
    CHECK_OK(csx_decoder_config(decoder, json, size, &size, &error));
    CHECK(strlen(json) + 1 == size && strstr(json, "topm_l2"));
    csx_decoder *reloaded = decoder_of(json);
    CHECK_OK(csx_decoder_config(reloaded, again, sizeof again, &size, &error));
    CHECK(strcmp(json, again) == 0);
    csx_decoder_free(reloaded);
    csx_decoder_free(decoder);
}

static void bad_rows_stay_alone(void) {
    csx_decoder *decoder = decoder_of("top_k: 1");
    const float given[4][2] = {{0, 1}, {-INFINITY, -1e30f}, {2, NAN}, {3, 2}};
    const csx_status expected[4] = {CSX_OK, CSX_EMPTY_SUPPORT, CSX_INVALID_LOGITS, CSX_OK};
    float rows[4][2];
    csx_status statuses[4];
    memcpy(rows, given, sizeof rows);
    CHECK_FAILS(csx_solve(decoder, rows[0], 4, 2, statuses, &error), CSX_EMPTY_SUPPORT, "row 1");
    CHECK(memcmp(statuses, expected, sizeof expected) == 0);
    CHECK(memcmp(rows[1], given[1], 2 * sizeof rows[0]) == 0);
    CHECK(rows[0][0] == -INFINITY && rows[0][1] == 0 && rows[3][0] == 0);

    const uint64_t seeds[4] = {0};
    int32_t tokens[4];
    CHECK(csx_sample(decoder, given[0], 4, 2, seeds, 0, tokens, NULL, NULL) == CSX_EMPTY_SUPPORT);
    CHECK(tokens[0] == 1 && tokens[1] == -1 && tokens[2] == -1 && tokens[3] == 0);
    CHECK_FAILS(csx_sample(decoder, given[2], 1, 2, seeds, 0, tokens, NULL, &error), CSX_INVALID_LOGITS,
                "row 0: the logit of token 1 is NaN");
    csx_decoder_free(decoder);
}

static void bad_arguments_touch_nothing(void) {
    csx_decoder *decoder = decoder_of("{}"), *greedy = decoder_of("greedy");
    float row[3] = {1, 2, 3};
    csx_status status = -9;
    int32_t token = -9;
    CHECK_REFUSED(csx_solve(NULL, row, 1, 3, &status, &error), "decoder is NULL");
    CHECK_REFUSED(csx_solve(decoder, NULL, 1, 3, &status, &error), "logits is NULL");
    CHECK_REFUSED(csx_solve(decoder, row, 1, 0, &status, &error), "vocabulary is 0");
    CHECK_REFUSED(csx_solve(decoder, row, 1, (1 << 24) + 1, &status, &error), "16777216");
    CHECK_REFUSED(csx_solve(decoder, row, SIZE_MAX / 4, 3, &status, &error), "overflows");
    CHECK_REFUSED(csx_sample(decoder, row, 1, 3, NULL, 0, &token, &status, &error), "seeds is NULL");
    CHECK_REFUSED(csx_sample(greedy, row, 1, 3, NULL, 0, NULL, &status, &error), "tokens is NULL");
    CHECK(status == -9 && token == -9 && row[0] == 1);

    CHECK_OK(csx_solve(decoder, NULL, 0, 3, NULL, &error));
    CHECK_OK(csx_sample(decoder, NULL, 0, 3, NULL, 0, NULL, NULL, &error));
    CHECK_OK(csx_sample(greedy, row, 1, 3, NULL, 0, &token, &status, &error));
    CHECK(token == 2 && status == CSX_OK);
    csx_decoder_free(decoder);
    csx_decoder_free(greedy);
}

void test_core(void) {
    names();
    configs();
    bad_rows_stay_alone();
    bad_arguments_touch_nothing();
}
