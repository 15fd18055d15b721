internal import CComposimplex

/// A solved row, for a test that keeps it as text.
public struct RowSnapshot: Sendable {
    private let logProbabilities: [Float]
    private let candidates: [Int32]?

    /// - Parameters:
    ///   - logProbabilities: As `solve` writes them.
    ///   - candidates: The token id of each, if the row is a list of candidates.
    public init(logProbabilities: some Sequence<Float>, candidates: [Int32]? = nil) throws(ComposimplexError) {
        self.logProbabilities = Array(logProbabilities)
        self.candidates = candidates
        if let candidates, candidates.count != self.logProbabilities.count {
            throw .invalidArgument(
                "\(candidates.count) candidates were given for \(self.logProbabilities.count) log-probabilities")
        }
    }

    /// Lists up to `maxTokens` of the likeliest tokens, with 1 to 6 decimals, and then the mass left out.
    public func render(maxTokens: Int = 10, digits: Int = 4) throws(ComposimplexError) -> String {
        guard maxTokens >= 0, digits >= 0 else { throw .invalidArgument("maxTokens and digits cannot be negative") }
        return try textOutput { buffer, capacity, size, error in
            csx_snapshot_render(
                logProbabilities, candidates, logProbabilities.count, maxTokens, digits, buffer, capacity, size, error)
        }
    }

    /// Compares the row with a text that `render` gave, allowing each probability `tolerance`.
    ///
    /// - Throws: `snapshotDiffers`, which says what differs.
    public func compare(with text: String, tolerance: Double = 1e-4) throws(ComposimplexError) {
        try refuseNUL(in: text, "the snapshot", .invalidArgument)
        try check { csx_snapshot_compare(logProbabilities, candidates, logProbabilities.count, text, tolerance, $0) }
    }
}
