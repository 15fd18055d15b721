# After: library lint
# It writes target/debug, as lint and gpu do.
debian build-essential
make test

# Where the hashes cannot be checked, their test fails.
if message=$(COMPOSIMPLEX_SIMD=baseline "$BUILD/bits" data/smollm2.f32 tests/bits/hashes.txt 2>&1); then exit 1; fi
[[ $message = *"fused multiply-add"* ]]
