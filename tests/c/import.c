/* Other tools' settings, and DRY's breakers. */

#include "check.h"

static const char *const pieces[] = {"a", ":\n", "x<", "br>", NULL};
static const size_t lengths[] = {1, 2, 2, 3, 0};

static csx_vocabulary vocabulary(void) {
    csx_vocabulary made = {sizeof made, pieces, lengths, 5, NULL, NULL};
    return made;
}

/* Gives token 0, and returns the number in `user_data`. */
static int32_t tokenize(void *user_data, const char *text, size_t length, int32_t *tokens, size_t capacity) {
    CHECK(length < 4 && text[length - 1] == '>' && capacity >= 20);
    tokens[0] = 0;
    return *(int32_t *)user_data;
}

static void settings_give_the_tools_distribution(void) {
    csx_decoder *decoder;
    float row[3] = {2, 2, 1};
    const char *settings = "{\"do_sample\": true, \"top_k\": 1, \"eos_token_id\": 2}";
    CHECK_OK(csx_decoder_import("transformers", settings, "top_k: 2", &decoder, &error));
    CHECK_OK(csx_solve(decoder, row, 1, 3, NULL, &error));
    CHECK_NEAR(exp(row[1]), 0.5);
    csx_decoder_free(decoder);

    CHECK_FAILS(csx_decoder_import("vllm", "{\"min_tokens\": 1}", NULL, &decoder, &error), CSX_INVALID_CONFIG, "min_tokens");
    CHECK(decoder == NULL);
    CHECK_FAILS(csx_decoder_import("", "{}", NULL, &decoder, &error), CSX_INVALID_CONFIG, "unknown dialect");
    CHECK_FAILS(csx_decoder_import("vllm", "\xff", NULL, &decoder, &error), CSX_INVALID_CONFIG, "UTF-8");
    CHECK_REFUSED(csx_decoder_import(NULL, "{}", NULL, &decoder, &error), "dialect");
    CHECK_REFUSED(csx_decoder_import("vllm", NULL, NULL, &decoder, &error), "settings");
    CHECK_REFUSED(csx_decoder_import("vllm", "{}", NULL, NULL, &error), "out");
}

static void a_vocabulary_drops_the_biases_that_llama_cpp_does(void) {
    csx_vocabulary words = vocabulary();
    csx_decoder *decoder;
    char json[1024];
    size_t size;
    const char *settings = "{\"logit_bias\": [[4, 1], [5, 1]]}";
    CHECK_OK(csx_decoder_import_with_vocabulary("llama.cpp", settings, NULL, &words, &decoder, &error));
    CHECK_OK(csx_decoder_config(decoder, json, sizeof json, &size, &error));
    CHECK(strstr(json, "\"logit_bias\":{\"4\":1}") != NULL);
    csx_decoder_free(decoder);
}

static void breakers_are_written_as_json(void) {
    const char *texts[] = {"\n", "<br>", NULL};
    csx_vocabulary words = vocabulary();
    char json[12];
    size_t size = 0;
    int32_t count = 1;
    CHECK_OK(csx_dry_breakers(texts, 2, &words, NULL, 0, &size, &error));
    CHECK(size == 12);
    CHECK_REFUSED(csx_dry_breakers(texts, 2, &words, json, 11, &size, &error), "buffer");
    CHECK_OK(csx_dry_breakers(texts, 2, &words, json, 12, &size, &error));
    CHECK(strcmp(json, "[[1],[2,3]]") == 0);
    CHECK_OK(csx_dry_breakers(NULL, 0, &words, json, 12, &size, &error));
    CHECK(strcmp(json, "[]") == 0);

    words.tokenize = tokenize, words.user_data = &count;
    CHECK_OK(csx_dry_breakers(texts, 2, &words, json, 12, &size, &error));
    CHECK(strcmp(json, "[[1],[2,0]]") == 0);
    count = -1;
    CHECK_FAILS(csx_dry_breakers(texts, 2, &words, json, 12, &size, &error), CSX_CALLBACK_FAILED, "tokenizer");
    count = INT32_MAX;
    CHECK_FAILS(csx_dry_breakers(texts, 2, &words, json, 12, &size, &error), CSX_CALLBACK_FAILED, "tokenizer");

    /* No array here is as long as it is said to be, so each limit must be checked first. */
    CHECK_FAILS(csx_dry_breakers(texts, 65, &words, NULL, 0, &size, &error), CSX_INVALID_CONFIG, "limit is 64");
    CHECK_REFUSED(csx_dry_breakers(texts, 3, &words, NULL, 0, &size, &error), "a breaker is NULL");
    CHECK_REFUSED(csx_dry_breakers(texts, 1, NULL, NULL, 0, &size, &error), "vocabulary");
    CHECK_REFUSED(csx_dry_breakers(texts, 1, &words, NULL, 0, NULL, &error), "size");
    words.count = (1 << 24) + 1;
    CHECK_REFUSED(csx_dry_breakers(texts, 1, &words, NULL, 0, &size, &error), "vocabulary");
    words.count = 5, words.piece_lengths = NULL;
    CHECK_REFUSED(csx_dry_breakers(texts, 1, &words, NULL, 0, &size, &error), "piece_lengths");
}

void test_import(void) {
    settings_give_the_tools_distribution();
    a_vocabulary_drops_the_biases_that_llama_cpp_does();
    breakers_are_written_as_json();
}
