/* What a Windows process may do around the library. It stands in for tests/c/hosts.c, which is POSIX. */

#include <float.h>
#include <windows.h>

#include "../c/check.h"

enum { ROWS = 16, VOCAB = 20000, CALLERS = 3 };

static float solved[1 + CALLERS][ROWS * VOCAB];

/* Heavy enough to go to the pool. */
static DWORD WINAPI solve(void *into) {
    float *logits = into;
    csx_decoder *decoder;
    for (int id = 0; id < ROWS * VOCAB; id++) logits[id] = (float)(id * 389 % 997) / 64;
    if (csx_decoder_new("{preset: best_of_k, support: full, backend: cpu}", &decoder, NULL) != CSX_OK) return 1;
    csx_status status = csx_solve(decoder, logits, ROWS, VOCAB, NULL, NULL);
    csx_decoder_free(decoder);
    return (DWORD)status;
}

void test_hosts(void) {
    /* First, so that the pool's threads start in the host's mode. */
    _controlfp(_RC_UP | _DN_FLUSH, _MCW_RC | _MCW_DN);
    CHECK(solve(solved[0]) == 0);
    CHECK((_controlfp(0, 0) & (_MCW_RC | _MCW_DN)) == (_RC_UP | _DN_FLUSH));
    _controlfp(_RC_NEAR | _DN_SAVE, _MCW_RC | _MCW_DN);

    HANDLE callers[CALLERS];
    for (int index = 0; index < CALLERS; index++) callers[index] = CreateThread(NULL, 0, solve, solved[1 + index], 0, NULL);
    CHECK(WaitForMultipleObjects(CALLERS, callers, TRUE, INFINITE) == WAIT_OBJECT_0);
    for (int index = 0; index < CALLERS; index++) {
        CHECK(memcmp(solved[1 + index], solved[0], sizeof *solved) == 0);
        CloseHandle(callers[index]);
    }
}
