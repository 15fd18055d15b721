import Composimplex
import XCTest

final class CustomRegularizerTests: XCTestCase {
    private func decoder(_ gradient: @escaping CustomRegularizer.Gradient) throws -> TokenDecoder {
        try TokenDecoder(
            text: "{regularizers: [custom], optimizer: {steps: 1, tol: 0}}", custom: [.init(gradient: gradient)])
    }

    func testACustomTermActsAsTheBuiltInOne() throws {
        let name = "\"mine\" \\ é\n"
        var config = DecoderConfig(topK: 50, regularizers: [.kl(), .quadratic()], optimizer: .init(steps: 5))
        let builtIn = try TokenDecoder(config)
        config.regularizers = [.kl(), .custom(name)]
        let custom = try TokenDecoder(
            config, custom: [.init(name: name) { at, gradient in _ = gradient.update(fromContentsOf: at.q) }])

        let row: [Float] = [0, 0.5, 1, -1]
        assertDistribution(try custom.distribution(row), try builtIn.distribution(row))
    }

    func testAGradientSeesTheSupport() throws {
        let called = expectation(description: "one step")
        let decoder = try decoder { at, gradient in
            XCTAssertEqual(Array(at.tokens), [0, 2])
            XCTAssertEqual([at.logits, at.p, at.q, .init(gradient)].flatMap { $0 }, [3, 3, 0.5, 0.5, 0.5, 0.5, 0, 0])
            called.fulfill()
        }
        _ = try decoder.distribution([3, -.infinity, 3])
        wait(for: [called], timeout: 0)
    }

    func testASumOverTokensHasExactZerosAlsoWithImportedSettings() throws {
        let entmax = CustomRegularizer(isSumOverTokens: true) { at, gradient in
            for (index, q) in at.q.enumerated() { gradient[index] = 2 * q.squareRoot() }
        }
        let (config, terms) = ("regularizers: [custom]", Admission(custom: [entmax], isTrusted: true))
        let imported = try terms.decoder(importing: #"{"top_k": 3}"#, from: .vllm, overridesText: config)
        for decoder in [imported, try TokenDecoder(text: config, custom: [entmax])] {
            let q = try decoder.distribution([1.6, 1.2, -0.01] as [Float])
            assertDistribution(q, [0.64, 0.36, 0])
            XCTAssertEqual(q[2], 0)
        }
    }

    func testAGradientSeesItsRowTheStepAndTheHistory() throws {
        let reward = CustomRegularizer(history: 1) { at, gradient in
            XCTAssertEqual(Array(at.history), [2])
            XCTAssertNil(at.promptLength)
            gradient[at.row + Int(try XCTUnwrap(at.step))] = -50
        }
        let decoder = try TokenDecoder(text: "{regularizers: [kl, custom], chooser: argmax}", custom: [reward])
        let (rows, state) = ([Float](repeating: 0, count: 32), RowState(seed: 0, step: 4, history: [0, 2]))
        assertThrows(.invalidArgument, saying: "reads the tokens so far", try decoder.sample(rows, seed: 0, step: 0))
        for (labels, expected) in [(nil, [4, 5]), ([9, 8], [13, 12])] as [([Int]?, [Int32])] {
            let results = try decoder.run(
                rows, layout: .init(vocabulary: 16), states: [state, state], outputs: .init(token: true),
                options: .init(labels: labels))
            XCTAssertEqual(try results.map { try $0.get().token?.id }, expected)
        }
        assertThrows(.invalidArgument, try TokenDecoder(text: "{}", custom: [.init(history: -1) { _, _ in }]))
    }

    func testAnErrorFailsOnlyItsRowAndIsNamed() throws {
        struct TooLarge: Error { let logit: Float }
        let decoder = try decoder { at, _ in if at.logits[0] > 5 { throw TooLarge(logit: at.logits[0]) } }
        let rows = try decoder.run([0, 1, 7, 1, 8, 1] as [Float], layout: .init(vocabulary: 2), outputs: .init())
        XCTAssertNoThrow(try rows[0].get())
        assertThrows(.regularizerFailed, saying: "TooLarge(logit: 7.0)", try rows[1].get())
        assertThrows(.regularizerFailed, try rows[2].get())
    }

    func testAGradientLivesAsLongAsWhatCanCallIt() throws {
        final class Captured: Sendable {}
        weak var captured: Captured?
        func tracked() -> CustomRegularizer.Gradient {
            let object = Captured()
            captured = object
            return { _, _ in withExtendedLifetime(object) {} }
        }
        var sampler: SequenceSampler? = try SequenceSampler(decoder: decoder(tracked()), seed: 0)
        XCTAssertEqual(try sampler?.next([0, -.infinity] as [Float]), 0)
        XCTAssertNotNil(captured)
        sampler = nil
        XCTAssertNil(captured)

        assertThrows(.invalidConfig, try TokenDecoder(text: "top_p: 2", custom: [.init(gradient: tracked())]))
        XCTAssertNil(captured)
    }
}
