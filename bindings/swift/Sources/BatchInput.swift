internal import CComposimplex

// Checks every length of a layout, and describes it to C.
extension BatchLayout {
    /// The description holds for the duration of `body`.
    func withInput<Value>(
        of logits: some Collection<some Logit>, _ body: (csx_input) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        var result: Result<Value, ComposimplexError>?
        try RawLogits.lend(logits) { raw in
            result = Result { () throws(ComposimplexError) in try withInput(raw, body) }
        }
        return try result!.get()
    }

    /// The same for logits without their type.
    func withInput<Value>(
        _ logits: RawLogits, _ body: (csx_input) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        var input = try shape(of: logits)
        let copies = try setRowLists(in: &input, logits)
        defer { withExtendedLifetime(copies) {} }
        return try withStart(of: masks) { masks in
            withStart(of: candidates) { candidates in
                withStart(of: candidateCounts) { counts in
                    (input.masks, input.candidate_ids, input.candidate_counts) = (masks, candidates, counts)
                    return Result { () throws(ComposimplexError) in try withSecond(input, body) }
                }
            }
        }.get()
    }

    private func withSecond<Value>(
        _ first: csx_input, _ body: (csx_input) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        guard let second else { return try body(first) }
        var (input, layout) = (first, second.layout())
        layout.vocabulary = layout.vocabulary ?? first.vocab
        var result: Result<Value, ComposimplexError>?
        try second.lend { raw in
            result = Result { () throws(ComposimplexError) in
                try layout.withInput(raw) { rows throws(ComposimplexError) in
                    try requireOneEach(rows.rows, "second rows", rows: first.rows)
                    let copy = CArray([rows])
                    defer { withExtendedLifetime(copy) {} }
                    input.second = copy.start
                    return try body(input)
                }
            }
        }.get()
        return try result!.get()
    }

    /// Sets all that has a pointer or a struct for each row. Most calls have none, and allocate nothing.
    private func setRowLists(in input: inout csx_input, _ logits: RawLogits) throws(ComposimplexError) -> CCopies? {
        if logits.rows.isEmpty, rowMasks == nil, biases == nil, totals == nil { return nil }
        try requireOneEach(rowMasks?.count, "masks", rows: input.rows)
        try requireOneEach(biases?.count, "lists of biases", rows: input.rows)
        try requireOneEach(totals?.count, "totals", rows: input.rows)
        let (narrow, wide) = input.maskWidths
        for case let mask? in rowMasks ?? [] where mask.count != narrow && mask.count != wide {
            throw .invalidArgument("a mask has \(mask.count) words; it needs \(narrow)")
        }
        let copies = CCopies()
        input.logit_rows = copies.start(of: logits.rows.map(\.start))
        input.mask_rows = copies.start(of: rowMasks?.map { copies.start(of: $0) })
        input.biases = copies.start(
            of: biases?.map { copies.start(of: $0.map { csx_bias(id: $0.token, bias: $0.value) }) })
        input.bias_counts = copies.start(of: biases?.map(\.count))
        input.totals = copies.start(of: totals?.map(\.plain))
        return copies
    }

    private func shape(of logits: RawLogits) throws(ComposimplexError) -> csx_input {
        var input = csx_input()
        input.struct_size = MemoryLayout<csx_input>.size
        (input.logits, input.dtype) = (logits.start, logits.dtype)
        let longest = logits.rows.reduce(logits.count) { max($0, $1.count) }
        if candidates != nil {
            guard let vocabulary, vocabulary >= 1 else { throw .invalidArgument("candidates need the vocabulary") }
            (input.vocab, input.width) = (vocabulary, width ?? longest)
        } else {
            (input.vocab, input.width) = (vocabulary ?? width ?? longest, width ?? vocabulary ?? longest)
            guard input.vocab >= 1, input.width >= input.vocab else {
                throw .invalidArgument("the vocabulary is \(input.vocab); it must be from 1 to the width")
            }
        }
        input.stride = stride ?? input.width
        input.rows = logits.rows.isEmpty ? try rows(in: logits.count, input) : logits.rows.count
        try requireOneEach(candidateCounts?.count, "candidate counts", rows: input.rows)
        if !logits.rows.isEmpty { try checkRowsApart(logits, input) }
        if let masks { input.mask_stride = try strideOfMasks(masks.count, input) }
        return input
    }

    private func rows(in count: Int, _ input: csx_input) throws(ComposimplexError) -> Int {
        if let candidates, candidates.count != count {
            throw .invalidArgument("\(candidates.count) candidates were given for \(count) logits")
        }
        guard let rows = wholeRows(in: count, width: input.width, stride: input.stride) else {
            throw .invalidArgument("\(count) logits do not make whole rows of \(input.width), \(input.stride) apart")
        }
        return rows
    }

    private func checkRowsApart(_ logits: RawLogits, _ input: csx_input) throws(ComposimplexError) {
        if let candidates, wholeRows(in: candidates.count, width: input.width, stride: input.stride) != input.rows {
            throw .invalidArgument("\(candidates.count) candidates do not make \(input.rows) lists of \(input.width)")
        }
        for (index, row) in logits.rows.enumerated()
        where row.count != input.width && row.count != candidateCounts?[index] {
            throw .invalidArgument("row \(index) has \(row.count) logits; it needs \(input.width)")
        }
    }

    private func strideOfMasks(_ found: Int, _ input: csx_input) throws(ComposimplexError) -> Int {
        let (narrow, wide) = input.maskWidths
        if let maskStride {
            if wholeRows(in: found, width: narrow, stride: maskStride) == input.rows { return maskStride }
        } else {
            if wholeRows(in: found, width: narrow, stride: narrow) == input.rows { return narrow }
            if wholeRows(in: found, width: wide, stride: wide) == input.rows { return wide }
        }
        throw .invalidArgument("\(found) words do not make \(input.rows) masks of \(narrow)")
    }
}

extension csx_input {
    var entrySize: Int { dtype == CSX_F32 ? 4 : 2 }

    /// The words that cover the vocabulary, and those that cover the padding too.
    fileprivate var maskWidths: (Int, Int) { (maskWords(for: vocab), maskWords(for: max(vocab, width))) }

    /// Describes only these of its rows, for as long as `copies` lives.
    func part(_ part: Range<Int>, in copies: CCopies) -> csx_input {
        var input = self
        let first = part.isEmpty ? 0 : part.lowerBound
        input.rows = part.count
        input.logits = logits?.advanced(by: first * stride * entrySize)
        input.logit_rows = logit_rows?.advanced(by: first)
        input.candidate_ids = candidate_ids?.advanced(by: first * stride)
        input.candidate_counts = candidate_counts?.advanced(by: first)
        input.masks = masks?.advanced(by: first * mask_stride)
        input.mask_rows = mask_rows?.advanced(by: first)
        input.biases = biases?.advanced(by: first)
        input.bias_counts = bias_counts?.advanced(by: first)
        input.totals = totals?.advanced(by: first)
        input.second = second.flatMap { copies.start(of: [$0.pointee.part(part, in: copies)]) }
        return input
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
