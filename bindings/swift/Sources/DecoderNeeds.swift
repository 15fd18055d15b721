internal import CComposimplex

/// What a decoder needs of its caller, for one vocabulary.
public struct DecoderNeeds: Hashable, Sendable {
    /// How many of the latest tokens it reads; `Int.max` is all.
    public let history: Int
    /// The distribution depends only on this many best tokens, after the biases and penalties. Those touch only
    /// tokens of the history and ``TokenDecoder/namedTokens()``.
    public let bestTokens: Int
    /// The same, if metrics are wanted.
    public let bestTokensForMetrics: Int
    /// A bound on one row's time, for a server's cap.
    public let work: UInt64
    /// The token depends on the seed.
    public let seed: Bool
    /// Take the decoder's token, and do not draw yourself: the chooser is `argmax`, or with `seed` it is `gumbel`.
    public let choice: Bool
    /// It keeps state, and works only through a ``SequenceSampler``.
    public let sampler: Bool
    /// It reads where the prompt ends.
    public let promptLength: Bool
    /// Each row must come with a second one, in ``BatchLayout/second``.
    public let secondRow: Bool
    /// The config's.
    public let backend: DecoderConfig.Backend
    /// The config's; 0 is all cores.
    public let threads: Int
}

extension TokenDecoder {
    public func needs(vocabulary: Int) throws(ComposimplexError) -> DecoderNeeds {
        var needs = csx_needs()
        needs.struct_size = MemoryLayout<csx_needs>.size
        try handle.call { csx_decoder_needs($0, vocabulary, &needs, $1) }
        func has(_ flag: Int32) -> Bool { needs.flags & UInt32(flag) != 0 }
        // Swift reads size_t as Int, and so SIZE_MAX as -1.
        return DecoderNeeds(
            history: Int(clamping: UInt(bitPattern: needs.history)), bestTokens: needs.best_tokens,
            bestTokensForMetrics: needs.best_tokens_for_metrics, work: needs.work, seed: has(CSX_NEEDS_SEED),
            choice: has(CSX_NEEDS_CHOICE), sampler: has(CSX_NEEDS_SAMPLER), promptLength: has(CSX_NEEDS_PROMPT_LENGTH),
            secondRow: has(CSX_NEEDS_SECOND_ROW), backend: DecoderConfig.Backend(constant: needs.backend),
            threads: needs.threads)
    }

    /// The tokens that the config may bias or ban whatever the history holds, ascending.
    public func namedTokens() throws(ComposimplexError) -> [Int32] {
        try sizedOutput { tokens, capacity, count, error in
            handle.use { csx_decoder_named_tokens($0, tokens, capacity, count, error) }
        }
    }
}
