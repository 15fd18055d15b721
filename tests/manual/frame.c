/* What the manual's C snippets take for granted. Each starts afresh, and must leave a call that succeeds. */

#include <composimplex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int divisor = 2, *grammar = &divisor;
static int grammar_allows(const int *of, int32_t token) { return token % *of == 0; }

DEFINITIONS

enum { ROWS = 2, VOCAB = 1000, ROOM = 152064 };

static float logits[ROWS * ROOM], log_q[ROWS * ROOM], amateur_logits[ROWS * VOCAB], row[VOCAB];
static int32_t ids[ROWS * ROOM];
static uint32_t bitmask[ROWS * ROOM / 32], mask[(VOCAB + 31) / 32];
static size_t vocab = VOCAB;

static uint64_t seed = 1, step, seeds[ROWS] = {1, 2}, steps[ROWS];
static int32_t token, eos = 7, newline = 3, answer[ROWS] = {0, -1}, prompt[] = {4, 5, 6};
static size_t prompt_length = 3, counts[ROWS] = {40, 20}, lengths[ROWS] = {3, 2}, prompt_lengths[ROWS] = {2, 2};
static const int32_t *histories[ROWS] = {prompt, prompt};
static const char *stored = "0: 1.0000\nrest: 0.0000\n";

static size_t n = ROWS - 1;
static int32_t drafted[] = {0};
static float drafters_q[VOCAB] = {0.5f, 0.5f};
static csx_input drafters_output = {.struct_size = sizeof(csx_input), .logits = drafters_q, .rows = 1, .vocab = VOCAB};

static csx_decoder *decoder;
static const csx_decoder *decoders[ROWS];
static csx_sampler *sampler;
static csx_beam_options options;
static csx_result results[ROWS];
static csx_input input;
static csx_settings settings;
static csx_output output;

static int snippet;

/* Each mention of `error` looks at what the call before left there, so that a later success hides no failure. */
static csx_error *checked_error(void) {
    static csx_error latest;
    if (latest.message[0]) fprintf(stderr, "snippet %d: %s\n", snippet, latest.message), exit(1);
    return &latest;
}
#define error (*checked_error())

static void start(void) {
    snippet++;
    for (int index = 0; index < ROWS * ROOM; index++) logits[index] = -(float)(index % 16), ids[index] = index % 40;
    for (int index = 0; index < VOCAB; index++) row[index] = index == 0 ? 20 : 0;
    memset(bitmask, 0xff, sizeof bitmask);
    csx_decoder_new("best_of_k", &decoder, &error);
    csx_sampler_new(decoder, seed, &sampler, &error);
    decoders[0] = decoders[1] = decoder;
    options = (csx_beam_options){.struct_size = sizeof options, .width = 4, .max_length = 4, .length_penalty = 1};
    input = (csx_input){.struct_size = sizeof input, .logits = logits, .rows = ROWS, .vocab = vocab};
    settings = (csx_settings){.struct_size = sizeof settings, .decoder = decoder, .seeds = seeds, .steps = steps};
    output = (csx_output){
        .struct_size = sizeof output, .wanted = CSX_WANT_TOKEN, .results = results, .result_size = sizeof *results};
}

static void finish(csx_input last_input, const csx_settings *last_settings, const csx_output *last_output) {
    csx_beam *beam;
    last_input.rows = ROWS; /* some snippets change it for a call of their own */
    csx_batch_run(&last_input, last_settings, last_output, &error);
    csx_beam_new(&options, &beam, &error);
    csx_beam_free(beam);
    checked_error();
}

int main(void) {
    start(); { SNIPPETS finish(input, &settings, &output); }
    return 0;
}
