internal import CComposimplex

/// Turns logits into a next-token distribution. It is immutable, so any number of tasks can share it.
///
/// Arrays, their slices and unsafe buffers are read where they lie. A logit of -infinity is masked, a
/// NaN fails its row, and every tie goes to the lower token id.
public struct TokenDecoder: Sendable {
    /// What replaces the logits in `solve`.
    public enum Form: Sendable {
        /// -infinity for a token with no mass.
        case logProbabilities
        case probabilities
    }

    let handle: Handle

    /// The default is ordinary sampling at temperature 1.
    public init(_ config: DecoderConfig = DecoderConfig()) throws(ComposimplexError) {
        try self.init(text: config.json)
    }

    public init(preset: DecoderConfig.Preset) throws(ComposimplexError) {
        try self.init(text: preset.rawValue)
    }

    /// Reads JSON, YAML or the name of a preset.
    public init(text: String) throws(ComposimplexError) {
        guard !text.utf8.contains(0) else {
            throw ComposimplexError(code: .invalidConfig, description: "the config holds a NUL character")
        }
        handle = try Handle(free: csx_decoder_free) { csx_decoder_new(text, $0, $1) }
    }

    /// The config with every default filled in, as JSON that `init(text:)` reads.
    public func resolvedConfig() throws(ComposimplexError) -> String {
        var size = 0
        try handle.call { csx_decoder_config($0, nil, 0, &size, $1) }
        var text = [CChar](repeating: 0, count: size)
        try handle.call { csx_decoder_config($0, &text, size, &size, $1) }
        return String(decoding: text.dropLast().map(UInt8.init(bitPattern:)), as: UTF8.self)
    }

    /// Picks a token from one row.
    ///
    /// The token depends only on the row, the config, the seed and the step. Add 1 to `step` for
    /// each new token of a sequence, or use a ``SequenceSampler``.
    public func sample(
        _ logits: some Collection<some Logit>, mask: [UInt32]? = nil, seed: UInt64, step: UInt64
    ) throws(ComposimplexError) -> Int32 {
        let states = [RowState(seed: seed, step: step)]
        return try run(logits, layout: BatchLayout(masks: mask), states: states, outputs: .tokenOnly)[0]
            .get().token!.id
    }

    /// Solves a batch, and gives each row's outputs or its failure. The logits are only read.
    ///
    /// - Parameter states: One for each row, or none if there is no draw and no history.
    /// - Throws: Only if the call as a whole is refused.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(),
        states: [RowState] = [], outputs: RowOutputs
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        try layout.withInput(logits) { input in
            withSettings(states, rows: input.rows) { outputs.run(input, $0, overwrite: nil) }
        }
    }

    /// Overwrites each row with its distribution, in the logits' own type.
    ///
    /// - Parameter states: One for each row, or none. Only their histories matter.
    /// - Throws: If rows fail, an error that lists them. They are left as they were, and the others
    ///   are solved.
    public func solve(
        _ logits: UnsafeMutableBufferPointer<some Logit>, layout: BatchLayout = BatchLayout(),
        states: [RowState] = [], form: Form = .logProbabilities
    ) throws(ComposimplexError) {
        let rows = try layout.withInput(logits) { input in
            withSettings(states, rows: input.rows) { RowOutputs().run(input, $0, overwrite: form) }
        }
        let failures = rows.compactMap { if case .failure(let error) = $0 { error } else { nil } }
        if var first = failures.first {
            first.failedRows = failures.flatMap(\.failedRows)
            throw first
        }
    }

    /// Overwrites each row of an array with its distribution, as for an unsafe buffer.
    public func solve(
        _ logits: inout [some Logit], layout: BatchLayout = BatchLayout(),
        states: [RowState] = [], form: Form = .logProbabilities
    ) throws(ComposimplexError) {
        let result = logits.withUnsafeMutableBufferPointer { buffer in
            Result { [buffer] () throws(ComposimplexError) in
                try solve(buffer, layout: layout, states: states, form: form)
            }
        }
        try result.get()
    }

    private func withSettings<Value>(
        _ states: [RowState], rows: Int, _ body: (csx_settings) -> Result<Value, ComposimplexError>
    ) -> Result<Value, ComposimplexError> {
        guard states.isEmpty || states.count == rows else {
            return .failure(.invalidArgument("\(states.count) row states were given for \(rows) rows"))
        }
        // Swift lends an array's address only inside a closure, so the histories are joined in one.
        var joined: [Int32] = []
        for state in states { joined += state.history }
        return joined.withUnsafeBufferPointer { joined in
            var next = joined.start
            let histories = states.map { state in
                defer { next = next?.advanced(by: state.history.count) }
                return next
            }
            func call(
                seeds: UnsafePointer<UInt64>, steps: UnsafePointer<UInt64>,
                histories: UnsafePointer<UnsafePointer<Int32>?>, lengths: UnsafePointer<Int>
            ) -> Result<Value, ComposimplexError> {
                var settings = csx_settings()
                settings.struct_size = MemoryLayout<csx_settings>.size
                if !states.isEmpty {
                    (settings.seeds, settings.steps) = (seeds, steps)
                    (settings.histories, settings.history_lengths) = (histories, lengths)
                }
                return handle.use { decoder in
                    settings.decoder = decoder
                    return body(settings)
                }
            }
            return call(
                seeds: states.map(\.seed), steps: states.map(\.step),
                histories: histories, lengths: states.map(\.history.count))
        }
    }
}

/// Where a row's sequence stands.
public struct RowState: Hashable, Sendable {
    public var seed: UInt64
    public var step: UInt64
    /// The tokens so far, oldest first, for the penalties.
    public var history: [Int32]

    public init(seed: UInt64 = 0, step: UInt64 = 0, history: [Int32] = []) {
        self.seed = seed
        self.step = step
        self.history = history
    }
}
