/// Another model's or prompt's logits for each row of a batch, for guidance or as the reference distribution.
///
/// It holds the collection that it is given, and only reads it. An unsafe buffer must outlive the calls.
public struct SecondRows: @unchecked Sendable {
    /// A layout holds its second rows, so they can hold theirs only indirectly.
    let layout: () -> BatchLayout
    /// Runs its argument once, or gives the reason why not.
    let lend: ((RawLogits) -> Void) -> Result<Void, ComposimplexError>

    /// - Parameters:
    ///   - logits: Of any type, dense or as lists.
    ///   - layout: It has no masks, biases or totals, and by default the vocabulary of the first rows.
    public init(_ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout()) {
        self.layout = { layout }
        lend = { body in Result { () throws(ComposimplexError) in try RawLogits.lend(logits, to: body) } }
    }
}
