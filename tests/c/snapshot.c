/* The two snapshot calls. */

#include "check.h"

void test_snapshots(void) {
    const char *expected = "0: 0.6652\n1: 0.2447\nrest: 0.0900\n";
    const int32_t ids[] = {70, 5, 9};
    float row[] = {2, 1, 0};
    char text[64] = "untouched";
    size_t size = 0;
    CHECK_FAILS(csx_snapshot_render(row, NULL, 3, 2, 4, text, sizeof text, &size, &error), CSX_INVALID_LOGITS, "not ln q");
    csx_decoder *decoder = decoder_of("temperature: 1");
    CHECK_OK(csx_solve(decoder, row, 1, 3, NULL, &error));
    csx_decoder_free(decoder);

    CHECK_OK(csx_snapshot_render(row, NULL, 3, 2, 4, NULL, 0, &size, &error));
    CHECK(size == strlen(expected) + 1);
    CHECK_REFUSED(csx_snapshot_render(row, NULL, 3, 2, 4, text, size - 1, &size, &error), "buffer");
    CHECK_REFUSED(csx_snapshot_render(NULL, NULL, 3, 2, 4, text, sizeof text, &size, &error), "log_probs");
    CHECK_REFUSED(csx_snapshot_render(row, NULL, 3, 2, 4, text, sizeof text, NULL, &error), "size");
    CHECK_REFUSED(csx_snapshot_render(row, NULL, 3, 2, 7, text, sizeof text, &size, &error), "digits");
    CHECK(strcmp(text, "untouched") == 0);
    CHECK_OK(csx_snapshot_render(row, NULL, 3, 2, 4, text, size, &size, &error));
    CHECK(strcmp(text, expected) == 0);
    CHECK_OK(csx_snapshot_render(row, ids, 3, SIZE_MAX, 2, text, sizeof text, &size, &error));
    CHECK(strcmp(text, "70: 0.67\n5: 0.24\n9: 0.09\nrest: 0.00\n") == 0);

    CHECK_OK(csx_snapshot_compare(row, ids, 3, text, 0, &error));
    CHECK_OK(csx_snapshot_compare(row, NULL, 3, "0: 0.6600\nrest: 0.3400", 0.01, &error));
    CHECK_FAILS(csx_snapshot_compare(row, NULL, 3, "0: 0.6600\nrest: 0.3400", 1e-4, &error), CSX_SNAPSHOT_DIFFERS,
                "token 0 has 0.6652, not 0.6600");
    CHECK(strcmp(csx_status_name(CSX_SNAPSHOT_DIFFERS), "CSX_SNAPSHOT_DIFFERS") == 0);
    CHECK_REFUSED(csx_snapshot_compare(row, NULL, 3, NULL, 0, &error), "snapshot");
    CHECK_REFUSED(csx_snapshot_compare(row, NULL, 3, "\xff\xfe" "0", 0, &error), "not UTF-8");
    CHECK_REFUSED(csx_snapshot_compare(row, NULL, 3, "0 0.5", 0, &error), "line 1");
}
