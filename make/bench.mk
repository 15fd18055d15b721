# Benchmarks. docs/performance.md gives the method and the figures.

.PHONY: bench bench-rivals bench-release benchmarks llama-prefix lint-rivals

# A llama.cpp installation: a folder with include/llama.h and lib/libllama.so.
LLAMA_PREFIX ?= /usr/local
LINK_LLAMA := -isystem $(LLAMA_PREFIX)/include -L$(LLAMA_PREFIX)/lib -lllama \
	-Wl,-rpath,$(LLAMA_PREFIX)/lib -Wl,--allow-shlib-undefined

llama-prefix:
	@test -f $(LLAMA_PREFIX)/include/llama.h || \
		{ echo "No llama.h under $(LLAMA_PREFIX): set LLAMA_PREFIX (see docs/performance.md)"; exit 1; }

$(BUILD)/bench-%: benches/%.cpp benches/harness.hpp include/composimplex.h | library
	$(CXX17) -O3 -march=native $< -o $@ $(LINK_SHARED) -pthread

$(BUILD)/bench-admission: benches/requests.hpp

# It loads both libraries itself, so it links neither.
$(BUILD)/versus_release: benches/versus_release.cpp benches/harness.hpp include/composimplex.h | library
	$(CXX17) -O3 -march=native $< -o $@ -ldl

# Each rival is a shared library, so that one Python process can time them beside NumPy and torch.
RIVALS := $(BUILD)/rivals
CXX_RIVAL := $(CXX17) -O3 -shared -fPIC
RIVAL_ARCH_avx2 := -march=x86-64-v3
RIVAL_ARCH_avx512 := -march=x86-64-v4 -mprefer-vector-width=512
CPP_RIVALS := $(addprefix $(RIVALS)/,contest.so llama.so tuned-avx2.so tuned-avx512.so)

$(CPP_RIVALS): benches/rivals/rival.hpp | $(RIVALS)

$(RIVALS):
	mkdir -p $@

$(RIVALS)/contest.so: benches/rivals/contest.cpp benches/harness.hpp include/composimplex.h | library
	$(CXX_RIVAL) -march=native $< -o $@ $(LINK_SHARED)

$(RIVALS)/llama.so: benches/rivals/llama.cpp | llama-prefix
	$(CXX_RIVAL) -march=native $< -o $@ $(LINK_LLAMA)

$(RIVALS)/tuned-%.so: benches/rivals/tuned.cpp
	$(CXX_RIVAL) $(RIVAL_ARCH_$*) -ffp-contract=fast -fno-math-errno $< -o $@

$(RIVALS)/rten.so: $(wildcard benches/rivals/rten/Cargo.* benches/rivals/rten/src/*) | $(RIVALS)
	$(CARGO) build --release --locked --manifest-path benches/rivals/rten/Cargo.toml --target-dir $(RIVALS)/rten
	cp $(RIVALS)/rten/release/librten_rival.so $@

bench-rivals: $(CPP_RIVALS) $(RIVALS)/rten.so
	@$(PYTHON) benches/rivals/run.py $(RIVALS)

# From the package's folder, to share its settings and its cache of torch's types.
lint-python: lint-rivals
lint-rivals:
	cd $(PYTHON_DIR) && $(PYTHON) -m mypy ../../benches/rivals

BENCHMARKS := $(addprefix $(BUILD)/bench-,costs cliffs batches proportion spread growth engine second_row steady_draws custom admission)

# All but rten.so, which takes minutes.
benchmarks: $(BENCHMARKS) $(BUILD)/bench-versus_gpu $(BUILD)/versus_release $(CPP_RIVALS)

bench: $(BENCHMARKS) bench-rivals
	@for benchmark in $(BENCHMARKS); do $$benchmark || exit; done

bench-release: $(BUILD)/versus_release
	@test -f "$(BASELINE)" || { echo "Set BASELINE to an earlier build's shared library"; exit 1; }
	@$< $(abspath $(BASELINE)) $(RELEASE)/libcomposimplex.so '$(or $(CALLS),.)'
