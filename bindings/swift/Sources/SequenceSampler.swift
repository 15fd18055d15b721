internal import CComposimplex

/// One sequence: a decoder, a seed and the accepted tokens, whose number is the step.
///
/// It is a value. A copy is independent of its original, and costs nothing until one of them changes.
public struct SequenceSampler: Sendable {
    private(set) var handle: Handle

    /// Starts at step 0.
    public init(decoder: TokenDecoder, seed: UInt64) throws(ComposimplexError) {
        handle = try Handle(free: csx_sampler_free) { out, error in
            decoder.handle.use { csx_sampler_new($0, seed, out, error) }
        }
    }

    /// Picks the next token from one row. Until you accept it, no later draw changes.
    public func sample(_ logits: some Collection<some Logit>, mask: [UInt32]? = nil) throws(ComposimplexError) -> Int32
    {
        try run(logits, layout: BatchLayout(masks: mask), outputs: .tokenOnly).token!.id
    }

    /// Solves one row at this sampler's seed, step and history. It accepts nothing.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(), outputs: RowOutputs
    ) throws(ComposimplexError) -> RowResult {
        try layout.withInput(logits) { input in
            guard input.rows == 1 else {
                return .failure(.invalidArgument("a sampler takes one row, but the batch has \(input.rows)"))
            }
            return handle.use { sampler in
                withUnsafePointer(to: Optional(sampler)) { samplers in
                    var settings = csx_settings()
                    settings.struct_size = MemoryLayout<csx_settings>.size
                    settings.samplers = samplers
                    return outputs.run(input, settings, overwrite: nil).flatMap { $0[0] }
                }
            }
        }
    }

    /// Adds a token, and moves on a step.
    public mutating func accept(_ token: Int32) throws(ComposimplexError) {
        try unshare()
        try handle.call { csx_sampler_accept($0, token, $1) }
    }

    /// Adds tokens, such as a prompt that the penalties should see. It stops at the first it refuses.
    public mutating func accept(contentsOf tokens: some Sequence<Int32>) throws(ComposimplexError) {
        for token in tokens { try accept(token) }
    }

    /// Forgets the accepted tokens and goes back to step 0. The seed stays.
    public mutating func reset() throws(ComposimplexError) {
        try unshare()
        handle.use(csx_sampler_reset)
    }

    /// Changes the seed, so that copies made after a shared prompt can go their own ways.
    public mutating func reseed(_ seed: UInt64) throws(ComposimplexError) {
        try unshare()
        handle.use { csx_sampler_set_seed($0, seed) }
    }

    private mutating func unshare() throws(ComposimplexError) {
        if isKnownUniquelyReferenced(&handle) { return }
        let shared = handle
        handle = try Handle(free: csx_sampler_free) { out, error in
            shared.use { csx_sampler_clone($0, out, error) }
        }
    }
}
