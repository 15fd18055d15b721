internal import CComposimplex

/// The tokens to list in place of a whole row. For a row with a bias of its own, add those tokens, and as many more
/// of the best.
public struct CandidateSelection: Hashable, Sendable {
    /// How many of the highest logits, as the model gave them. The vocabulary's size means the whole row.
    public let best: Int
    /// The list also needs the latest ``DecoderNeeds/history`` tokens and those of ``TokenDecoder/namedTokens()``,
    /// wherever they rank.
    public let needsEditedTokens: Bool
    /// Such a list always gives the row's distribution, if ties for its last place go to the lower ids. Any other
    /// needs ``RowTotals`` with a ceiling, and may prove too short.
    public let isCertain: Bool
    /// That of ``RowTotals/logTotal``, if it is needed.
    public let totalTemperature: Double?
}

/// What a list of candidates leaves out of its row, by the logits z as the model gave them. A row that needs a field
/// that is nil fails with `listTooShort`.
public struct RowTotals: Hashable, Sendable {
    /// ln of the sum of exp(z) over the whole row, for the raw model's outputs.
    public var rawLogTotal: Double?
    /// The same of exp(z / ``CandidateSelection/totalTemperature``), for a leading top-p.
    public var logTotal: Double?
    /// No token that is left out has a higher logit. With nil, you vouch for a selection that `isCertain`.
    public var ceiling: Double?

    public init(rawLogTotal: Double? = nil, logTotal: Double? = nil, ceiling: Double? = nil) {
        self.rawLogTotal = rawLogTotal
        self.logTotal = logTotal
        self.ceiling = ceiling
    }

    var plain: csx_totals {
        csx_totals(raw_log_total: rawLogTotal ?? .nan, log_total: logTotal ?? .nan, ceiling: ceiling ?? .nan)
    }
}

extension TokenDecoder {
    /// Says which tokens of a row to fetch from a device, for these outputs after at most `historyLength` tokens.
    public func selection(
        vocabulary: Int, historyLength: Int = .max, outputs: RowOutputs = RowOutputs()
    ) throws(ComposimplexError) -> CandidateSelection {
        guard historyLength >= 0 else { throw .invalidArgument("the history's length must be at least 0") }
        var found = csx_selection()
        found.struct_size = MemoryLayout<csx_selection>.size
        try handle.call { csx_decoder_selection($0, vocabulary, historyLength, outputs.flags, &found, $1) }
        func has(_ flag: Int32) -> Bool { found.flags & UInt32(flag) != 0 }
        return CandidateSelection(
            best: found.best, needsEditedTokens: has(CSX_SELECTION_NEEDS_EDITED), isCertain: has(CSX_SELECTION_CERTAIN),
            totalTemperature: found.total_temperature == 0 ? nil : found.total_temperature)
    }
}
