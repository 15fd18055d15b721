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
