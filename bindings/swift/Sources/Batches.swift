extension Array where Element == TokenDecoder {
    /// Solves a batch with a decoder for each row, as ``TokenDecoder/run(_:layout:states:outputs:options:)`` does.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout, states: [RowState] = [], outputs: RowOutputs,
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        try BatchCall(source: .decoders(map { $0.handle }), states: states, outputs: outputs, options: options)
            .run(logits, layout: layout)
    }
}

extension Array where Element == SequenceSampler {
    /// Solves each row at its own sampler's seed, step and history. It accepts nothing.
    ///
    /// - Throws: Only if the call as a whole is refused.
    public func run(
        _ logits: some Collection<some Logit>, layout: BatchLayout, outputs: RowOutputs,
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        try BatchCall(source: .samplers(map { $0.handle }), outputs: outputs, options: options)
            .run(logits, layout: layout)
    }

    /// Picks each row's next token with its own sampler, which accepts it. A row that fails changes nothing.
    ///
    /// The token comes with its log-probability, unless `outputs` asks for it alone.
    ///
    /// - Throws: Only if the call as a whole is refused.
    public mutating func next(
        _ logits: some Collection<some Logit>, layout: BatchLayout, outputs: RowOutputs = RowOutputs(),
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        try BatchCall(source: .advancingSamplers(ownHandles()), outputs: outputs.withToken, options: options)
            .run(logits, layout: layout)
    }

    mutating func ownHandles() throws(ComposimplexError) -> [Handle] {
        try indices.map { index throws(ComposimplexError) in try self[index].ownHandle() }
    }
}
