# The GPU backend. docs/gpu.md describes these targets.

.PHONY: test-gpu bench-gpu bench-gpu-traffic gpu-report

# Optional: an outside checker of the C ABI, which has data/xlmr.npy beside it.
CONFORMANCE ?=

$(BUILD)/gpu-client: tests/gpu/client.c library
	$(C99) $< -o $@ $(LINK_SHARED)

test-gpu: $(BUILD)/gpu-client
	$<
	tools/require_tests.sh $(CARGO) test --locked --lib --test solve -- --ignored $(SKIPPED)
ifneq ($(CONFORMANCE),)
	python3 $(CONFORMANCE) $(RELEASE)/libcomposimplex.so --backend gpu
	python3 $(CONFORMANCE) $(RELEASE)/libcomposimplex.so --backend gpu \
		--logits $(dir $(CONFORMANCE))data/xlmr.npy --random 40
endif

bench-gpu: $(BUILD)/bench-versus_gpu
	@$< $(BENCHMARK_SECONDS)

# Empty if the system has none.
VULKAN_LOADER = $(realpath $(shell $(CC) -print-file-name=libvulkan.so.1))

$(BUILD)/gpu_traffic: benches/gpu_traffic.cpp benches/harness.hpp | library
	$(CXX17) $< -o $@ -ldl -Wl,-soname,libvulkan.so.1,--export-dynamic-symbol=vkGetInstanceProcAddr

bench-gpu-traffic: $(BUILD)/gpu_traffic
	@$< $(VULKAN_LOADER) $(abspath $(BASELINE)) $(RELEASE)/libcomposimplex.so

REPORT := $(BUILD)/gpu-report
# For another machine: any x86-64, whatever its C++ library.
PORTABLE = -s -static-libstdc++ -static-libgcc -pthread -L$(RELEASE) -lcomposimplex '-Wl,-rpath,$$ORIGIN'

gpu-report: library
	rm -rf $(REPORT)
	mkdir -p $(REPORT)/data
	$(CXX17) benches/gpu_report/check.cpp -o $(REPORT)/check $(PORTABLE)
	$(CXX17) benches/versus_gpu.cpp -o $(REPORT)/versus_gpu $(PORTABLE)
	strip -o $(REPORT)/libcomposimplex.so $(RELEASE)/libcomposimplex.so
	cp $(addprefix benches/gpu_report/,run versus_torch.py README.txt) LICENSE-* $(REPORT)
	cp data/smollm2.f32 data/README.md $(REPORT)/data
	sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml >$(REPORT)/VERSION
	$(if $(VULKAN_LOADER),install -D -m 644 $(VULKAN_LOADER) $(REPORT)/loader/libvulkan.so.1)
	@echo "Copy $(REPORT) ($$(du -sh $(REPORT) | cut -f1)) to a machine with a GPU, and start ./run in it."
