// Runs a fuzz target without libFuzzer: on each file, on damaged copies of it, and on seeded bytes.

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <random>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int main(int argc, char **argv) {
    std::mt19937 random(1);
    for (int index = 1; index < argc; index++) {
        std::ifstream file(argv[index], std::ios::binary);
        const std::vector<uint8_t> whole(std::istreambuf_iterator<char>(file), {});
        if (whole.empty()) return std::printf("cannot read %s\n", argv[index]), 1;
        for (int round = 0; round < 500; round++) {
            auto bytes = whole;
            for (int damage = round % 4; damage > 0; damage--) bytes[random() % bytes.size()] = whole[random() % whole.size()];
            LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
        }
    }
    for (int round = 0; round < 3000; round++) {
        std::vector<uint8_t> bytes(512);
        for (uint8_t &byte : bytes) byte = uint8_t(random());
        LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    }
    std::puts("The fuzz target passed on seeded input.");
}
