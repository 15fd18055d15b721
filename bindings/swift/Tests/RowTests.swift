import Composimplex
import XCTest

/// What comes with each row of a batch.
final class RowTests: XCTestCase {
    /// Lends rows that lie apart, in another order than that of their memory.
    private func withRows(_ rows: [[Float]], _ body: ([UnsafeMutableBufferPointer<Float>]) throws -> Void) rethrows {
        var memory = Array(rows.reversed().joined())
        try memory.withUnsafeMutableBufferPointer { memory in
            var end = memory.count
            try body(
                rows.map { row in
                    end -= row.count
                    return .init(rebasing: memory[end..<end + row.count])
                })
        }
    }

    func testEachRowHasItsOwnPlaceMaskAndBias() throws {
        let (decoder, lift) = (try TokenDecoder(preset: .greedy), TokenBias(token: 2, value: 1.5))
        let layout = BatchLayout(rowMasks: [nil, [0b110], nil], biases: [[], [], [lift, lift]])
        try withRows([[3, 1, 0], [2, 1, 0], [2, 1, 0]]) { rows in
            let logits = LogitRows(rows.map { UnsafeBufferPointer($0) })
            let results = try decoder.run(logits, layout: layout, outputs: .init(token: true, rawLogProbability: true))
            XCTAssertEqual(try results.tokens(), [0, 1, 2])
            assertNear([try XCTUnwrap(results[2].get().token?.rawLogProbability)], [-2.407606])
            XCTAssertEqual(Array(logits), [3, 1, 0, 2, 1, 0, 2, 1, 0])

            func overwrite(_ rows: [UnsafeMutableBufferPointer<Float>]) throws {
                let options = BatchOptions(destination: .init(rows: rows, form: .probabilities))
                _ = try decoder.run(logits, layout: layout, outputs: .init(), options: options)
            }
            assertThrows(.invalidArgument, try overwrite(rows.reversed()))
            try overwrite(rows)
            XCTAssertEqual(Array(logits), [1, 0, 0, 0, 1, 0, 0, 0, 1])
        }
    }

    func testRowsApartMayBeListsOrDrafts() throws {
        let decoder = try TokenDecoder(preset: .greedy)
        try withRows([[0, 3], [3]]) { rows in
            let logits = LogitRows(rows.map { UnsafeBufferPointer($0) })
            var layout = BatchLayout(vocabulary: 9, candidates: [7, 1, 0, 8], candidateCounts: [2, 1])
            XCTAssertEqual(try decoder.run(logits, layout: layout, outputs: .init(token: true)).tokens(), [1, 0])
            var samplers = Array(repeating: try SequenceSampler(decoder: decoder), count: 2)
            _ = try samplers.verify([.init([]), .init([])], against: logits, layout: layout)
            XCTAssertEqual(samplers.map(\.tokens), [[1], [0]])

            layout.candidates = [7, 1, 0]
            assertThrows(.invalidArgument, try decoder.run(logits, layout: layout, outputs: .init()))
            assertThrows(.invalidArgument, saying: "row 1 has 1", try decoder.run(logits, outputs: .init()))
        }
    }

    func testBadLengthsForEachRowAreRefused() throws {
        let (decoder, row) = (try TokenDecoder(), [1, 2, 3] as [Float])
        let layouts: [BatchLayout] = [
            .init(rowMasks: []), .init(rowMasks: [[]]), .init(masks: [7], rowMasks: [[7]]), .init(biases: [[], []]),
            .init(vocabulary: 9, candidates: [0, 1, 2], totals: []), .init(second: SecondRows(row + row)),
            .init(second: SecondRows(row.dropLast())),
        ]
        for layout in layouts { assertThrows(.invalidArgument, try decoder.run(row, layout: layout, outputs: .init())) }
        let options: [BatchOptions] = [
            .init(labels: []), .init(extraOutputs: []), .init(extraOutputs: [.init(sparse: -1)]),
            .init(extraOutputs: [.init(alternatives: 1, ranking: .rawModel)]),
        ]
        for options in options {
            assertThrows(.invalidArgument, try decoder.run(row, outputs: .init(alternatives: 1), options: options))
        }
    }

    func testEachRowHasItsOwnOutputs() throws {
        let (decoder, row, layout) = (
            try TokenDecoder(.init(topK: 2)), logits(of: 0.5, 0.3, 0.2), BatchLayout(vocabulary: 3)
        )
        var group = try (0..<3).map { try SequenceSampler(decoder: decoder, seed: $0) }
        let expected = try group.run(row + row + row, layout: layout, outputs: .init(token: true)).map { try $0.get() }
        let extra: [RowOutputs] = [
            .init(), .init(token: true, sparse: 1, metrics: true),
            .init(sparse: 9, alternatives: 3, ranking: .rawModel),
        ]
        let results = try group.next(
            row + row + row, layout: layout, outputs: .init(tokenAlone: true), options: .init(extraOutputs: extra)
        ).map { try $0.get() }
        XCTAssertEqual(results.map(\.tokenID), expected.map(\.token?.id))
        XCTAssertEqual(results.map(\.token), [nil, expected[1].token, nil])
        XCTAssertEqual(results.map { $0.sparse.map(\.id) }, [[], [0], [0, 1]])
        XCTAssertEqual(results.map { $0.alternatives.map(\.id) }, [[], [], [0, 1, 2]])
        XCTAssertEqual(results.map(\.metrics?.supportSize), [nil, 2, nil])
    }

    func testASelectionWithTotalsGivesTheWholeRowsResult() throws {
        let (row, decoder) = ((0..<5000).map { -Float($0) / 20 }, try TokenDecoder(.init(temperature: 0.7, topP: 0.9)))
        let selection = try decoder.selection(vocabulary: row.count)
        XCTAssertEqual(
            [selection.isCertain, selection.needsEditedTokens, selection.best < 5000], [false, false, true])
        let temperature = try XCTUnwrap(selection.totalTemperature)
        func logTotal(_ temperature: Double) -> Double { log(row.reduce(0) { $0 + exp(Double($1) / temperature) }) }
        func token(_ count: Int, hasCeiling: Bool = true) throws -> RowResult.Token {
            let ceiling = hasCeiling ? Double(row[count]) : nil
            let layout = BatchLayout(
                vocabulary: row.count, candidates: Array(0..<Int32(count)),
                totals: [RowTotals(rawLogTotal: logTotal(1), logTotal: logTotal(temperature), ceiling: ceiling)])
            let outputs = RowOutputs(token: true, rawLogProbability: true)
            return try SequenceSampler(decoder: decoder, seed: 5).run(row[..<count], layout: layout, outputs: outputs)
                .token!
        }
        let listed = try token(selection.best)
        XCTAssertEqual(listed.id, try decoder.sample(row, seed: 5, step: 0))
        assertNear([listed.rawLogProbability!], [Double(row[Int(listed.id)]) - logTotal(1)])
        assertThrows(.listTooShort, try token(3))
        assertThrows(.listTooShort, try token(selection.best, hasCeiling: false))

        let biased = try TokenDecoder(.init(topK: 40, logitBias: [7: 1])).selection(vocabulary: 1000)
        XCTAssertEqual([biased.isCertain, biased.needsEditedTokens, biased.best == 41], [true, true, true])
        XCTAssertNil(biased.totalTemperature)
    }

    func testASecondRowReachesEveryCall() throws {
        let (decoder, row) = (try TokenDecoder(text: "{temperature: 0, guidance: 1}"), [1, 0] as [Float])
        XCTAssertEqual(try [decoder, TokenDecoder()].map { try $0.needs(vocabulary: 2).secondRow }, [true, false])
        var sampler = try SequenceSampler(decoder: decoder)
        assertThrows(.invalidArgument, saying: "second row", try sampler.next(row))

        // The scores are 2z - r.
        let layout = BatchLayout(second: SecondRows([0, 3].map { BFloat16($0) }, layout: .init(candidates: [1, 0])))
        XCTAssertEqual(try sampler.next(row, layout: layout).tokenID, 1)
        XCTAssertEqual(try sampler.verify([], against: row, layout: layout).token, 1)
        XCTAssertEqual(GenerationSampler(sampler, stopToken: 9).sample(row, layout: layout), 1)
        let search = try BeamSearch(width: 1, maxLength: 2, decoder: decoder)
        XCTAssertEqual(try search.step(row, layout: layout).map(\.token), [1])
    }

    func testARegularizerGetsEachRowsLabel() throws {
        let decoder = try TokenDecoder(
            DecoderConfig(regularizers: [.entropy(), .custom()], chooser: .argmax),
            custom: [CustomRegularizer { at, gradient in gradient[at.row] = -100 }])
        let rows = try decoder.run(
            [Float](repeating: 0, count: 6), layout: .init(vocabulary: 3), outputs: .init(token: true),
            options: .init(labels: [2, 0]))
        XCTAssertEqual(try rows.tokens(), [2, 0])
    }

    func testTheTypedChooserTakesGumbel() throws {
        let typed = try TokenDecoder(DecoderConfig(chooser: .gumbel))
        XCTAssertEqual(try typed.resolvedConfig(), try TokenDecoder(text: "chooser: gumbel").resolvedConfig())
        let needs = try typed.needs(vocabulary: 9)
        XCTAssertEqual([needs.choice, needs.seed], [true, true])
    }
}
