// Rendering a solved row, and comparing one with such a text.

#include "check.hpp"

using namespace test;

TEST(a_row_renders_and_compares) {
    std::vector<float> row{2, 1, 0};
    CHECK_FAILS(Snapshot(row).render(), CSX_INVALID_LOGITS, "");
    CHECK(decoder_of("{}").solve(row));
    CHECK(Snapshot(row).render(2).value() == "0: 0.6652\n1: 0.2447\nrest: 0.0900\n");
    CHECK(Snapshot(row).compare(Snapshot(row).render().value()));
    CHECK_FAILS(Snapshot(row).compare("0: 0.6600\nrest: 0.3400\n"), CSX_SNAPSHOT_DIFFERS, "0.66");
    CHECK(Snapshot(row).compare("0: 0.6600\nrest: 0.3400\n", 0.01));
    CHECK_REFUSED(Snapshot(row).compare(std::string("rest: 1\0", 8)), "NUL");

    const std::vector<int32_t> ids{70, 5, 9};
    CHECK(Snapshot(row, ids).render(1, 2).value() == "70: 0.67\nrest: 0.33\n");
    CHECK_REFUSED(Snapshot(row, {ids.data(), 2}).render(), "id");
    CHECK_REFUSED(Snapshot(row, {}).compare("rest: 1"), "id");
}
