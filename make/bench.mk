# Benchmarks. docs/performance.md gives the method and the figures.

.PHONY: bench

# A llama.cpp installation: a folder with include/llama.h and lib/libllama.so.
LLAMA_PREFIX ?= /usr/local
LINK_LLAMA := -isystem $(LLAMA_PREFIX)/include -L$(LLAMA_PREFIX)/lib -lllama \
	-Wl,-rpath,$(LLAMA_PREFIX)/lib -Wl,--allow-shlib-undefined

$(BUILD)/versus_llama: benches/versus_llama.cpp benches/harness.hpp library
	@test -f $(LLAMA_PREFIX)/include/llama.h || \
		{ echo "No llama.h under $(LLAMA_PREFIX): set LLAMA_PREFIX (see docs/performance.md)"; exit 1; }
	$(CXX17) -O3 -march=native $< -o $@ $(LINK_SHARED) $(LINK_LLAMA)

$(BUILD)/costs: benches/costs.cpp benches/harness.hpp library
	$(CXX17) -O3 -march=native $< -o $@ $(LINK_SHARED)

bench: $(BUILD)/versus_llama $(BUILD)/costs
	@$(BUILD)/versus_llama
	@$(BUILD)/costs
