internal import CComposimplex

/// A call or a row that failed.
public struct ComposimplexError: Error, Hashable, CustomStringConvertible {
    /// A status of the C ABI. It is no enum because later libraries may add more.
    public struct Code: RawRepresentable, Hashable, Sendable, CustomStringConvertible {
        public let rawValue: Int32

        public init(rawValue: Int32) { self.rawValue = rawValue }

        /// A length, size or token id is not allowed.
        public static let invalidArgument = Code(rawValue: CSX_INVALID_ARGUMENT)
        /// The config was refused.
        public static let invalidConfig = Code(rawValue: CSX_INVALID_CONFIG)
        /// The row holds a NaN, or unusable candidates.
        public static let invalidLogits = Code(rawValue: CSX_INVALID_LOGITS)
        /// Every token of the row is masked.
        public static let emptySupport = Code(rawValue: CSX_EMPTY_SUPPORT)
        /// The backend that was asked for cannot run.
        public static let backendUnavailable = Code(rawValue: CSX_BACKEND_UNAVAILABLE)
        /// Memory ran out.
        public static let outOfMemory = Code(rawValue: CSX_OUT_OF_MEMORY)
        /// A ``CustomRegularizer`` failed.
        public static let regularizerFailed = Code(rawValue: CSX_REGULARIZER_FAILED)
        /// A ``RowSnapshot`` does not match its text.
        public static let snapshotDiffers = Code(rawValue: CSX_SNAPSHOT_DIFFERS)
        /// Another function of yours failed.
        public static let callbackFailed = Code(rawValue: CSX_CALLBACK_FAILED)
        /// A ``GPUPlan`` could not solve the row in `Float`. Its logits are as they were, for the CPU.
        public static let handedBack = Code(rawValue: CSX_HANDED_BACK)
        /// A list with ``RowTotals`` may not give its whole row's result. Give a longer one, or the row.
        public static let listTooShort = Code(rawValue: CSX_LIST_TOO_SHORT)
        /// A bug in the library.
        public static let internalError = Code(rawValue: CSX_INTERNAL)

        /// The status's name in the C header.
        public var description: String { String(cString: csx_status_name(rawValue)) }
    }

    public let code: Code
    /// The cause.
    public let description: String
    /// The rows that failed while the others were solved; `code` is the first's. Empty if the call
    /// itself was refused.
    public internal(set) var failedRows: [Int] = []

    static func invalidArgument(_ description: String) -> Self {
        Self(code: .invalidArgument, description: description)
    }

    /// Adds what a callback threw, if it did.
    func quoting(_ thrown: (any Error)?) -> Self {
        thrown.map { Self(code: code, description: "\(description): \($0)", failedRows: failedRows) } ?? self
    }
}

/// Makes a C call, and returns its failure if it has one.
func failure(of call: (UnsafeMutablePointer<csx_error>) -> csx_status) -> ComposimplexError? {
    var cause = csx_error()
    let status = call(&cause)
    if status == CSX_OK { return nil }
    let message = withUnsafeBytes(of: &cause.message) { bytes in
        String(decoding: bytes.prefix { $0 != 0 }, as: UTF8.self)
    }
    let description = status == CSX_REGULARIZER_FAILED ? GradientFailures.explain(message) : message
    return ComposimplexError(code: .init(rawValue: status), description: description)
}

func check(_ call: (UnsafeMutablePointer<csx_error>) -> csx_status) throws(ComposimplexError) {
    if let error = failure(of: call) { throw error }
}
