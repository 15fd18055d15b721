import Composimplex
import XCTest

/// One case of tests/vectors/vectors.txt, whose README gives the format.
private struct Vector {
    var fields: [String: String] = [:]

    init(_ block: String) {
        for line in block.split(separator: "\n") {
            let key = line.prefix { $0 != " " }
            fields[String(key)] = String(line.dropFirst(key.count + 1))
        }
    }

    var kind: Substring { fields["case"]!.prefix { $0 != " " } }
    var mask: [UInt32]? { fields["mask"] == nil ? nil : list("mask") }

    func list<Value: LosslessStringConvertible>(_ key: String) -> [Value] {
        fields[key, default: ""].split(separator: " ").map { Value(String($0))! }
    }

    func one<Value: LosslessStringConvertible>(_ key: String) -> Value { list(key)[0] }

    func decoder() throws -> TokenDecoder { try TokenDecoder(text: fields["config"]!) }

    func sampler() throws -> SequenceSampler {
        let (seed, spread): (UInt64, [Int]) = (one("seed"), list("spread"))
        if spread.isEmpty { return try SequenceSampler(decoder: decoder(), seed: seed) }
        return try SequenceSampler(decoder: decoder(), seed: seed, member: spread[0], of: spread[1])
    }
}

final class VectorTests: XCTestCase {
    func testEveryCase() throws {
        let text = try repositoryFile("tests/vectors/vectors.txt")
        let vectors = text.components(separatedBy: "\n\n").map(Vector.init).filter { !$0.fields.isEmpty }
        let checks: [Substring: (Vector) throws -> Void] = [
            "row": checkRow, "sampler": checkSampler, "draft": checkDraft, "beam": checkBeam, "error": checkError,
            "edited": checkEdited, "list": checkList, "second": checkSecond,
        ]
        XCTAssertEqual(Set(vectors.map(\.kind)), Set(checks.keys))
        for vector in vectors { try checks[vector.kind]?(vector) }
    }

    private func checkRow(_ vector: Vector) throws {
        let logits: [Float] = vector.list("logits")
        try checkOutputs(vector, logits)
        try checkOutputs(vector, vector.list("f16").map(Float16.init(bitPattern:)))
        try checkOutputs(vector, vector.list("bf16").map(BFloat16.init(bitPattern:)))
        try checkOutputs(vector, logits.reversed(), candidates: logits.indices.reversed().map { Int32($0) })

        let layout = BatchLayout(vocabulary: vector.one("vocab"), width: logits.count, masks: vector.mask)
        let (decoder, state) = (try vector.decoder(), RowState(history: vector.list("history")))
        var (probabilities, logProbabilities) = (logits, logits)
        try decoder.solve(&probabilities, layout: layout, states: [state], form: .probabilities)
        try decoder.solve(&logProbabilities, layout: layout, states: [state])
        assertDistribution(probabilities, vector.list("q"))
        assertDistribution(logProbabilities.map { exp($0) }, vector.list("q"))

        if let mask = vector.mask {
            var (sampler, lazily, q) = (try vector.sampler(), layout, logits)
            try sampler.accept(contentsOf: state.history)
            lazily.masks = nil
            lazily.masks = try sampler.findMask(logits, layout: lazily) { tokens in
                tokens.map { (mask[Int($0) / 32] >> UInt32($0 % 32)) & 1 == 1 }
            }
            try decoder.solve(&q, layout: lazily, states: [state], form: .probabilities)
            assertDistribution(q, vector.list("q"))
        }

        guard state.history.isEmpty else { return }
        let (row, tokens): (_, [Int32]) = (logits.prefix(vector.one("vocab")), vector.list("tokens"))
        for (step, token) in tokens.enumerated() {
            XCTAssertEqual(
                try decoder.sample(row, mask: vector.mask, seed: vector.one("seed"), step: UInt64(step)), token)
        }
    }

    /// One batch holds the row once for each step.
    private func checkOutputs(_ vector: Vector, _ logits: [some Logit], candidates: [Int32]? = nil) throws {
        let tokens: [Int32] = vector.list("tokens")
        let masks = vector.mask.map { mask in tokens.flatMap { _ in mask } }
        let states = tokens.indices.map {
            RowState(seed: vector.one("seed"), step: UInt64($0), history: vector.list("history"))
        }
        let layout = BatchLayout(
            vocabulary: vector.one("vocab"), width: logits.count, masks: masks,
            candidates: candidates.map { ids in tokens.flatMap { _ in ids } })
        let rows = try vector.decoder().run(
            tokens.flatMap { _ in logits }, layout: layout, states: states,
            outputs: RowOutputs(
                token: true, rawLogProbability: true, sparse: .max, alternatives: 3, ranking: .rawModel, metrics: true)
        ).map { try $0.get() }

        XCTAssertEqual(rows.compactMap(\.token?.id), tokens)
        assertNear(rows.compactMap(\.token?.logProbability), vector.list("log_probs"))
        assertNear(rows.compactMap(\.token?.rawLogProbability), vector.list("raw_log_probs"))
        let q: [Float] = vector.list("q")
        for row in rows {
            XCTAssertEqual(row.sparse.map(\.id), vector.list("sparse"))
            XCTAssertEqual(row.sparseCount, row.sparse.count)
            assertDistribution(row.sparse.map(\.probability), row.sparse.map { q[Int($0.id)] })
            XCTAssertEqual(row.alternatives.map(\.id), vector.list("raw_top"))
            assertNear(row.alternatives.compactMap(\.rawLogProbability), vector.list("raw_top_log_probs"))
            assertDistribution(row.alternatives.map { exp($0.logProbability) }, row.alternatives.map { q[Int($0.id)] })
            try checkMetrics(vector, row)
        }
    }

    private func checkMetrics(_ vector: Vector, _ row: RowResult) throws {
        let metrics = try XCTUnwrap(row.metrics)
        let found = [
            metrics.klDivergence, metrics.jsDivergence, metrics.entropy, metrics.uniqueTokenCoverage,
            metrics.topMCoverage, metrics.diversityGap, metrics.effectiveChoices, Float(metrics.supportSize),
        ]
        assertNear(found, vector.list("metrics"))
    }

    /// Solves one row at each step, and returns the results.
    private func checkDraws(_ vector: Vector, _ layout: BatchLayout, _ outputs: RowOutputs) throws -> [RowResult] {
        let (decoder, logits, tokens): (_, [Float], [Int32]) = (
            try vector.decoder(), vector.list("logits"), vector.list("tokens")
        )
        var q = logits
        try decoder.solve(&q, layout: layout, form: .probabilities)
        assertDistribution(q, vector.list("q"))
        func results(_ outputs: RowOutputs) throws -> [RowResult] {
            try tokens.indices.map { step in
                let state = RowState(seed: vector.one("seed"), step: UInt64(step))
                return try decoder.run(logits, layout: layout, states: [state], outputs: outputs)[0].get()
            }
        }
        let rows = try results(outputs)
        XCTAssertEqual(rows.map(\.token?.id), tokens)
        XCTAssertEqual(try results(RowOutputs(tokenAlone: true)).map(\.tokenID), tokens)
        return rows
    }

    private func checkSecond(_ vector: Vector) throws {
        let halves = vector.list("second_bf16").map(BFloat16.init(bitPattern:))
        for second in [SecondRows(vector.list("second") as [Float]), SecondRows(halves)] {
            let rows = try checkDraws(vector, BatchLayout(second: second), RowOutputs(token: true, metrics: true))
            try checkMetrics(vector, rows[0])
        }
    }

    private func checkList(_ vector: Vector) throws {
        let totals: [Double] = vector.list("totals")
        let layout = BatchLayout(
            vocabulary: vector.one("vocab"), candidates: vector.list("ids"),
            totals: [RowTotals(rawLogTotal: totals[0], logTotal: totals[1], ceiling: totals[2])],
            biases: [zip(vector.list("bias_ids"), vector.list("bias_values")).map(TokenBias.init)])
        if vector.fields["status"] != nil {
            var logits: [Float] = vector.list("logits")
            assertThrows(.init(rawValue: vector.one("status")), try vector.decoder().solve(&logits, layout: layout))
            return
        }
        let rows = try checkDraws(vector, layout, RowOutputs(token: true, rawLogProbability: true))
        assertNear(rows.compactMap(\.token?.rawLogProbability), vector.list("raw_log_probs"))
    }

    private func checkEdited(_ vector: Vector) throws {
        let edits: [(inout SequenceSampler) throws -> Void] = [
            { try $0.accept(contentsOf: vector.list("prompt") as [Int32]) },
            { try $0.undo(0) },
            { try $0.undo(4) },
            { try $0.forget(1..<5) },
            { try $0.redraw() },
            { try $0.setStep(100) },
            { try $0.setDecoder(TokenDecoder(text: vector.fields["later_config"]!)) },
        ]
        var (sampler, drawn) = (try vector.sampler(), [Int32]())
        for edit in edits {
            try edit(&sampler)
            drawn += try sampler.draws(vector.list("logits"), 4)
        }
        XCTAssertEqual(drawn, vector.list("tokens"))
        XCTAssertEqual(sampler.tokens, vector.list("history"))
        XCTAssertEqual(sampler.promptLength, vector.one("prompt_length"))
        XCTAssertEqual([sampler.step, sampler.seed], [vector.one("step"), vector.one("seed")])
    }

    private func checkSampler(_ vector: Vector) throws {
        var sampler = try vector.sampler()
        var advancing = sampler
        try advancing.extend(vector.list("prompt") as [Int32], as: .prompt)
        let expected: [Int32] = vector.list("tokens")
        XCTAssertEqual(try advancing.draws(vector.list("logits"), expected.count), expected)
        for _ in 0..<2 {
            try sampler.accept(contentsOf: vector.list("prompt") as [Int32])
            for token in expected {
                XCTAssertEqual(try sampler.sample(vector.list("logits") as [Float]), token)
                try sampler.accept(token)
            }
            try sampler.reset()
        }
    }

    private func checkDraft(_ vector: Vector) throws {
        var sampler = try vector.sampler()
        try sampler.accept(contentsOf: vector.list("prompt") as [Int32])
        let (draft, row): ([Int32], [Float]) = (vector.list("draft"), vector.list("logits"))
        let (rows, layout) = (row + draft.flatMap { _ in row }, BatchLayout(vocabulary: row.count))
        let drawnFrom = draft.flatMap { _ in vector.list("distribution") as [Float] }
        let verdicts = try (vector.list("tokens") as [Int32]).map { _ in
            if drawnFrom.isEmpty { return try sampler.verify(draft, against: rows, layout: layout) }
            return try sampler.verify(
                draft, drawnFrom: drawnFrom, draftLayout: layout, form: .probabilities, against: rows, layout: layout)
        }
        XCTAssertEqual(verdicts.map(\.accepted), vector.list("accepted"))
        XCTAssertEqual(verdicts.map(\.token), vector.list("tokens"))
    }

    private func checkBeam(_ vector: Vector) throws {
        let (table, vocabulary): ([Float], Int) = (vector.list("table"), vector.one("vocab"))
        let search = try BeamSearch(
            width: vector.one("width"), maxLength: vector.one("max_length"), endTokens: vector.list("end_tokens"),
            lengthPenalty: vector.one("length_penalty"),
            decoder: vector.fields["config"] == nil ? nil : vector.decoder(), prompt: vector.list("prompt"),
            seed: (vector.list("seed") as [UInt64]).first)
        var paths: [[Int32]] = [vector.list("prompt")]
        while !paths.isEmpty {
            let rows = paths.flatMap { table.dropFirst(Int($0.last!) * vocabulary).prefix(vocabulary) }
            let beams = try search.step(rows, layout: BatchLayout(vocabulary: vocabulary))
            paths = beams.map { paths[$0.parent] + [$0.token] }
        }
        let finished = try search.finished()
        XCTAssertEqual(finished.map(\.tokens.count), vector.list("lengths"))
        XCTAssertEqual(finished.flatMap(\.tokens), vector.list("tokens"))
        assertNear(finished.map(\.logProbability), vector.list("log_probs"))
        assertNear(finished.map(\.score), vector.list("scores"))
    }

    private func checkError(_ vector: Vector) throws {
        let (code, logits): (_, [Float]) = (
            ComposimplexError.Code(rawValue: vector.one("status")), vector.list("logits")
        )
        let error =
            logits.isEmpty
            ? assertThrows(code, try vector.decoder())
            : assertThrows(code, try vector.decoder().sample(logits, mask: vector.mask, seed: 0, step: 0))
        XCTAssertEqual(error?.description.contains(vector.fields["message"]!), true)
    }
}
