# The NEON kernels must give x86's bits. `.ci/run arm` runs the Rust tests on them too.
source .ci/cross-tools.sh
rust_for_arm

make test-bits-arm
