internal import CComposimplex

/// How logits that lie end to end divide into rows, and which tokens each row allows.
///
/// With neither `vocabulary` nor `width`, all the logits are one row.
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
    /// The logits may end with the last row's last entry.
    public var stride: Int?
    /// The same for `masks`, in words, if they lie further apart.
    public var maskStride: Int?
    /// The token id of each logit. A row is then a list in any order: tokens that are not listed are masked,
    /// and ids from `vocabulary` on are padding. `vocabulary` must be given, and `width` is the room for each
    /// list; without it, all the logits are one list.
    public var candidates: [Int32]?
    /// How much of its width each list uses. The default is all.
    public var candidateCounts: [Int]?

    public init(
        vocabulary: Int? = nil, width: Int? = nil, masks: [UInt32]? = nil, stride: Int? = nil,
        maskStride: Int? = nil, candidates: [Int32]? = nil, candidateCounts: [Int]? = nil
    ) {
        self.vocabulary = vocabulary
        self.width = width
        self.masks = masks
        self.stride = stride
        self.maskStride = maskStride
        self.candidates = candidates
        self.candidateCounts = candidateCounts
    }
}

extension BatchLayout {
    /// Checks every length, and describes the logits to C for the duration of `body`.
    func withInput<Value>(
        _ logits: RawLogits, _ body: (csx_input) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        var input = try shape(of: logits.count)
        (input.logits, input.dtype) = (logits.start, logits.dtype)
        return try withStart(of: masks) { masks in
            withStart(of: candidates) { candidates in
                withStart(of: candidateCounts) { counts in
                    (input.masks, input.candidate_ids, input.candidate_counts) = (masks, candidates, counts)
                    return Result { () throws(ComposimplexError) in try body(input) }
                }
            }
        }.get()
    }

    /// The same for logits that still have their type.
    func withInput<Value>(
        of logits: some Collection<some Logit>, _ body: (csx_input) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        var result: Result<Value, ComposimplexError>?
        try RawLogits.lend(logits) { raw in
            result = Result { () throws(ComposimplexError) in try withInput(raw, body) }
        }
        return try result!.get()
    }

    private func shape(of count: Int) throws(ComposimplexError) -> csx_input {
        var input = csx_input()
        input.struct_size = MemoryLayout<csx_input>.size
        if let candidates {
            guard let vocabulary, vocabulary >= 1 else { throw .invalidArgument("candidates need the vocabulary") }
            guard candidates.count == count else {
                throw .invalidArgument("\(candidates.count) candidates were given for \(count) logits")
            }
            (input.vocab, input.width) = (vocabulary, width ?? count)
        } else {
            (input.vocab, input.width) = (vocabulary ?? width ?? count, width ?? vocabulary ?? count)
            guard input.vocab >= 1, input.width >= input.vocab else {
                throw .invalidArgument("the vocabulary is \(input.vocab); it must be from 1 to the width")
            }
        }
        input.stride = stride ?? input.width
        guard let rows = wholeRows(in: count, width: input.width, stride: input.stride) else {
            throw .invalidArgument("\(count) logits do not make whole rows of \(input.width), \(input.stride) apart")
        }
        input.rows = rows
        try requireOneEach(candidateCounts?.count, "candidate counts", rows: rows)
        if let masks { input.mask_stride = try strideOfMasks(masks.count, input) }
        return input
    }

    private func strideOfMasks(_ found: Int, _ input: csx_input) throws(ComposimplexError) -> Int {
        let (narrow, wide) = (maskWords(for: input.vocab), maskWords(for: max(input.vocab, input.width)))
        if let maskStride {
            if wholeRows(in: found, width: narrow, stride: maskStride) == input.rows { return maskStride }
        } else {
            if wholeRows(in: found, width: narrow, stride: narrow) == input.rows { return narrow }
            if wholeRows(in: found, width: wide, stride: wide) == input.rows { return wide }
        }
        throw .invalidArgument("\(found) words do not make \(input.rows) masks of \(narrow)")
    }
}

var maxVocabulary: Int { 1 << 24 }

func maskWords(for tokens: Int) -> Int { (tokens - 1) / 32 + 1 }

/// Counts the rows in `count` entries. It is nil if they overlap, or the last is cut short.
func wholeRows(in count: Int, width: Int, stride: Int) -> Int? {
    guard width >= 1, stride >= width else { return nil }
    let (rows, rest) = count.quotientAndRemainder(dividingBy: stride)
    return rest == 0 ? rows : rest >= width ? rows + 1 : nil
}

func requireOneEach(_ found: Int?, _ what: String, rows: Int) throws(ComposimplexError) {
    if let found, found != rows { throw .invalidArgument("\(found) \(what) were given for \(rows) rows") }
}
