/// A ``SequenceSampler`` for a generation loop whose sampler can neither throw nor mutate, as MLX Swift's.
///
/// It is a reference, so it moves on however often the loop copies what holds it. Use one for each sequence.
public final class GenerationSampler: Sendable {
    private struct State {
        var sequence: SequenceSampler
        var error: ComposimplexError?
    }

    private let state: Locked<State>
    private let stopToken: Int32

    /// - Parameters:
    ///   - sequence: Where to start.
    ///   - stopToken: What `sample` returns once anything has failed. Give an end token, so that the loop stops.
    public init(_ sequence: SequenceSampler, stopToken: Int32) {
        state = Locked(State(sequence: sequence))
        self.stopToken = stopToken
    }

    /// The first failure since `prompt` was called or `sequence` was set. Check it when the loop ends.
    public var error: ComposimplexError? { state.use { $0.error } }

    /// An independent copy of the sequence so far. Set an earlier one to rewind.
    public var sequence: SequenceSampler {
        get { state.use { $0.sequence } }
        set { state.use { $0 = State(sequence: newValue) } }
    }

    /// Starts again, from this prompt.
    public func prompt(_ tokens: some Sequence<Int32>) {
        state.use { state in
            state.error = nil
            do throws(ComposimplexError) {
                try state.sequence.reset()
                try state.sequence.extend(tokens, as: .prompt)
            } catch {
                state.error = error
            }
        }
    }

    /// Picks the next token from one row, and accepts it.
    public func sample(_ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout()) -> Int32 {
        state.use { state in
            guard state.error == nil else { return stopToken }
            do throws(ComposimplexError) {
                return try state.sequence.next(logits, layout: layout).token!.id
            } catch {
                state.error = error
                return stopToken
            }
        }
    }
}
