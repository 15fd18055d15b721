/* A second row of logits. */

#include "check.h"

/* The rows of a batch in which each sequence is followed by its unconditional twin. */
static const float TWINS[4][3] = {{2, 1, 0}, {4, 0, 0}, {0, 1, 2}, {-2, 1, 4}};

static uint32_t flags_of(const char *config) {
    csx_decoder *decoder = decoder_of(config);
    csx_needs needs = {.struct_size = sizeof needs};
    CHECK_OK(csx_decoder_needs(decoder, 3, &needs, &error));
    csx_decoder_free(decoder);
    return needs.flags;
}

static void a_batch_reads_it_in_any_layout(void) {
    float rows[4][3];
    csx_result results[2];
    csx_decoder *decoder = decoder_of("{preset: greedy, guidance: 2}");
    csx_input input = {.struct_size = sizeof input, .logits = memcpy(rows, TWINS, sizeof rows), .rows = 2, .vocab = 3, .stride = 6};
    csx_input second = input;
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {.struct_size = sizeof output, .wanted = CSX_WANT_TOKEN, .results = results, .result_size = sizeof *results};
#define RUN csx_batch_run(&input, &settings, &output, &error)
    CHECK_REFUSED(RUN, "row 0: guidance reads a second row");
    input.second = &second, second.logits = rows[1];
    CHECK_OK(RUN);
    CHECK(results[0].token == 1 && results[1].token == 0);

    /* Rows may lie between those that are written, but not on them. */
    output.overwrite = rows, second.logits = &rows[0][2];
    CHECK_REFUSED(RUN, "input.second overlaps");
    second.logits = rows[1];
    CHECK_OK(RUN);
    CHECK(rows[0][1] == 0 && rows[2][0] == 0 && rows[2][1] == -INFINITY && rows[1][0] == 4 && rows[3][0] == -2);
    output.overwrite = NULL, input.logits = TWINS;

    /* 0, 4 and 0 as bfloat16, and a second list that lacks a token. */
    const uint16_t halves[2][3] = {{0, 0x4080, 0}, {0, 0, 0}};
    const int32_t ids[2][3] = {{2, 0, 1}, {0, 1, 2}};
    const size_t counts[2] = {3, 2};
    second = (csx_input){.struct_size = sizeof second, .logits = halves, .rows = 2, .vocab = 3, .dtype = CSX_BF16};
    second.candidate_ids = ids[0], second.candidate_counts = counts;
    CHECK_FAILS(RUN, CSX_INVALID_LOGITS, "row 1: token 2 is in the support");
    CHECK(results[0].status == CSX_OK && results[0].token == 1 && results[1].token == -1);

    const csx_input sound = second;
    const uint32_t masks[2] = {7, 7};
    second.rows = 1;
    CHECK_REFUSED(RUN, "input.second needs the rows and the vocabulary");
    second = sound, second.vocab = 4, second.width = 3;
    CHECK_REFUSED(RUN, "input.second needs the rows and the vocabulary");
    second = sound, second.masks = masks;
    CHECK_REFUSED(RUN, "input.second takes no");
    second = sound, second.second = &second;
    CHECK_REFUSED(RUN, "input.second takes no");
    second = sound, second.dtype = 9;
    CHECK_REFUSED(RUN, "in input.second");
    csx_decoder_free(decoder);
}

static void verification_and_beams_read_it(void) {
    csx_decoder *decoder = decoder_of("{preset: greedy, guidance: 2}");
    csx_input second = {.struct_size = sizeof second, .logits = TWINS[1], .rows = 2, .vocab = 3, .stride = 6}, input = second;
    input.logits = TWINS, input.second = &second;
    int32_t drafted = 1, token;
    size_t accepted, live;
    csx_draft draft = {.struct_size = sizeof draft, .tokens = &drafted, .count = 1};
    csx_sampler *sampler;
    CHECK_OK(csx_sampler_new(decoder, 1, &sampler, &error));
    CHECK_REFUSED(csx_sampler_next(sampler, TWINS[0], 3, NULL, &token, &error), "second row");
    CHECK_OK(csx_sampler_verify(sampler, &input, &draft, &accepted, &token, &error));
    CHECK(accepted == 1 && token == 0);

    csx_beam_options options = {.struct_size = sizeof options, .width = 1, .max_length = 2, .decoder = decoder};
    csx_extension next;
    csx_beam *beam;
    CHECK_OK(csx_beam_new(&options, &beam, &error));
    input.rows = second.rows = 1;
    CHECK_OK(csx_beam_step(beam, &input, &next, 1, &live, &error));
    CHECK(live == 1 && next.token == 1);
    csx_beam_free(beam);
    csx_sampler_free(sampler);
    csx_decoder_free(decoder);
}

void test_second_row(void) {
    CHECK(flags_of("base_distribution: second_row") == (CSX_NEEDS_SEED | CSX_NEEDS_SECOND_ROW));
    a_batch_reads_it_in_any_layout();
    verification_and_beams_read_it();
}
