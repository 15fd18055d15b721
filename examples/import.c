/* Prints another tool's settings as a config of ours: import DIALECT FILE [OVERRIDES] */

#include <composimplex.h>
#include <stdio.h>
#include <stdlib.h>

/* One byte past the library's limit, so that it reports a longer file, and a NUL. */
static char settings[(128 << 20) + 2];

int main(int argc, char **argv) {
    if (argc < 3) return fputs("usage: import DIALECT FILE [OVERRIDES]\n", stderr), 2;
    FILE *file = fopen(argv[2], "rb");
    if (!file || (fread(settings, 1, sizeof settings - 1, file) == 0 && ferror(file))) return perror(argv[2]), 1;
    fclose(file);

    csx_error error;
    csx_decoder *decoder;
    char *config = NULL;
    size_t size;
    int failed = csx_decoder_import(argv[1], settings, argv[3], &decoder, &error) ||
                 csx_decoder_config(decoder, NULL, 0, &size, &error) || !(config = malloc(size)) ||
                 csx_decoder_config(decoder, config, size, &size, &error);
    fprintf(failed ? stderr : stdout, "%s\n", failed ? error.message : config);
    free(config);
    csx_decoder_free(decoder);
    return failed;
}
