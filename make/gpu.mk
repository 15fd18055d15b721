# The GPU plan and backend. docs/gpu.md describes these targets.

.PHONY: test-gpu test-gpu-vulkan bench-gpu bench-gpu-plan gpu-report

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

# Vulkan's structs are easiest to read with C++20's designated initializers, which leave out what is zero.
CXX_VULKAN := $(CXX17) -std=c++20 -Wno-missing-field-initializers -Ibindings/cpp/include

$(BUILD)/gpu-vulkan: $(wildcard examples/gpu/vulkan/*) $(CPP_HEADERS) | library
	$(CXX_VULKAN) -O0 examples/gpu/vulkan/main.cpp -o $@ $(LINK_SHARED) -lvulkan

test-gpu-vulkan: $(BUILD)/gpu-vulkan
	$< data/smollm2.f32

benchmarks: $(BUILD)/bench-gpu_plan
$(BUILD)/bench-versus_gpu $(BUILD)/bench-gpu_plan: benches/gpu_configs.hpp

bench-gpu: $(BUILD)/bench-versus_gpu
	@$< $(BENCHMARK_SECONDS)

bench-gpu-plan: $(BUILD)/bench-gpu_plan
	@$< $(ROUNDS)

VULKAN_LOADER = $(realpath $(shell $(CC) -print-file-name=libvulkan.so.1))
REPORT := $(BUILD)/gpu-report
# For another machine: any x86-64, whatever its C++ library.
PORTABLE = -s -static-libstdc++ -static-libgcc -pthread -L$(RELEASE) -lcomposimplex '-Wl,-rpath,$$ORIGIN'

gpu-report: library
	rm -rf $(REPORT)
	mkdir -p $(REPORT)/data
	$(CXX17) benches/gpu_report/check.cpp -o $(REPORT)/check $(PORTABLE)
	$(CXX_VULKAN) benches/gpu_report/resident.cpp -o $(REPORT)/resident $(PORTABLE) -lvulkan
	$(CXX17) benches/versus_gpu.cpp -o $(REPORT)/versus_gpu $(PORTABLE)
	strip -o $(REPORT)/libcomposimplex.so $(RELEASE)/libcomposimplex.so
	cp $(addprefix benches/gpu_report/,run versus_torch.py README.txt) LICENSE-* $(REPORT)
	cp data/smollm2.f32 data/README.md $(REPORT)/data
	sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml >$(REPORT)/VERSION
	install -D -m 644 $(VULKAN_LOADER) $(REPORT)/loader/libvulkan.so.1
	@echo "Copy $(REPORT) ($$(du -sh $(REPORT) | cut -f1)) to a machine with a GPU, and start ./run in it."
