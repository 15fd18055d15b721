# Builds the version in Cargo.toml, tags it and publishes it. See docs/systems.md.
name: release

on: workflow_dispatch

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # That of `platforms` in Package.swift.
  MACOSX_DEPLOYMENT_TARGET: "12.0"

jobs:
  address:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Check that the result of tools/set_address.sh is committed
        run: |
          tools/set_address.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          git diff --exit-code

  libraries:
    needs: address
    strategy:
      matrix:
        include:
          # The files need the glibc that they were linked with, which in these images is 2.28.
          - { os: ubuntu-24.04, system: linux-x86_64, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { os: ubuntu-24.04-arm, system: linux-arm64, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { os: macos-26, system: macos-arm64 }
          - { os: macos-26-intel, system: macos-x86_64 }
          - { os: windows-2025, system: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.image }}
    env:
      NAME: composimplex-${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        name: Install Rust, and choose one of the image's Pythons
        run: |
          curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal --no-modify-path
          printf '%s\n' "$HOME/.cargo/bin" /opt/python/cp311-cp311/bin >>"$GITHUB_PATH"
      - if: runner.os != 'Linux'
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup update --no-self-update stable
      - if: runner.os != 'Windows'
        run: make test-bits install PREFIX="$PWD/build/$NAME"
      - if: runner.os == 'Windows'
        run: |
          cmake -B build/library
          cmake --build build/library --config Release
          cmake --install build/library --config Release --prefix "build/$NAME"
          cmake -S packaging/tests/suites -B build/suites -DCMAKE_PREFIX_PATH="$PWD/build/$NAME"
          cmake --build build/suites --config Release --target bits
          ctest --test-dir build/suites --build-config Release --output-on-failure --no-tests=error -R bits
          echo "COMPOSIMPLEX_LIBRARY=$(cygpath -m "$PWD/build/$NAME/bin/composimplex.dll")" >>"$GITHUB_ENV"
      - name: Pack the libraries and the wheel
        run: |
          mkdir dist
          cp LICENSE-* "build/$NAME"
          python tools/crate_licenses.py "build/$NAME/THIRD-PARTY-LICENSES.txt"
          tar -czf "dist/$NAME.tar.gz" -C build "$NAME"
          python -m pip wheel --no-deps -w dist ./bindings/python
      - name: Give the wheel its manylinux tag, or fail if it needs a newer system
        if: runner.os == 'Linux'
        run: |
          auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat -w dist dist/*-linux_*.whl
          rm dist/*-linux_*.whl
      - name: Use the wheel
        run: |
          python -m pip install dist/*.whl
          python -c 'import libcomposimplex as csx; print(csx.Decoder("best_of_k"))'
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.system }}
          path: dist

  publish:
    needs: libraries
    runs-on: macos-26
    permissions:
      contents: write
    env:
      FRAMEWORK: bindings/swift/CComposimplex.xcframework
    steps:
      - uses: actions/checkout@v5
      - run: rustup update --no-self-update stable
      - run: rustup target add aarch64-apple-{ios,ios-sim,darwin} x86_64-apple-{ios,darwin}
      - name: Build the XCFramework, with its licences
        run: |
          flags=(--no-default-features --features native-shaders)
          make xcframework CARGO_FLAGS="${flags[*]}"
          cp LICENSE-* "$FRAMEWORK"
          python3 tools/crate_licenses.py "$FRAMEWORK/THIRD-PARTY-LICENSES.txt" "${flags[@]}" \
            --target={aarch64,x86_64}-apple-{ios,darwin}
      - run: swift test
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      # Only the tag gets the commit, so that the main branch never takes an old library.
      - name: Tag and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=v$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
          tools/release_xcframework.sh "$FRAMEWORK" dist \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit -m "Take the XCFramework of $tag by URL" Package.swift
          git tag "$tag"
          # Go looks for a module in a folder under a tag with that folder's name.
          git tag "bindings/go/$tag"
          git push --atomic origin "$tag" "bindings/go/$tag"
          gh release create "$tag" --verify-tag --title "$tag" --generate-notes dist/*
