internal import CComposimplex

extension SequenceSampler {
    /// What `verify` added to the sequence: the first `accepted` drafted tokens, and then `token`.
    public struct Verdict: Hashable, Sendable {
        public let accepted: Int
        public let token: Int32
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
        try layout.withInput(of: target) { target throws(ComposimplexError) in try verify(draft, target, nil) }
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
        try layout.withInput(of: target) { target throws(ComposimplexError) in
            try draftLayout.withInput(of: distributions) { rows throws(ComposimplexError) in
                try verify(draft, target, (rows, form))
            }
        }
    }

    private mutating func verify(
        _ tokens: [Int32], _ target: csx_input, _ distributions: (rows: csx_input, form: TokenDecoder.Form)?
    ) throws(ComposimplexError) -> Verdict {
        try unshare()
        var (target, draft, accepted, token) = (target, csx_draft(), 0, Int32(-1))
        draft.struct_size = MemoryLayout<csx_draft>.size
        draft.form = distributions?.form == .probabilities ? CSX_FORM_PROB : CSX_FORM_LOG_PROB
        try handle.call { sampler, error in
            withStart(of: tokens) { start in
                withStart(of: distributions.map { [$0.rows] }) { rows in
                    (draft.tokens, draft.count, draft.distributions) = (start, tokens.count, rows)
                    return csx_sampler_verify(sampler, &target, &draft, &accepted, &token, error)
                }
            }
        }
        clearPending()
        return Verdict(accepted: accepted, token: token)
    }
}
