# The Swift binding, against a fresh installation. docs/swift.md describes it.

.PHONY: test-swift

SWIFT ?= swift
SWIFT_WORK := $(abspath $(BUILD))/swift
SWIFT_CLONE := $(SWIFT_WORK)/libcomposimplex
SWIFT_RUN := PKG_CONFIG_PATH=$(SWIFT_WORK)/prefix/lib/pkgconfig LD_LIBRARY_PATH=$(SWIFT_WORK)/prefix/lib $(SWIFT)

# SwiftPM allows less of a versioned dependency than of a root package. So the example is built
# outside, against a tagged clone of HEAD.
test-swift:
	$(MAKE) --no-print-directory --silent install PREFIX=$(SWIFT_WORK)/prefix
	$(SWIFT_RUN) test --disable-swift-testing --scratch-path $(SWIFT_WORK)/tests -Xswiftc -warnings-as-errors
	rm -rf $(SWIFT_CLONE) $(SWIFT_WORK)/Example
	git clone --quiet . $(SWIFT_CLONE)
	git -C $(SWIFT_CLONE) tag --force 999.0.0
	mkdir $(SWIFT_WORK)/Example
	cp -R bindings/swift/Example/Sources $(SWIFT_WORK)/Example
	sed 's|name: "libcomposimplex", path: "../../.."|url: "file://$(SWIFT_CLONE)", exact: "999.0.0"|' \
		bindings/swift/Example/Package.swift >$(SWIFT_WORK)/Example/Package.swift
	$(SWIFT_RUN) run --package-path $(SWIFT_WORK)/Example --disable-dependency-cache \
		--security-path $(SWIFT_WORK)/Example/.security Example $(CURDIR)/data/smollm2.f32 >$(SWIFT_WORK)/example.txt
	grep -q '"version" : "999.0.0"' $(SWIFT_WORK)/Example/Package.resolved
	grep -c '^row [0-7]: token' $(SWIFT_WORK)/example.txt | grep -qx 8
	@# The manual's snippets, up to those that need Apple's frameworks.
	sed -n '/^## MLX/q; /^```swift$$/,/^```$$/{/^```/!p}' docs/swift.md >$(SWIFT_WORK)/Example/Sources/main.swift
	echo 'precondition(byMatch.accepted == 1 && byMatch.token == 1 && allowed == 1)' >>$(SWIFT_WORK)/Example/Sources/main.swift
	$(SWIFT_RUN) run --package-path $(SWIFT_WORK)/Example --disable-dependency-cache \
		--security-path $(SWIFT_WORK)/Example/.security Example
