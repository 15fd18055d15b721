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

    /// The same, for a config with `custom` terms.
    public init(_ config: DecoderConfig, custom regularizers: [CustomRegularizer]) throws(ComposimplexError) {
        try self.init(text: config.json, custom: regularizers)
    }

    public init(preset: DecoderConfig.Preset) throws(ComposimplexError) {
        try self.init(text: preset.rawValue)
    }

    /// Reads JSON, YAML or the name of a preset.
    public init(text: String) throws(ComposimplexError) {
        try self.init(text: text, custom: [])
    }

    /// The same, for a config with `custom` terms.
    public init(text: String, custom regularizers: [CustomRegularizer]) throws(ComposimplexError) {
        try refuseNUL(in: text, "the config", .invalidConfig)
        try self.init(custom: regularizers) { csx_decoder_new_custom(text, $0, $0.count, $1, $2) }
    }

    init(
        custom regularizers: [CustomRegularizer],
        make: ([csx_regularizer], UnsafeMutablePointer<OpaquePointer?>, UnsafeMutablePointer<csx_error>) -> csx_status
    ) throws(ComposimplexError) {
        let terms = try regularizers.map(GradientCallback.init).map { $0.retained() }
        do {
            handle = try Handle(free: csx_decoder_free) { make(terms, $0, $1) }
        } catch {
            // The library takes them over only on success.
            for term in terms { term.release(term.user_data) }
            throw error
        }
    }

    /// The config with every default filled in, as JSON that `init(text:)` reads.
    public func resolvedConfig() throws(ComposimplexError) -> String {
        try textOutput { buffer, capacity, size, error in
            handle.use { csx_decoder_config($0, buffer, capacity, size, error) }
        }
    }

    /// Picks a token from one row.
    ///
    /// The token depends only on the row, the config, the seed and the step. Add 1 to `step` for
    /// each new token of a sequence, or use a ``SequenceSampler``.
    public func sample(
        _ logits: some Collection<some Logit>, mask: [UInt32]? = nil, seed: UInt64, step: UInt64
    ) throws(ComposimplexError) -> Int32 {
        if mask == nil {
            var seed = seed
            let token = try drawDirectly(logits, mask: nil) { row, count, _, token, error in
                handle.use { csx_sample($0, row, 1, count, &seed, step, token, nil, error) }
            }
            if let token { return token }
        }
        let states = [RowState(seed: seed, step: step)]
        return try run(logits, layout: BatchLayout(masks: mask), states: states, outputs: .tokenOnly)[0]
            .get().tokenID!
    }

    /// Solves a batch, and gives each row's outputs or its failure.
    ///
    /// - Parameter states: One for each row, or none if there is no draw and no history.
    /// - Throws: Only if the call as a whole is refused.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(),
        states: [RowState] = [], outputs: RowOutputs, options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        try BatchCall(source: .shared(handle), states: states, outputs: outputs, options: options)
            .run(logits, layout: layout)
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
        try solve(logits, layout: layout, states: states, to: .init(logits, form: form))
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

    /// Writes each row's distribution to `destination`, whose rows lie end to end. The logits are only read.
    public func solve<Element: Logit>(
        _ logits: some Collection<Element>, into destination: inout [Element], layout: BatchLayout = BatchLayout(),
        states: [RowState] = [], form: Form = .logProbabilities
    ) throws(ComposimplexError) {
        let result = destination.withUnsafeMutableBufferPointer { buffer in
            Result { [buffer] () throws(ComposimplexError) in
                try solve(logits, layout: layout, states: states, to: .init(buffer, form: form))
            }
        }
        try result.get()
    }

    private func solve(
        _ logits: some Collection<some Logit>, layout: BatchLayout, states: [RowState],
        to destination: BatchOptions.Destination
    ) throws(ComposimplexError) {
        let options = BatchOptions(destination: destination)
        let rows = try run(logits, layout: layout, states: states, outputs: RowOutputs(), options: options)
        let failures = rows.compactMap { if case .failure(let error) = $0 { error } else { nil } }
        if var first = failures.first {
            first.failedRows = failures.flatMap(\.failedRows)
            throw first
        }
    }
}
