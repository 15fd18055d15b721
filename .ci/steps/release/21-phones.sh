# After: windows
# It writes target/cross, as windows and macos do.
debian build-essential cmake
source .ci/cross-tools.sh
rust_for_other_systems
llvm
unoptimised

packaging/tests/phones.sh
# The GPU backend is most of a build, so it is only type-checked.
"$CARGO" check -q --locked --target aarch64-apple-ios --target aarch64-linux-android
