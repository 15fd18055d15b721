/* What a POSIX process may do around the library. The other files here also run on Windows. */

#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { ROWS = 16, VOCAB = 20000, THREADS = 8 };

static float logits[ROWS][VOCAB];
static const uint64_t seeds[ROWS] = {1, 2, 3};

/* Heavy enough that each call goes to the pool. */
static const char *const POOLED = "{preset: best_of_k, support: full, backend: cpu}";

struct caller {
    const csx_decoder *decoder;
    int32_t tokens[20][ROWS];
};

static void *call_many_times(void *given) {
    struct caller *caller = given;
    for (uint64_t step = 0; step < 20; step++) {
        if (csx_sample(caller->decoder, logits[0], ROWS, VOCAB, seeds, step, caller->tokens[step], NULL, NULL)) abort();
    }
    return NULL;
}

static void eight_threads_share_a_decoder(void) {
    csx_decoder *decoder = decoder_of(POOLED);
    struct caller alone = {.decoder = decoder}, callers[THREADS];
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        callers[index] = alone;
        CHECK(pthread_create(&threads[index], NULL, call_many_times, &callers[index]) == 0);
    }
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    call_many_times(&alone);
    for (int index = 0; index < THREADS; index++) CHECK(!memcmp(callers[index].tokens, alone.tokens, sizeof alone.tokens));
    csx_decoder_free(decoder);
}

/* The batch is large enough for the pool, whose threads the child does not inherit. */
static void a_forked_child_gets_its_answer(void) {
    enum { BATCH = 32, WIDTH = 50000 };
    csx_decoder *decoder = decoder_of("{preset: best_of_k, support: full}");
    float *rows = calloc(BATCH * WIDTH, sizeof *rows);
    uint64_t own_seeds[BATCH] = {1, 2, 3};
    int32_t parent[BATCH], child[BATCH];
    CHECK_OK(csx_sample(decoder, rows, BATCH, WIDTH, own_seeds, 0, parent, NULL, &error));
    pid_t process = fork();
    if (process == 0) {
        alarm(60);
        csx_status status = csx_sample(decoder, rows, BATCH, WIDTH, own_seeds, 0, child, NULL, NULL);
        _exit(status != CSX_OK || memcmp(parent, child, sizeof child) != 0);
    }
    int outcome = -1;
    CHECK(waitpid(process, &outcome, 0) == process && outcome == 0);
    free(rows);
    csx_decoder_free(decoder);
}

/* The end of some zeroed pages, which an unreadable one follows. */
static char *guarded_end(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 5 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + 4 * page, page, PROT_NONE) == 0);
    return pages + 4 * page;
}

static void buffers_may_end_at_a_guard_page(const char *config) {
    static char *row_end, *mask_end, *ids_end, *sparse_end, *result_end;
    if (!row_end) {
        row_end = guarded_end(), mask_end = guarded_end(), ids_end = guarded_end();
        sparse_end = guarded_end(), result_end = guarded_end();
    }
    csx_decoder *decoder = decoder_of(config);
    int failures = 0;
    for (size_t vocab = 1; vocab <= 530; vocab++) {
        for (int variant = 0; variant < 12; variant++) {
            int32_t dtype = variant % 3, *ids = (int32_t *)ids_end - vocab;
            size_t bytes = vocab * (dtype == CSX_F32 ? 4 : 2), mask_bytes = (vocab + 31) / 32 * 4;
            for (size_t index = 0; index < vocab; index++) ids[index] = (int32_t)(vocab - 1 - index);
            csx_input input = {.struct_size = sizeof input, .rows = 1, .vocab = vocab, .dtype = dtype};
            input.logits = memset(row_end - bytes, 0, bytes);
            input.masks = variant / 3 % 2 ? memset(mask_end - mask_bytes, 0xff, mask_bytes) : NULL;
            input.candidate_ids = variant / 6 ? ids : NULL;
            csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .seeds = seeds, .steps = seeds};
            settings.histories = &(const int32_t *){NULL}, settings.history_lengths = &(size_t){0};
            csx_output output = {.struct_size = sizeof output, .wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB};
            output.overwrite = row_end - bytes;
            output.results = (csx_result *)result_end - 1, output.result_size = sizeof(csx_result);
            output.sparse = (csx_token_prob *)sparse_end - vocab, output.sparse_capacity = vocab;
            failures += csx_batch_run(&input, &settings, &output, &error) != CSX_OK;
        }
    }
    CHECK(failures == 0);
    csx_decoder_free(decoder);
}

/* As -ffast-math and many engines do. */
static void flush_to_zero(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(mode | 1 << 24));
#else
#error "say how this CPU flushes to zero"
#endif
}

static void solve_with(const char *config, float rows[ROWS][VOCAB]) {
    csx_decoder *decoder = decoder_of(config);
    memcpy(rows, logits, sizeof logits);
    CHECK_OK(csx_solve(decoder, rows[0], ROWS, VOCAB, NULL, &error));
    csx_decoder_free(decoder);
}

static void the_hosts_float_mode_changes_no_bit(const char *config) {
    static float expected[ROWS][VOCAB], found[ROWS][VOCAB];
    volatile float subnormal = 1e-40f;
    fenv_t ordinary;
    fegetenv(&ordinary);
    flush_to_zero();
    fesetround(FE_UPWARD);
#if defined(__GLIBC__) && defined(__x86_64__)
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
#endif
    solve_with(config, found);
    volatile float flushed = subnormal * 2;
    fesetenv(&ordinary);
    CHECK(flushed == 0);
    solve_with(config, expected);
    CHECK(memcmp(found, expected, sizeof found) == 0);
}

void test_hosts(void) {
    for (int id = 0; id < ROWS * VOCAB; id++) logits[id / VOCAB][id % VOCAB] = (float)(id * 389 % 997) / 64;
    for (int id = 0; id < VOCAB; id++) logits[0][id] *= 1e-41f;
    /* First, so that the pool's threads start in the host's mode. */
    the_hosts_float_mode_changes_no_bit(POOLED);
    the_hosts_float_mode_changes_no_bit("{top_k: 300, typical_p: 0.9, regularizers: [js, diversity]}");
    eight_threads_share_a_decoder();
    a_forked_child_gets_its_answer();
    buffers_may_end_at_a_guard_page("presence_penalty: 1");
    buffers_may_end_at_a_guard_page("{preset: best_of_k, top_p: 0.9, logit_bias: {0: 1}}");
}
