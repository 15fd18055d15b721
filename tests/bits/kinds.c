/* The kinds of call in hashes.txt. Their inputs are recorded or made with integers, so that no C
 * library's arithmetic has a part in a hash. */

#include <string.h>

#include "hash.h"

/* Most cases take the start of each row, so that they are quick under emulation. It ends in part of a
 * vector, and is too short for `backend: auto` to choose the GPU. */
enum { VOCAB = 2003, ROWS = 3, BEST = 5, STEPS = 12, WIDTH = 4 };

static const int32_t PROMPT[] = {28, 30, 198, 260, 28, 30, 198, 253, 28, 30};
enum { PROMPT_LENGTH = sizeof PROMPT / sizeof *PROMPT };

static float logits[ROWS][RECORDED_VOCAB];

static csx_input copy_of_recorded(size_t vocab, size_t rows) {
    memcpy(logits, recorded, sizeof logits);
    return (csx_input){
        .struct_size = sizeof(csx_input), .logits = logits, .rows = rows, .vocab = vocab, .stride = RECORDED_VOCAB};
}

/* Asks for every output, so that no field of a result is a NaN. */
static void solve(const csx_decoder *decoder, csx_input input, int32_t form) {
    const uint64_t seeds[ROWS] = {1, 2, UINT64_MAX}, steps[ROWS] = {0, 7, 1u << 31};
    const int32_t *histories[ROWS] = {PROMPT, PROMPT, PROMPT};
    const size_t lengths[ROWS] = {PROMPT_LENGTH, 6, 0}, prompt_lengths[ROWS] = {4, 1, 0};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder, .backend = CSX_BACKEND_CPU};
    settings.seeds = seeds, settings.steps = steps, settings.histories = histories, settings.history_lengths = lengths;
    settings.prompt_lengths = prompt_lengths;
    csx_result results[ROWS];
    csx_token_prob sparse[ROWS][BEST];
    csx_alternative alternatives[ROWS][BEST];
    csx_output output = {.struct_size = sizeof output, .results = results, .result_size = sizeof *results};
    output.wanted = CSX_WANT_TOKEN | CSX_WANT_RAW_LOG_PROB | CSX_WANT_METRICS | CSX_WANT_GAP;
    output.overwrite = logits, output.overwrite_with = form;
    output.sparse = sparse[0], output.alternatives = alternatives[0];
    output.sparse_capacity = output.alternative_capacity = BEST;
    OK(csx_batch_run(&input, &settings, &output, &error));

    size_t entry = input.dtype == CSX_F32 ? 4 : 2, width = input.width ? input.width : input.vocab;
    for (size_t row = 0; row < input.rows; row++) {
        absorb((char *)logits + row * input.stride * entry, width * entry);
        absorb(&results[row], offsetof(csx_result, support_size) + sizeof(uint32_t));
        absorb(sparse[row], (results[row].sparse_count < BEST ? results[row].sparse_count : BEST) * sizeof **sparse);
        absorb(alternatives[row], results[row].alternative_count * sizeof **alternatives);
    }
}

static void rows(const csx_decoder *decoder) { solve(decoder, copy_of_recorded(VOCAB, ROWS), CSX_FORM_LOG_PROB); }
static void probs(const csx_decoder *decoder) { solve(decoder, copy_of_recorded(VOCAB, ROWS), CSX_FORM_PROB); }
static void whole(const csx_decoder *decoder) { solve(decoder, copy_of_recorded(RECORDED_VOCAB, 1), CSX_FORM_LOG_PROB); }

/* Rounds towards zero, and flushes what is too small for a normal f16. */
static uint16_t narrowed(float value, int32_t dtype) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == CSX_BF16) return (uint16_t)(bits >> 16);
    uint32_t size = (bits & 0x7fffffff) >> 13, least = (127 - 15) << 10;
    return (uint16_t)((bits >> 16 & 0x8000) | (size >= least + 1024 ? size - least : 0));
}

static void halves(const csx_decoder *decoder, int32_t dtype) {
    csx_input input = copy_of_recorded(VOCAB, ROWS);
    input.dtype = dtype, input.stride = VOCAB;
    for (size_t index = 0; index < ROWS * VOCAB; index++) {
        uint16_t half = narrowed(recorded[index / VOCAB][index % VOCAB], dtype);
        memcpy((char *)logits + 2 * index, &half, 2);
    }
    solve(decoder, input, CSX_FORM_LOG_PROB);
}

static void f16(const csx_decoder *decoder) { halves(decoder, CSX_F16); }
static void bf16(const csx_decoder *decoder) { halves(decoder, CSX_BF16); }

static void masked(const csx_decoder *decoder) {
    uint32_t masks[ROWS * ((VOCAB + 31) / 32)];
    for (uint32_t word = 0; word < sizeof masks / sizeof *masks; word++) masks[word] = word % 3 ? word * 2654435761u : 0;
    csx_input input = copy_of_recorded(VOCAB, ROWS);
    input.masks = masks;
    solve(decoder, input, CSX_FORM_LOG_PROB);
}

static void candidates(const csx_decoder *decoder) {
    static int32_t ids[ROWS][RECORDED_VOCAB];
    csx_input input = copy_of_recorded(VOCAB, ROWS);
    input.candidate_ids = ids[0], input.width = 300;
    for (int index = 0; index < ROWS * 300; index++) ids[index / 300][index % 300] = index * 389 % VOCAB;
    solve(decoder, input, CSX_FORM_LOG_PROB);
}

/* Each row's second is a later recorded row. */
static void second(const csx_decoder *decoder) {
    csx_input input = copy_of_recorded(VOCAB, ROWS), beside = input;
    beside.logits = recorded[ROWS], input.second = &beside;
    solve(decoder, input, CSX_FORM_LOG_PROB);
}

/* Each step's ln q, and the saved state, show a last bit that the tokens would not. */
static void generate(csx_sampler *sampler) {
    for (int index = 0; index < PROMPT_LENGTH; index++) OK(csx_sampler_accept(sampler, PROMPT[index], &error));
    for (int step = 0; step < STEPS; step++) {
        const csx_sampler *samplers[] = {sampler};
        csx_result result;
        csx_input input = {.struct_size = sizeof input, .logits = logits, .rows = 1, .vocab = VOCAB};
        csx_settings settings = {.struct_size = sizeof settings, .samplers = samplers};
        csx_output output = {.struct_size = sizeof output, .results = &result, .result_size = sizeof result};
        output.wanted = CSX_WANT_TOKEN, output.overwrite = memcpy(logits, recorded[step % RECORDED_ROWS], 4 * VOCAB);
        OK(csx_batch_run(&input, &settings, &output, &error));
        OK(csx_sampler_accept(sampler, result.token, &error));
        absorb(logits, 4 * VOCAB);
        absorb(&result.token, sizeof result.token);
    }
    char saved[8192];
    size_t size;
    OK(csx_sampler_save(sampler, saved, sizeof saved, &size, &error));
    absorb(saved, size);
    csx_sampler_free(sampler);
}

static void sampler(const csx_decoder *decoder) {
    csx_sampler *made;
    OK(csx_sampler_new(decoder, 42, &made, &error));
    generate(made);
}

static void spread(const csx_decoder *decoder) {
    for (size_t index = 0; index < 3; index++) {
        csx_sampler *member;
        OK(csx_sampler_new_spread(decoder, 42, index, 3000, &member, &error));
        generate(member);
    }
}

/* Each draft is drawn at a high temperature, and verified by rejection under a mask that is found lazily. */
static int32_t allow_most(void *unused, const int32_t *tokens, size_t count, uint8_t *allowed) {
    (void)unused;
    absorb(tokens, count * sizeof *tokens);
    for (size_t index = 0; index < count; index++) allowed[index] = tokens[index] % 3 > 0;
    return 0;
}

static void drafts(const csx_decoder *decoder) {
    static uint32_t masks[2][(VOCAB + 31) / 32];
    csx_decoder *drafter;
    csx_sampler *made;
    OK(csx_decoder_new("temperature: 1.5", &drafter, &error));
    OK(csx_sampler_new(decoder, 42, &made, &error));
    for (uint64_t step = 0, seed = 42; step < STEPS; step++) {
        const float *row = recorded[step % (RECORDED_ROWS - 1)];
        int32_t tokens[2];
        size_t accepted;
        OK(csx_sample(drafter, row, 1, VOCAB, &seed, step, tokens, NULL, &error));
        OK(csx_solve(drafter, memcpy(logits, row, 4 * VOCAB), 1, VOCAB, NULL, &error));
        csx_input d = {.struct_size = sizeof d, .logits = logits, .rows = 1, .vocab = VOCAB}, target = d;
        csx_draft draft = {.struct_size = sizeof draft, .tokens = tokens, .count = 1, .distributions = &d};
        target.logits = row;
        OK(csx_sampler_find_mask(made, &target, allow_most, NULL, masks[0], &error));
        memset(masks[1], 255, sizeof masks[1]);
        target.rows = 2, target.stride = RECORDED_VOCAB, target.masks = masks[0];
        OK(csx_sampler_verify(made, &target, &draft, &accepted, &tokens[1], &error));
        absorb(tokens, sizeof tokens);
    }
    csx_sampler_free(made);
    csx_decoder_free(drafter);
}

static void search(csx_beam_options options) {
    csx_beam *beam;
    csx_extension extensions[WIDTH];
    options.struct_size = sizeof options, options.width = WIDTH, options.max_length = 4;
    options.end_tokens = PROMPT, options.end_token_count = 2;
    OK(csx_beam_new(&options, &beam, &error));
    for (size_t live = 1, step = 0; live > 0; step++) {
        csx_input input = {.struct_size = sizeof input, .rows = live, .vocab = VOCAB, .stride = RECORDED_VOCAB};
        input.logits = recorded[step];
        OK(csx_beam_step(beam, &input, extensions, WIDTH, &live, &error));
        absorb(extensions, live * sizeof *extensions);
    }
    REQUIRE(csx_beam_finished_count(beam) > 0);
    for (size_t rank = 0; rank < csx_beam_finished_count(beam); rank++) {
        int32_t tokens[4];
        size_t length;
        double scores[2];
        OK(csx_beam_finished(beam, rank, tokens, 4, &length, &scores[0], &scores[1], &error));
        absorb(tokens, length * sizeof *tokens);
        absorb(scores, sizeof scores);
    }
    csx_beam_free(beam);
}

static void beam(const csx_decoder *decoder) {
    search((csx_beam_options){.decoder = decoder, .length_penalty = 0.7f});
}

static void drawn_beam(const csx_decoder *decoder) {
    const uint64_t seed = 42;
    search((csx_beam_options){.decoder = decoder, .seed = &seed});
}

static void raw_beam(const csx_decoder *unused) {
    (void)unused;
    search((csx_beam_options){.length_penalty = 1.3f});
}

void run_kind(const char *kind, const csx_decoder *decoder) {
#define KIND(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(const csx_decoder *);
    } kinds[] = {KIND(rows),       KIND(probs),   KIND(whole),  KIND(f16),  KIND(bf16),       KIND(masked),
                 KIND(candidates), KIND(sampler), KIND(spread), KIND(beam), KIND(drawn_beam), KIND(raw_beam),
                 KIND(drafts),     KIND(second)};
    size_t index = 0;
    while (strcmp(kinds[index].name, kind) != 0) REQUIRE(++index < sizeof kinds / sizeof *kinds);
    kinds[index].run(decoder);
}
