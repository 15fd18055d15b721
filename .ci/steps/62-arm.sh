debian build-essential gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
source .ci/cross-tools.sh
rust_for_other_systems

make test-arm
