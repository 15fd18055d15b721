// swift-tools-version: 6.0

import PackageDescription

let package = Package(
    name: "Example",
    platforms: [.macOS(.v12)],
    dependencies: [.package(name: "libcomposimplex", path: "../../..")],
    targets: [
        .executableTarget(
            name: "Example", dependencies: [.product(name: "Composimplex", package: "libcomposimplex")],
            path: "Sources")
    ]
)
