internal import CComposimplex

/// One row's result, as a device wrote it.
public struct GPUResult: Sendable {
    fileprivate let plain: csx_gpu_result
    fileprivate let hasRawLogProbability: Bool

    /// Nil if the row was solved. Otherwise it is `invalidLogits`, `emptySupport` or `handedBack`, and the row's
    /// logits are as they were.
    public var failure: ComposimplexError.Code? { plain.status == CSX_OK ? nil : .init(rawValue: plain.status) }
    /// Nil if the row failed.
    public var token: RowResult.Token? {
        let raw = hasRawLogProbability ? plain.raw_log_prob : nil
        return failure == nil ? .init(id: plain.token, logProbability: plain.log_prob, rawLogProbability: raw) : nil
    }
    /// How many tokens the support rules kept. For a greedy decoder it may be fewer.
    public var supportSize: Int { Int(plain.support_size) }
    /// Steps of mirror ascent, or rounds of the exact solver's search.
    public var iterations: Int { Int(plain.iterations) }
}

/// One row's best tokens. Give `logits` and `layout` to the sampler or the decoder that the step was written for.
public struct GPUCandidates: Sendable {
    /// Nil, `invalidLogits` or `emptySupport`. The CPU fails such a list in the same way.
    public let failure: ComposimplexError.Code?
    /// As the model gave them.
    public let logits: [Float]
    /// Its `candidates` are the tokens, ascending, and then padding.
    public let layout: BatchLayout
    /// A token's log-probability under the raw model is its logit less this.
    public let rawLogTotal: Float
    /// The same after the mask, the bias, the penalties and the bans.
    public let logTotal: Float
}

extension GPUPlan {
    /// Reads one row's result from the bytes of the results' buffer.
    public func result(ofRow row: Int, in results: UnsafeRawBufferPointer) throws(ComposimplexError) -> GPUResult {
        guard candidateCount == nil else { throw .invalidArgument("this plan gives candidates, and no token") }
        let plain = results.loadUnaligned(fromByteOffset: try start(of: row, in: results), as: csx_gpu_result.self)
        return GPUResult(plain: plain, hasRawLogProbability: options?.rawLogProbability == true)
    }

    /// The same for a plan that stops at the candidates.
    public func candidates(
        ofRow row: Int, in results: UnsafeRawBufferPointer
    ) throws(ComposimplexError) -> GPUCandidates {
        guard let count = candidateCount, let options else { throw .invalidArgument("this plan gives no candidates") }
        let start = try start(of: row, in: results)
        let totals = results.loadUnaligned(fromByteOffset: start, as: csx_gpu_candidates.self)
        let lists = start + MemoryLayout<csx_gpu_candidates>.size
        let ids = (0..<count).map { results.loadUnaligned(fromByteOffset: lists + 4 * $0, as: Int32.self) }
        return GPUCandidates(
            failure: totals.status == CSX_OK ? nil : .init(rawValue: totals.status),
            logits: (count..<2 * count).map { results.loadUnaligned(fromByteOffset: lists + 4 * $0, as: Float.self) },
            layout: BatchLayout(vocabulary: options.vocabulary, candidates: ids),
            rawLogTotal: totals.raw_log_total, logTotal: totals.log_total)
    }

    private func start(of row: Int, in results: UnsafeRawBufferPointer) throws(ComposimplexError) -> Int {
        guard (0..<results.count / resultSize).contains(row) else {
            throw .invalidArgument("the results do not hold row \(row)")
        }
        return row * resultSize
    }
}

extension SequenceSampler {
    /// Accepts the token that a device chose for this step, as `next` would have.
    ///
    /// - Throws: The row's failure, or `invalidArgument` for a result of another seed or step. Neither changes
    ///   the sampler.
    public mutating func accept(_ result: GPUResult) throws(ComposimplexError) {
        var plain = result.plain
        try ownHandle().call { csx_sampler_accept_gpu($0, &plain, $1) }
    }
}
