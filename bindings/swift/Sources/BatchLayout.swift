/// How logits divide into rows, and what comes with each row.
///
/// With neither `vocabulary` nor `width`, all the logits are one row, or each of some ``LogitRows`` is.
public struct BatchLayout: Sendable {
    /// The number of tokens in a row. The default is `width`.
    public var vocabulary: Int?
    /// The number of entries in a row; those past the vocabulary are padding, which gets no mass.
    /// The default is `vocabulary`.
    public var width: Int?
    /// A grammar mask for each row, as XGrammar and llguidance write them: token t is allowed if bit
    /// t % 32 of word t / 32 is set. A row has the words that cover its vocabulary, or its width.
    public var masks: [UInt32]?
    /// The number of entries from the start of one row to the start of the next. The default is `width`.
    /// The logits may end with the last row's last entry. With ``LogitRows``, it is that of `candidates` alone.
    public var stride: Int?
    /// The same for `masks`, in words, if they lie further apart.
    public var maskStride: Int?
    /// The token id of each logit. A row is then a list in any order: tokens that are not listed are masked,
    /// and ids from `vocabulary` on are padding. `vocabulary` must be given, and `width` is the room for each
    /// list; without it, all the logits are one list.
    public var candidates: [Int32]?
    /// How much of its width each list uses. The default is all.
    public var candidateCounts: [Int]?
    /// Makes each list stand for its whole row. Every output is then the whole row's, or the row fails with
    /// `listTooShort`. ``TokenDecoder/selection(vocabulary:historyLength:outputs:)`` says which tokens to list.
    public var totals: [RowTotals]?
    /// In place of `masks`: each row's own, or nil for a row that has none.
    public var rowMasks: [[UInt32]?]?
    /// For each row, what to add to some logits before all that its decoder does. The logits stay as they are, and
    /// so does the raw model. They may be in any order, and those of one token add up.
    public var biases: [[TokenBias]]?
    /// For a decoder that needs a ``DecoderNeeds/secondRow``. Any other passes them over.
    public var second: SecondRows?

    public init(
        vocabulary: Int? = nil, width: Int? = nil, masks: [UInt32]? = nil, stride: Int? = nil,
        maskStride: Int? = nil, candidates: [Int32]? = nil, candidateCounts: [Int]? = nil, totals: [RowTotals]? = nil,
        rowMasks: [[UInt32]?]? = nil, biases: [[TokenBias]]? = nil, second: SecondRows? = nil
    ) {
        self.vocabulary = vocabulary
        self.width = width
        self.masks = masks
        self.stride = stride
        self.maskStride = maskStride
        self.candidates = candidates
        self.candidateCounts = candidateCounts
        self.totals = totals
        self.rowMasks = rowMasks
        self.biases = biases
        self.second = second
    }
}

/// A number to add to one token's logit. -infinity bans the token.
public struct TokenBias: Hashable, Sendable {
    public var token: Int32
    public var value: Float

    public init(token: Int32, value: Float) {
        self.token = token
        self.value = value
    }
}
