# The same bits on every system. docs/compatibility.md states the promise.

.PHONY: test-bits hashes

BITS_SOURCES := $(wildcard tests/bits/*.c)
BITS_FILES := data/smollm2.f32 tests/bits/hashes.txt

$(BUILD)/bits: $(BITS_SOURCES) library
	$(C99) $(BITS_SOURCES) -o $@ $(LINK_SHARED)

test: test-bits

# At the best level, and then at AVX2 if that is a lower one.
test-bits: $(BUILD)/bits
	$< $(BITS_FILES)
	COMPOSIMPLEX_SIMD=avx2 $< $(BITS_FILES)

hashes: $(BUILD)/bits
	$< $(BITS_FILES) --update >$(BUILD)/hashes.txt
	mv $(BUILD)/hashes.txt tests/bits/hashes.txt
