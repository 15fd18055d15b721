/// A ``SequenceSampler`` for a generation loop whose sampler can neither throw nor mutate, as MLX Swift's.
///
/// It is a reference, so it moves on however often the loop copies what holds it. Use one for each sequence.
public final class GenerationSampler: Sendable {
    private struct State {
        var sequence: SequenceSampler
        var error: ComposimplexError?
        /// Whether it was `sample` that failed. That row's place is the end of the sequence.
        var hasFailedRow = false

        mutating func start(_ change: (inout SequenceSampler) throws(ComposimplexError) -> Void) {
            (error, hasFailedRow) = (nil, false)
            do throws(ComposimplexError) { try change(&sequence) } catch { self.error = error }
        }
    }

    private let state: Locked<State>
    private let stopToken: Int32

    /// - Parameters:
    ///   - sequence: Where to start. If it was made without a seed, each answer is a new one.
    ///   - stopToken: What `sample` returns once anything has failed. Give an end token, so that the loop stops.
    public init(_ sequence: SequenceSampler, stopToken: Int32) {
        var first = State(sequence: sequence)
        first.start { sequence throws(ComposimplexError) in try sequence.replaceRandomSeed() }
        state = Locked(first)
        self.stopToken = stopToken
    }

    /// The first failure since `prompt` was called or `sequence` was set. Check it when the loop ends.
    public var error: ComposimplexError? { state.use { $0.error } }

    /// An independent copy of the sequence so far. Set an earlier one to rewind, which replaces a random seed.
    public var sequence: SequenceSampler {
        get { state.use { $0.sequence } }
        set {
            state.use { state in
                state.start { sequence throws(ComposimplexError) in
                    let rewinds = newValue.step < sequence.step
                    sequence = newValue
                    if rewinds { try sequence.replaceRandomSeed() }
                }
            }
        }
    }

    /// Starts again, from this prompt. A seed that you gave stays, and a random one is replaced.
    public func prompt(_ tokens: some Sequence<Int32>) {
        state.use { state in
            state.start { sequence throws(ComposimplexError) in
                try sequence.reset()
                try sequence.extend(tokens, as: .prompt)
            }
        }
    }

    /// Ends the answer after the first `count` tokens that follow the prompt, for a loop that draws ahead of what
    /// it hands out. Later draws are taken back, and a failure among them is dropped.
    ///
    /// - Parameter count: How many tokens you took from the loop, the end token included.
    /// - Throws: A failure of the prompt or of one of those tokens.
    public func endAnswer(after count: Int) throws(ComposimplexError) {
        try state.use { state in
            Result { () throws(ComposimplexError) in
                let drawn = state.sequence.length - state.sequence.promptLength
                if let error = state.error, count > drawn || !state.hasFailedRow { throw error }
                guard (0...drawn).contains(count) else {
                    throw .invalidArgument("the answer has \(drawn) tokens, and cannot end after \(count)")
                }
                try state.sequence.undo(drawn - count)
                (state.error, state.hasFailedRow) = (nil, false)
            }
        }.get()
    }

    /// Picks the next token from one row, and accepts it.
    public func sample(_ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout()) -> Int32 {
        state.use { state in
            guard state.error == nil else { return stopToken }
            do throws(ComposimplexError) {
                return try state.sequence.next(logits, layout: layout, outputs: .tokenOnly).tokenID!
            } catch {
                (state.error, state.hasFailedRow) = (error, true)
                return stopToken
            }
        }
    }
}
