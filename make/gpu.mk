# The GPU backend. docs/gpu.md describes both targets.

.PHONY: test-gpu bench-gpu

# Optional: an outside checker of the C ABI, which has data/xlmr.npy beside it.
CONFORMANCE ?=

$(BUILD)/gpu-client: tests/gpu/client.c library
	$(C99) $< -o $@ $(LINK_SHARED)

test-gpu: $(BUILD)/gpu-client
	$<
	tools/require_tests.sh $(CARGO) test --locked --lib --test solve -- --ignored
ifneq ($(CONFORMANCE),)
	python3 $(CONFORMANCE) $(RELEASE)/libcomposimplex.so --backend gpu
	python3 $(CONFORMANCE) $(RELEASE)/libcomposimplex.so --backend gpu \
		--logits $(dir $(CONFORMANCE))data/xlmr.npy --random 40
endif

bench-gpu: $(BUILD)/bench-versus_gpu
	@$< $(LARGEST_BATCH)
