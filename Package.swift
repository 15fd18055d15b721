// swift-tools-version: 6.0

import Foundation
import PackageDescription

// The C library comes from the XCFramework if `make xcframework` has built one, and otherwise from
// an installation that pkg-config knows.
let xcframework = "bindings/swift/CComposimplex.xcframework"
let cLibrary: Target =
    FileManager.default.fileExists(atPath: "\(Context.packageDirectory)/\(xcframework)")
    ? .binaryTarget(name: "CComposimplex", path: xcframework)
    : .systemLibrary(name: "CComposimplex", path: "bindings/swift/CComposimplex", pkgConfig: "composimplex")

let package = Package(
    name: "Composimplex",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [.library(name: "Composimplex", targets: ["Composimplex"])],
    targets: [
        cLibrary,
        .target(name: "Composimplex", dependencies: ["CComposimplex"], path: "bindings/swift/Sources"),
        .testTarget(name: "ComposimplexTests", dependencies: ["Composimplex"], path: "bindings/swift/Tests"),
    ],
    swiftLanguageModes: [.v6]
)
