extension SequenceSampler {
    /// A guess at a sequence's next tokens, and how to verify it.
    public struct Draft {
        /// Says, for each of these tokens, whether it may follow the first `row` drafted ones.
        public typealias Test = (_ row: Int, _ tokens: [Int32]) throws -> [Bool]

        /// Up to 1,024.
        public var tokens: [Int32]
        /// Verifying stops at the first of these that the sampler takes, even if the draft goes on.
        public var endTokens: [Int32]
        /// What to compute for each row that is reached, beside its token, as for `next`.
        public var outputs: RowOutputs?
        /// Finds each row's mask, as the test of `findMask` does. It is asked about rows in order, on the caller's
        /// thread. What it throws is quoted in a `callbackFailed`.
        public var test: Test?

        public init(_ tokens: [Int32], endTokens: [Int32] = [], outputs: RowOutputs? = nil, test: Test? = nil) {
            self.tokens = tokens
            self.endTokens = endTokens
            self.outputs = outputs
            self.test = test
        }
    }

    /// What `verify` added to the sequence: the first `accepted` drafted tokens, and then `token`.
    public struct Verdict: Hashable, Sendable {
        public let accepted: Int
        public let token: Int32
        /// Whether `token` is one of the draft's end tokens.
        public let hasEnded: Bool
        /// One for each token that was added, if the draft asks for outputs.
        public let rows: [RowResult]
    }

    /// Accepts drafted tokens for as long as it draws them too, and then one token more. So the text is the one
    /// that `next` gives. A failure changes nothing.
    ///
    /// - Parameters:
    ///   - draft: Up to 1,024 tokens.
    ///   - target: A row for each of those, and one after them.
    ///   - layout: How `target` divides into rows, and each one's mask.
    public mutating func verify(
        _ draft: [Int32], against target: some Collection<some Logit>, layout: BatchLayout
    ) throws(ComposimplexError) -> Verdict {
        try verify(Draft(draft), against: target, layout: layout)
    }

    /// The same with end tokens, outputs or a grammar.
    public mutating func verify(
        _ draft: Draft, against target: some Collection<some Logit>, layout: BatchLayout
    ) throws(ComposimplexError) -> Verdict {
        try VerifyCall(samplers: [ownHandle()], drafts: [draft]).run(target, layout)[0].get()
    }

    /// The same by rejection, which accepts more and follows the same law. A member of a spread group refuses it.
    ///
    /// - Parameters:
    ///   - draft: Up to 1,024 tokens.
    ///   - distributions: A row for each: the distribution that it was really drawn from, as `solve` writes it.
    ///   - draftLayout: How those divide into rows. It has the target's vocabulary, and no masks.
    ///   - form: What those rows hold.
    ///   - target: A row for each drafted token, and one after them.
    ///   - layout: How `target` divides into rows, and each one's mask.
    public mutating func verify(
        _ draft: [Int32], drawnFrom distributions: some Collection<some Logit>, draftLayout: BatchLayout,
        form: TokenDecoder.Form = .logProbabilities, against target: some Collection<some Logit>, layout: BatchLayout
    ) throws(ComposimplexError) -> Verdict {
        try verify(
            Draft(draft), drawnFrom: distributions, draftLayout: draftLayout, form: form, against: target,
            layout: layout)
    }

    /// By rejection, with end tokens, outputs or a grammar.
    public mutating func verify(
        _ draft: Draft, drawnFrom distributions: some Collection<some Logit>, draftLayout: BatchLayout,
        form: TokenDecoder.Form = .logProbabilities, against target: some Collection<some Logit>, layout: BatchLayout
    ) throws(ComposimplexError) -> Verdict {
        try VerifyCall(samplers: [ownHandle()], drafts: [draft])
            .run(target, layout, drawnFrom: distributions, draftLayout, form)[0].get()
    }
}

extension Array where Element == SequenceSampler {
    /// Verifies a draft for each sampler, by match. A sequence that fails changes nothing, and the others go on.
    ///
    /// - Parameters:
    ///   - drafts: One for each sampler.
    ///   - target: Each sequence's rows in turn: one for each drafted token, and one after them.
    ///   - layout: How `target` divides into rows, and each one's mask.
    ///   - threads: At most this many, in place of the decoders' own; 0 is all cores.
    /// - Throws: Only if the call as a whole is refused.
    public mutating func verify(
        _ drafts: [SequenceSampler.Draft], against target: some Collection<some Logit>, layout: BatchLayout,
        threads: Int? = nil
    ) throws(ComposimplexError) -> [Result<SequenceSampler.Verdict, ComposimplexError>] {
        try VerifyCall(samplers: ownHandles(), drafts: drafts, threads: threads).run(target, layout)
    }

    /// The same by rejection. `distributions` has a row for each token of each draft, in turn.
    public mutating func verify(
        _ drafts: [SequenceSampler.Draft], drawnFrom distributions: some Collection<some Logit>,
        draftLayout: BatchLayout, form: TokenDecoder.Form = .logProbabilities,
        against target: some Collection<some Logit>, layout: BatchLayout, threads: Int? = nil
    ) throws(ComposimplexError) -> [Result<SequenceSampler.Verdict, ComposimplexError>] {
        try VerifyCall(samplers: ownHandles(), drafts: drafts, threads: threads)
            .run(target, layout, drawnFrom: distributions, draftLayout, form)
    }
}
