# Benchmarks. docs/performance.md gives the method and the figures.

.PHONY: bench bench-release benchmarks

# A llama.cpp installation: a folder with include/llama.h and lib/libllama.so.
LLAMA_PREFIX ?= /usr/local
LINK_LLAMA := -isystem $(LLAMA_PREFIX)/include -L$(LLAMA_PREFIX)/lib -lllama \
	-Wl,-rpath,$(LLAMA_PREFIX)/lib -Wl,--allow-shlib-undefined

$(BUILD)/versus_llama: benches/versus_llama.cpp benches/llama_case.hpp benches/harness.hpp library
	@test -f $(LLAMA_PREFIX)/include/llama.h || \
		{ echo "No llama.h under $(LLAMA_PREFIX): set LLAMA_PREFIX (see docs/performance.md)"; exit 1; }
	$(CXX17) -O3 -march=native $< -o $@ $(LINK_SHARED) $(LINK_LLAMA)

$(BUILD)/bench-%: benches/%.cpp benches/harness.hpp library
	$(CXX17) -O3 -march=native $< -o $@ $(LINK_SHARED) -pthread

# It loads both libraries itself, so it links neither.
$(BUILD)/versus_release: benches/versus_release.cpp benches/harness.hpp | library
	$(CXX17) -O3 -march=native $< -o $@ -ldl

BENCHMARKS := $(BUILD)/versus_llama $(addprefix $(BUILD)/bench-,costs cliffs batches proportion spread)

benchmarks: $(BENCHMARKS) $(BUILD)/bench-versus_gpu $(BUILD)/versus_release

bench: $(BENCHMARKS)
	@for benchmark in $(BENCHMARKS); do $$benchmark || exit; done

bench-release: $(BUILD)/versus_release
	@test -f "$(BASELINE)" || { echo "Set BASELINE to an earlier build's shared library"; exit 1; }
	@$< $(abspath $(BASELINE)) $(RELEASE)/libcomposimplex.so
