# Builds for 64-bit ARM. docs/phones.md and docs/systems.md list the tools that each target needs.

.PHONY: test-arm test-bits-arm library-ios library-android xcframework

ARM_LINKER ?= aarch64-linux-gnu-gcc
ARM_RUNNER ?= qemu-aarch64 -L /usr/aarch64-linux-gnu
# Emulated vector arithmetic is slow.
ARM_PROPTEST_CASES ?= 16
PHONE_PROFILE ?= release
ARM_BUILT := $(abspath $(CARGO_TARGET_DIR))/aarch64-unknown-linux-gnu/debug
ARM_FLAGS := --locked --no-default-features --target aarch64-unknown-linux-gnu
ARM_CARGO = CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER='$(ARM_LINKER)' \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='$(ARM_RUNNER)' $(CARGO)

test-bits-arm:
	@mkdir -p $(BUILD)
	$(ARM_CARGO) build $(ARM_FLAGS) --lib
	$(ARM_LINKER) -std=c99 -O2 -Iinclude $(BITS_SOURCES) -o $(BUILD)/bits-arm -L$(ARM_BUILT) -Wl,-rpath,$(ARM_BUILT) -lcomposimplex
	$(ARM_RUNNER) $(BUILD)/bits-arm $(BITS_FILES)

# tests/solve/levels.rs fails on aarch64 unless NEON is the level in use. Its report is checked
# too, so that this cannot pass without that test.
test-arm: SHELL := bash
test-arm: test-bits-arm
	set -o pipefail; PROPTEST_CASES=$(ARM_PROPTEST_CASES) INSTA_UPDATE=no \
	$(ARM_CARGO) test $(ARM_FLAGS) --tests --quiet -- $(SKIPPED) 2>&1 | tee $(BUILD)/test-arm.log
	grep -q 'SIMD levels tested on this CPU: neon' $(BUILD)/test-arm.log

# An archive needs no linker or SDK, so these build on any host.
phone_libs = $(abspath $(CARGO_TARGET_DIR))/$(1)/$(patsubst dev,debug,$(PHONE_PROFILE))/native-static-libs
PHONE_ARCHIVE = $(CARGO) rustc --locked --lib --crate-type staticlib --profile $(PHONE_PROFILE) \
	$(CARGO_FLAGS) --target $(1) -- --print native-static-libs=$(call phone_libs,$(1)) && \
	echo "Link it with: $$(cat $(call phone_libs,$(1)))"

library-ios:
	IPHONEOS_DEPLOYMENT_TARGET=15.0 $(call PHONE_ARCHIVE,aarch64-apple-ios)

library-android:
	$(call PHONE_ARCHIVE,aarch64-linux-android)

xcframework:
	CARGO='$(CARGO)' PROFILE=$(PHONE_PROFILE) tools/build_xcframework.sh $(CARGO_FLAGS)
