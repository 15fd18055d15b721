// Any row and any text are compared cleanly, and a row that renders matches its own text.

#include "choices.hpp"

using namespace fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const float known[] = {std::log(0.75f), -INFINITY, std::log(0.25f)};
    succeeded(csx_snapshot_compare(known, nullptr, 3, std::string(bytes, bytes + size).c_str(), 1e-4, &error));

    static const Decoder decoder = load("{}");
    Choices choose(bytes, size);
    std::vector<float> row = choose.logits(choose.below(60));
    if (!choose.rarely()) csx_solve(decoder.get(), row.data(), 1, row.size(), nullptr, &error);
    std::vector<int32_t> ids(choose.often() ? row.size() : 0);
    for (size_t index = 0; index < ids.size(); index++) ids[index] = choose.rarely() ? choose.any<int32_t>() : 99 - index;
    const int32_t *listed = ids.empty() ? nullptr : ids.data();

    size_t tokens = choose.below(70), digits = choose.below(8), length;
    auto render = [&](char *buffer, size_t capacity) {
        return csx_snapshot_render(row.data(), listed, row.size(), tokens, digits, buffer, capacity, &length, &error);
    };
    if (!succeeded(render(nullptr, 0))) return 0;
    std::vector<char> text(length);
    REQUIRE(succeeded(render(text.data(), text.size())) && std::strlen(text.data()) + 1 == length);
    REQUIRE(succeeded(csx_snapshot_compare(row.data(), listed, row.size(), text.data(), 0, &error)));
    text[choose.below(length - 1)] = choose.any<char>();
    succeeded(csx_snapshot_compare(row.data(), listed, row.size(), text.data(), choose.any<double>(), &error));
    succeeded(csx_snapshot_compare(known, nullptr, 3, text.data(), 0, &error));
    return 0;
}
