internal import CComposimplex

/// How a logit is stored.
public enum LogitFormat: Sendable {
    case float32, float16, bfloat16
}

/// A number that the library reads in place: `Float`, `Float16`, or a type of yours that wraps the
/// 16 bits of a bfloat16.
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

/// How logits that lie end to end divide into rows, and which tokens each row allows.
///
/// With neither `vocabulary` nor `width`, all the logits are one row.
public struct BatchLayout: Sendable {
    /// The number of tokens in a row. The default is `width`.
    public var vocabulary: Int?
    /// The number of entries in a row; those past the vocabulary are padding, which gets no mass.
    /// The default is `vocabulary`.
    public var width: Int?
    /// A grammar mask for each row, as XGrammar and llguidance write them: token t is allowed if bit
    /// t % 32 of word t / 32 is set. A row has the words that cover its vocabulary, or its width.
    public var masks: [UInt32]?

    public init(vocabulary: Int? = nil, width: Int? = nil, masks: [UInt32]? = nil) {
        self.vocabulary = vocabulary
        self.width = width
        self.masks = masks
    }
}

extension BatchLayout {
    /// Checks every length, and describes the logits to C for the duration of `body`.
    func withInput<Logits: Collection, Value>(
        _ logits: Logits, _ body: (csx_input) -> Result<Value, ComposimplexError>
    ) throws(ComposimplexError) -> Value where Logits.Element: Logit {
        var input = try shape(of: logits.count, Logits.Element.self)
        func call(_ buffer: UnsafeBufferPointer<Logits.Element>) -> Result<Value, ComposimplexError> {
            (masks ?? []).withUnsafeBufferPointer { words in
                input.logits = UnsafeRawPointer(buffer.baseAddress)
                input.masks = words.start
                return body(input)
            }
        }
        let result =
            logits.withContiguousStorageIfAvailable(call) ?? Array(logits).withUnsafeBufferPointer(call)
        return try result.get()
    }

    private func shape<Element: Logit>(of count: Int, _: Element.Type) throws(ComposimplexError) -> csx_input {
        let (dtype, size) =
            switch Element.logitFormat {
            case .float32: (CSX_F32, 4)
            case .float16: (CSX_F16, 2)
            case .bfloat16: (CSX_BF16, 2)
            }
        guard MemoryLayout<Element>.stride == size else {
            throw .invalidArgument("\(Element.self) is not the \(size) bytes that its format needs")
        }
        let vocabulary = vocabulary ?? width ?? count
        let width = width ?? vocabulary
        guard vocabulary >= 1, width >= vocabulary else {
            throw .invalidArgument("the vocabulary is \(vocabulary); it must be from 1 to the width")
        }
        guard count.isMultiple(of: width) else {
            throw .invalidArgument("\(count) logits do not make whole rows of \(width)")
        }

        var input = csx_input()
        input.struct_size = MemoryLayout<csx_input>.size
        input.dtype = dtype
        input.rows = count / width
        input.vocab = vocabulary
        input.width = width
        if let masks {
            let (narrow, wide) = ((vocabulary - 1) / 32 + 1, (width - 1) / 32 + 1)
            input.mask_stride = masks.count == input.rows * narrow ? narrow : wide
            guard masks.count == input.rows * input.mask_stride else {
                throw .invalidArgument("the mask has \(masks.count) words; it needs \(input.rows * narrow)")
            }
        }
        return input
    }
}

// C reads a pointer that is not NULL as a buffer that was given, and an empty array has one.
extension UnsafeBufferPointer {
    var start: UnsafePointer<Element>? { isEmpty ? nil : baseAddress }
}

extension UnsafeMutableBufferPointer {
    var start: UnsafeMutablePointer<Element>? { isEmpty ? nil : baseAddress }
}
