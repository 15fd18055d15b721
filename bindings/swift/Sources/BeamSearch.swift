internal import CComposimplex

/// Keeps the beams while you run the model. It starts with one live beam.
///
/// It changes in place, so it is not `Sendable`.
public final class BeamSearch {
    /// A live beam: row `parent` of the step just taken, followed by `token`.
    public struct Beam: Hashable, Sendable {
        public let parent: Int
        public let token: Int32
    }

    /// A finished sequence.
    public struct Hypothesis: Hashable, Sendable {
        /// The generated tokens, with the end token if one finished it.
        public let tokens: [Int32]
        public let logProbability: Double
        /// The log-probability divided by the length to the power `lengthPenalty`. With a seed, it is the
        /// perturbed log-probability.
        public let score: Double
    }

    let handle: Handle
    private let width: Int

    /// - Parameters:
    ///   - width: How many beams stay live, and how many finished sequences are kept.
    ///   - maxLength: The most tokens to generate.
    ///   - endTokens: Tokens that finish a sequence.
    ///   - lengthPenalty: The power of the length that divides a sequence's log-probability.
    ///   - decoder: Scores by its distribution; nil scores by the raw model.
    ///   - prompt: What the decoder's penalties see before the generated tokens.
    ///   - seed: Makes it a stochastic search, whose finished sequences are a sample without replacement, in
    ///     the order sampled. `lengthPenalty` must then be 0.
    public init(
        width: Int, maxLength: Int, endTokens: [Int32] = [], lengthPenalty: Float = 0,
        decoder: TokenDecoder? = nil, prompt: [Int32] = [], seed: UInt64? = nil
    ) throws(ComposimplexError) {
        guard width >= 1, maxLength >= 1 else { throw .invalidArgument("width and maxLength must be at least 1") }
        var options = csx_beam_options()
        options.struct_size = MemoryLayout<csx_beam_options>.size
        (options.width, options.max_length, options.length_penalty) = (width, maxLength, lengthPenalty)
        self.width = width
        handle = try Handle(free: csx_beam_free) { out, error in
            endTokens.withUnsafeBufferPointer { endTokens in
                prompt.withUnsafeBufferPointer { prompt in
                    (options.end_tokens, options.end_token_count) = (endTokens.start, endTokens.count)
                    (options.prompt, options.prompt_length) = (prompt.start, prompt.count)
                    func start(_ decoder: OpaquePointer?) -> csx_status {
                        options.decoder = decoder
                        return withStart(of: seed.map { [$0] }) {
                            options.seed = $0
                            return csx_beam_new(&options, out, error)
                        }
                    }
                    return decoder?.handle.use(start) ?? start(nil)
                }
            }
        }
    }

    /// Makes an independent copy.
    public init(copying original: BeamSearch) throws(ComposimplexError) {
        width = original.width
        handle = try Handle(free: csx_beam_free) { out, error in original.handle.use { csx_beam_clone($0, out, error) }
        }
    }

    /// Takes a row for each live beam, in order, and returns the new live beams, best first.
    ///
    /// None means that the search is over. After an error the search is as it was.
    public func step(_ logits: some Collection<some Logit>, layout: BatchLayout) throws(ComposimplexError) -> [Beam] {
        try layout.withInput(of: logits) { input throws(ComposimplexError) in
            var (input, live) = (input, 0)
            var beams = Array(repeating: csx_extension(), count: width)
            try handle.call { csx_beam_step($0, &input, &beams, width, &live, $1) }
            return beams.prefix(live).map { Beam(parent: Int($0.parent), token: $0.token) }
        }
    }

    /// The sequences that have finished so far, best first.
    public func finished() throws(ComposimplexError) -> [Hypothesis] {
        var hypotheses: [Hypothesis] = []
        for rank in 0..<handle.use(csx_beam_finished_count) {
            var (length, logProbability, score) = (0, 0.0, 0.0)
            try handle.call { csx_beam_finished($0, rank, nil, 0, &length, &logProbability, &score, $1) }
            var tokens = [Int32](repeating: 0, count: length)
            try handle.call { csx_beam_finished($0, rank, &tokens, length, &length, nil, nil, $1) }
            hypotheses.append(Hypothesis(tokens: tokens, logProbability: logProbability, score: score))
        }
        return hypotheses
    }
}

@available(*, unavailable)
extension BeamSearch: Sendable {}
