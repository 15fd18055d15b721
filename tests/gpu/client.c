/* The GPU backend through the C ABI. It fails if there is no adapter, unless it is run as
 * `gpu-client absent`, which checks that a missing one is reported. */

#define _POSIX_C_SOURCE 200809L

#include <composimplex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static csx_error error;

#define REQUIRE(condition)                                                       \
    do {                                                                         \
        if (!(condition)) {                                                      \
            fprintf(stderr, "FAIL %s (\"%s\")\n", #condition, error.message);    \
            exit(1);                                                             \
        }                                                                        \
    } while (0)

/* Solves a row whose answer is known, and returns where. */
static int32_t solve(const csx_decoder *decoder) {
    float row[] = {2, 1, 0};
    csx_result result;
    csx_input input = {.struct_size = sizeof input, .logits = row, .rows = 1, .vocab = 3};
    csx_settings settings = {.struct_size = sizeof settings, .decoder = decoder};
    csx_output output = {
        .struct_size = sizeof output, .results = &result, .result_size = sizeof result, .overwrite = row};
    REQUIRE(csx_batch_run(&input, &settings, &output, &error) == CSX_OK);
    REQUIRE(fabs(exp(row[0]) - 0.8723) < 1e-4);
    return result.backend;
}

int main(int argc, char **argv) {
    const char *config = "{preset: best_of_k, backend: gpu}", *name = NULL;
    csx_decoder *decoder;
    int child;

    if (argc > 1 && strcmp(argv[1], "absent") == 0) {
        REQUIRE(csx_gpu_adapter(&name, &error) == CSX_BACKEND_UNAVAILABLE);
        REQUIRE(csx_decoder_new(config, &decoder, &error) == CSX_BACKEND_UNAVAILABLE);
        REQUIRE(decoder == NULL && error.message[0] != '\0');
        printf("Refused as expected: %s\n", error.message);
        return 0;
    }

    REQUIRE(csx_gpu_adapter(&name, &error) == CSX_OK);
    REQUIRE(csx_decoder_new(config, &decoder, &error) == CSX_OK);
    REQUIRE(solve(decoder) == CSX_BACKEND_GPU);

    if (fork() == 0) {
        alarm(20);
        _exit(solve(decoder) == CSX_BACKEND_CPU ? 0 : 1);
    }
    REQUIRE(wait(&child) > 0 && child == 0);
    REQUIRE(solve(decoder) == CSX_BACKEND_GPU);

    csx_decoder_free(decoder);
    printf("Adapter: %s\n", name);
    return 0;
}
