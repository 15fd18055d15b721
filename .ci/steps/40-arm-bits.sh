# The NEON kernels must give x86's bits. `.ci/run arm` runs the Rust tests on them too.
debian build-essential gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
source .ci/cross-tools.sh
rust_for_arm

make test-bits-arm
