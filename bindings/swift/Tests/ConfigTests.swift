import Composimplex
import XCTest

final class ConfigTests: XCTestCase {
    private func assertResolves(_ config: DecoderConfig, as text: String, line: UInt = #line) throws {
        let resolved = try TokenDecoder(config).resolvedConfig()
        XCTAssertEqual(resolved, try TokenDecoder(text: text).resolvedConfig(), line: line)
        XCTAssertEqual(resolved, try TokenDecoder(text: resolved).resolvedConfig(), line: line)
    }

    func testPresets() throws {
        try assertResolves(.init(), as: "{}")
        try assertResolves(.init(preset: .greedy), as: "temperature: 0")
        try assertResolves(.init(preset: .bestOfK), as: TokenDecoder(preset: .bestOfK).resolvedConfig())
        try assertResolves(
            .init(preset: .bestOfKDiversity, support: [], draws: 4, optimizer: .init(steps: 5)),
            as: "{preset: best_of_k_diversity, support: full, K: 4, optimizer: {steps: 5}}")
    }

    func testRules() throws {
        try assertResolves(
            .init(temperature: 0.7, topK: 40, topP: 0.9, minP: 0.1, solver: .closedForm),
            as: "{temperature: 0.7, top_k: 40, top_p: 0.9, min_p: 0.1}")
        try assertResolves(
            .init(support: [
                .topK(200), .topP(0.8, temperature: 2), .minP(0.05), .typical(0.95), .epsilon(3e-4), .eta(5e-4),
                .topNSigma(1),
            ]),
            as: "support: [topm, {type: topp, top_p: 0.8, temperature: 2}, minp, typical, epsilon, eta, top_n_sigma]")
    }

    func testRegularizers() throws {
        try assertResolves(
            .init(
                baseTemperature: 3, lambda: 2, regularizers: [.entropy(), .kl(), .js(), .quadratic()], solver: .exact),
            as: "{base_distribution: {temperature: 3}, lambda: 2, regularizers: [entropy, kl, js, quadratic]}")
        try assertResolves(
            .init(
                regularizers: [
                    .coverage(alpha: 0.25, draws: 3, topM: 2, weightMode: .topML2),
                    .diversityGap(alpha: 0.75, tau: 2, normalize: false),
                ], solver: .mirrorAscent, optimizer: .init(learningRate: 0.01, tolerance: 0)),
            as: """
                optimizer: {lr: 0.01, tol: 0}
                regularizers:
                  - {type: coverage, alpha: 0.25, K: 3, top_m: 2, weight_mode: topm_l2}
                  - {type: diversity, alpha: 0.75, gap_tau: 2, normalize: false}
                """)
    }

    func testEngineSettings() throws {
        try assertResolves(
            .init(
                chooser: .argmax, backend: .cpu, threads: 1, logitBias: [3: -0.1, 5: -.infinity],
                repetitionPenalty: 1.1, frequencyPenalty: 0.2, presencePenalty: 0.3, penaltyWindow: -1),
            as: """
                {chooser: argmax, backend: cpu, threads: 1, logit_bias: {3: -0.1, 5: "-inf"},
                 repetition_penalty: 1.1, frequency_penalty: 0.2, presence_penalty: 0.3, penalty_window: -1}
                """)
    }

    func testBadConfigsAreRefused() {
        assertThrows(.invalidConfig, try TokenDecoder(DecoderConfig(temperature: .nan)))
        assertThrows(.invalidConfig, try TokenDecoder(DecoderConfig(topK: 1, support: [.topK(2)])))
        assertThrows(.invalidConfig, try TokenDecoder(text: ""))
        assertThrows(.invalidConfig, try TokenDecoder(text: "greedy\0 and more"))
    }
}
