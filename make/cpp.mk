# The C++ binding's tests. See docs/cpp.md.

.PHONY: test-cpp

CPP_HEADERS := include/composimplex.h $(wildcard bindings/cpp/include/*.hpp bindings/cpp/include/*/*.hpp)
CPP_TESTS := bindings/cpp/tests
CPP_OBJECTS := $(patsubst $(CPP_TESTS)/%.cpp,$(BUILD)/cpp-tests/%.o,$(wildcard $(CPP_TESTS)/*.cpp))

CXX_BINDING := $(CXX17) -Ibindings/cpp/include
CXX_SANITIZED := $(CXX_BINDING) -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

$(BUILD)/cpp-tests/%.o: $(CPP_TESTS)/%.cpp $(CPP_TESTS)/check.hpp $(CPP_HEADERS)
	@mkdir -p $(@D)
	$(CXX_SANITIZED) -c $< -o $@

# A locale with a decimal comma. Only glibc needs it compiled: macOS ships it, and its localedef is another program.
$(BUILD)/locales:
	mkdir -p $@
	! getconf GNU_LIBC_VERSION >/dev/null 2>&1 || localedef -i de_DE -f ISO-8859-1 $@/de_DE || { rm -r $@; exit 1; }

# The manual's snapshot test, as it stands there.
$(BUILD)/cpp-tests/snapshot: docs/snapshots.md $(CPP_HEADERS) | library
	@mkdir -p $(@D)
	sed -n '/^```cpp/,/^```$$/{/^```/!p;}' $< | $(CXX_BINDING) -O0 -x c++ - -o $@ $(LINK_SHARED)

test-cpp: library $(CPP_OBJECTS) $(BUILD)/locales $(BUILD)/cpp-tests/snapshot
	$(BUILD)/cpp-tests/snapshot
	$(CXX_SANITIZED) $(CPP_OBJECTS) -o $(BUILD)/cpp-tests/run $(LINK_SHARED) -pthread
	LOCPATH=$(BUILD)/locales $(BUILD)/cpp-tests/run tests/vectors/vectors.txt
	$(CXX_BINDING) -O0 -Wconversion -fno-exceptions -fno-rtti $(CPP_TESTS)/plain/main.cpp \
		-o $(BUILD)/cpp-tests/plain $(LINK_SHARED)
	ulimit -c 0; $(BUILD)/cpp-tests/plain
