# `make install PREFIX=DIR`. docs/install.md describes what lands where.

.PHONY: install test-install

PREFIX ?= /usr/local
STAGE := $(BUILD)/stage
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

version_part = $(shell sed -n 's/^.define CSX_VERSION_$(1) //p' include/composimplex.h)
MAJOR := $(call version_part,MAJOR)
VERSION := $(MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)

# The installed shared library is linked from the static one. So it alone has a soname, and giving
# it one costs no second Rust build.
CC_TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
ifneq ($(findstring -apple-,$(CC_TARGET)),)
SHARED_LINK := libcomposimplex.dylib
SHARED_SONAME := libcomposimplex.$(MAJOR).dylib
SHARED_FILE := libcomposimplex.$(VERSION).dylib
# A program finds the library by this name only if it has a run path, so pkg-config gives it one.
LOADER_NAME := @rpath/$(SHARED_SONAME)
RUN_PATH := -Wl,-rpath,$${libdir}
SHARED_FLAGS := -dynamiclib -install_name $(LOADER_NAME) -current_version $(VERSION) -compatibility_version $(MAJOR) \
	-Wl,-dead_strip '-Wl,-exported_symbol,_csx_*' -Wl,-force_load,$(RELEASE)/libcomposimplex.a
else
SHARED_LINK := libcomposimplex.so
SHARED_SONAME := $(SHARED_LINK).$(MAJOR)
SHARED_FILE := $(SHARED_LINK).$(VERSION)
LOADER_NAME := $(SHARED_SONAME)
SHARED_FLAGS := -shared -Wl,-soname,$(SHARED_SONAME) -Wl,--version-script,packaging/exports.map \
	-Wl,--gc-sections,--strip-debug,--as-needed,-z,defs,-z,relro,-z,now,-z,noexecstack \
	-Wl,--whole-archive $(RELEASE)/libcomposimplex.a -Wl,--no-whole-archive
endif

# The compiler adds libc and the unwinder by itself, and naming libgcc_s would break `cc -static`.
PRIVATE_LIBS = $(filter-out -lc -lgcc_s,$(shell cat $(NATIVE_LIBS)))
FILL_IN = sed -e 's|@VERSION@|$(VERSION)|; s|@MAJOR@|$(MAJOR)|; s|@RUN_PATH@|$(RUN_PATH)|' \
	-e 's|@PRIVATE_LIBS@|$(PRIVATE_LIBS)|; s|@STATIC_LIBS@|$(PRIVATE_LIBS)|; s|@STATIC_FILE@|libcomposimplex.a|' \
	-e 's|@SHARED_PATH@|lib/$(SHARED_FILE)|; s|@SHARED_SONAME@|$(LOADER_NAME)|; s|@IMPORT_FILE@||'

install: library
	$(if $(findstring mingw,$(CC_TARGET))$(findstring windows,$(CC_TARGET)),$(error For Windows, install with CMake: see docs/install.md))
	mkdir -p $(STAGE)
	$(CC) $(SHARED_FLAGS) $(LDFLAGS) $(PRIVATE_LIBS) -o $(STAGE)/$(SHARED_FILE)
	for template in packaging/*.in; do $(FILL_IN) $$template >$(STAGE)/$$(basename $$template .in) || exit; done
	install -d "$(INSTALL_ROOT)/include/composimplex" "$(INSTALL_ROOT)/lib/pkgconfig" \
		"$(INSTALL_ROOT)/lib/cmake/composimplex"
	install -p -m 644 include/composimplex.h bindings/cpp/include/composimplex.hpp "$(INSTALL_ROOT)/include"
	install -p -m 644 bindings/cpp/include/composimplex/*.hpp "$(INSTALL_ROOT)/include/composimplex"
	install -m 644 $(RELEASE)/libcomposimplex.a "$(INSTALL_ROOT)/lib"
	install -m 755 $(STAGE)/$(SHARED_FILE) "$(INSTALL_ROOT)/lib"
	ln -sf $(SHARED_FILE) "$(INSTALL_ROOT)/lib/$(SHARED_SONAME)"
	ln -sf $(SHARED_SONAME) "$(INSTALL_ROOT)/lib/$(SHARED_LINK)"
	install -m 644 $(STAGE)/composimplex.pc "$(INSTALL_ROOT)/lib/pkgconfig"
	install -m 644 $(STAGE)/*.cmake "$(INSTALL_ROOT)/lib/cmake/composimplex"

test-install:
	packaging/tests/install.sh
	packaging/tests/fetch.sh
	packaging/tests/rust-targets.sh
