internal import CComposimplex

/// How a logit is stored.
public enum LogitFormat: Sendable {
    case float32, float16, bfloat16
}

/// A number that the library reads in place: `Float`, `Float16`, ``BFloat16``, or a type of yours that
/// wraps the bits of one.
public protocol Logit: BitwiseCopyable {
    static var logitFormat: LogitFormat { get }
}

extension Float: Logit {
    public static var logitFormat: LogitFormat { .float32 }
}

// Intel Macs have no Float16.
#if !((os(macOS) || targetEnvironment(macCatalyst)) && arch(x86_64))
    extension Float16: Logit {
        public static var logitFormat: LogitFormat { .float16 }
    }
#endif

extension Logit {
    static func dtype() throws(ComposimplexError) -> Int32 {
        let (dtype, size) =
            switch logitFormat {
            case .float32: (CSX_F32, 4)
            case .float16: (CSX_F16, 2)
            case .bfloat16: (CSX_BF16, 2)
            }
        guard MemoryLayout<Self>.stride == size else {
            throw .invalidArgument("\(Self.self) is not the \(size) bytes that its format needs")
        }
        return dtype
    }
}
