# The linters, and the tests on each real system. See docs/systems.md.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: .ci/run lint

  # On two software Vulkan drivers, which the step takes from Debian 12.
  gpu:
    runs-on: ubuntu-24.04
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run gpu

  go:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: bindings/go/go.mod
          # The module has no dependencies.
          cache: false
      - run: rustup update --no-self-update stable
      - run: gofmt -d bindings/go
      - run: make test-go

  library:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-26, macos-26-intel, ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: make test
      - run: make test-cpp
      - name: Start programs that link an installation
        run: |
          make install PREFIX="$RUNNER_TEMP/prefix"
          cmake -S packaging/tests/app -B build/app -DCMAKE_PREFIX_PATH="$RUNNER_TEMP/prefix"
          cmake --build build/app
          build/app/shared
          build/app/static
          read -ra flags < <(PKG_CONFIG_PATH="$RUNNER_TEMP/prefix/lib/pkgconfig" pkg-config --cflags --libs composimplex)
          cc packaging/tests/app/app.c -o build/app/pkg-config "${flags[@]}"
          # macOS ignores this variable, and so needs the run path.
          LD_LIBRARY_PATH="$RUNNER_TEMP/prefix/lib" build/app/pkg-config

  windows:
    runs-on: windows-2025
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: cargo test --locked
      - name: Install the library
        run: |
          cmake -B build/library
          cmake --build build/library --config Release
          cmake --install build/library --config Release --prefix build/prefix
      - name: Run the C and C++ tests
        run: |
          cmake -S packaging/tests/suites -B build/suites -DCMAKE_PREFIX_PATH="$PWD/build/prefix"
          cmake --build build/suites --config Release
          ctest --test-dir build/suites --build-config Release --output-on-failure --no-tests=error

  python:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-26, ubuntu-24.04, ubuntu-24.04-arm, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update --no-self-update stable
      # PyPI's torch for Linux brings several gigabytes of CUDA.
      - if: runner.os == 'Linux'
        run: python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: python -m pip install './bindings/python[transformers]' pytest
      - run: python -m pytest tests/core
        working-directory: bindings/python

  swift:
    runs-on: macos-26
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: rustup target add aarch64-apple-{ios,ios-sim,darwin} x86_64-apple-{ios,darwin}
      - run: make xcframework CARGO_FLAGS=--no-default-features
      - run: swift test
      - name: Build for each destination of an app
        run: |
          for platform in iOS 'iOS Simulator' macOS; do
            xcodebuild build -quiet -scheme Composimplex -destination "generic/platform=$platform"
          done
