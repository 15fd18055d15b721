/* Checks the library against hashes.txt, or with --update prints that file with today's hashes.
 *
 *     bits data/smollm2.f32 tests/bits/hashes.txt [--update]
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hash.h"

float recorded[RECORDED_ROWS][RECORDED_VOCAB];
csx_error error;

static uint64_t hash;
static char line[1024];

/* FNV-1a. Every system that is promised the same bits is little-endian. */
void absorb(const void *bytes, size_t count) {
    for (size_t index = 0; index < count; index++) hash = (hash ^ ((const uint8_t *)bytes)[index]) * 0x100000001b3u;
}

void require(int holds, const char *text) {
    if (holds) return;
    fprintf(stderr, "FAIL %s (last message: \"%s\") at: %s\n", text, error.message, line);
    exit(1);
}

/* One subtraction, which every compiler rounds alike. */
static int32_t towards_p(void *unused, const csx_iterate *at, float *gradient) {
    (void)unused;
    for (size_t index = 0; index < at->count; index++) gradient[index] = at->q[index] - at->p[index];
    return 0;
}

static uint64_t hash_of(const char *kind, const char *config) {
    csx_regularizer custom[] = {
        {.struct_size = sizeof *custom, .gradient = towards_p},
        {.struct_size = sizeof *custom, .name = "sum", .gradient = towards_p, .flags = CSX_SUM_OVER_TOKENS},
    };
    csx_decoder *decoder;
    OK(csx_decoder_new_custom(config, custom, 2, &decoder, &error));
    hash = 0xcbf29ce484222325u;
    run_kind(kind, decoder);
    csx_decoder_free(decoder);
    return hash;
}

int main(int argc, char **argv) {
    int update = argc == 4 && strcmp(argv[3], "--update") == 0, cases = 0, different = 0;
    REQUIRE(argc == 3 || update);
    FILE *rows = fopen(argv[1], "rb"), *hashes = fopen(argv[2], "r");
    REQUIRE(rows && hashes && fread(recorded, sizeof recorded, 1, rows) == 1);
    if (strcmp(csx_simd_level(), "baseline") == 0) {
        fputs("FAIL: the hashes need a CPU with fused multiply-add, and the level in use is baseline.\n", stderr);
        return 1;
    }
    while (fgets(line, sizeof line, hashes)) {
        uint64_t expected;
        char kind[16];
        int config = 0;
        if (line[0] == '#' || line[0] == '\n') {
            if (update) fputs(line, stdout);
            continue;
        }
        REQUIRE(sscanf(line, "%" SCNx64 " %15s %n", &expected, kind, &config) == 2 && strchr(line, '\n'));
        uint64_t found = hash_of(kind, line + config);
        cases++;
        if (update) {
            printf("%016" PRIx64 " %s %s", found, kind, line + config);
        } else if (found != expected) {
            different++;
            printf("FAIL %016" PRIx64 ", not %s", found, line);
        }
    }
    REQUIRE(cases > 0);
    if (different) {
        printf("%d of %d hashes differ at %s. If the arithmetic was meant to change, run `make hashes`.\n", different,
               cases, csx_simd_level());
    } else if (!update) {
        printf("The same bits at %s: %d hashes.\n", csx_simd_level(), cases);
    }
    return different != 0;
}
