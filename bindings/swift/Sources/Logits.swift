internal import CComposimplex

/// How a logit is stored.
public enum LogitFormat: Sendable {
    case float32, float16, bfloat16

    var dtype: Int32 {
        switch self {
        case .float32: CSX_F32
        case .float16: CSX_F16
        case .bfloat16: CSX_BF16
        }
    }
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
        let size = logitFormat == .float32 ? 4 : 2
        guard MemoryLayout<Self>.stride == size else {
            throw .invalidArgument("\(Self.self) is not the \(size) bytes that its format needs")
        }
        return logitFormat.dtype
    }
}

/// Logits without their Swift type. Code that is generic over it is not specialised for another module's
/// types, and costs microseconds, so each call drops the type at once.
struct RawLogits {
    let start: UnsafeRawPointer?
    let count: Int
    let dtype: Int32
    /// In place of `start` and `count`, for rows that lie apart.
    var rows: [(start: UnsafeRawPointer?, count: Int)] = []

    /// Runs `body` once.
    static func lend<Logits: Collection>(_ logits: Logits, to body: (RawLogits) -> Void) throws(ComposimplexError)
    where Logits.Element: Logit {
        let dtype = try Logits.Element.dtype()
        func call(_ buffer: UnsafeBufferPointer<Logits.Element>) {
            body(RawLogits(start: buffer.baseAddress, count: buffer.count, dtype: dtype))
        }
        if logits.withContiguousStorageIfAvailable(call) != nil { return }
        guard let apart = logits as? LogitRows<Logits.Element> else {
            return Array(logits).withUnsafeBufferPointer(call)
        }
        let rows = apart.rows.map { (UnsafeRawPointer($0.baseAddress), $0.count) }
        body(RawLogits(start: nil, count: 0, dtype: dtype, rows: rows))
    }
}
