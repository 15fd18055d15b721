/* Solves recorded logits in place with three decoders, and prints their top tokens side by side. Then
 * shows what spread draws add to a group of samples. */

#include <composimplex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 3, VOCAB = 49152, DECODERS = 3, SHOWN = 8, RUNNER_UP = 4, BAR = 16 };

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

/* Takes a group of K samples of the first row's next token from each of many seeds. */
static void print_coverage(const char *title, int is_spread, int answer) {
    enum { K = 16, GROUPS = 500 };
    csx_error error;
    csx_decoder *decoder;
    if (csx_decoder_new("best_of_k", &decoder, &error) != CSX_OK) fail(error.message);
    int distinct = 0, groups_with_answer = 0;
    for (uint64_t seed = 0; seed < GROUPS; seed++) {
        int32_t tokens[K];
        for (int index = 0; index < K; index++) {
            csx_sampler *sampler;
            csx_status status = is_spread ? csx_sampler_new_spread(decoder, seed, index, K, &sampler, &error)
                                          : csx_sampler_new(decoder, seed * K + index, &sampler, &error);
            if (status || csx_sampler_next(sampler, logits[0], VOCAB, NULL, &tokens[index], &error)) fail(error.message);
            csx_sampler_free(sampler);

            int is_new = 1;
            for (int earlier = 0; earlier < index; earlier++) is_new &= tokens[earlier] != tokens[index];
            distinct += is_new;
            groups_with_answer += is_new && tokens[index] == answer;
        }
    }
    printf("  %-18s %.1f distinct tokens, and %3.0f%% of groups hold that one\n", title, (double)distinct / GROUPS,
           100.0 * groups_with_answer / GROUPS);
    csx_decoder_free(decoder);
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
    char text[128], runner_up_text[128] = "";
    int runner_up = 0;
    while (fscanf(labels, "%d\t%d%*c%127[^\n]", &row, &token, text) == 3 && row < ROWS) {
        if (token < 0) {
            printf("\n\"%s ...\"\n%-14s", text, "");
            for (int d = 0; d < DECODERS; d++) printf(" %-*s", BAR + 6, TITLES[d]);
            putchar('\n');
            shown = 0;
        } else if (shown++ < SHOWN) {
            print_token(row, token, text);
            if (row == 0 && shown == RUNNER_UP) runner_up = token, strcpy(runner_up_text, text);
        }
    }
    printf("\nGroups of 16 Best-of-K samples for the first prompt, where \"%s\" has %.1f%%:\n", runner_up_text,
           100 * expf(log_q[1][0][runner_up]));
    print_coverage("independent draws", 0, runner_up);
    print_coverage("spread draws", 1, runner_up);
    printf("\nlibcomposimplex %s, %s kernels\n", csx_version(), csx_simd_level());
    fclose(numbers);
    fclose(labels);
    return 0;
}
