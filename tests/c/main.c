/* Uses the library as a C program would. The mathematics is tested in Rust; this covers the ABI. */

#include <stdio.h>

#include "check.h"

csx_error error;
static int passed, failed;

void check(int holds, const char *text, const char *file, int line) {
    if (holds) {
        passed++;
    } else {
        failed++;
        printf("FAIL %s:%d: %s (last message: \"%s\")\n", file, line, text, error.message);
    }
}

csx_decoder *decoder_of(const char *config) {
    csx_decoder *decoder;
    CHECK_OK(csx_decoder_new(config, &decoder, &error));
    return decoder;
}

int main(void) {
    test_hosts();
    test_core();
    test_batch();
    test_sequences();
    test_drafts();
    test_engines();
    test_second_row();
    test_handles();
    test_custom_terms();
    test_snapshots();
    test_import();
    test_admission();
    test_gpu_plans();
    printf("C client: %d passed, %d failed\n", passed, failed);
    return failed != 0;
}
