# After: phones
debian build-essential cmake pkg-config
source .ci/cross-tools.sh
rust_for_other_systems
llvm
macos_sdk
wheel_tools
unoptimised

packaging/tests/macos.sh
