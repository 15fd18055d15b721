import Composimplex
import XCTest

final class SamplerTests: XCTestCase {
    private let uneven = logits(of: 0.6, 0.3, 0.1)
    private let sloping = (0..<200).map { -Float($0) / 20 }
    /// Its limit starts at 2 bits, which keeps two of `uneven`. Token 1 surprises by 1.58, and lowers it to 1.42.
    private let mirostat = DecoderConfig(mirostat: .init(version: 2, tau: 1, eta: 1))

    func testASpreadGroupDrawsInProportion() throws {
        let (decoder, row) = (try TokenDecoder(), logits(of: 0.5, 0.25, 0.25))
        for seed in UInt64(0)..<20 {
            var group = try SequenceSampler.spreadGroup(decoder: decoder, seed: seed, count: 4)
            let tokens = try group.next(row + row + row + row, layout: .init(vocabulary: 3)).tokens()
            XCTAssertEqual(tokens.sorted(), [0, 0, 1, 2])
            var alone = try SequenceSampler(decoder: decoder, seed: seed, member: 3, of: 4)
            XCTAssertEqual(try alone.draws(row, 6), try [tokens[3]] + group[3].draws(row, 5))
        }
        for count in [0, -1, .max] {
            assertThrows(.invalidArgument, try SequenceSampler.spreadGroup(decoder: decoder, seed: 0, count: count))
        }
        assertThrows(.invalidArgument, try SequenceSampler(decoder: decoder, seed: 0, member: -1, of: 4))
    }

    func testABatchAdvancesEachCopyButForFailedRows() throws {
        let (decoder, layout) = (try TokenDecoder(), BatchLayout(vocabulary: sloping.count))
        let original = try SequenceSampler(decoder: decoder, seed: 1)
        var samplers = [original, original]
        var firstIsBad = sloping + sloping
        firstIsBad[0] = .nan
        let rows = try samplers.next(firstIsBad, layout: layout)
        assertThrows(.invalidLogits, try rows[0].get())
        XCTAssertEqual(
            try (samplers + [original]).run(sloping + sloping + sloping, layout: layout, outputs: .init(token: true))
                .tokens(),
            try [0, 1, 0].map { try decoder.sample(sloping, seed: 1, step: $0) })
    }

    func testMirostatMovesByGivenTokensAndNotByExtensions() throws {
        let decoder = try TokenDecoder(mirostat)
        assertThrows(.invalidArgument, try decoder.sample(uneven, seed: 0, step: 0))
        var sampler = try SequenceSampler(decoder: decoder, seed: 0)
        try sampler.extend([1, 1], as: .prompt)
        try sampler.extend([1], as: .output)
        let before = sampler
        let row = try sampler.next(uneven, layout: .init(), options: .init(givenTokens: [1]))
        assertNear([try XCTUnwrap(row.token).logProbability], [log(1.0 / 3)])
        assertDistribution(try sampler.distribution(uneven), [1, 0, 0])
        assertDistribution(try before.distribution(uneven), [0.666667, 0.333333, 0])
    }

    func testEveryWayToGoOnGivesTheSameTokens() throws {
        for config in [.init(), .init(mirostat: .init(tau: 3)), DecoderConfig(adaptiveP: .init(target: 0.02))] {
            let decoder = try TokenDecoder(config)
            var sampler = try SequenceSampler(decoder: decoder, seed: 7, member: 5, of: 4096)
            _ = try sampler.next(sloping)
            var (loaded, stepwise) = (try SequenceSampler(decoder: decoder, saved: sampler.saved()), sampler)
            let expected = try sampler.draws(sloping, 20)
            XCTAssertEqual(try loaded.draws(sloping, 20), expected)
            for token in expected {
                XCTAssertEqual(try stepwise.sample(sloping), token)
                try stepwise.accept(token)
            }
            assertThrows(.invalidArgument, try SequenceSampler(decoder: decoder, saved: sampler.saved().dropLast()))
        }
    }

    func testACopysDrawIsNeverTakenForThisSamplers() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(mirostat), seed: 0)
        let (copy, forced) = (sampler, BatchOptions(givenTokens: [1]))
        _ = try sampler.run(uneven, outputs: .init(token: true), options: forced)
        _ = try copy.run(logits(of: 0.3, 0.6, 0.1), outputs: .init(token: true), options: forced)
        assertThrows(.invalidArgument, saying: "use next", try sampler.accept(1))
        _ = try sampler.next(uneven, layout: .init(), options: forced)
        assertDistribution(try sampler.distribution(uneven), [1, 0, 0])
    }

    func testAPenaltySkipsThePrompt() throws {
        let decoder = try TokenDecoder(DecoderConfig(presencePenalty: 100, penaltiesSkipPrompt: [.presence]))
        var sampler = try SequenceSampler(decoder: decoder, seed: 0)
        try sampler.accept(0)
        var copy = sampler
        try sampler.accept(sampler.sample([0, 0, 0] as [Float], mask: [0b010]))
        assertThrows(.invalidArgument, try sampler.extend([2, -1], as: .output))
        assertDistribution(try sampler.distribution([0, 0, 0]), [0.5, 0, 0.5])

        // The other's draw does not turn this copy's prompt into output.
        assertThrows(.invalidArgument, saying: "use extend", try copy.accept(2))
        try copy.extend([2], as: .prompt)
        assertDistribution(try copy.distribution([0, 0, 0]), [0.333333, 0.333333, 0.333333])

        let (known, unknown) = (RowState(history: [0, 1], promptLength: 1), RowState(history: [0, 1]))
        assertDistribution(try decoder.distribution([0, 0, 0], known), [0.5, 0, 0.5])
        assertThrows(.invalidArgument, try decoder.distribution([0, 0, 0], unknown))
        assertThrows(
            .invalidArgument,
            try decoder.run(uneven + uneven, layout: .init(vocabulary: 3), states: [known, unknown], outputs: .init()))
    }

    func testGivenTokensAreScored() throws {
        let decoder = try TokenDecoder(DecoderConfig(topK: 2))
        let rows = try decoder.run(
            uneven + uneven, layout: .init(vocabulary: 3), states: [RowState(), RowState(seed: 3)],
            outputs: .init(token: true), options: .init(givenTokens: [2, nil]))
        XCTAssertEqual(try rows.tokens(), [2, try decoder.sample(uneven, seed: 3, step: 0)])
        XCTAssertEqual(try rows[0].get().token?.logProbability, -.infinity)
    }

    func testStochasticBeamSearchSamplesWithoutReplacement() throws {
        var counts: [[Int32]: Double] = [:]
        for seed in UInt64(0)..<2000 {
            let search = try BeamSearch(width: 2, maxLength: 1, seed: seed)
            _ = try search.step(uneven, layout: .init())
            counts[try search.finished().flatMap(\.tokens), default: 0] += 1
        }
        XCTAssertEqual(counts.count, 6)
        for (pair, count) in counts {
            let (first, second) = (exp(Double(uneven[Int(pair[0])])), exp(Double(uneven[Int(pair[1])])))
            let expected = 2000 * first * second / (1 - first)
            XCTAssertEqual(count, expected, accuracy: 4 * expected.squareRoot())
        }
    }
}
