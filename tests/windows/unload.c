/* Loads, uses and frees the DLL, as tests/stress/unload.c does a shared object. */

#include <composimplex.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

enum { ROWS = 16, VOCAB = 20000 };

static const char *const DLL = "composimplex.dll";

typedef csx_status decoder_new(const char *, csx_decoder **, csx_error *);
typedef csx_status solve(const csx_decoder *, float *, size_t, size_t, csx_status *, csx_error *);
typedef void decoder_free(csx_decoder *);
#define LOADED(function) ((function *)(void (*)(void))GetProcAddress(library, "csx_" #function))

static DWORD WINAPI load_use_and_free(void *config) {
    static float flat[ROWS * VOCAB];
    HMODULE library = LoadLibraryA(DLL);
    csx_decoder *decoder;
    if (!library || LOADED(decoder_new)(config, &decoder, NULL) != CSX_OK) exit(2);
    if (LOADED(solve)(decoder, flat, ROWS, VOCAB, NULL, NULL) != CSX_OK) exit(3);
    LOADED(decoder_free)(decoder);
    if (!FreeLibrary(library)) exit(4);
    return 0;
}

/* Each thread exits after it has freed the library. */
static int is_loaded_after(char *config) {
    for (int round = 0; round < 2; round++) {
        HANDLE thread = CreateThread(NULL, 0, load_use_and_free, config, 0, NULL);
        if (WaitForSingleObject(thread, INFINITE) != WAIT_OBJECT_0 || !CloseHandle(thread)) exit(5);
    }
    return GetModuleHandleA(DLL) != NULL;
}

int main(void) {
    if (is_loaded_after("{preset: best_of_k, threads: 1}")) return puts("FAIL: it did not unload"), 1;
    if (!is_loaded_after("{preset: best_of_k, support: full, backend: cpu}")) {
        return puts("FAIL: it unloaded under its own threads"), 1;
    }
    puts("The library unloads, unless it has started threads.");
    return 0;
}
