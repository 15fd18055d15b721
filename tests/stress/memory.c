/* Leaks, limits and running out, seen through a malloc that counts and has a cap. For glibc. */

#define _GNU_SOURCE
#include <composimplex.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_memalign(size_t, size_t);
void __libc_free(void *);

/* One thread allocates: every config here has a single row or says `threads: 1`. */
static size_t in_use, cap = SIZE_MAX, largest_request;

void *memalign(size_t alignment, size_t size) {
    if (size > largest_request) largest_request = size;
    void *block = in_use > cap || size > cap - in_use ? NULL : __libc_memalign(alignment, size);
    in_use += malloc_usable_size(block);
    return block;
}

void free(void *block) {
    in_use -= malloc_usable_size(block);
    __libc_free(block);
}

void *malloc(size_t size) { return memalign(16, size); }

int posix_memalign(void **out, size_t alignment, size_t size) {
    return (*out = memalign(alignment, size)) ? 0 : ENOMEM;
}

void *calloc(size_t count, size_t size) {
    void *block = memalign(16, count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *old, size_t size) {
    size_t held = malloc_usable_size(old);
    void *block = memalign(16, size);
    if (block && old) memcpy(block, old, held < size ? held : size), free(old);
    return block;
}

static csx_error error;

#define REQUIRE(condition) \
    if (!(condition)) cap = SIZE_MAX, printf("FAIL line %d: \"%s\"\n", __LINE__, error.message), exit(1)

static int32_t no_pull(void *unused, const csx_iterate *at, float *gradient) {
    (void)unused, (void)at, (void)gradient;
    return 0;
}

static int32_t allow_all(void *unused, const int32_t *tokens, size_t count, uint8_t *allowed) {
    (void)unused, (void)tokens;
    memset(allowed, 1, count);
    return 0;
}

/* Makes, uses and frees each kind of handle, up to the first failure. */
static csx_status use_every_handle(size_t vocab) {
    static const float row[2 * 5000];
    static uint32_t mask[5000 / 32 + 1];
    static char json[4096];
    const char *config = "{top_k: 9, regularizers: [kl, custom], presence_penalty: 1, logit_bias: {1: 2}, threads: 1,"
                         " dry: {breakers: [1]}, no_repeat_ngram: 2}";
    csx_regularizer custom = {.struct_size = sizeof custom, .gradient = no_pull};
    csx_beam_options options = {.struct_size = sizeof options, .width = 3, .max_length = 1};
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = vocab};
    static const int32_t drafted = 3;
    csx_input two_rows = input, certain = input;
    two_rows.rows = 2, certain.width = 1, certain.candidate_ids = &drafted;
    csx_draft draft = {.struct_size = sizeof draft, .tokens = &drafted, .count = 1, .distributions = &certain};
    static const char *const host_keys[] = {"response_format"};
    csx_admission request = {.struct_size = sizeof request, .vocab = vocab, .host_keys = host_keys, .host_key_count = 1};
    request.dialect = "vllm", request.config = "{min_tokens: 2, end_tokens: 1}";
    request.settings = "{\"allowed_token_ids\": [1, 2], \"response_format\": {}}";
    csx_decoder *decoder = NULL, *admitted = NULL;
    csx_sampler *sampler = NULL, *clone = NULL, *loaded = NULL, *member = NULL;
    static const int32_t prompt[40];
    csx_beam *beam = NULL, *copy = NULL;
    csx_extension extensions[3];
    int32_t token;
    size_t size;
    csx_status status;
    (void)((status = csx_decoder_new_custom(config, &custom, 1, &decoder, &error)) ||
           (status = csx_decoder_config(decoder, json, sizeof json, &size, &error)) ||
           (status = csx_sampler_new(decoder, 1, &sampler, &error)) ||
           (status = csx_sampler_accept(sampler, 2, &error)) ||
           (status = csx_sampler_extend(sampler, prompt, 40, CSX_ROLE_PROMPT, &error)) ||
           (status = csx_sampler_save(sampler, json, sizeof json, &size, &error)) ||
           (status = csx_sampler_load(decoder, json, size, &loaded, &error)) ||
           (status = csx_sampler_next(loaded, row, vocab, NULL, &token, &error)) ||
           (status = csx_sampler_verify(loaded, &two_rows, &draft, &size, &token, &error)) ||
           (status = csx_sampler_new_spread(decoder, 1, 2, 3, &member, &error)) ||
           (status = csx_sampler_find_mask(member, &input, allow_all, NULL, mask, &error)) ||
           (status = csx_decoder_named_tokens(decoder, NULL, 0, &size, &error)) ||
           (status = csx_sampler_clone(sampler, &clone, &error)) ||
           (status = csx_sampler_sample(clone, row, vocab, NULL, &token, &error)) ||
           (status = csx_beam_new(&options, &beam, &error)) ||
           (status = csx_beam_step(beam, &input, extensions, 3, &size, &error)) ||
           (status = csx_beam_clone(beam, &copy, &error)) ||
           (status = csx_decoder_admit(&request, &admitted, &error)));
    csx_decoder_free(admitted);
    csx_decoder_free(decoder);
    csx_sampler_free(sampler);
    csx_sampler_free(clone);
    csx_sampler_free(loaded);
    csx_sampler_free(member);
    csx_beam_free(beam);
    csx_beam_free(copy);
    return status;
}

static void ten_thousand_handles_leak_nothing(void) {
    /* Verifying a draft takes two workspaces, which swap roles, so each has grown only after two rounds. */
    for (int round = 0; round < 2; round++) REQUIRE(use_every_handle(10) == CSX_OK);
    size_t before = in_use;
    for (int round = 0; round < 10000; round++) REQUIRE(use_every_handle(10) == CSX_OK);
    REQUIRE(in_use == before);
}

static void running_out_at_any_point_is_a_status(void) {
    csx_status status;
    size_t before = in_use, room = 0;
    do {
        cap = before + room;
        status = use_every_handle(5000);
        REQUIRE(status == CSX_OK || status == CSX_OUT_OF_MEMORY);
        room += 8 + room / 64;
    } while (status != CSX_OK);
    cap = SIZE_MAX;
    REQUIRE(room > 200000);
}

static char text[4 << 20];

static const char *repeated(const char *start, const char *piece, size_t bytes, const char *end) {
    char *at = stpcpy(text, start);
    while ((size_t)(at - text) + strlen(piece) + strlen(end) <= bytes) at = stpcpy(at, piece);
    strcpy(at, end);
    return text;
}

static csx_status load(const char *config, size_t room) {
    csx_decoder *decoder;
    cap = in_use + room;
    csx_status status = csx_decoder_new(config, &decoder, &error);
    csx_decoder_free(decoder);
    cap = SIZE_MAX;
    return status;
}

/* The parsers cannot fail softly, so the library first asks for all that they may need. */
static void parsing_fits_in_what_was_asked_for(const char *config) {
    largest_request = 0;
    REQUIRE(load(config, 1024) == CSX_OUT_OF_MEMORY);
    REQUIRE(load(config, largest_request + 1024) != CSX_OUT_OF_MEMORY);
}

static void hungry_configs(void) {
    const char *shapes[][3] = {
        {"[", "a,", "]"},    {"{\"eps\":[", "1,", "1]}"}, {"{", "a,", "}"},           {"[", "[a],", "]"},
        {"[", "? ,", "]"},   {"", "-\n", ""},             {"[", ":,", "]"},           {"[", "&a ,", "]"},
        {"&a [", "a,", "]"}, {"{[", "a,", "]: 1}"},       {"[&a [1,2,3],", "*a,", "]"}, {"", "[", ""},
        {"", "- ", ""},      {"[", "[[[[[[]]]]]],", "]"}, {"[", "{<<: {a}},", "]"},
    };
    for (size_t index = 0; index < sizeof shapes / sizeof *shapes; index++) {
        for (size_t bytes = 64; bytes <= 1 << 20; bytes *= 128) {
            parsing_fits_in_what_was_asked_for(repeated(shapes[index][0], shapes[index][1], bytes, shapes[index][2]));
        }
    }
}

static csx_status import(const char *dialect, const char *settings, const char *overrides, size_t room) {
    enum { TOKENS = 80000 };
    static const char *pieces[TOKENS];
    static size_t lengths[TOKENS];
    for (size_t id = 0; id < TOKENS; id++) pieces[id] = ":", lengths[id] = 1;
    csx_vocabulary vocabulary = {sizeof vocabulary, pieces, lengths, TOKENS, NULL, NULL};
    csx_decoder *decoder;
    cap = room == SIZE_MAX ? room : in_use + room;
    csx_status status = csx_decoder_import_with_vocabulary(
        dialect, settings, overrides, strstr(settings, "dry") ? &vocabulary : NULL, &decoder, &error);
    csx_decoder_free(decoder);
    cap = SIZE_MAX;
    return status;
}

static void importing_fits_in_what_was_asked_for(const char *dialect, const char *settings, const char *overrides) {
    enum { PIECES = 2 << 20 };
    largest_request = 0;
    csx_status unhindered = import(dialect, settings, overrides, SIZE_MAX);
    size_t asked = largest_request;
    REQUIRE(import(dialect, settings, overrides, 1024) == CSX_OUT_OF_MEMORY);
    REQUIRE(import(dialect, settings, overrides, asked + (strstr(settings, "dry") ? PIECES : 8192)) == unhindered);
}

static void hungry_settings(void) {
    const char *shapes[][4] = {
        {"transformers", "{\"suppress_tokens\":[", "1,", "1]}"}, {"transformers", "{\"bad_words_ids\":[", "[1],", "[1]]}"},
        {"llama.cpp", "{\"logit_bias\":[", "[1,1],", "[1,1]]}"},  {"vllm", "{logit_bias: {", "1,", "}}"},
        {"vllm", "{\"allowed_token_ids\":[", "1,", "1]}"},
    };
    for (size_t bytes = 64; bytes <= 1 << 20; bytes *= 128) {
        for (size_t index = 0; index < sizeof shapes / sizeof *shapes; index++) {
            const char **shape = shapes[index];
            importing_fits_in_what_was_asked_for(shape[0], repeated(shape[1], shape[2], bytes, shape[3]), NULL);
        }
        importing_fits_in_what_was_asked_for("vllm", "{}", repeated("optimizer: {", "a,", bytes, "}"));
    }
    importing_fits_in_what_was_asked_for("llama.cpp", "{\"dry_multiplier\": 1}", NULL);
    /* These breakers are too many to list. */
    importing_fits_in_what_was_asked_for("llama.cpp", "{\"dry_multiplier\": 1, \"dry_sequence_breakers\": [\"::\"]}", NULL);
    importing_fits_in_what_was_asked_for("vllm", repeated("{\"tools\":", "[", 1 << 20, ""), NULL);
    /* A field that is not read is not built. */
    REQUIRE(import("vllm", repeated("{\"messages\":[", "1,", 1 << 20, "1]}"), NULL, 2 << 20) == CSX_OK);
}

static void input_past_each_limit_is_refused_in_little_memory(void) {
    enum { ROOM = 1 << 20, ROOM_FOR_ALIASES = 40 << 20 };
#define REFUSED(config, room, cause) REQUIRE(load(config, room) == CSX_INVALID_CONFIG && strstr(error.message, cause))
    REFUSED(repeated("", "#", (1 << 20) + 1, ""), ROOM, "1 MiB");
    REFUSED(repeated("eps:\n", "- ", 80, "1"), ROOM, "32");
    REFUSED(repeated("support: [", "min_p,", 113, "]"), ROOM, "16");
    REFUSED("optimizer: {steps: 10001}", ROOM, "steps");
    REFUSED("{preset: best_of_k, K: 4097}", ROOM, "K");
    REFUSED("logit_bias: {16777216: 1}", ROOM, "logit_bias");
    const char *lists[][2] = {{"dry: {breakers: [[", "]]}"}, {"banned_sequences: [[", "]]"}, {"sequence_bias: [{tokens: [", "], bias: 1}]"}};
    for (size_t index = 0; index < sizeof lists / sizeof *lists; index++) {
        const char *start = lists[index][0], *end = lists[index][1];
        size_t longest = strlen(start) + 256 * strlen("1,") + strlen(end);
        REQUIRE(load(repeated(start, "1,", longest, end), ROOM) == CSX_OK);
        REFUSED(repeated(start, "1,", longest + 2, end), ROOM, "256");
        REFUSED(repeated(start, "1],[", (1 << 20) + 9, end), ROOM, "1 MiB");
    }
    char *at = stpcpy(text, "eps: [&a [1, 1]");
    for (char name = 'a'; name < 'z'; name++) at += sprintf(at, ", &%c [*%c, *%c, *%c]", name + 1, name, name, name);
    strcpy(at, "]");
    REFUSED(text, ROOM_FOR_ALIASES, "aliases");
    parsing_fits_in_what_was_asked_for(text);

    /* No buffer here is as long as it is said to be, so reading one would crash. */
    float logit = 0;
    int32_t token = 0;
    csx_decoder *decoder;
    csx_beam *beam;
    csx_beam_options wide = {.struct_size = sizeof wide, .width = 4097, .max_length = 1}, many_ends = wide;
    many_ends.width = 1, many_ends.end_tokens = (int32_t *)(void *)text, many_ends.end_token_count = 1 << 30;
    cap = in_use + ROOM;
    REQUIRE(csx_decoder_new("greedy", &decoder, &error) == CSX_OK);
    REQUIRE(csx_solve(decoder, &logit, 1, (1 << 24) + 1, NULL, &error) == CSX_INVALID_ARGUMENT);
    REQUIRE(csx_sample(decoder, &logit, SIZE_MAX / 2, 9, NULL, 0, &token, NULL, &error) == CSX_INVALID_ARGUMENT);
    REQUIRE(csx_beam_new(&wide, &beam, &error) == CSX_INVALID_ARGUMENT);
    REQUIRE(csx_beam_new(&many_ends, &beam, &error) == CSX_INVALID_ARGUMENT);
    cap = SIZE_MAX;
    csx_decoder_free(decoder);
}

static void groups_drafts_and_breakers_stop_at_their_limits(void) {
    static const float rows[1026];
    static const int32_t drafted[1025];
    const char *texts[65];
    for (size_t index = 0; index < 65; index++) texts[index] = "a";
    size_t size = 1;
    int32_t token;
    csx_vocabulary vocabulary = {sizeof vocabulary, texts, &(size_t){1}, 1, NULL, NULL};
    csx_input target = {.struct_size = sizeof target, .logits = rows, .rows = 1025, .vocab = 1};
    csx_draft draft = {.struct_size = sizeof draft, .tokens = drafted, .count = 1024};
    csx_decoder *decoder;
    csx_sampler *member, *refused;
    REQUIRE(csx_decoder_new("{}", &decoder, &error) == CSX_OK);
    REQUIRE(csx_sampler_new_spread(decoder, 1, 4095, 4096, &member, &error) == CSX_OK);
    REQUIRE(csx_sampler_verify(member, &target, &draft, &size, &token, &error) == CSX_OK && size == 1024);
    REQUIRE(csx_dry_breakers(texts, 64, &vocabulary, NULL, 0, &size, &error) == CSX_OK);

    cap = in_use + 4096;
#define PAST(call, limit) REQUIRE((call) != CSX_OK && strstr(error.message, limit))
    PAST(csx_sampler_new_spread(decoder, 1, 0, 4097, &refused, &error), "4096");
    target.rows++, draft.count++;
    PAST(csx_sampler_verify(member, &target, &draft, &size, &token, &error), "1024");
    PAST(csx_dry_breakers(texts, 65, &vocabulary, NULL, 0, &size, &error), "64");
    /* Again no buffer is as long as it is said to be. */
    target.rows = (1 << 30) + 1, draft.count = 1 << 30;
    PAST(csx_sampler_verify(member, &target, &draft, &size, &token, &error), "1024");
    PAST(csx_dry_breakers(texts, 1 << 30, &vocabulary, NULL, 0, &size, &error), "64");
    vocabulary.count = (1 << 24) + 1;
    PAST(csx_dry_breakers(texts, 1, &vocabulary, NULL, 0, &size, &error), "16777216");
    cap = SIZE_MAX;
    csx_sampler_free(member);
    csx_decoder_free(decoder);
}

int main(void) {
    ten_thousand_handles_leak_nothing();
    running_out_at_any_point_is_a_status();
    input_past_each_limit_is_refused_in_little_memory();
    groups_drafts_and_breakers_stop_at_their_limits();
    hungry_configs();
    hungry_settings();
    puts("No leak, and a clean error at each limit and when memory runs out.");
    return 0;
}
