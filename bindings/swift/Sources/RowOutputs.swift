internal import CComposimplex

/// What to compute for each row. No output changes another.
public struct RowOutputs: Sendable {
    /// What picks the alternatives.
    public enum Ranking: Sendable {
        case decoder
        /// The softmax of the logits as given, before any mask, bias, penalty or temperature.
        case rawModel
    }

    /// A token, and its log-probability.
    public var token: Bool
    /// The same token without its log-probability, which is often much quicker. It is in ``RowResult/tokenID``.
    public var tokenAlone: Bool
    /// That token's log-probability under the raw model. Needs `token` or `tokenAlone`.
    public var rawLogProbability: Bool
    /// Up to this many of the tokens that have mass.
    public var sparse: Int
    /// Up to this many likely tokens, with both log-probabilities.
    public var alternatives: Int
    public var ranking: Ranking
    public var metrics: Bool
    /// A bound on how far the objective is below its optimum.
    public var gap: Bool

    public init(
        token: Bool = false, tokenAlone: Bool = false, rawLogProbability: Bool = false, sparse: Int = 0,
        alternatives: Int = 0, ranking: Ranking = .decoder, metrics: Bool = false, gap: Bool = false
    ) {
        self.token = token
        self.tokenAlone = tokenAlone
        self.rawLogProbability = rawLogProbability
        self.sparse = sparse
        self.alternatives = alternatives
        self.ranking = ranking
        self.metrics = metrics
        self.gap = gap
    }
}

extension RowOutputs {
    static let tokenOnly = RowOutputs(tokenAlone: true)

    /// For a call that always picks a token.
    var withToken: RowOutputs {
        var outputs = self
        outputs.token = token || !tokenAlone
        return outputs
    }

    /// A raw log-probability is reported in a whole ``RowResult/Token``, and so brings the other one.
    var wantsWholeToken: Bool { token || (tokenAlone && rawLogProbability) }

    var flags: UInt32 {
        func flag(_ isSet: Bool, _ value: Int32) -> UInt32 { isSet ? UInt32(value) : 0 }
        return flag(wantsWholeToken, CSX_WANT_TOKEN) | flag(tokenAlone, CSX_WANT_TOKEN_ALONE)
            | flag(rawLogProbability, CSX_WANT_RAW_LOG_PROB) | flag(metrics, CSX_WANT_METRICS) | flag(gap, CSX_WANT_GAP)
    }

    /// All that either wants, with no list longer than the vocabulary.
    func adding(_ other: RowOutputs, vocabulary: Int) throws(ComposimplexError) -> RowOutputs {
        guard min(sparse, alternatives, other.sparse, other.alternatives) >= 0 else {
            throw .invalidArgument("sparse and alternatives must be at least 0")
        }
        guard alternatives == 0 || other.alternatives == 0 || ranking == other.ranking else {
            throw .invalidArgument("all the alternatives of a call must have the same ranking")
        }
        return RowOutputs(
            token: token || other.token, tokenAlone: tokenAlone || other.tokenAlone,
            rawLogProbability: rawLogProbability || other.rawLogProbability,
            sparse: min(max(sparse, other.sparse), vocabulary),
            alternatives: min(max(alternatives, other.alternatives), vocabulary),
            ranking: alternatives > 0 ? ranking : other.ranking, metrics: metrics || other.metrics,
            gap: gap || other.gap)
    }
}
