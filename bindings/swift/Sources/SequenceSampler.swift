internal import CComposimplex

/// One sequence: a decoder, a seed, the tokens so far, and the state of spread draws, Mirostat and adaptive-p.
///
/// `next` draws a token and adds it, `extend` adds tokens that it did not draw, and `undo` takes either back; only
/// its own draws move the state. `sample` only looks.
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
    /// Nobody asked for its seed, so starting again takes another.
    var hasRandomSeed = false

    /// Starts at step 0. Without a seed it takes a random one, and another at each `reset`.
    public init(decoder: TokenDecoder, seed: UInt64? = nil) throws(ComposimplexError) {
        try self.init(decoder) { csx_sampler_new($0, seed ?? .random(in: 0...UInt64.max), $1, $2) }
        hasRandomSeed = seed == nil
    }

    /// Starts member `index` of a group of `count` that share a seed and a prompt. Each follows the decoder's
    /// distribution, and together they repeat one another as little as that allows.
    public init(decoder: TokenDecoder, seed: UInt64, member index: Int, of count: Int) throws(ComposimplexError) {
        try self.init(decoder) { csx_sampler_new_spread($0, seed, index, count, $1, $2) }
    }

    /// Goes on from the bytes that `saved()` gave, in this or any other binding.
    public init(decoder: TokenDecoder, saved: some Sequence<UInt8>) throws(ComposimplexError) {
        let bytes = Array(saved)
        try self.init(decoder) { csx_sampler_load($0, bytes, bytes.count, $1, $2) }
    }

    private init(
        _ decoder: TokenDecoder,
        make: (OpaquePointer, UnsafeMutablePointer<OpaquePointer?>, UnsafeMutablePointer<csx_error>) -> csx_status
    ) throws(ComposimplexError) {
        handle = try Handle(free: csx_sampler_free) { out, error in decoder.handle.use { make($0, out, error) } }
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
        _ = try ownHandle()
        let token = try drawDirectly(logits, mask: mask) { row, count, mask, token, error in
            handle.use { csx_sampler_next($0, row, count, mask, token, error) }
        }
        if let token { return token }
        return try next(logits, layout: BatchLayout(masks: mask), outputs: .tokenOnly).tokenID!
    }

    /// The same for any layout and any outputs. The token comes with its log-probability, unless you ask for it alone.
    public mutating func next(
        _ logits: some Collection<some Logit>, layout: BatchLayout, outputs: RowOutputs = RowOutputs(),
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> RowResult {
        try BatchCall(source: .advancingSamplers([ownHandle()]), outputs: outputs.withToken, options: options)
            .run(logits, layout: layout)[0].get()
    }

    /// Picks the next token from one row. Until you accept it, no later draw changes.
    public func sample(_ logits: some Collection<some Logit>, mask: [UInt32]? = nil) throws(ComposimplexError) -> Int32
    {
        let token = try drawDirectly(logits, mask: mask) { row, count, mask, token, error in
            handle.use { csx_sampler_sample($0, row, count, mask, token, error) }
        }
        if let token { return token }
        return try run(logits, layout: BatchLayout(masks: mask), outputs: .tokenOnly).tokenID!
    }

    /// Solves one row at this sampler's seed, step and history. It accepts nothing.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(), outputs: RowOutputs,
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> RowResult {
        try BatchCall(source: .samplers([handle]), outputs: outputs, options: options)
            .run(logits, layout: layout)[0].get()
    }

    /// Adds the latest draw as `next` would have, or any other token as `extend` would. Tokens accepted before the
    /// first draw are the prompt.
    ///
    /// With spread draws, Mirostat or adaptive-p, a draw must be followed by its own token. That is refused too if
    /// this sampler, or a copy that has not changed since, also drew it from another distribution.
    public mutating func accept(_ token: Int32) throws(ComposimplexError) { try accept(contentsOf: [token]) }

    /// Accepts each token in turn, or none if one is refused.
    public mutating func accept(contentsOf tokens: some Sequence<Int32>) throws(ComposimplexError) {
        let tokens = Array(tokens)
        // `sample` does not mutate, so copies draw on the one C object that they share. A copy that has since gone
        // leaves no trace here, so even a sampler that is now alone may have been shared.
        try ownHandle().call { csx_sampler_accept_all($0, tokens, tokens.count, UInt32(CSX_ACCEPT_SHARED), $1) }
    }

    /// Adds tokens that the sampler did not draw, all or none. The state of spread draws, Mirostat and
    /// adaptive-p stays as it is.
    public mutating func extend(_ tokens: some Sequence<Int32>, as role: Role) throws(ComposimplexError) {
        let (tokens, role) = (Array(tokens), role == .prompt ? CSX_ROLE_PROMPT : CSX_ROLE_OUTPUT)
        try ownHandle().call { csx_sampler_extend($0, tokens, tokens.count, role, $1) }
    }

    /// The C object, for a call that changes it. If copies share it, this sampler first takes a clone.
    mutating func ownHandle() throws(ComposimplexError) -> Handle {
        if isKnownUniquelyReferenced(&handle) { return handle }
        let shared = handle
        handle = try Handle(free: csx_sampler_free) { out, error in shared.use { csx_sampler_clone($0, out, error) } }
        return handle
    }
}
