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
        var rows: RowResults?
        for sampler in self { sampler.pending?.use { $0.beginSolve() } }
        defer {
            for index in indices { self[index].pending?.use { $0.endSolve(try? rows?[index].get()) } }
        }
        let solved = try BatchCall(source: .samplers(map { $0.handle }), outputs: outputs, options: options)
            .run(logits, layout: layout)
        rows = solved
        return solved
    }

    /// Picks each row's next token with its own sampler, which accepts it. A row that fails changes nothing.
    ///
    /// - Throws: Only if the call as a whole is refused.
    public mutating func next(
        _ logits: some Collection<some Logit>, layout: BatchLayout, outputs: RowOutputs = RowOutputs(),
        options: BatchOptions = BatchOptions()
    ) throws(ComposimplexError) -> [Result<RowResult, ComposimplexError>] {
        for index in indices { try self[index].unshare() }
        let source = BatchCall.Source.advancingSamplers(map { $0.handle })
        let rows = try BatchCall(source: source, outputs: outputs.withToken, options: options)
            .run(logits, layout: layout)
        for case (let sampler, .success) in zip(self, rows) { sampler.clearPending() }
        return rows
    }
}
