# The Go binding, against a fresh installation. docs/go.md describes it.

.PHONY: go-prefix test-go test-go-static bench-go

GO ?= go
GO_PREFIX := $(abspath $(BUILD))/go-prefix
WITH_GO_PREFIX := PKG_CONFIG_PATH=$(GO_PREFIX)/lib/pkgconfig LD_LIBRARY_PATH=$(GO_PREFIX)/lib CGO_ENABLED=1
STRICT_GO := $(WITH_GO_PREFIX) GOEXPERIMENT=cgocheck2 GOFLAGS='-race -buildvcs=false' $(GO)

go-prefix:
	$(MAKE) --no-print-directory --silent install PREFIX=$(GO_PREFIX)

# The example is a module of its own, and uses the binding as any outside module would.
test-go: go-prefix
	$(STRICT_GO) -C bindings/go vet ./...
	$(STRICT_GO) -C bindings/go test -count=1 ./...
	$(STRICT_GO) -C bindings/go/example vet .
	$(STRICT_GO) -C bindings/go/example test -count=1 .
	$(STRICT_GO) -C bindings/go/example run . $(CURDIR)/data/smollm2.f32 >$(BUILD)/go-example.txt
	grep -c '^row [0-7]: token' $(BUILD)/go-example.txt | grep -qx 8
	$(MAKE) --no-print-directory test-go-static

# Both recipes of docs/go.md. The programs run with no path to the shared library.
GO_STATIC := $(abspath $(BUILD))/go-static
GO_PRIVATE_LIBS = $(shell $(WITH_GO_PREFIX) pkg-config --static --libs-only-l composimplex)
test-go-static:
	mkdir -p $(GO_STATIC)
	ln -sf $(GO_PREFIX)/lib/libcomposimplex.a $(GO_STATIC)
	CGO_LDFLAGS='-L$(GO_STATIC) $(GO_PRIVATE_LIBS)' $(STRICT_GO) -C bindings/go/example build -o $(GO_STATIC)/ours .
	$(STRICT_GO) -C bindings/go/example build -o $(GO_STATIC)/whole -ldflags "-extldflags '-static $(GO_PRIVATE_LIBS)'" .
	for program in ours whole; do \
		! readelf -d $(GO_STATIC)/$$program | grep libcomposimplex && \
		$(GO_STATIC)/$$program data/smollm2.f32 | cmp - $(BUILD)/go-example.txt || exit; \
	done

bench-go: go-prefix
	$(WITH_GO_PREFIX) $(GO) -C bindings/go test -run '^$$' -bench . -count 3
