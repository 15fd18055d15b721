import Composimplex
import XCTest

final class AdmissionTests: XCTestCase {
    func testARequestGivesADecoderAndTheHostsKeys() throws {
        let request = #"{"temperature": 0, "min_tokens": 1, "allowed_token_ids": [0, 2], "response_format": [1]}"#
        var terms = Admission(vocabulary: 3, endTokens: [0])
        assertThrows(.invalidConfig, saying: "response_format", try terms.decoder(importing: request, from: .vllm))
        terms.hostKeys = ["max_tokens", "response_format"]
        let decoder = try terms.decoder(importing: request, from: .vllm)
        XCTAssertEqual(try decoder.hostSettings(), #"{"response_format":[1]}"#)
        var sampler = try SequenceSampler(decoder: decoder)
        XCTAssertEqual(try sampler.draws([9, 8, 1], 2), [2, 0])
        XCTAssertEqual(try TokenDecoder().hostSettings(), "{}")
    }

    func testEachTermIsRead() throws {
        let (longWindow, work) = ("dry: {window: -1}", try TokenDecoder().needs(vocabulary: 3).work + 50_000)
        let refused: [(Admission, config: String, cause: String)] = [
            (.init(vocabulary: 3), "backend: gpu", "backend"),
            (.init(vocabulary: 3), "logit_bias: {3: 1}", "vocabulary of 3"),
            (.init(vocabulary: 3, maxTextBytes: 5), "greedy", "is 5"),
            (.init(vocabulary: 3, maxWork: work), longWindow, "work"),
            (.init(vocabulary: 3), "greedy\0", "NUL"),
        ]
        for (terms, config, cause) in refused {
            assertThrows(.invalidConfig, saying: cause, try terms.decoder(text: config))
        }
        _ = try Admission(vocabulary: 3, maxWork: work, maxHistory: 4).decoder(text: longWindow)
        XCTAssertEqual(try Admission(isTrusted: true).decoder(text: "threads: 2").needs(vocabulary: 3).threads, 2)
        for terms in [Admission(), .init(vocabulary: 3, maxWork: 0), .init(vocabulary: 3, hostKeys: ["\0"])] {
            assertThrows(.invalidArgument, try terms.decoder(text: "{}"))
        }
    }

    func testARequestNamesTheServersRegularizersAndUsesItsVocabulary() throws {
        let (row, avoid) = ([1, 0] as [Float], CustomRegularizer(name: "avoid") { _, gradient in gradient[0] = 100 })
        let terms = Admission(vocabulary: 2, custom: [avoid])
        let decoders = [
            try terms.decoder(text: "greedy"),
            try terms.decoder(
                importing: #"{"temperature": 1}"#, from: .vllm,
                overridesText: "{regularizers: [kl, {type: custom, name: avoid}], chooser: argmax}"),
            try Admission().decoder(
                importing: #"{"temperature": 0, "logit_bias": [["\n", 5]]}"#, from: .llamaCpp,
                vocabulary: TokenVocabulary(pieces: ["a".utf8, "\n".utf8])),
        ]
        XCTAssertEqual(try decoders.map { try SequenceSampler(decoder: $0).sample(row) }, [0, 1, 1])
        assertThrows(.invalidConfig, try terms.decoder(text: "regularizers: [kl, custom]"))
    }
}
