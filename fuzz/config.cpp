// Any text is refused cleanly, or gives a decoder that solves and whose resolved config loads alike.

#include "checks.hpp"

using namespace fuzz;

namespace {

std::string resolved(const Decoder &decoder) {
    size_t size;
    REQUIRE(succeeded(csx_decoder_config(decoder.get(), nullptr, 0, &size, &error)));
    std::string json(size, '\0');
    REQUIRE(succeeded(csx_decoder_config(decoder.get(), json.data(), size, &size, &error)));
    return json;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Decoder decoder = load(std::string(bytes, bytes + size));
    if (!decoder) return 0;
    Decoder again = load(resolved(decoder));
    REQUIRE(again && resolved(again) == resolved(decoder));
    check_short_calls(decoder, {2, -INFINITY, 1, 1, -3, 0.5f, -40}, size);
    return 0;
}
