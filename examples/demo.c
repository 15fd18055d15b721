/* Solves recorded logits in place with three decoders, and prints their top tokens side by side. */

#include <composimplex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 3, VOCAB = 49152, DECODERS = 3, SHOWN = 8, BAR = 16 };

static const char *const TITLES[DECODERS] = {"plain sampling", "Best-of-K", "exact optimum"};
static const char *const CONFIGS[DECODERS] = {
    "{temperature: 0.5, top_k: 200}",
    "best_of_k",
    "{preset: best_of_k, solver: exact}",
};

static float logits[ROWS][VOCAB];
static float log_q[DECODERS][ROWS][VOCAB];

static void fail(const char *message) {
    fprintf(stderr, "demo: %s\n", message);
    exit(1);
}

static void solve(const char *config, float *rows) {
    csx_error error;
    csx_decoder *decoder;
    if (csx_decoder_new(config, &decoder, &error) != CSX_OK) fail(error.message);
    if (csx_solve(decoder, rows, ROWS, VOCAB, NULL, &error) != CSX_OK) fail(error.message);
    csx_decoder_free(decoder);
}

static void print_token(int row, int token, const char *text) {
    printf("%-14.14s", text);
    for (int d = 0; d < DECODERS; d++) {
        float q = expf(log_q[d][row][token]);
        printf("%5.1f%% %-*.*s", 100 * q, BAR, (int)(q * BAR + 0.75f), "################");
    }
    putchar('\n');
}

int main(void) {
    FILE *numbers = fopen("data/smollm2.f32", "rb"), *labels = fopen("data/smollm2.tsv", "r");
    if (!numbers || !labels || fread(logits, sizeof logits, 1, numbers) != 1)
        fail("cannot read data/; run this from the repository's root");

    for (int d = 0; d < DECODERS; d++) {
        memcpy(log_q[d], logits, sizeof logits);
        solve(CONFIGS[d], &log_q[d][0][0]);
    }

    /* Each row's prompt comes first, and then its tokens, best first. */
    int row, token, shown = 0;
    char text[128];
    while (fscanf(labels, "%d\t%d%*c%127[^\n]", &row, &token, text) == 3 && row < ROWS) {
        if (token < 0) {
            printf("\n\"%s ...\"\n%-14s", text, "");
            for (int d = 0; d < DECODERS; d++) printf(" %-*s", BAR + 6, TITLES[d]);
            putchar('\n');
            shown = 0;
        } else if (shown++ < SHOWN) {
            print_token(row, token, text);
        }
    }
    printf("\nlibcomposimplex %s, %s kernels\n", csx_version(), csx_simd_level());
    fclose(numbers);
    fclose(labels);
    return 0;
}
