#include <composimplex.h>
#include <stdio.h>

int main(void) {
    const float logits[] = {0, 1, 30};
    uint64_t seed = 1;
    int32_t token = -1;
    csx_decoder *decoder;
    if (csx_decoder_new("best_of_k", &decoder, NULL) != CSX_OK) return 1;
    csx_sample(decoder, logits, 1, 3, &seed, 0, &token, NULL, NULL);
    csx_decoder_free(decoder);
    printf("%s drew %d\n", csx_version(), (int)token);
    return 0;
}
