internal import CComposimplex

/// One sequence: a decoder, a seed and the accepted tokens, whose number is the step.
///
/// It is a value. A copy is independent of its original, and costs nothing until one of them changes.
public struct SequenceSampler: Sendable {
    /// What tokens that the sampler did not draw are to it.
    public enum Role: Sendable {
        /// The prompt ends after them.
        case prompt
        /// Output that you forced.
        case output
    }

    private(set) var handle: Handle
    /// Shared as `handle` is, and nil if a draw leaves no trace.
    private(set) var pending: Locked<PendingDraws>?

    /// Starts at step 0.
    public init(decoder: TokenDecoder, seed: UInt64) throws(ComposimplexError) {
        try self.init(decoder, mayBeSpread: false) { csx_sampler_new($0, seed, $1, $2) }
    }

    /// Starts member `index` of a group of `count` that share a seed and a prompt. Each follows the decoder's
    /// distribution, and together they repeat one another as little as that allows.
    public init(decoder: TokenDecoder, seed: UInt64, member index: Int, of count: Int) throws(ComposimplexError) {
        try self.init(decoder, mayBeSpread: true) { csx_sampler_new_spread($0, seed, index, count, $1, $2) }
    }

    /// Goes on from the bytes that `saved()` gave, in this or any other binding.
    public init(decoder: TokenDecoder, saved: some Sequence<UInt8>) throws(ComposimplexError) {
        let bytes = Array(saved)
        try self.init(decoder, mayBeSpread: true) { csx_sampler_load($0, bytes, bytes.count, $1, $2) }
    }

    private init(
        _ decoder: TokenDecoder, mayBeSpread: Bool,
        make: (OpaquePointer, UnsafeMutablePointer<OpaquePointer?>, UnsafeMutablePointer<csx_error>) -> csx_status
    ) throws(ComposimplexError) {
        handle = try Handle(free: csx_sampler_free) { out, error in decoder.handle.use { make($0, out, error) } }
        let needs = try decoder.needs(vocabulary: maxVocabulary)
        if mayBeSpread || needs.sampler || needs.promptLength {
            pending = Locked(PendingDraws(skipsPrompt: needs.promptLength))
        }
    }

    /// Every member of a group of spread draws, in order.
    public static func spreadGroup(
        decoder: TokenDecoder, seed: UInt64, count: Int
    ) throws(ComposimplexError) -> [SequenceSampler] {
        // The first is made whatever the count, so that the library judges it.
        var members = [try Self(decoder: decoder, seed: seed, member: 0, of: count)]
        for index in 1..<count { members.append(try Self(decoder: decoder, seed: seed, member: index, of: count)) }
        return members
    }

    /// All of the sampler but its decoder, as portable bytes.
    public func saved() throws(ComposimplexError) -> [UInt8] {
        try sizedOutput { buffer, capacity, size, error in
            handle.use { csx_sampler_save($0, buffer, capacity, size, error) }
        }
    }

    /// Picks the next token from one row, and accepts it. A row that fails changes nothing.
    public mutating func next(
        _ logits: some Collection<some Logit>, mask: [UInt32]? = nil
    ) throws(ComposimplexError) -> Int32 {
        try unshare()
        let token = try drawDirectly(logits, mask: mask) { [handle] row, count, mask, token, error in
            handle.use { csx_sampler_next($0, row, count, mask, token, error) }
        }
        guard let token else { return try next(logits, layout: BatchLayout(masks: mask)).token!.id }
        clearPending()
        return token
    }

    /// The same for any layout, with any outputs beside the token.
    public mutating func next(
        _ logits: some Collection<some Logit>, layout: BatchLayout, outputs: RowOutputs = RowOutputs(),
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> RowResult {
        try unshare()
        let call = BatchCall(source: .advancingSamplers([handle]), outputs: outputs.withToken, options: options)
        let row = try call.run(logits, layout: layout)[0].get()
        clearPending()
        return row
    }

    /// Picks the next token from one row. Until you accept it, no later draw changes.
    public func sample(_ logits: some Collection<some Logit>, mask: [UInt32]? = nil) throws(ComposimplexError) -> Int32
    {
        if pending == nil {
            let token = try drawDirectly(logits, mask: mask) { row, count, mask, token, error in
                handle.use { csx_sampler_sample($0, row, count, mask, token, error) }
            }
            if let token { return token }
        }
        return try run(logits, layout: BatchLayout(masks: mask), outputs: .tokenOnly).token!.id
    }

    /// Solves one row at this sampler's seed, step and history. It accepts nothing.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(), outputs: RowOutputs,
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> RowResult {
        var row: RowResult?
        pending?.use { $0.beginSolve() }
        defer { pending?.use { $0.endSolve(row) } }
        row = try BatchCall(source: .samplers([handle]), outputs: outputs, options: options)
            .run(logits, layout: layout)[0].get()
        return row!
    }

    /// Adds a token, and moves on a step. Tokens accepted before the first draw are the prompt.
    ///
    /// With spread draws, Mirostat, adaptive-p or a penalty that skips the prompt, a draw must be followed by
    /// its own token. That is refused too if this sampler, or a copy that has not changed since, also drew it
    /// from another distribution. `next` and `extend` have no such limits.
    public mutating func accept(_ token: Int32) throws(ComposimplexError) {
        try unshare()
        if let refusal = pending?.use({ $0.refusal(of: token) }) { throw refusal }
        try handle.call { csx_sampler_accept($0, token, $1) }
        clearPending()
    }

    /// Adds tokens, such as a prompt that the penalties should see. It stops at the first it refuses.
    public mutating func accept(contentsOf tokens: some Sequence<Int32>) throws(ComposimplexError) {
        for token in tokens { try accept(token) }
    }

    /// Adds tokens that the sampler did not draw, all or none. The state of spread draws, Mirostat and
    /// adaptive-p stays as it is.
    public mutating func extend(_ tokens: some Sequence<Int32>, as role: Role) throws(ComposimplexError) {
        try unshare()
        let tokens = Array(tokens)
        let role = role == .prompt ? CSX_ROLE_PROMPT : CSX_ROLE_OUTPUT
        try handle.call { csx_sampler_extend($0, tokens, tokens.count, role, $1) }
        if !tokens.isEmpty { clearPending() }
    }

    /// Forgets the accepted tokens and any state, and goes back to step 0. The seed stays.
    public mutating func reset() throws(ComposimplexError) {
        try unshare()
        handle.use(csx_sampler_reset)
        clearPending()
    }

    /// Changes the seed, so that copies made after a shared prompt can go their own ways.
    public mutating func reseed(_ seed: UInt64) throws(ComposimplexError) {
        try unshare()
        handle.use { csx_sampler_set_seed($0, seed) }
    }

    mutating func unshare() throws(ComposimplexError) {
        if isKnownUniquelyReferenced(&handle) { return }
        let shared = handle
        handle = try Handle(free: csx_sampler_free) { out, error in
            shared.use { csx_sampler_clone($0, out, error) }
        }
        // After the clone, so that the record covers every draw that the clone can remember.
        pending = pending.map { Locked($0.use { $0 }) }
    }

    func clearPending() { pending?.use { $0.clear() } }
}
