internal import CComposimplex

/// One row's outputs. What was not asked for is nil or empty.
public struct RowResult: Hashable, Sendable {
    /// A token, with its log-probability under the decoder and under the raw model.
    public struct Token: Hashable, Sendable {
        public let id: Int32
        public let logProbability: Float
        /// Nil only for a chosen token, when it was not asked for.
        public let rawLogProbability: Float?
    }

    /// A token that has mass.
    public struct Entry: Hashable, Sendable {
        public let id: Int32
        public let probability: Float
    }

    /// Measures of the distribution; divergences and entropy are in nats. docs/method.md defines them.
    public struct Metrics: Hashable, Sendable {
        public let klDivergence: Float
        public let jsDivergence: Float
        public let entropy: Float
        public let uniqueTokenCoverage: Float
        public let topMCoverage: Float
        public let diversityGap: Float
        public let effectiveChoices: Float
        public let supportSize: Int
    }

    /// A way in which a row was solved. It is no enum because later libraries may add more.
    public struct Solver: Hashable, Sendable {
        fileprivate let constant: Int32

        public static let greedy = Solver(constant: CSX_SOLVER_GREEDY)
        public static let closedForm = Solver(constant: CSX_SOLVER_CLOSED_FORM)
        public static let mirrorAscent = Solver(constant: CSX_SOLVER_MIRROR_ASCENT)
        public static let exact = Solver(constant: CSX_SOLVER_EXACT)
    }

    /// The chosen token, if its log-probability was asked for.
    public let token: Token?
    /// The chosen token, with or without that.
    public let tokenID: Int32?
    /// Best first.
    public let sparse: [Entry]
    /// How many tokens have mass, which may be more than `sparse` holds.
    public let sparseCount: Int?
    /// Best first.
    public let alternatives: [Token]
    public let metrics: Metrics?
    /// The objective is at most this far below its optimum.
    public let gap: Float?
    /// Steps of mirror ascent, or rounds of the exact solver's search.
    public let iterations: Int
    /// Where the row was solved.
    public let backend: DecoderConfig.Backend
    public let solver: Solver
}

extension RowResult {
    init(
        _ result: csx_result, outputs: RowOutputs,
        pairs: UnsafeBufferPointer<csx_token_prob>, likely: UnsafeBufferPointer<csx_alternative>
    ) {
        let raw = outputs.rawLogProbability ? result.raw_log_prob : nil
        let chosen = Token(id: result.token, logProbability: result.log_prob, rawLogProbability: raw)
        token = outputs.wantsWholeToken ? chosen : nil
        tokenID = outputs.token || outputs.tokenAlone ? chosen.id : nil
        sparse = pairs.prefix(Int(result.sparse_count)).map { Entry(id: $0.id, probability: $0.prob) }
        sparseCount = outputs.sparse > 0 ? Int(result.sparse_count) : nil
        alternatives = likely.prefix(Int(result.alternative_count)).map {
            Token(id: $0.id, logProbability: $0.log_prob, rawLogProbability: $0.raw_log_prob)
        }
        metrics = outputs.metrics ? Metrics(result) : nil
        gap = outputs.gap ? result.gap : nil
        iterations = Int(result.iterations)
        backend = DecoderConfig.Backend(constant: result.backend)
        solver = Solver(constant: result.solver)
    }
}

extension RowResult.Metrics {
    init(_ result: csx_result) {
        klDivergence = result.kl_q_p
        jsDivergence = result.js_q_p
        entropy = result.entropy
        uniqueTokenCoverage = result.unique_token_coverage
        topMCoverage = result.topm_coverage
        diversityGap = result.diversity_gap
        effectiveChoices = result.effective_choices
        supportSize = Int(result.support_size)
    }
}
