internal import CComposimplex

/// A regulariser of your own, for a config with a `custom` term of the same name.
public struct CustomRegularizer: Sendable {
    /// Where mirror ascent stands. Each buffer has an entry for each token of the support, and is valid
    /// during the call only.
    public struct Iterate {
        /// Ascending.
        public let tokens: UnsafeBufferPointer<Int32>
        /// After the bias and the penalties, before any temperature.
        public let logits: UnsafeBufferPointer<Float>
        /// The reference distribution.
        public let p: UnsafeBufferPointer<Float>
        /// The current distribution.
        public let q: UnsafeBufferPointer<Float>
    }

    /// Writes the derivative by q for each token, over zeros. An error, or a derivative that is not finite,
    /// fails the row with `regularizerFailed`.
    ///
    /// It is called once a step for each row, possibly from several threads at once.
    public typealias Gradient = @Sendable (_ at: Iterate, _ gradient: UnsafeMutableBufferPointer<Float>) throws -> Void

    public let name: String
    let gradient: Gradient

    public init(name: String = "custom", gradient: @escaping Gradient) {
        self.name = name
        self.gradient = gradient
    }
}

/// The user data of a regulariser's callbacks.
final class GradientCallback {
    private let name: CArray<CChar>
    private let gradient: CustomRegularizer.Gradient

    init(_ regularizer: CustomRegularizer) throws(ComposimplexError) {
        try refuseNUL(in: regularizer.name, "a regulariser's name", .invalidArgument)
        name = CArray(regularizer.name.utf8CString)
        gradient = regularizer.gradient
    }

    /// Keeps this object alive until the result's `release` is called.
    func retained() -> csx_regularizer {
        var term = csx_regularizer()
        term.struct_size = MemoryLayout<csx_regularizer>.size
        term.name = name.start
        term.user_data = Unmanaged.passRetained(self).toOpaque()
        term.release = { Unmanaged<GradientCallback>.fromOpaque($0!).release() }
        term.gradient = { Unmanaged<GradientCallback>.fromOpaque($0!).takeUnretainedValue().call($1!.pointee, $2) }
        return term
    }

    private func call(_ at: csx_iterate, _ output: UnsafeMutablePointer<Float>?) -> Int32 {
        let iterate = CustomRegularizer.Iterate(
            tokens: .init(start: at.ids, count: at.count), logits: .init(start: at.logits, count: at.count),
            p: .init(start: at.p, count: at.count), q: .init(start: at.q, count: at.count))
        do {
            try gradient(iterate, .init(start: output, count: at.count))
            return 0
        } catch {
            return GradientFailures.add(error)
        }
    }
}
