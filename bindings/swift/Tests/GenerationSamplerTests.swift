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

/// Stands in for MLX Swift's `TokenIterator`, which draws when it is made, and again before it hands a token out.
private struct AheadLoop: Sequence, IteratorProtocol {
    let sampler: any LoopSampler
    let model: (_ lastToken: Int32) -> [BFloat16]
    private var ahead: Int32

    init(prompt: [Int32], sampler: any LoopSampler, model: @escaping (Int32) -> [BFloat16]) {
        (self.sampler, self.model) = (sampler, model)
        ahead = sampler.sample(logits: model(prompt.last!))
    }

    mutating func next() -> Int32? {
        defer { ahead = sampler.sample(logits: model(ahead)) }
        return ahead
    }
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
        let count = try decoder.selection(vocabulary: row.count).best
        XCTAssertEqual(count, 200)
        let best = row.indices.sorted { Float(row[$0]) > Float(row[$1]) }.prefix(count)
        let layout = BatchLayout(vocabulary: row.count, candidates: best.map { Int32($0) })
        for _ in 0..<20 { XCTAssertEqual(sampler.sample(best.map { row[$0] }, layout: layout), try sequence.next(row)) }
    }

    /// The loop of docs/swift.md, with 0 as the end token.
    private func answer(
        _ sampler: GenerationSampler, maxTokens: Int, model: @escaping (Int32) -> [BFloat16]
    ) throws -> [Int32] {
        var answer: [Int32] = []
        for token in AheadLoop(prompt: sampler.sequence.tokens, sampler: Adapter(sampler: sampler), model: model) {
            answer.append(token)
            if token == 0 || answer.count == maxTokens { break }
        }
        try sampler.endAnswer(after: answer.count)
        return answer
    }

    func testALoopThatDrawsAheadLeavesTheSequenceOfOneThatDoesNot() throws {
        let decoder = try TokenDecoder(text: "{mirostat: {version: 2, tau: 8}, frequency_penalty: 1}")
        var plain = try SequenceSampler(decoder: decoder, seed: 3)
        let sampler = GenerationSampler(plain, stopToken: 0)
        for turn: [Int32] in [[7, 8], [9]] {
            try sampler.sequence.extend(turn, as: .prompt)
            try plain.extend(turn, as: .prompt)
            let found = try answer(sampler, maxTokens: 6) { _ in self.row }
            XCTAssertEqual(found, try plain.draws(row.map(Float.init), found.count))
            XCTAssertEqual(try sampler.sequence.saved(), try plain.saved())
        }
        assertThrows(.invalidArgument, try sampler.endAnswer(after: 7))
        assertThrows(.invalidArgument, try sampler.endAnswer(after: -1))
    }

    func testOnlyAFailureWithinTheAnswerIsThrown() throws {
        let sampler = GenerationSampler(try SequenceSampler(decoder: TokenDecoder(preset: .greedy)), stopToken: 0)
        func countingDown(failingAfter bad: Int32) -> (Int32) -> [BFloat16] {
            { last in (0..<4).map { BFloat16(last == bad ? .nan : $0 == last - 1 ? 1 : 0) } }
        }
        sampler.prompt([3])
        XCTAssertEqual(try answer(sampler, maxTokens: 9, model: countingDown(failingAfter: 0)), [2, 1, 0])
        XCTAssertNil(sampler.error)
        XCTAssertEqual(sampler.sequence.tokens, [3, 2, 1, 0])

        sampler.prompt([3])
        assertThrows(.invalidLogits, try answer(sampler, maxTokens: 9, model: countingDown(failingAfter: 1)))
        sampler.prompt([-1])
        assertThrows(.invalidArgument, saying: "token", try sampler.endAnswer(after: 0))
    }

    /// Two random answers are the same with a probability below 1e-30.
    func testRegeneratingGivesANewAnswerUnlessASeedWasAskedFor() throws {
        let decoder = try TokenDecoder()
        var reseeded = try SequenceSampler(decoder: decoder)
        try reseeded.reseed(1)
        let starts = [try SequenceSampler(decoder: decoder), try SequenceSampler(decoder: decoder, seed: 1), reseeded]
        let counts = starts.map { start in
            var answers = Set<[Int32]>()
            func generate(_ sampler: GenerationSampler) { answers.insert((0..<20).map { _ in sampler.sample(row) }) }
            for _ in 0..<2 {
                let sampler = GenerationSampler(start, stopToken: 9999)
                generate(sampler)
                sampler.prompt([])
                let prompted = sampler.sequence
                generate(sampler)
                sampler.sequence = prompted
                generate(sampler)
            }
            return answers.count
        }
        XCTAssertEqual(counts, [6, 1, 1])
    }

    func testARandomSeedCanBeReadAndGivesItsTextAgain() throws {
        let decoder = try TokenDecoder()
        let sampler = GenerationSampler(try SequenceSampler(decoder: decoder), stopToken: 9999)
        sampler.prompt([5])
        let found = try answer(sampler, maxTokens: 8) { _ in self.row }
        var again = try SequenceSampler(decoder: decoder, seed: sampler.sequence.seed)
        try again.extend([5], as: .prompt)
        XCTAssertEqual(try again.draws(row.map(Float.init), found.count), found)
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
