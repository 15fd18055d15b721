#include <composimplex.hpp>

int main() {
    const float logits[] = {0, 1, 30};
    int token = composimplex::Decoder::create("best_of_k")->sample(logits, 1, 0).value();
    std::printf("%s drew %d\n", csx_version(), token);
}
