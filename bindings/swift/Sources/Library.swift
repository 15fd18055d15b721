internal import CComposimplex

/// Facts about the C library that is linked.
public enum ComposimplexLibrary {
    /// "MAJOR.MINOR.PATCH".
    public static var version: String { String(cString: csx_version()) }

    /// The instruction set in use: "avx512", "avx2", "neon" or "baseline".
    public static var simdLevel: String { String(cString: csx_simd_level()) }

    /// Starts the GPU backend and names its adapter. Without one, throws `backendUnavailable`.
    public static func gpuAdapter() throws(ComposimplexError) -> String {
        var name: UnsafePointer<CChar>?
        try check { csx_gpu_adapter(&name, $0) }
        return String(cString: name!)
    }
}
