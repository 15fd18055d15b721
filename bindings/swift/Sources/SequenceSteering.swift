internal import CComposimplex

// Reading where a sampler stands, and changing that other than by adding tokens.
extension SequenceSampler {
    /// How many tokens its history has.
    public var length: Int { info.length }
    /// How many of the first are the prompt.
    public var promptLength: Int { info.prompt_length }
    /// The step of its next draw. Each token adds 1, and only `forget` and `setStep` make it differ from `length`.
    public var step: UInt64 { info.step }
    /// The seed that it was last given, or that it took at random.
    public var seed: UInt64 { info.seed }
    /// A copy of its history, oldest first.
    public var tokens: [Int32] { tokens(from: 0) }

    /// The same from this place on. It is empty if the history ends sooner.
    public func tokens(from start: Int) -> [Int32] {
        let places = (0..<length).dropFirst(max(start, 0))
        var tokens = [Int32](repeating: 0, count: places.count)
        _ = handle.use { csx_sampler_tokens($0, places.lowerBound, places.count, &tokens, nil) }
        return tokens
    }

    private var info: csx_sampler_info {
        var info = csx_sampler_info()
        info.struct_size = MemoryLayout<csx_sampler_info>.size
        // This fails only for a bad pointer or size.
        _ = handle.use { csx_sampler_describe($0, &info, nil) }
        return info
    }

    /// Takes back the last tokens. The sampler is then what it was before it took them, so the same rows give the
    /// same tokens again; for others, call `redraw`. It refuses to go past a forgotten token or a change of decoder.
    public mutating func undo(_ count: Int = 1) throws(ComposimplexError) {
        guard count >= 0 else { throw .invalidArgument("the number of tokens to take back must be at least 0") }
        try ownHandle().call { csx_sampler_undo($0, count, $1) }
    }

    /// Drops these places of the history, as a context shift does. Penalties and bans no longer see them. The step
    /// and the state stay, so no random number comes twice.
    public mutating func forget(_ places: Range<Int>) throws(ComposimplexError) {
        guard places.lowerBound >= 0 else { throw .invalidArgument("the tokens to forget start before the history") }
        try ownHandle().call { csx_sampler_forget($0, places.lowerBound, places.count, $1) }
    }

    /// Discards the latest draw, and takes fresh random numbers for this place and all later ones. They still follow
    /// from the seed. A member of a spread group leaves its place in the group.
    public mutating func redraw() throws(ComposimplexError) { try ownHandle().use(csx_sampler_redraw) }

    /// Sets the step of the next draw, for a host that numbers its draws in a way of its own.
    public mutating func setStep(_ step: UInt64) throws(ComposimplexError) {
        try ownHandle().use { csx_sampler_set_step($0, step) }
    }

    /// Decodes with `decoder` from here on. The tokens, the seed and the step stay. So does what Mirostat or
    /// adaptive-p has learnt, if its settings are the same.
    public mutating func setDecoder(_ decoder: TokenDecoder) throws(ComposimplexError) {
        try ownHandle().call { sampler, error in decoder.handle.use { csx_sampler_set_decoder(sampler, $0, error) } }
    }

    /// Forgets the tokens and any state, and goes back to step 0. A seed that you gave stays, and so gives the same
    /// text again. A random one is replaced.
    public mutating func reset() throws(ComposimplexError) {
        try ownHandle().use(csx_sampler_reset)
        try replaceRandomSeed()
    }

    /// Changes the seed, so that copies made after a shared prompt can go their own ways.
    public mutating func reseed(_ seed: UInt64) throws(ComposimplexError) {
        try ownHandle().use { csx_sampler_set_seed($0, seed) }
        hasRandomSeed = false
    }

    mutating func replaceRandomSeed() throws(ComposimplexError) {
        if hasRandomSeed { try ownHandle().use { csx_sampler_set_seed($0, .random(in: 0...UInt64.max)) } }
    }
}
