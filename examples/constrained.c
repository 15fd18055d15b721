/* Constrained decoding: whatever the model prefers, it can only spell one of a few labels.
 *
 * A grammar engine such as XGrammar or llguidance would fill the mask. Here the grammar is a list
 * of token sequences, and the model is a table of logits. */

#include <composimplex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { END, WELL, POS, NEG, NEUTR, ITIVE, ATIVE, AL, VOCAB };
static const char *const TEXT[VOCAB] = {"", "Well,", "pos", "neg", "neutr", "itive", "ative", "al"};

enum { LABELS = 3, LENGTH = 3, SAMPLES = 1000 };
static const int32_t SPELLINGS[LABELS][LENGTH] = {{POS, ITIVE, END}, {NEG, ATIVE, END}, {NEUTR, AL, END}};

/* Left alone, this model would say "Well," nearly every time. */
static const float LOGITS[VOCAB] = {0, 6, 2.0f, 0.5f, 1.0f, 1, 1, 1};

static csx_error error;

static void check(csx_status status) {
    if (status == CSX_OK) return;
    fprintf(stderr, "%s: %s\n", csx_status_name(status), error.message);
    exit(1);
}

static int starts_with(int label, const int32_t *tokens, int count) {
    return memcmp(SPELLINGS[label], tokens, count * sizeof *tokens) == 0;
}

/* Returns the label that was spelled, or -1. */
static int choose_label(csx_sampler *sampler) {
    int32_t tokens[LENGTH] = {0};
    for (int step = 0; step < LENGTH; step++) {
        uint32_t mask[(VOCAB + 31) / 32] = {0};
        for (int label = 0; label < LABELS; label++) {
            int32_t next = SPELLINGS[label][step];
            if (starts_with(label, tokens, step)) mask[next / 32] |= UINT32_C(1) << next % 32;
        }
        check(csx_sampler_sample(sampler, LOGITS, VOCAB, mask, &tokens[step], &error));
        check(csx_sampler_accept(sampler, tokens[step], &error));
    }
    for (int label = 0; label < LABELS; label++)
        if (starts_with(label, tokens, LENGTH)) return label;
    return -1;
}

int main(void) {
    csx_decoder *decoder;
    check(csx_decoder_new("top_p: 0.95", &decoder, &error));

    int counts[LABELS] = {0};
    for (uint64_t seed = 0; seed < SAMPLES; seed++) {
        csx_sampler *sampler;
        check(csx_sampler_new(decoder, seed, &sampler, &error));
        int label = choose_label(sampler);
        csx_sampler_free(sampler);
        if (label < 0) return fputs("the output is not a label\n", stderr), 1;
        counts[label]++;
    }
    for (int label = 0; label < LABELS; label++)
        printf("%4d x %s%s\n", counts[label], TEXT[SPELLINGS[label][0]], TEXT[SPELLINGS[label][1]]);
    csx_decoder_free(decoder);
    return 0;
}
