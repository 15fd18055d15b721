# `make demo` and `make test` need only Rust, make and a C compiler.

CARGO ?= cargo
# Such as --no-default-features, for the CPU-only build.
CARGO_FLAGS ?=
CARGO_TARGET_DIR ?= target
export CARGO_TARGET_DIR

RELEASE := $(abspath $(CARGO_TARGET_DIR))/release
BUILD := build
# rustc writes here the system libraries that the static library needs.
NATIVE_LIBS := $(RELEASE)/native-static-libs

# Parts of the names of Rust tests that test-arm and test-gpu are to leave out.
SKIP_TESTS ?=
SKIPPED := $(SKIP_TESTS:%=--skip %)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Werror
C99 := $(CC) -std=c99 -O2 $(WARNINGS) -Iinclude $(CFLAGS)
CXX17 := $(CXX) -std=c++17 -O2 $(WARNINGS) -Iinclude $(CXXFLAGS)
LINK_SHARED := -L$(RELEASE) -Wl,-rpath,$(RELEASE) -lcomposimplex -lm
LINK_STATIC := $(RELEASE)/libcomposimplex.a $$(cat $(NATIVE_LIBS))

.PHONY: library demo test test-rust test-c test-header-cpp header clean

library:
	$(CARGO) rustc --release --locked --lib $(CARGO_FLAGS) -- --print native-static-libs=$(NATIVE_LIBS)
	@mkdir -p $(BUILD)

demo: $(BUILD)/demo
	@$<

$(BUILD)/%: examples/%.c library
	$(C99) $< -o $@ $(LINK_SHARED)

test: test-rust test-c test-abi

test-rust:
	$(CARGO) test --locked

test-c: $(BUILD)/demo $(BUILD)/constrained
	$(C99) -Wpadded -fsyntax-only -x c include/composimplex.h
	$(C99) tests/c/*.c -o $(BUILD)/client-shared $(LINK_SHARED) -lpthread
	$(C99) tests/c/*.c -o $(BUILD)/client-static $(LINK_STATIC) -lm
	$(BUILD)/client-shared
	$(BUILD)/client-static
	tests/c/exports.sh $(RELEASE)
	$(BUILD)/demo | grep 'Best-of-K'
	$(BUILD)/constrained

test-header-cpp:
	$(CXX17) -fsyntax-only -x c++ include/composimplex.h

header:
	UPDATE_HEADER=1 $(CARGO) test --test header

clean:
	$(CARGO) clean
	rm -rf $(BUILD)

include $(sort $(wildcard make/*.mk))
