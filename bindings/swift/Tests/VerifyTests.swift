import Composimplex
import XCTest

final class VerifyTests: XCTestCase {
    func testAMatchGivesTheTextOfPlainDrawsAndLeavesCopiesAlone() throws {
        let decoder = try TokenDecoder(text: "{temperature: 2, frequency_penalty: 1, mirostat: 2}")
        let (row, start) = ((0..<200).map { -Float($0) / 20 }, try SequenceSampler(decoder: decoder, seed: 3))
        for right in 0...4 {
            var (plain, verifier) = (start, start)
            let expected = try plain.draws(row, right + 1)
            let draft = expected[..<right] + Array(repeating: expected[right] ^ 1, count: 4 - right)
            let verdict = try verifier.verify(
                Array(draft), against: repeatElement(row, count: 5).joined(), layout: .init(vocabulary: 200))
            XCTAssertEqual([verdict.accepted, Int(verdict.token)], [right, Int(expected[right])])
            XCTAssertEqual(try verifier.saved(), try plain.saved())
        }
        XCTAssertEqual(try start.saved(), try SequenceSampler(decoder: decoder, seed: 3).saved())
    }

    func testRejectionKeepsTheDistributionAndAcceptsTheOverlap() throws {
        let (decoder, q, seeds) = (try TokenDecoder(), [0.5, 0.3, 0.2], 2000.0)
        let target = logits(of: 0.5, 0.3, 0.2, 0.5, 0.3, 0.2)
        let described: [([Float], BatchLayout, TokenDecoder.Form)] = [
            (logits(of: 0, 0.5, 0.5), BatchLayout(), .logProbabilities),
            ([0.5, 0.5], BatchLayout(vocabulary: 3, candidates: [2, 1]), .probabilities),
        ]
        for (rows, layout, form) in described {
            var counts = [0.0, 0, 0]
            for seed in 0..<UInt64(seeds) {
                var sampler = try SequenceSampler(decoder: decoder, seed: seed)
                let drafted = try sampler.sample(logits(of: 0, 0.5, 0.5))
                let verdict = try sampler.verify(
                    [drafted], drawnFrom: rows, draftLayout: layout, form: form, against: target,
                    layout: .init(vocabulary: 3))
                let first = verdict.accepted == 1 ? drafted : verdict.token
                XCTAssertEqual(first == 0, verdict.accepted == 0, "only token 0 is left after a rejection")
                counts[Int(first)] += 1
            }
            for (count, p) in zip(counts, q) {
                XCTAssertEqual(count, seeds * p, accuracy: 4 * (seeds * p * (1 - p)).squareRoot())
            }
        }
    }

    func testManyDraftsAreVerifiedInOneCall() throws {
        struct Broken: Error {}
        let start = try SequenceSampler(decoder: TokenDecoder(preset: .greedy), seed: 0)
        var (samplers, asked) = (Array(repeating: start, count: 5), [Int]())
        let drafts: [SequenceSampler.Draft] = [
            .init([0, 0]), .init([0]),
            .init([0, 0], outputs: .init(rawLogProbability: true, alternatives: 2, ranking: .rawModel)) { row, tokens in
                asked.append(row)
                return tokens.map { row != 1 || $0 != 0 }
            },
            .init([0], endTokens: [0]), .init([]) { _, _ in throw Broken() },
        ]
        let layout = BatchLayout(vocabulary: 2, masks: [3, 3, 2, 3, 0, 3, 3, 3, 3, 3, 3])
        let verdicts = try samplers.verify(
            drafts, against: repeatElement([1, 0] as [Float], count: 11).joined(), layout: layout, threads: 1)

        XCTAssertEqual(samplers.map(\.tokens) + [start.tokens], [[0, 0, 1], [], [0, 1], [0], [], []])
        XCTAssertEqual(try [0, 2, 3].map { try verdicts[$0].get().hasEnded }, [false, false, true])
        assertThrows(.emptySupport, saying: "sequence 1: row 1", try verdicts[1].get())
        assertThrows(.callbackFailed, saying: "Broken", try verdicts[4].get())
        XCTAssertEqual(asked, [0, 1])
        let rows = try verdicts[2].get().rows
        XCTAssertEqual(rows.map(\.token?.logProbability), [0, 0])
        XCTAssertEqual(rows.map(\.alternatives.count), [2, 2])
        assertNear(rows.compactMap(\.token?.rawLogProbability), [-0.3132617, -1.3132617])
        XCTAssertEqual(try verdicts[0].get().rows, [])
        assertThrows(.invalidArgument, try samplers.verify([.init([])], against: [0] as [Float], layout: .init()))
    }

    /// Every row differs in all that it comes with, so a sequence that got another's would show.
    func testEachSequenceOfABatchGetsItsOwnRows() throws {
        let (decoder, drafts) = (try TokenDecoder(text: "{top_k: 2, guidance: 0.5}"), [[1, 2], [], [2]] as [[Int32]])
        func values(_ rows: Range<Int>, _ salt: Int) -> [Float] {
            rows.flatMap { row in (0..<3).map { Float((row * 3 + $0) * salt % 11) / 4 } }
        }
        func layout(_ rows: Range<Int>) -> BatchLayout {
            BatchLayout(
                vocabulary: 9, width: 3, candidates: rows.flatMap { [1, 2, Int32($0 + 3)] },
                candidateCounts: rows.map { 3 - $0 % 2 },
                totals: rows.map { RowTotals(rawLogTotal: Double(9 + $0)) },
                rowMasks: rows.map { $0 == 2 ? [~4] : nil },
                biases: rows.map { [TokenBias(token: 1, value: Float($0) / 8)] },
                second: SecondRows(rows.flatMap { values($0..<$0 + 3, 5) }))
        }
        func drawnFrom(_ rows: Range<Int>) -> [Float] {
            rows.flatMap { [0, 0.25 * Float($0 + 1), 0.25 * Float(3 - $0), 0, 0, 0, 0, 0, 0] }
        }
        let parts = drafts.map { SequenceSampler.Draft($0, outputs: .init(rawLogProbability: true, sparse: 3)) }
        for seed in UInt64(0)..<20 {
            let start = try SequenceSampler(decoder: decoder, seed: seed)
            let expected = try zip(parts, [(0..<3, 0..<2), (3..<4, 2..<2), (4..<6, 2..<3)]).map { draft, rows in
                var alone = start
                return try alone.verify(
                    draft, drawnFrom: drawnFrom(rows.1), draftLayout: .init(vocabulary: 9), form: .probabilities,
                    against: values(rows.0, 7), layout: layout(rows.0))
            }
            var samplers = [start, start, start]
            let verdicts = try samplers.verify(
                parts, drawnFrom: drawnFrom(0..<3), draftLayout: .init(vocabulary: 9), form: .probabilities,
                against: values(0..<6, 7), layout: layout(0..<6))
            XCTAssertEqual(try verdicts.map { try $0.get() }, expected)
        }
    }

    func testAFailureChangesNothing() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(preset: .greedy), seed: 0)
        let (before, rows, layout) = (try sampler.saved(), [1, 0, 0, 1] as [Float], BatchLayout(vocabulary: 2))
        assertThrows(
            .emptySupport, saying: "row 1",
            try sampler.verify([0], against: rows, layout: .init(vocabulary: 2, masks: [1, 0])))
        assertThrows(.invalidArgument, try sampler.verify([0, 1], against: rows, layout: layout))
        assertThrows(
            .invalidArgument,
            try sampler.verify([0], drawnFrom: rows, draftLayout: layout, against: rows, layout: layout))
        XCTAssertEqual(try sampler.saved(), before)
    }
}
