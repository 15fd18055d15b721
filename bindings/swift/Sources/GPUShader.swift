internal import CComposimplex

/// The one module that has every ``GPUPlan``'s entry points.
///
/// A C library that was built without its `native-shaders` feature has only WGSL, and throws
/// `backendUnavailable` for the others.
public enum GPUShader {
    /// Metal Shading Language. Compile it with fast math off.
    public static func msl() throws(ComposimplexError) -> String {
        String(decoding: try code(CSX_GPU_MSL), as: UTF8.self)
    }

    public static func wgsl() throws(ComposimplexError) -> String {
        String(decoding: try code(CSX_GPU_WGSL), as: UTF8.self)
    }

    public static func spirv() throws(ComposimplexError) -> [UInt32] {
        Array(try code(CSX_GPU_SPIRV).assumingMemoryBound(to: UInt32.self))
    }

    private static func code(_ language: Int32) throws(ComposimplexError) -> UnsafeRawBufferPointer {
        var (start, size) = (UnsafeRawPointer?.none, 0)
        try check { csx_gpu_shader(language, &start, &size, $0) }
        return UnsafeRawBufferPointer(start: start, count: size)
    }
}
