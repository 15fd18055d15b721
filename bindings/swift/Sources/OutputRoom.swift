internal import CComposimplex

typealias RowResults = [Result<RowResult, ComposimplexError>]

/// The memory that C writes each row's results to.
struct OutputRoom {
    /// Its pointers hold for as long as this value lives.
    private(set) var output = csx_output()
    private let common: RowOutputs
    /// All that each row wants, if they differ.
    private let own: [RowOutputs]?
    private let results: CArray<csx_result>
    private let lists: CCopies?

    init(for input: csx_input, _ common: RowOutputs, extra: [RowOutputs]? = nil) throws(ComposimplexError) {
        try requireOneEach(extra?.count, "sets of outputs", rows: input.rows)
        output.struct_size = MemoryLayout<csx_output>.size
        output.result_size = MemoryLayout<csx_result>.stride
        output.wanted = common.flags
        self.common = try common.adding(RowOutputs(), vocabulary: input.vocab)
        own = try extra?.map { row throws(ComposimplexError) in try common.adding(row, vocabulary: input.vocab) }
        var largest = self.common
        for row in own ?? [] { largest = try largest.adding(row, vocabulary: input.vocab) }
        output.rank_by = largest.ranking == .rawModel ? CSX_RANK_BY_RAW_MODEL : CSX_RANK_BY_DECODER
        (output.sparse_capacity, output.alternative_capacity) = (largest.sparse, largest.alternatives)

        results = CArray(repeating: csx_result(), count: input.rows)
        output.results = results.writableStart
        lists = own == nil && largest.sparse == 0 && largest.alternatives == 0 ? nil : CCopies()
        output.sparse = lists?.room(repeating: csx_token_prob(), count: input.rows * largest.sparse)
        output.alternatives = lists?.room(repeating: csx_alternative(), count: input.rows * largest.alternatives)
        output.row_wanted = lists?.start(of: own?.map(\.flags))
        output.row_sparse = lists?.start(of: own?.map(\.sparse))
        output.row_alternatives = lists?.start(of: own?.map(\.alternatives))
    }

    /// Reads a row that was solved.
    func result(ofRow row: Int) -> RowResult {
        defer { withExtendedLifetime(self) {} }
        let wanted = own?[row] ?? common
        return RowResult(
            output.results[row], outputs: wanted,
            pairs: .init(start: output.sparse?.advanced(by: row * output.sparse_capacity), count: wanted.sparse),
            likely: .init(
                start: output.alternatives?.advanced(by: row * output.alternative_capacity), count: wanted.alternatives)
        )
    }

    func status(ofRow row: Int) -> csx_status { withExtendedLifetime(self) { output.results[row].status } }
}

/// Makes a result of each part's status, for a call whose parts fail one by one. The library describes only the first
/// that failed.
func results<Value>(
    of part: String, statuses: [csx_status], error: ComposimplexError?, value: (Int) -> Value
) throws(ComposimplexError) -> [Result<Value, ComposimplexError>] {
    let firstBad = statuses.firstIndex { $0 != CSX_OK }
    // A refused call marks no part, and after an internal error no result can be trusted.
    if let error, firstBad == nil || error.code == .internalError { throw error }
    return statuses.indices.map { index in
        if statuses[index] == CSX_OK { return .success(value(index)) }
        let code = ComposimplexError.Code(rawValue: statuses[index])
        let cause = index == firstBad ? error?.description : nil
        return .failure(.init(code: code, description: cause ?? "\(part) \(index): \(code)", failedRows: [index]))
    }
}
