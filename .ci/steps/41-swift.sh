# After: library
debian build-essential git perl zip
source .ci/cross-tools.sh
swift_in_a_folder

$IN_SWIFT_ROOT /usr/libexec/swift/bin/swift-format lint --strict --recursive \
    --configuration bindings/swift/.swift-format Package.swift bindings/swift
make test-swift SWIFT="$IN_SWIFT_ROOT swift"
packaging/tests/release.sh $IN_SWIFT_ROOT swift
