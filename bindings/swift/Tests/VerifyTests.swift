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
