/* Requests from strangers. */

#include "check.h"

static csx_admission terms(const char *config) {
    csx_admission made;
    memset(&made, 0, sizeof made);
    made.struct_size = sizeof made, made.config = config, made.vocab = 3;
    return made;
}

static void a_request_gives_a_decoder_and_the_hosts_keys(void) {
    const char *keys[] = {"response_format"};
    const int32_t ends[] = {0};
    const float row[3] = {9, 8, 1};
    csx_admission request = terms("greedy");
    csx_decoder *decoder;
    csx_sampler *sampler;
    int32_t token;
    char json[32];
    size_t size;
    request.dialect = "vllm";
    request.settings = "{\"min_tokens\": 1, \"allowed_token_ids\": [0, 2], \"response_format\": [1]}";
    request.end_tokens = ends, request.end_token_count = 1;
    CHECK_FAILS(csx_decoder_admit(&request, &decoder, &error), CSX_INVALID_CONFIG, "response_format");
    CHECK(decoder == NULL);
    request.host_keys = keys, request.host_key_count = 1;
    CHECK_OK(csx_decoder_admit(&request, &decoder, &error));
    CHECK_OK(csx_decoder_host_settings(decoder, NULL, 0, &size, &error));
    CHECK_REFUSED(csx_decoder_host_settings(decoder, json, size - 1, &size, &error), "buffer");
    CHECK_OK(csx_decoder_host_settings(decoder, json, size, &size, &error));
    CHECK(strcmp(json, "{\"response_format\":[1]}") == 0 && size == strlen(json) + 1);

    CHECK_OK(csx_sampler_new(decoder, 0, &sampler, &error));
    CHECK_OK(csx_sampler_next(sampler, row, 3, NULL, &token, &error));
    CHECK(token == 2);
    CHECK_OK(csx_sampler_next(sampler, row, 3, NULL, &token, &error));
    CHECK(token == 0);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static void each_term_is_read(void) {
    const char *pieces[] = {"a", "\n"};
    const size_t lengths[] = {1, 1};
    csx_vocabulary words = {sizeof words, NULL, NULL, 2, NULL, NULL};
    csx_admission request = terms("backend: gpu");
    csx_decoder *decoder;
    CHECK_FAILS(csx_decoder_admit(&request, &decoder, &error), CSX_INVALID_CONFIG, "cannot set `backend`");
    request.flags = CSX_ADMIT_TRUSTED;
    CHECK_OK(csx_decoder_admit(&request, &decoder, &error));
    csx_decoder_free(decoder);

    request = terms("{dry: {window: -1}, logit_bias: {2: 1}}");
    request.max_work = 100000;
    CHECK_FAILS(csx_decoder_admit(&request, &decoder, &error), CSX_INVALID_CONFIG, "allows 100000");
    request.max_history = 16;
    CHECK_OK(csx_decoder_admit(&request, &decoder, &error));
    csx_decoder_free(decoder);
    words.pieces = pieces, words.piece_lengths = lengths;
    request.vocab = 0, request.vocabulary = &words;
    CHECK_FAILS(csx_decoder_admit(&request, &decoder, &error), CSX_INVALID_CONFIG, "vocabulary of 2");
    request.max_text_bytes = 8;
    CHECK_FAILS(csx_decoder_admit(&request, &decoder, &error), CSX_INVALID_CONFIG, "is 8");
}

static int32_t flat(void *user_data, const csx_iterate *at, float *gradient) {
    (void)user_data, (void)at, (void)gradient;
    return 0;
}

static void count_release(void *user_data) { ++*(int *)user_data; }

static void each_success_releases_a_regularizer_once(void) {
    int released = 0;
    csx_regularizer own;
    csx_admission request = terms("{regularizers: [kl, custom], threads: 1}");
    csx_decoder *naming, *other;
    memset(&own, 0, sizeof own);
    own.struct_size = sizeof own, own.gradient = flat, own.user_data = &released, own.release = count_release;
    request.regularizers = &own, request.regularizer_count = 1;
    CHECK_FAILS(csx_decoder_admit(&request, &naming, &error), CSX_INVALID_CONFIG, "threads");
    request.config = "regularizers: [kl, custom]";
    CHECK_OK(csx_decoder_admit(&request, &naming, &error));
    CHECK(released == 0);
    request.config = "greedy";
    CHECK_OK(csx_decoder_admit(&request, &other, &error));
    CHECK(released == 1);
    csx_decoder_free(other);
    csx_decoder_free(naming);
    CHECK(released == 2);
}

static void bad_arguments_are_refused(void) {
    const char *no_key[] = {NULL}, *latin_1[] = {"cl\xe9"};
    const int32_t negative[] = {-1};
    csx_admission request;
    csx_decoder *decoder;
#define REFUSED_WITH(change, cause) \
    (request = terms("{}"), change, CHECK_REFUSED(csx_decoder_admit(&request, &decoder, &error), cause))
    REFUSED_WITH(request.struct_size = 0, "size");
    REFUSED_WITH(request.config = NULL, "admission.config");
    REFUSED_WITH(request.dialect = "vllm", "admission.settings");
    REFUSED_WITH(request.settings = "{}", "admission.dialect");
    REFUSED_WITH(request.vocab = 0, "vocabulary");
    REFUSED_WITH(request.flags = 2, "flag");
    REFUSED_WITH(request.reserved = 1, "reserved");
    REFUSED_WITH(request.regularizer_count = 1, "regularizers");
    REFUSED_WITH(request.end_token_count = 1, "admission.end_tokens");
    REFUSED_WITH((request.end_tokens = negative, request.end_token_count = 1), "token -1");
    REFUSED_WITH((request.end_tokens = negative, request.end_token_count = 4097), "4096");
    REFUSED_WITH((request.host_keys = no_key, request.host_key_count = 1), "a host key");
    REFUSED_WITH((request.host_keys = latin_1, request.host_key_count = 1), "a host key");
    REFUSED_WITH((request.host_keys = no_key, request.host_key_count = 257), "256");
    CHECK_REFUSED(csx_decoder_admit(NULL, &decoder, &error), "admission");
    CHECK_REFUSED(csx_decoder_admit(&request, NULL, &error), "out");
}

void test_admission(void) {
    a_request_gives_a_decoder_and_the_hosts_keys();
    each_term_is_read();
    each_success_releases_a_regularizer_once();
    bad_arguments_are_refused();
}
