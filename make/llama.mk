# The llama.cpp adapter: its example, tests and benchmarks. See docs/llama-cpp.md.

.PHONY: test-llama test-llama-adapter test-llama-dialect test-llama-engine bench-llama bench-llama-steady llama-model

# SmolLM2-135M-Instruct, as tools/smollm2_to_gguf.py writes it.
LLAMA_MODEL ?= $(BUILD)/smollm2.gguf
# The sampler table has this many slots in LLAMA_PREFIX, and 12 in the source tree LLAMA_SOURCE.
LLAMA_SLOTS ?= 10

# How many random requests the dialect's test tries, in llama.cpp's order and again in random ones.
REQUESTS ?= 60

LLAMA := integrations/llama.cpp
# Newer builds of llama.cpp deprecate the batch calls that these programs share with older ones.
CXX_BATCHING := $(CXX_BINDING) -Wno-deprecated-declarations
LLAMA_TESTS := $(patsubst $(LLAMA)/tests/%.cpp,$(BUILD)/llama-tests/%.o,$(wildcard $(LLAMA)/tests/*.cpp))

llama-model:
	@test -f $(LLAMA_MODEL) || { echo "No $(LLAMA_MODEL): set LLAMA_MODEL (see docs/llama-cpp.md)"; exit 1; }

$(BUILD)/completions: $(LLAMA)/completions.cpp $(CPP_HEADERS) | library
	$(CXX_BATCHING) $< -o $@ $(LINK_SHARED) $(LINK_LLAMA) -lggml

# It reads JSON with nlohmann's library.
$(BUILD)/engine: $(LLAMA)/engine.cpp $(CPP_HEADERS) | library
	$(CXX_BATCHING) -O0 $< -o $@ $(LINK_SHARED) $(LINK_LLAMA) -lggml -pthread

test-llama-engine: llama-model $(BUILD)/engine
	python3 $(LLAMA)/tests/engine.py $(BUILD)/engine $(LLAMA_MODEL)

$(BUILD)/llama-tests/%.o: $(LLAMA)/tests/%.cpp $(wildcard $(LLAMA)/tests/*.hpp) $(CPP_TESTS)/check.hpp $(CPP_HEADERS)
	@mkdir -p $(@D)
	$(CXX_SANITIZED) -I$(CPP_TESTS) -isystem $(LLAMA_PREFIX)/include -c $< -o $@

# It goes through thousands of whole rows, so it is optimised, and has no sanitizers.
$(BUILD)/llama-tests/dialect: $(wildcard $(LLAMA)/tests/dialect/* $(LLAMA)/tests/*.hpp) $(CPP_HEADERS) | library
	@mkdir -p $(@D)
	$(CXX_BINDING) -O1 -I$(CPP_TESTS) $(LLAMA)/tests/dialect/main.cpp -o $@ $(LINK_SHARED) $(LINK_LLAMA) -lggml

test-llama-dialect: llama-model $(BUILD)/llama-tests/dialect
	$(BUILD)/llama-tests/dialect $(LLAMA_MODEL) $(REQUESTS)

test-llama: test-llama-adapter test-llama-dialect test-llama-engine

test-llama-adapter: llama-model $(LLAMA_TESTS) $(BUILD)/completions
	@test -f "$(LLAMA_SOURCE)/include/llama.h" || { echo "Set LLAMA_SOURCE (see docs/llama-cpp.md)"; exit 1; }
	$(CXX_BINDING) -fsyntax-only -fno-exceptions -DSLOTS=$(LLAMA_SLOTS) -isystem $(LLAMA_PREFIX)/include \
		$(LLAMA)/tests/compile/slots.cpp
	$(CXX_BINDING) -fsyntax-only -DSLOTS=12 -isystem $(LLAMA_SOURCE)/include -isystem $(LLAMA_SOURCE)/ggml/include \
		$(LLAMA)/tests/compile/slots.cpp $(LLAMA)/sampling_timer.cpp
	$(CXX_SANITIZED) $(LLAMA_TESTS) -o $(BUILD)/llama-tests/run $(LINK_SHARED) $(LINK_LLAMA) -lggml
	$(BUILD)/llama-tests/run data/smollm2.f32 $(LLAMA_MODEL)
	$(LLAMA)/tests/completions.sh $(BUILD)/completions $(LLAMA_PREFIX)/bin/llama-completion $(LLAMA_MODEL)

# Built as llama.cpp's releases are, so that the adapter gets no help from -march=native.
$(BUILD)/llama_chain: benches/llama_chain.cpp benches/llama_case.hpp benches/harness.hpp $(CPP_HEADERS) | library
	$(CXX_BINDING) -O3 $< -o $@ $(LINK_SHARED) $(LINK_LLAMA)

$(BUILD)/llama_requests: benches/llama_requests.cpp benches/llama_case.hpp benches/harness.hpp \
		$(LLAMA)/tests/constructors.hpp | library
	$(CXX17) -O3 -march=native -I$(LLAMA)/tests $< -o $@ $(LINK_SHARED) $(LINK_LLAMA)

$(BUILD)/llama_grammar $(BUILD)/llama_steady: $(BUILD)/%: benches/%.cpp benches/harness.hpp $(CPP_HEADERS) | library
	$(CXX_BATCHING) $< -o $@ $(LINK_SHARED) $(LINK_LLAMA) -lggml

# The drafter is the model itself, cut to 4 bits.
bench-llama-steady: llama-model $(BUILD)/llama_steady
	$(LLAMA_PREFIX)/bin/llama-quantize $(LLAMA_MODEL) $(BUILD)/drafter.gguf Q4_0 1 >$(BUILD)/quantize.log 2>&1
	$(BUILD)/llama_steady $(LLAMA_MODEL) $(BUILD)/drafter.gguf

BENCH_COMPLETIONS = $(BUILD)/completions -m $(LLAMA_MODEL) -k 4 -n 64 -s 1 -t 1 -p 'Tell me a long story.'

bench-llama: $(BUILD)/llama_chain $(BUILD)/llama_requests $(BUILD)/llama_grammar $(BUILD)/completions
	@$(BUILD)/llama_chain
	@$(BUILD)/llama_requests
	@if [ -f $(LLAMA_MODEL) ]; then \
		$(BUILD)/llama_grammar $(LLAMA_MODEL) && \
		$(BENCH_COMPLETIONS) -c best_of_k >/dev/null && $(BENCH_COMPLETIONS) --builtin >/dev/null; \
	else echo "NOT MEASURED: the grammar test and the example's sampling time need LLAMA_MODEL (see docs/llama-cpp.md)"; fi
	@echo

bench: bench-llama
