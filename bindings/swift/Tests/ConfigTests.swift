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

    func testMoreRules() throws {
        try assertResolves(
            .init(topNSigma: 2, topH: 0.3, typicalP: 0.9, epsilonCutoff: 0.01, etaCutoff: 0.02, minKeep: 3),
            as: "{top_n_sigma: 2, top_h: 0.3, typical_p: 0.9, epsilon_cutoff: 0.01, eta_cutoff: 0.02, min_keep: 3}")
        try assertResolves(
            .init(
                support: [.topH(0.3), .xtc(probability: 0.4, threshold: 0.2, temperature: 2), .penalties, .dry],
                presencePenalty: 1, dry: .init(multiplier: 1)),
            as: """
                {support: [{type: top_h, top_h: 0.3}, {type: xtc, probability: 0.4, threshold: 0.2, temperature: 2},
                 penalties, dry], presence_penalty: 1, dry: {multiplier: 1}}
                """)
    }

    func testOtherToolsSamplers() throws {
        try assertResolves(
            .init(
                presencePenalty: 1, xtc: .init(probability: 0.4, threshold: 0.2, temperature: 2),
                dry: .init(multiplier: 0.7, base: 2, allowedLength: 3, window: -1, breakers: [[1], [5, 6]]),
                dynamicTemperature: .init(range: 0.3, exponent: 2), noRepeatNGram: .init(size: 3, window: 9),
                sequenceBias: [.init(tokens: [5, 6], bias: -0.1), .init(tokens: [8], bias: -.infinity)],
                bannedSequences: [[1, 2]], penaltiesSkipPrompt: [.repetition, .presence, .frequency]),
            as: """
                presence_penalty: 1
                xtc: {probability: 0.4, threshold: 0.2, temperature: 2}
                dry: {multiplier: 0.7, base: 2, allowed_length: 3, window: -1, breakers: [[1], [5, 6]]}
                dynamic_temperature: {range: 0.3, exponent: 2}
                no_repeat_ngram: {size: 3, window: 9}
                sequence_bias: [{tokens: [5, 6], bias: -0.1}, {tokens: [8], bias: "-inf"}]
                banned_sequences: [[1, 2]]
                penalties_skip_prompt: [repetition, presence, frequency]
                """)
        try assertResolves(
            .init(mirostat: .init(version: 1, tau: 3, eta: 0.2)), as: "mirostat: {version: 1, tau: 3, eta: 0.2}")
        try assertResolves(.init(adaptiveP: .init(target: 0.4, decay: 0)), as: "adaptive_p: {target: 0.4, decay: 0}")
    }

    func testADecoderSaysWhatItNeeds() throws {
        let decoder = try TokenDecoder(
            .init(topK: 40, backend: .cpu, threads: 3, logitBias: [7: 1, 3: -1], presencePenalty: 1, penaltyWindow: 9))
        var needs = try decoder.needs(vocabulary: 1000)
        XCTAssertEqual([needs.history, needs.bestTokens, needs.bestTokensForMetrics, needs.threads], [9, 40, 40, 3])
        XCTAssertEqual([needs.seed, needs.choice, needs.sampler, needs.promptLength], [true, false, false, false])
        XCTAssertEqual(needs.backend, .cpu)
        XCTAssertGreaterThan(needs.work, 0)
        XCTAssertEqual(try decoder.namedTokens(), [3, 7])
        XCTAssertEqual(try TokenDecoder().namedTokens(), [])
        assertThrows(.invalidArgument, try decoder.needs(vocabulary: -1))

        needs = try TokenDecoder(
            .init(chooser: .argmax, presencePenalty: 1, penaltyWindow: -1, penaltiesSkipPrompt: [.presence])
        ).needs(vocabulary: 1000)
        XCTAssertEqual(needs.history, .max)
        XCTAssertEqual([needs.seed, needs.choice, needs.sampler, needs.promptLength], [false, true, false, true])
        XCTAssertTrue(try TokenDecoder(.init(mirostat: .init(version: 2))).needs(vocabulary: 1000).sampler)
    }

    func testBadConfigsAreRefused() {
        assertThrows(.invalidConfig, try TokenDecoder(DecoderConfig(temperature: .nan)))
        assertThrows(.invalidConfig, try TokenDecoder(DecoderConfig(topK: 1, support: [.topK(2)])))
        assertThrows(.invalidConfig, try TokenDecoder(text: ""))
        assertThrows(.invalidConfig, try TokenDecoder(text: "greedy\0 and more"))
    }
}
