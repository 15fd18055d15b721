/* What the calls of a GPU plan accept and refuse. None of them needs a device. */

#include "check.h"

enum { ROWS = 2, VOCAB = 100, ROOM = 1024 };

static const csx_gpu_options PLAIN = {.struct_size = sizeof PLAIN, .rows = ROWS, .vocab = VOCAB};

static csx_gpu_plan *plan_of(const csx_decoder *decoder) {
    csx_gpu_plan *plan;
    CHECK_OK(csx_gpu_plan_new(&decoder, 1, &PLAIN, &plan, &error));
    return plan;
}

/* Makes a plan and frees it. A failure must leave no handle. */
static csx_status try_plan(const char *config, csx_gpu_options options) {
    csx_decoder *decoder = decoder_of(config);
    const csx_decoder *served = decoder;
    csx_gpu_plan *plan = (csx_gpu_plan *)decoder;
    csx_status status = csx_gpu_plan_new(&served, 1, &options, &plan, &error);
    CHECK((status == CSX_OK) == (plan != NULL));
    csx_gpu_plan_free(plan);
    csx_decoder_free(decoder);
    return status;
}

static const csx_gpu_buffer *buffer_of(const csx_gpu_plan *plan, int32_t role) {
    csx_gpu_description description = {.struct_size = sizeof description};
    CHECK_OK(csx_gpu_plan_describe(plan, &description, &error));
    const csx_gpu_buffer *buffer = description.buffers;
    while (buffer->role != role) buffer++;
    return buffer;
}

static void shaders(void) {
    const void *code = NULL;
    size_t size = 0;
    CHECK_REFUSED(csx_gpu_shader(0, &code, &size, &error), "language");
    CHECK_REFUSED(csx_gpu_shader(CSX_GPU_WGSL, NULL, &size, &error), "code is NULL");
    CHECK_REFUSED(csx_gpu_shader(CSX_GPU_WGSL, &code, NULL, &error), "size is NULL");
    CHECK(code == NULL && size == 0);
    CHECK_OK(csx_gpu_shader(CSX_GPU_WGSL, &code, &size, &error));
    CHECK(strlen(code) == size && strstr(code, "@compute"));
}

static void options(void) {
    csx_gpu_options given;
#define WITH(field, value) (given = PLAIN, given.field = (value), given)
    CHECK_OK(try_plan("{}", WITH(rows, 65535)));
    CHECK_REFUSED(try_plan("{}", WITH(rows, 65536)), "rows");
    CHECK_REFUSED(try_plan("{}", WITH(rows, 0)), "rows");
    CHECK_OK(try_plan("{}", WITH(vocab, 1 << 22)));
    CHECK_REFUSED(try_plan("{}", WITH(vocab, (1 << 22) + 1)), "vocab");
    CHECK_REFUSED(try_plan("{}", WITH(vocab, 0)), "vocab");
    CHECK_REFUSED(try_plan("{}", WITH(width, VOCAB - 1)), "width");
    CHECK_REFUSED(try_plan("{}", WITH(width, SIZE_MAX)), "");
    CHECK_REFUSED(try_plan("{}", WITH(stride, VOCAB - 1)), "stride");
    CHECK_REFUSED(try_plan("{}", WITH(stride, SIZE_MAX)), "");
    CHECK_REFUSED(try_plan("{}", WITH(dtype, 3)), "dtype");
    CHECK_REFUSED(try_plan("{}", WITH(flags, 16)), "flags");
    CHECK_REFUSED(try_plan("{}", WITH(struct_size, 0)), "size field");
    CHECK_OK(try_plan("presence_penalty: 1", WITH(history, SIZE_MAX)));
    given = WITH(flags, CSX_GPU_MASKS), given.mask_stride = 3;
    CHECK_REFUSED(try_plan("{}", given), "mask");

    CHECK_REFUSED(try_plan("top_k: 5", WITH(candidates, 5)), "CSX_GPU_CANDIDATES");
    CHECK_REFUSED(try_plan("top_k: 5", WITH(flags, CSX_GPU_CANDIDATES | CSX_GPU_OVERWRITE)), "candidates");
    CHECK_REFUSED(try_plan("top_k: 5", WITH(flags, CSX_GPU_CANDIDATES | CSX_GPU_RAW_LOG_PROB)), "candidates");
    given = WITH(flags, CSX_GPU_CANDIDATES), given.candidates = 513;
    CHECK_REFUSED(try_plan("top_k: 5", given), "512");
}

static void decoders(void) {
    csx_gpu_options lists = PLAIN;
    lists.flags = CSX_GPU_CANDIDATES, lists.vocab = 5000;
    CHECK_FAILS(try_plan("{top_k: 40, mirostat: {version: 2}}", PLAIN), CSX_INVALID_CONFIG, "mirostat");
    CHECK_OK(try_plan("{top_k: 40, mirostat: {version: 2}}", lists));
    CHECK_FAILS(try_plan("top_k: 513", lists), CSX_INVALID_CONFIG, "512");

    const csx_decoder *none = NULL;
    csx_gpu_plan *plan;
    CHECK_REFUSED(csx_gpu_plan_new(NULL, 1, &PLAIN, &plan, &error), "decoders is NULL");
    CHECK_REFUSED(csx_gpu_plan_new(&none, 1, &PLAIN, &plan, &error), "decoders holds a NULL");
    CHECK_REFUSED(csx_gpu_plan_new(&none, 0, NULL, &plan, &error), "options is NULL");
    CHECK_REFUSED(csx_gpu_plan_new(&none, 0, &PLAIN, NULL, &error), "out is NULL");
}

static void descriptions(void) {
    csx_decoder *decoder = decoder_of("best_of_k");
    csx_gpu_plan *plan = plan_of(decoder);
    csx_decoder_free(decoder);
    csx_gpu_description description = {0};
    CHECK_REFUSED(csx_gpu_plan_describe(plan, &description, &error), "size field");
    description.struct_size = sizeof description;
    CHECK_REFUSED(csx_gpu_plan_describe(NULL, &description, &error), "plan is NULL");
    CHECK_REFUSED(csx_gpu_plan_describe(plan, NULL, &error), "description is NULL");
    CHECK_OK(csx_gpu_plan_describe(plan, &description, &error));
    CHECK(description.struct_size == sizeof description && description.rows == ROWS && description.dispatch_count == 3);
    CHECK(description.result_size == sizeof(csx_gpu_result) && description.candidates == 0);
    CHECK(buffer_of(plan, CSX_GPU_BUFFER_LOGITS)->size == ROWS * VOCAB * sizeof(float));
    CHECK(buffer_of(plan, CSX_GPU_BUFFER_LOGITS)->contents == NULL);
    csx_gpu_plan_free(plan);
}

static void steps(void) {
    csx_decoder *decoder = decoder_of("{top_k: 5, presence_penalty: 1}");
    csx_decoder *unserved = decoder_of("xtc: {probability: 0.5}"), *larger = decoder_of("top_p: 0.9");
    csx_gpu_plan *plan = plan_of(decoder);
    const uint64_t counters[ROWS + 1] = {0};
    const int32_t token = 7, *histories[ROWS] = {&token, &token};
    const size_t lengths[ROWS] = {1, 1};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .seeds = counters};
    csx_gpu_step step = {.struct_size = sizeof step, .rows = ROWS, .settings = &settings};
    uint32_t words[ROOM];
    size_t size = 0, needed;
#define WRITE(capacity) csx_gpu_plan_write_step(plan, &step, words, capacity, &size, &error)
    CHECK_REFUSED(WRITE(sizeof words), "settings.steps");
    settings.steps = counters;
    step.rows = ROWS + 1;
    CHECK_REFUSED(WRITE(sizeof words), "rows");
    step.rows = SIZE_MAX, settings.seeds = settings.steps = NULL;
    CHECK_REFUSED(WRITE(sizeof words), "the plan's rows");
    settings.seeds = settings.steps = counters;
    step.rows = ROWS, settings.histories = histories, settings.history_lengths = lengths;
    CHECK(size == 0);
    CHECK_OK(WRITE(sizeof words));
    CHECK(size > 0 && size % 4 == 0 && size <= buffer_of(plan, CSX_GPU_BUFFER_PARAMETERS)->size);

    needed = size, words[needed / 4 - 1] = 0xdeadbeef;
    CHECK_REFUSED(WRITE(needed - 4), "");
    CHECK(words[needed / 4 - 1] == 0xdeadbeef);
    CHECK_OK(WRITE(needed));
    CHECK_REFUSED(csx_gpu_plan_write_step(NULL, &step, words, needed, &size, &error), "plan is NULL");
    CHECK_REFUSED(csx_gpu_plan_write_step(plan, NULL, words, needed, &size, &error), "step is NULL");
    CHECK_REFUSED(csx_gpu_plan_write_step(plan, &step, NULL, needed, &size, &error), "buffer is NULL");
    CHECK_REFUSED(csx_gpu_plan_write_step(plan, &step, words, needed, NULL, &error), "size is NULL");

    step.logits_offset = SIZE_MAX;
    CHECK_REFUSED(WRITE(needed), "2^30 entries");
    step.logits_offset = (1 << 30) - VOCAB;
    CHECK_REFUSED(WRITE(needed), "2^30 entries");
    step.logits_offset = 0, settings.given_tokens = &token;
    CHECK_REFUSED(WRITE(needed), "given_tokens");

    const csx_decoder *each[ROWS] = {decoder, unserved};
    settings.given_tokens = NULL, settings.decoder = NULL, settings.decoders = each;
    CHECK_FAILS(WRITE(sizeof words), CSX_INVALID_CONFIG, "row 1");
    each[1] = larger;
    CHECK(WRITE(sizeof words) != CSX_OK && strstr(error.message, "row 1"));
    step.rows = 0, settings.decoders = NULL;
    CHECK_OK(WRITE(sizeof words));
    step.settings = NULL;
    CHECK_REFUSED(WRITE(sizeof words), "step.settings is NULL");

    csx_gpu_plan_free(plan);
    csx_decoder_free(decoder);
    csx_decoder_free(unserved);
    csx_decoder_free(larger);
}

static void results(void) {
    csx_decoder *decoder = decoder_of("{}");
    csx_sampler *sampler;
    uint8_t before[ROOM], after[ROOM];
    size_t size;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    CHECK_OK(csx_sampler_save(sampler, before, ROOM, &size, &error));
    /* Zeros are what a results' buffer may hold before the device has run. */
    csx_gpu_result result = {0};
    CHECK_REFUSED(csx_sampler_accept_gpu(sampler, &result, &error), "step");
    CHECK_REFUSED(csx_sampler_accept_gpu(NULL, &result, &error), "sampler is NULL");
    CHECK_REFUSED(csx_sampler_accept_gpu(sampler, NULL, &error), "result is NULL");
    CHECK_OK(csx_sampler_save(sampler, after, ROOM, &size, &error));
    CHECK(memcmp(before, after, size) == 0);
    CHECK(strcmp(csx_status_name(CSX_HANDED_BACK), "CSX_HANDED_BACK") == 0);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

static void the_trial(void) {
    static const uint32_t zeros[ROOM];
    csx_gpu_plan *trial;
    CHECK_REFUSED(csx_gpu_plan_new_trial(NULL, &error), "out is NULL");
    CHECK_OK(csx_gpu_plan_new_trial(&trial, &error));
    const csx_gpu_buffer *logits = buffer_of(trial, CSX_GPU_BUFFER_LOGITS);
    size_t size = buffer_of(trial, CSX_GPU_BUFFER_RESULTS)->size;
    CHECK(size <= sizeof zeros && buffer_of(trial, CSX_GPU_BUFFER_PARAMETERS)->contents != NULL);
    CHECK_FAILS(csx_gpu_trial_check(logits->contents, logits->size, zeros, size, &error), CSX_BACKEND_UNAVAILABLE, "");
    CHECK_REFUSED(csx_gpu_trial_check(logits->contents, logits->size - 4, zeros, size, &error), "");
    CHECK_REFUSED(csx_gpu_trial_check(logits->contents, logits->size, zeros, size - 4, &error), "");
    CHECK_REFUSED(csx_gpu_trial_check(NULL, logits->size, zeros, size, &error), "logits is NULL");
    CHECK_REFUSED(csx_gpu_trial_check(logits->contents, logits->size, NULL, size, &error), "results is NULL");
    csx_gpu_plan_free(trial);
}

void test_gpu_plans(void) {
    shaders();
    options();
    decoders();
    descriptions();
    steps();
    results();
    the_trial();
}
