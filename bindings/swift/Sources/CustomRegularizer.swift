internal import CComposimplex

/// A convex regulariser of your own, for a config with a `custom` term of the same name. A row gets the optimum, or
/// fails; a config with an optimizer gets that iterate.
public struct CustomRegularizer: Sendable {
    /// Where a gradient is wanted. The first four buffers have an entry for each token of the support, and all are
    /// valid during the call only.
    public struct Iterate {
        /// Ascending.
        public let tokens: UnsafeBufferPointer<Int32>
        /// After the bias and the penalties, before any temperature.
        public let logits: UnsafeBufferPointer<Float>
        /// The reference distribution. No entry is below 1e-38.
        public let p: UnsafeBufferPointer<Float>
        /// The distribution that is being tried. No entry is 0.
        public let q: UnsafeBufferPointer<Float>
        /// The row's index in its batch, or its label.
        public let row: Int
        /// The sampler's, or the call's if it gives one.
        public let step: UInt64?
        /// The latest tokens, oldest first: at most as many as the regulariser declares.
        public let history: UnsafeBufferPointer<Int32>
        /// How many of those are prompt, if the call says.
        public let promptLength: Int?
    }

    /// Writes the derivative by q for each token, over zeros. An error, or a derivative that is not finite,
    /// fails the row with `regularizerFailed`.
    ///
    /// It is called many times for each row, possibly from several threads at once.
    public typealias Gradient = @Sendable (_ at: Iterate, _ gradient: UnsafeMutableBufferPointer<Float>) throws -> Void

    public let name: String
    /// Whether each token's derivative depends on no other token's q. Such a term is solved in far fewer calls, with
    /// exact zeros, and need not be smooth. The q that it is shown need not sum to 1.
    public let isSumOverTokens: Bool
    /// How many of the latest tokens it reads; `Int.max` is all. Above 0, a call that gives no history is refused.
    public let history: Int
    let gradient: Gradient

    public init(name: String = "custom", isSumOverTokens: Bool = false, history: Int = 0, gradient: @escaping Gradient)
    {
        self.name = name
        self.isSumOverTokens = isSumOverTokens
        self.history = history
        self.gradient = gradient
    }
}

/// The user data of a regulariser's callbacks.
final class GradientCallback {
    private let name: CArray<CChar>
    private let regularizer: CustomRegularizer

    init(_ regularizer: CustomRegularizer) throws(ComposimplexError) {
        try refuseNUL(in: regularizer.name, "a regulariser's name", .invalidArgument)
        guard regularizer.history >= 0 else { throw .invalidArgument("a regulariser's history must be at least 0") }
        name = CArray(regularizer.name.utf8CString)
        self.regularizer = regularizer
    }

    /// Keeps this object alive until the result's `release` is called.
    func retained() -> csx_regularizer {
        var term = csx_regularizer()
        term.struct_size = MemoryLayout<csx_regularizer>.size
        term.name = name.start
        term.history = regularizer.history
        term.flags = regularizer.isSumOverTokens ? UInt32(CSX_SUM_OVER_TOKENS) : 0
        term.user_data = Unmanaged.passRetained(self).toOpaque()
        term.release = { Unmanaged<GradientCallback>.fromOpaque($0!).release() }
        term.gradient = { Unmanaged<GradientCallback>.fromOpaque($0!).takeUnretainedValue().call($1!.pointee, $2) }
        return term
    }

    private func call(_ at: csx_iterate, _ output: UnsafeMutablePointer<Float>?) -> Int32 {
        let iterate = CustomRegularizer.Iterate(
            tokens: .init(start: at.ids, count: at.count), logits: .init(start: at.logits, count: at.count),
            p: .init(start: at.p, count: at.count), q: .init(start: at.q, count: at.count), row: at.row,
            step: at.flags & UInt32(CSX_ITERATE_HAS_STEP) == 0 ? nil : at.step,
            history: .init(start: at.history, count: at.history_length),
            promptLength: at.flags & UInt32(CSX_ITERATE_HAS_PROMPT_LENGTH) == 0 ? nil : at.prompt_length)
        do {
            try regularizer.gradient(iterate, .init(start: output, count: at.count))
            return 0
        } catch {
            return GradientFailures.add(error)
        }
    }
}
