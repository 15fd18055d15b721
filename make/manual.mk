# Runs the manual's snippets as they stand in its pages. The Rust ones are doctests, and the Python and YAML
# ones are read by those languages' own tests.

.PHONY: test-manual-c test-manual-cpp test-manual-go

# $(call from_page,LANGUAGE,PAGE,FRAME) prints a program.
from_page = awk -v language=$(1) -f tests/manual/snippets.awk $(2) tests/manual/$(3)
# A snippet declares what it is about, and need not use it.
AS_SNIPPETS := -O0 -Wno-shadow -Wno-unused

test: test-manual-c
test-manual-c: library
	for page in $$(grep -l '^```c$$' README.md docs/*.md); do \
		$(call from_page,c,$$page,frame.c) >$(BUILD)/manual.c && \
		$(C99) $(AS_SNIPPETS) $(BUILD)/manual.c -o $(BUILD)/manual-c $(LINK_SHARED) && $(BUILD)/manual-c || \
		{ echo "in $$page"; exit 1; }; \
	done

test-cpp: test-manual-cpp
test-manual-cpp: library
	$(call from_page,cpp,docs/cpp.md,frame.cpp) >$(BUILD)/manual.cpp
	$(CXX_BINDING) $(AS_SNIPPETS) $(BUILD)/manual.cpp -o $(BUILD)/manual-cpp $(LINK_SHARED)
	$(BUILD)/manual-cpp

test-go: test-manual-go
test-manual-go: go-prefix
	$(call from_page,go,docs/go.md,frame.go) >$(BUILD)/manual.go
	$(STRICT_GO) -C bindings/go/example run $(abspath $(BUILD))/manual.go
