/// The draws that a sampler has made at its current step without accepting them.
///
/// Accepting a draw can move a sampler's state, so the C object remembers its latest. But `sample` does not
/// mutate, and cannot tell which of the copies that share that object it was called on. This record lets
/// `accept` refuse a token that it might take for another copy's draw.
struct PendingDraws: Sendable {
    /// The first draw then ends the prompt, which matters even to a sampler with no state.
    private let skipsPrompt: Bool
    private var solvesInProgress = 0
    private var isSolved = false
    /// NaN for a token that was drawn from different distributions.
    private var logProbabilities: [Int32: Float] = [:]

    init(skipsPrompt: Bool) { self.skipsPrompt = skipsPrompt }

    mutating func clear() { self = Self(skipsPrompt: skipsPrompt) }

    mutating func beginSolve() { solvesInProgress += 1 }

    /// Takes nil for a row that failed.
    mutating func endSolve(_ row: RowResult?) {
        solvesInProgress -= 1
        isSolved = isSolved || row != nil
        guard let token = row?.token else { return }
        let earlier = logProbabilities[token.id] ?? token.logProbability
        logProbabilities[token.id] = earlier == token.logProbability ? earlier : .nan
    }

    func refusal(of token: Int32) -> ComposimplexError? {
        if solvesInProgress > 0 || logProbabilities[token]?.isNaN == true {
            return .invalidArgument(
                "this sampler and its copies have drawn more than once, so accept cannot tell which draw gave "
                    + "token \(token); use next")
        }
        if skipsPrompt, isSolved, logProbabilities[token] == nil {
            return .invalidArgument("token \(token) was not drawn; use extend, to say whether it is prompt or output")
        }
        return nil
    }
}
