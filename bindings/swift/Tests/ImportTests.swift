import Composimplex
import XCTest

final class ImportTests: XCTestCase {
    func testEachDialectGivesItsToolsDistribution() throws {
        for dialect in [TokenDecoder.Dialect.vllm, .openAI] {
            let decoder = try TokenDecoder(importing: #"{"presence_penalty": 1.5, "stream": true}"#, from: dialect)
            assertDistribution(try decoder.distribution([0, 0], RowState(history: [0], promptLength: 1)), [0.5, 0.5])
        }
        let decoder = try TokenDecoder(importing: #"{"do_sample": true, "repetition_penalty": 2}"#, from: .transformers)
        let state = RowState(history: [0] + Array(repeating: 2, count: 64))
        assertDistribution(try decoder.distribution([2, 1, -.infinity], state), [0.5, 0.5, 0])
    }

    /// DRY takes 1.4 from token 3, unless a breaker cuts the run. A colon is one by default.
    func testLlamaCppsBreakersComeFromTheVocabulary() throws {
        let row: [Float] = [0, 0, 0, 1.4]
        for (piece, expected) in [("b", [0.25, 0.25, 0.25, 0.25]), (":", try TokenDecoder().distribution(row))] {
            let decoder = try TokenDecoder(
                importing: #"{"temperature": 1, "dry_multiplier": 0.8}"#, from: .llamaCpp,
                vocabulary: TokenVocabulary(pieces: ["a", piece, "c", "d"].map(\.utf8)))
            assertDistribution(try decoder.distribution(row, RowState(history: [0, 1, 2, 3, 0, 1, 2])), expected)
        }
    }

    func testOverridesReplaceTheTranslation() throws {
        let settings = #"{"temperature": 0.7, "top_k": 2}"#
        for decoder in [
            try TokenDecoder(importing: settings, from: .vllm, overrides: DecoderConfig(temperature: 1)),
            try TokenDecoder(importing: settings, from: .vllm, overridesText: "temperature: 1"),
        ] {
            assertDistribution(try decoder.distribution(logits(of: 0.6, 0.3, 0.1)), [0.666667, 0.333333, 0])
        }
    }

    func testBadImportsAreRefused() {
        assertThrows(
            .invalidConfig, saying: "guidance_scale",
            try TokenDecoder(importing: #"{"guidance_scale": 2}"#, from: .transformers))
        assertThrows(.invalidConfig, try TokenDecoder(importing: "{}\0", from: .vllm))
    }

    func testBreakersAreMadeFromText() throws {
        func breakers(_ tokenize: TokenVocabulary.Tokenize?) throws -> Set<[Int32]> {
            let pieces = ["x\n", "a", "bc", "b", "c", "\0", ""].map(\.utf8)
            return Set(try TokenVocabulary(pieces: pieces, tokenize: tokenize).dryBreakers(for: ["\n", "abc"]))
        }
        XCTAssertEqual(try breakers(nil), [[0], [1, 2]])
        XCTAssertEqual(try breakers { $0 == Array("bc".utf8) ? [3, 4] : [4] }, [[0], [1, 3, 4]])
        XCTAssertEqual(try TokenVocabulary(pieces: ["a".utf8]).dryBreakers(for: []), [])

        struct NoTokenizer: Error {}
        assertThrows(.callbackFailed, saying: "NoTokenizer", try breakers { _ in throw NoTokenizer() })
    }
}
