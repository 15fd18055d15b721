// Any text is refused cleanly, or gives a decoder that solves and whose resolved config loads alike.

#include "checks.hpp"

using namespace fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Decoder decoder = load(std::string(bytes, bytes + size));
    if (decoder) check_decoder(decoder, size);
    return 0;
}
