/* Loads, uses and unloads the library at argv[1], while its threads and ours come and go. */

#define _GNU_SOURCE
#include <composimplex.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 16, VOCAB = 20000 };

static const char *path;

#define LOADED(function) (__extension__(__typeof__(&function)) dlsym(library, #function))

static void *load_use_and_unload(void *config) {
    static const float flat[ROWS * VOCAB];
    const uint64_t seeds[ROWS] = {0};
    int32_t tokens[ROWS];
    void *library = dlopen(path, RTLD_NOW);
    if (!library) abort();
    csx_decoder *decoder;
    if (LOADED(csx_decoder_new)(config, &decoder, NULL) != CSX_OK) abort();
    if (LOADED(csx_sample)(decoder, flat, ROWS, VOCAB, seeds, 0, tokens, NULL, NULL) != CSX_OK) abort();
    LOADED(csx_decoder_free)(decoder);
    if (dlclose(library) != 0) abort();
    return NULL;
}

/* Each thread exits after it has closed the library. */
static int is_loaded_after(const char *config) {
    for (int round = 0; round < 50; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, load_use_and_unload, (void *)config) || pthread_join(thread, NULL)) abort();
        dlclose(dlopen(path, RTLD_NOW));
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (library) dlclose(library);
    return library != NULL;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    path = argv[1];
    if (is_loaded_after("{preset: best_of_k, threads: 1}")) return puts("FAIL: it did not unload"), 1;
    struct mallinfo2 heap = mallinfo2();
    if (heap.uordblks + heap.hblkhd > 40 * VOCAB) return puts("FAIL: it left its scratch behind"), 1;
    if (!is_loaded_after("{preset: best_of_k, support: full, backend: cpu}")) {
        return puts("FAIL: it unloaded under its own threads"), 1;
    }
    puts("The library unloads and frees its scratch, unless it has started threads.");
    return 0;
}
