internal import CComposimplex

/// The call that every verification comes down to. The sequences' rows follow one another in one batch.
struct VerifyCall {
    typealias Verdicts = [Result<SequenceSampler.Verdict, ComposimplexError>]

    /// The caller holds each alone.
    let samplers: [Handle]
    let drafts: [SequenceSampler.Draft]
    var threads: Int?

    func run(_ target: some Collection<some Logit>, _ layout: BatchLayout) throws(ComposimplexError) -> Verdicts {
        try layout.withInput(of: target) { target throws(ComposimplexError) in try run(target, nil, .logProbabilities) }
    }

    func run(
        _ target: some Collection<some Logit>, _ layout: BatchLayout,
        drawnFrom distributions: some Collection<some Logit>, _ draftLayout: BatchLayout, _ form: TokenDecoder.Form
    ) throws(ComposimplexError) -> Verdicts {
        try layout.withInput(of: target) { target throws(ComposimplexError) in
            try draftLayout.withInput(of: distributions) { rows throws(ComposimplexError) in try run(target, rows, form)
            }
        }
    }

    private func run(
        _ target: csx_input, _ distributions: csx_input?, _ form: TokenDecoder.Form
    ) throws(ComposimplexError) -> Verdicts {
        try checkCounts(target, distributions)
        let (copies, threads) = (CCopies(), try BatchOptions(threads: threads).settings().threads)
        var (parts, drafted) = ([Part](), 0)
        for (index, draft) in drafts.enumerated() {
            let end = drafted + draft.tokens.count
            let rows = target.part(drafted + index..<end + index + 1, in: copies)
            let drawnFrom = distributions?.part(drafted..<end, in: copies)
            parts.append(try Part(samplers[index], draft, rows, drawnFrom, form, in: copies))
            drafted = end
        }
        defer { withExtendedLifetime((samplers, copies, parts)) {} }

        var verdicts = [csx_verdict](repeating: csx_verdict(), count: parts.count)
        let error = failure { csx_batch_verify(parts.map(\.plain), parts.count, threads, &verdicts, $0) }
        let found = try results(of: "sequence", statuses: verdicts.map(\.status), error: error) {
            parts[$0].verdict(verdicts[$0])
        }
        return zip(found, parts).map { result, part in result.mapError { $0.quoting(part.test?.thrown) } }
    }

    private func checkCounts(_ target: csx_input, _ distributions: csx_input?) throws(ComposimplexError) {
        guard drafts.count == samplers.count else {
            throw .invalidArgument("\(drafts.count) drafts were given for \(samplers.count) samplers")
        }
        let drafted = drafts.reduce(0) { $0 + $1.tokens.count }
        guard target.rows == drafted + drafts.count else {
            throw .invalidArgument("the target has \(target.rows) rows; it needs \(drafted + drafts.count)")
        }
        if let distributions, distributions.rows != drafted {
            throw .invalidArgument("\(distributions.rows) distributions were given for \(drafted) drafted tokens")
        }
    }
}

/// One sequence's part in the call.
private struct Part {
    var plain = csx_verification()
    let room: OutputRoom?
    let test: TestCallback?

    /// `plain` holds for as long as this value, the sampler and `copies` live.
    init(
        _ sampler: Handle, _ draft: SequenceSampler.Draft, _ target: csx_input, _ distributions: csx_input?,
        _ form: TokenDecoder.Form, in copies: CCopies
    ) throws(ComposimplexError) {
        room = if let outputs = draft.outputs { try OutputRoom(for: target, outputs.withToken) } else { nil }
        test = draft.test.map(TestCallback.init)

        var tokens = csx_draft()
        tokens.struct_size = MemoryLayout<csx_draft>.size
        (tokens.tokens, tokens.count) = (copies.start(of: draft.tokens), draft.tokens.count)
        tokens.distributions = copies.start(of: distributions.map { [$0] })
        tokens.form = form == .probabilities ? CSX_FORM_PROB : CSX_FORM_LOG_PROB

        plain.struct_size = MemoryLayout<csx_verification>.size
        plain.sampler = sampler.use { $0 }
        (plain.target, plain.draft) = (copies.start(of: [target]), copies.start(of: [tokens]))
        (plain.end_tokens, plain.end_token_count) = (copies.start(of: draft.endTokens), draft.endTokens.count)
        plain.output = copies.start(of: room.map { [$0.output] })
        if let test {
            plain.user_data = Unmanaged.passUnretained(test).toOpaque()
            plain.test = { TestCallback.call($0, row: $1, $2, $3, $4) }
        }
    }

    func verdict(_ plain: csx_verdict) -> SequenceSampler.Verdict {
        let accepted = Int(plain.accepted)
        let rows = room.map { (0...accepted).map($0.result(ofRow:)) }
        return .init(accepted: accepted, token: plain.token, hasEnded: plain.has_ended != 0, rows: rows ?? [])
    }
}
