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
    /// That token's log-probability under the raw model. Needs `token`.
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
        token: Bool = false, rawLogProbability: Bool = false, sparse: Int = 0, alternatives: Int = 0,
        ranking: Ranking = .decoder, metrics: Bool = false, gap: Bool = false
    ) {
        self.token = token
        self.rawLogProbability = rawLogProbability
        self.sparse = sparse
        self.alternatives = alternatives
        self.ranking = ranking
        self.metrics = metrics
        self.gap = gap
    }
}

extension RowOutputs {
    static let tokenOnly = RowOutputs(token: true)

    var withToken: RowOutputs {
        var outputs = self
        outputs.token = true
        return outputs
    }

    /// Makes the general call, with buffers for what `output` asks for.
    func collect(
        _ input: csx_input, _ settings: csx_settings, _ output: csx_output
    ) -> Result<RowResults, ComposimplexError> {
        var (input, settings, output) = (input, settings, output)
        var results = Array(repeating: csx_result(), count: input.rows)
        var pairs = Array(repeating: csx_token_prob(), count: input.rows * output.sparse_capacity)
        var likely = Array(repeating: csx_alternative(), count: input.rows * output.alternative_capacity)
        let error = results.withUnsafeMutableBufferPointer { results in
            pairs.withUnsafeMutableBufferPointer { pairs in
                likely.withUnsafeMutableBufferPointer { likely in
                    (output.results, output.sparse, output.alternatives) = (results.start, pairs.start, likely.start)
                    return failure { csx_batch_run(&input, &settings, &output, $0) }
                }
            }
        }
        let firstBad = results.firstIndex { $0.status != CSX_OK }
        // A refused call marks no row, and after an internal error no result can be trusted.
        if let error, firstBad == nil || error.code == .internalError { return .failure(error) }

        let rows = results.enumerated().map { row, result -> Result<RowResult, ComposimplexError> in
            guard result.status == CSX_OK else {
                return .failure(rowError(row, result.status, cause: row == firstBad ? error : nil))
            }
            let pairs = pairs[(row * output.sparse_capacity)...].prefix(output.sparse_capacity)
            let likely = likely[(row * output.alternative_capacity)...].prefix(output.alternative_capacity)
            return .success(RowResult(result, outputs: self, pairs: pairs, likely: likely))
        }
        return .success(rows)
    }

    /// Everything but the buffers.
    func description(for input: csx_input) throws(ComposimplexError) -> csx_output {
        guard sparse >= 0, alternatives >= 0 else {
            throw .invalidArgument("sparse and alternatives must be at least 0")
        }
        var output = csx_output()
        output.struct_size = MemoryLayout<csx_output>.size
        output.result_size = MemoryLayout<csx_result>.stride
        output.sparse_capacity = min(sparse, input.vocab)
        output.alternative_capacity = min(alternatives, input.vocab)
        output.rank_by = ranking == .rawModel ? CSX_RANK_BY_RAW_MODEL : CSX_RANK_BY_DECODER
        output.wanted = UInt32(
            (token ? CSX_WANT_TOKEN : 0) | (rawLogProbability ? CSX_WANT_RAW_LOG_PROB : 0)
                | (metrics ? CSX_WANT_METRICS : 0) | (gap ? CSX_WANT_GAP : 0))
        return output
    }
}

/// The library describes only the first bad row of a call.
private func rowError(_ row: Int, _ status: csx_status, cause: ComposimplexError?) -> ComposimplexError {
    let code = ComposimplexError.Code(rawValue: status)
    return ComposimplexError(code: code, description: cause?.description ?? "row \(row): \(code)", failedRows: [row])
}
