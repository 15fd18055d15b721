// swift-tools-version: 6.0

import Foundation
import PackageDescription

// A release's tag has its zipped XCFramework here, from tools/release_xcframework.sh.
let released: (url: String, checksum: String)? = nil

/// The XCFramework that `make xcframework` built, or on a Mac the released one, or else an installation
/// that pkg-config knows.
func cLibrary() -> Target {
    let built = "bindings/swift/CComposimplex.xcframework"
    if FileManager.default.fileExists(atPath: "\(Context.packageDirectory)/\(built)") {
        return .binaryTarget(name: "CComposimplex", path: built)
    }
    #if os(macOS)
        if let released {
            return .binaryTarget(name: "CComposimplex", url: released.url, checksum: released.checksum)
        }
    #endif
    return .systemLibrary(name: "CComposimplex", path: "bindings/swift/CComposimplex", pkgConfig: "composimplex")
}

let package = Package(
    name: "Composimplex",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [.library(name: "Composimplex", targets: ["Composimplex"])],
    targets: [
        cLibrary(),
        .target(name: "Composimplex", dependencies: ["CComposimplex"], path: "bindings/swift/Sources"),
        .testTarget(name: "ComposimplexTests", dependencies: ["Composimplex"], path: "bindings/swift/Tests"),
    ],
    swiftLanguageModes: [.v6]
)
