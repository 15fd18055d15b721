import Composimplex
import XCTest

/// The shape of MLX Swift's protocol, over a plain buffer.
private protocol LoopSampler: Sendable {
    func sample(logits: [BFloat16]) -> Int32
}

private struct Adapter: LoopSampler {
    let sampler: GenerationSampler

    func sample(logits: [BFloat16]) -> Int32 { sampler.sample(logits) }
}

final class GenerationSamplerTests: XCTestCase {
    private let row = (0..<500).map { BFloat16(-Float($0 * 7 % 500) / 64) }

    func testItMovesOnThroughEveryCopyOfItsHolder() throws {
        var sequence = try SequenceSampler(decoder: TokenDecoder(.init(topK: 5, presencePenalty: 2)), seed: 3)
        let sampler = GenerationSampler(sequence, stopToken: 9999)
        try sequence.extend([0, 143], as: .prompt)
        let expected = try sequence.draws(row.map(Float.init), 10)

        let holders: [any LoopSampler] = Array(repeating: Adapter(sampler: sampler), count: 10)
        for _ in 0..<2 {
            sampler.prompt([0, 143])
            let start = sampler.sequence
            XCTAssertEqual(holders.map { $0.sample(logits: row) }, expected)
            sampler.sequence = start
            XCTAssertEqual(holders.map { $0.sample(logits: row) }, expected)
        }
        XCTAssertNil(sampler.error)
    }

    func testTheBestTokensThatADecoderNeedsGiveTheWholeRowsText() throws {
        let decoder = try TokenDecoder(preset: .bestOfK)
        var sequence = try SequenceSampler(decoder: decoder, seed: 3)
        let sampler = GenerationSampler(sequence, stopToken: 9999)
        let count = try decoder.needs(vocabulary: row.count).bestTokens
        XCTAssertEqual(count, 200)
        let best = row.indices.sorted { Float(row[$0]) > Float(row[$1]) }.prefix(count)
        let layout = BatchLayout(vocabulary: row.count, candidates: best.map { Int32($0) })
        for _ in 0..<20 { XCTAssertEqual(sampler.sample(best.map { row[$0] }, layout: layout), try sequence.next(row)) }
    }

    func testAFailureStopsTheLoopAndIsKept() throws {
        let sampler = GenerationSampler(
            try SequenceSampler(decoder: TokenDecoder(preset: .greedy), seed: 0), stopToken: 9)
        XCTAssertEqual([sampler.sample([Float.nan]), sampler.sample(row)], [9, 9])
        XCTAssertEqual(sampler.error?.code, .invalidLogits)
        sampler.prompt([-1])
        XCTAssertEqual(sampler.error?.code, .invalidArgument)
        sampler.prompt([])
        XCTAssertEqual(sampler.sample(row), 0)
        XCTAssertNil(sampler.error)
    }
}
