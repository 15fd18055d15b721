#!/usr/bin/env bash
# The packed crate holds only what a build reads, and that is enough.
source packaging/tests/common.sh
cargo package -q --locked --allow-dirty --no-verify --target-dir "$work"
tar -xf "$work/package/composimplex-$version.crate" -C "$work"
cd "$work/composimplex-$version"
[ "$(echo */)" = "include/ shaders/ src/" ]
# Cargo's own check of a package is an optimised build, which takes minutes.
cargo check -q --locked --all-features
echo "ok: the packed crate compiles, from $(tar -tf "$work"/package/*.crate | wc -l) files"
