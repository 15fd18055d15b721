import Composimplex
import XCTest

final class SteeringTests: XCTestCase {
    private let flat = [Float](repeating: 0, count: 1000)
    private let mirostat = "mirostat: {version: 2, tau: 9, eta: 1}"

    func testUndoGivesTheSameTokensAndRedrawOthers() throws {
        for config in ["{}", mirostat] {
            var sampler = try SequenceSampler(decoder: TokenDecoder(text: config), seed: 3)
            try sampler.extend([5, 6], as: .prompt)
            let (before, first) = (try sampler.saved(), try sampler.draws(flat, 6))
            XCTAssertEqual([-1, 2, 9].map(sampler.tokens(from:)), [[5, 6] + first, first, []])
            try sampler.undo(6)
            XCTAssertEqual(try sampler.saved(), before)
            try sampler.redraw()
            XCTAssertNotEqual(try sampler.draws(flat, 6), first)
            XCTAssertEqual([sampler.length, sampler.promptLength], [8, 2])
        }
    }

    func testNoEditReachesACopy() throws {
        var original = try SequenceSampler(decoder: TokenDecoder(), seed: 3)
        try original.accept(contentsOf: [4, 5, 6])
        let (token, before) = (try original.sample(flat), try original.saved())
        let edits: [(inout SequenceSampler) throws -> Void] = [
            { try $0.undo() }, { try $0.forget(0..<1) }, { try $0.redraw() }, { try $0.setStep(9) },
            { try $0.setDecoder(TokenDecoder(preset: .greedy)) },
        ]
        for edit in edits {
            var copy = original
            try edit(&copy)
            XCTAssertNotEqual(try copy.saved(), before)
            XCTAssertEqual(try original.saved(), before)
            XCTAssertEqual(try original.sample(flat), token)
        }
    }

    func testAnEditThatFailsChangesNothing() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(), seed: 0)
        try sampler.accept(contentsOf: [4, 5, 6])
        try sampler.forget(1..<2)
        let before = try sampler.saved()
        assertThrows(.invalidArgument, try sampler.accept(contentsOf: [7, -1]))
        for count in [2, -1] { assertThrows(.invalidArgument, try sampler.undo(count)) }
        for places in [1..<3, Int.min..<Int.max] { assertThrows(.invalidArgument, try sampler.forget(places)) }
        XCTAssertEqual(try sampler.saved(), before)
    }

    func testASamplerWithStateMayLookAndDrawAgainBeforeItAccepts() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(text: mirostat), seed: 0)
        var plain = try SequenceSampler(decoder: TokenDecoder(text: mirostat), seed: 0)
        var mask = [UInt32](repeating: .max, count: 32)
        for _ in 0..<30 {
            let refused = try sampler.sample(flat, mask: mask)
            mask[Int(refused) / 32] ^= 1 << UInt32(refused % 32)
        }
        let token = try sampler.sample(flat, mask: mask)
        XCTAssertEqual(try sampler.sample(flat, mask: mask), token)
        _ = try sampler.distribution(flat)
        try sampler.accept(token)
        XCTAssertEqual(try plain.next(flat, mask: mask), token)
        XCTAssertEqual(try sampler.saved(), try plain.saved())
    }

    func testAnEarlierDrawEndsThePromptToo() throws {
        let decoder = try TokenDecoder(DecoderConfig(presencePenalty: 100, penaltiesSkipPrompt: [.presence]))
        var sampler = try SequenceSampler(decoder: decoder, seed: 0)
        let drawn = try [1, 2].map { try sampler.sample([0, 0] as [Float], mask: [$0]) }
        try sampler.accept(drawn[0])
        assertDistribution(try sampler.distribution([0, 0]), [0, 1])
    }

    func testACopyThatDrewAndHasGoneIsNotTakenForThisSampler() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(text: mirostat), seed: 0)
        let token = try sampler.sample([0, -.infinity] as [Float])
        do {
            let copy = sampler
            XCTAssertEqual(try copy.sample([5, 0] as [Float]), token)
        }
        assertThrows(.invalidArgument, saying: "which draw", try sampler.accept(token))
    }

    func testResetReplacesOnlyARandomSeed() throws {
        var (random, given) = (
            try SequenceSampler(decoder: TokenDecoder()), try SequenceSampler(decoder: .init(), seed: 0)
        )
        let copy = random
        try random.reset()
        try given.reset()
        XCTAssertNotEqual(random.seed, copy.seed)
        XCTAssertEqual(given.seed, 0)
    }
}
