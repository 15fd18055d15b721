internal import CComposimplex

/// Where a row's sequence stands.
public struct RowState: Hashable, Sendable {
    public var seed: UInt64
    public var step: UInt64
    /// The tokens so far, oldest first. If no row of a batch is given any, not even `[]`, a decoder that
    /// reads them fails its row.
    public var history: [Int32] {
        didSet { hasHistory = true }
    }
    /// How many of the history's first tokens are the prompt, for penalties that skip it. Give it for every
    /// row that has a history, or for none.
    public var promptLength: Int?
    var hasHistory: Bool

    public init(seed: UInt64 = 0, step: UInt64 = 0, history: [Int32]? = nil, promptLength: Int? = nil) {
        self.seed = seed
        self.step = step
        self.history = history ?? []
        self.hasHistory = history != nil
        self.promptLength = promptLength
    }
}

/// The general call, which every other that solves rows comes down to.
struct BatchCall {
    /// What decodes the rows.
    enum Source {
        case shared(Handle)
        case decoders([Handle])
        case samplers([Handle])
        /// The caller holds each alone.
        case advancingSamplers([Handle])
    }

    let source: Source
    var states: [RowState] = []
    let outputs: RowOutputs
    let options: BatchOptions

    func run(_ logits: some Collection<some Logit>, layout: BatchLayout) throws(ComposimplexError) -> RowResults {
        var result: Result<RowResults, ComposimplexError>?
        try RawLogits.lend(logits) { raw in
            result = Result { () throws(ComposimplexError) in try run(raw, layout: layout) }
        }
        return try result!.get()
    }

    private func run(_ logits: RawLogits, layout: BatchLayout) throws(ComposimplexError) -> RowResults {
        try layout.withInput(logits) { input throws(ComposimplexError) in
            let room = try OutputRoom(for: input, outputs, extra: options.extraOutputs)
            var (input, output) = (input, room.output)
            try options.destination?.set(in: &output, for: input)
            let error = try withSettings(rows: input.rows) { settings in
                var settings = settings
                return failure { csx_batch_run(&input, &settings, &output, $0) }
            }
            let statuses = (0..<input.rows).map(room.status(ofRow:))
            return try results(of: "row", statuses: statuses, error: error, value: room.result(ofRow:))
        }
    }

    /// Checks that every row has what decodes it, and describes that to C for the duration of `body`.
    func withSettings<Value>(rows: Int, _ body: (csx_settings) -> Value) throws(ComposimplexError) -> Value {
        try checkCounts(rows: rows)
        var settings = try options.settings()
        return withSource(&settings) { settings in
            withStates(&settings) { settings in
                withStart(of: options.givenTokens?.map { $0 ?? -1 }) { given in
                    withStart(of: options.labels) { labels in
                        (settings.given_tokens, settings.row_labels) = (given, labels)
                        return body(settings)
                    }
                }
            }
        }
    }

    private func checkCounts(rows: Int) throws(ComposimplexError) {
        switch source {
        case .shared: break
        case .decoders(let handles): try requireOneEach(handles.count, "decoders", rows: rows)
        case .samplers(let handles), .advancingSamplers(let handles):
            try requireOneEach(handles.count, "samplers", rows: rows)
        }
        try requireOneEach(states.isEmpty ? nil : states.count, "row states", rows: rows)
        try requireOneEach(options.givenTokens?.count, "tokens", rows: rows)
        try requireOneEach(options.labels?.count, "labels", rows: rows)
        if hasPromptLengths, let row = states.firstIndex(where: { $0.promptLength == nil && !$0.history.isEmpty }) {
            throw .invalidArgument("row \(row) has no promptLength, while other rows have one")
        }
    }

    private var hasPromptLengths: Bool { states.contains { $0.promptLength != nil } }

    private var hasHistories: Bool { hasPromptLengths || states.contains { $0.hasHistory } }

    private func withSource<Value>(_ settings: inout csx_settings, _ body: (inout csx_settings) -> Value) -> Value {
        switch source {
        case .shared(let handle):
            return handle.use {
                settings.decoder = $0
                return body(&settings)
            }
        case .decoders(let handles), .samplers(let handles), .advancingSamplers(let handles):
            return Handle.use(handles) { pointers in
                switch source {
                case .shared, .decoders: settings.decoders = pointers
                case .samplers: settings.samplers = pointers
                case .advancingSamplers: settings.advancing_samplers = pointers
                }
                return body(&settings)
            }
        }
    }

    private func withStates<Value>(_ settings: inout csx_settings, _ body: (inout csx_settings) -> Value) -> Value {
        if states.isEmpty { return body(&settings) }
        // Swift lends an array's address only inside a closure, so the histories are joined in one.
        var joined: [Int32] = []
        for state in states { joined += state.history }
        return withStart(of: joined) { first in
            var next = first
            let histories = states.map { state in
                defer { next = next?.advanced(by: state.history.count) }
                return next
            }
            func call(
                seeds: UnsafePointer<UInt64>, steps: UnsafePointer<UInt64>,
                histories: UnsafePointer<UnsafePointer<Int32>?>, lengths: UnsafePointer<Int>
            ) -> Value {
                (settings.seeds, settings.steps) = (seeds, steps)
                if hasHistories { (settings.histories, settings.history_lengths) = (histories, lengths) }
                return withStart(of: hasPromptLengths ? states.map { $0.promptLength ?? 0 } : nil) {
                    settings.prompt_lengths = $0
                    return body(&settings)
                }
            }
            return call(
                seeds: states.map(\.seed), steps: states.map(\.step),
                histories: histories, lengths: states.map(\.history.count))
        }
    }
}
