# The frozen ABI, and the checks that the library is hard to break. See docs/compatibility.md and
# docs/architecture.md.

.PHONY: test-abi test-stress test-problems fuzz fuzz-library test-fuzz-targets

test-abi: library
	$(C99) -std=c11 -fsyntax-only tests/abi/layout.c
	for release in tests/abi/*/; do \
		$(C99) $$release/client.c -o $(BUILD)/frozen-client $(LINK_SHARED) && $(BUILD)/frozen-client || exit; \
	done

# For Linux with glibc.
test-stress: library
	$(C99) tests/stress/unload.c -o $(BUILD)/unload -pthread -ldl
	$(BUILD)/unload $(RELEASE)/libcomposimplex.so
	$(C99) -fno-builtin tests/stress/memory.c -o $(BUILD)/memory $(LINK_SHARED)
	$(BUILD)/memory

PROBLEMS ?= 100000

test-problems:
	PROPTEST_CASES=$(PROBLEMS) tools/require_tests.sh $(CARGO) test --locked $(CARGO_FLAGS) --test solve -- random_problems::

FUZZ_TARGETS := config calls snapshot import admit gpu_plan
FUZZ_SECONDS ?= 600
FUZZ_CXX ?= clang++
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_RUSTFLAGS := -Zsanitizer=address -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
	-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table

# Stable Rust has the sanitizer, behind the switch for unstable flags.
fuzz-library:
	RUSTC_BOOTSTRAP=1 RUSTFLAGS='$(FUZZ_RUSTFLAGS)' $(CARGO) rustc --locked --lib --crate-type staticlib \
		--config 'profile.dev.package."*".opt-level=2' --no-default-features \
		--target $(FUZZ_HOST) --target-dir $(CARGO_TARGET_DIR)/fuzz -- --cfg fuzzing

$(BUILD)/fuzz-%: tests/fuzz/%.cpp $(wildcard tests/fuzz/*.hpp) fuzz-library
	@mkdir -p $(@D)
	$(FUZZ_CXX) -std=c++17 -O1 -g $(WARNINGS) -Iinclude -fsanitize=fuzzer,address $< -o $@ \
		$(CARGO_TARGET_DIR)/fuzz/$(FUZZ_HOST)/debug/libcomposimplex.a

# The entropic schedule would spend most of the time on its own books.
run-fuzz-%: $(BUILD)/fuzz-%
	mkdir -p $(BUILD)/corpus-$*
	$< -max_total_time=$(FUZZ_SECONDS) -entropic=0 -timeout=10 -max_len=4096 -artifact_prefix=$(BUILD)/ \
		-dict=tests/fuzz/config.dict $(BUILD)/corpus-$* tests/fuzz/seeds

.SECONDARY: $(FUZZ_TARGETS:%=$(BUILD)/fuzz-%)
fuzz: $(FUZZ_TARGETS:%=run-fuzz-%)

# The same targets on seeded bytes, with the ordinary library and compiler.
CXX_REPLAY := $(CXX17) -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
test-fuzz-targets: library
	$(CXX_REPLAY) -c tests/fuzz/replay.cpp -o $(BUILD)/replay.o
	for target in $(FUZZ_TARGETS); do \
		prefix=$$([ $$target != import ] || echo import-); \
		$(CXX_REPLAY) tests/fuzz/$$target.cpp $(BUILD)/replay.o \
			-o $(BUILD)/replay $(LINK_SHARED) && $(BUILD)/replay tests/fuzz/seeds/$$prefix* || exit; \
	done
