import Composimplex
import XCTest

/// No device runs here, so the tests write the results themselves.
final class GPUPlanTests: XCTestCase {
    private func makePlan(_ config: String, _ options: GPUOptions) throws -> GPUPlan {
        try GPUPlan(decoders: [TokenDecoder(text: config)], options: options)
    }

    private func size(of role: GPUPlan.Buffer.Role, in plan: GPUPlan) throws -> Int {
        try XCTUnwrap(plan.buffers.first { $0.role == role }).size
    }

    private func step(of plan: GPUPlan, _ write: (UnsafeMutableRawBufferPointer) throws -> Int) throws -> [UInt32] {
        var words = [UInt32](repeating: 0, count: try size(of: .parameters, in: plan) / 4)
        let written = try words.withUnsafeMutableBytes(write)
        return Array(words.prefix(written / 4))
    }

    private func result(of plan: GPUPlan, status: Int32 = 0, token: Int32, stamp: UInt32 = 0) throws -> GPUResult {
        let fields = [UInt32(status), UInt32(bitPattern: token), Float(-0.5).bitPattern, Float(-2).bitPattern, 7, 10]
        let words = Array(repeating: 0, count: 8) + fields + [Float(0.5).bitPattern, stamp]
        return try words.withUnsafeBytes { try plan.result(ofRow: 1, in: $0) }
    }

    func testEveryShaderHasThePlansEntryPoints() throws {
        let plan = try makePlan("best_of_k", GPUOptions(rows: 4, vocabulary: 5000))
        XCTAssertEqual([plan.dispatches.count, plan.rows, plan.resultSize], [3, 4, 32])
        XCTAssertEqual(plan.buffers.map(\.binding), Array(0..<8))
        XCTAssertEqual(plan.buffers.filter(\.isReadOnly).map(\.role), [.parameters, .masks])
        XCTAssertEqual(try GPUShader.spirv().first, 0x0723_0203)
        let (wgsl, msl) = (try GPUShader.wgsl(), try GPUShader.msl())
        for dispatch in plan.dispatches {
            XCTAssert(wgsl.contains("fn \(dispatch.entryPoint)(") && msl.contains("void \(dispatch.entryPoint)("))
            XCTAssert(dispatch.groups >= 1 && dispatch.workgroupSize == 128)
        }
    }

    func testTheOptionsReachThePlan() throws {
        let options = GPUOptions(
            rows: 2, vocabulary: 60, format: .bfloat16, width: 64, stride: 100, masks: true, maskStride: 5,
            overwrite: true)
        let plan = try makePlan("greedy", options)
        XCTAssertEqual(try [size(of: .logits, in: plan), size(of: .masks, in: plan)], [2 * 164, 4 * 7])
        XCTAssertEqual(plan.dispatches.count, 4)
        let sizes = try [8, nil].map {
            try size(of: .parameters, in: makePlan("presence_penalty: 1", .init(rows: 1, vocabulary: 60, history: $0)))
        }
        XCTAssertLessThan(sizes[0], sizes[1])
        assertThrows(.invalidConfig, saying: "xtc", try makePlan("xtc: {probability: 0.5}", options))
        assertThrows(.invalidArgument, saying: "rows", try makePlan("greedy", GPUOptions(rows: -1, vocabulary: 9)))
    }

    func testASamplerWritesTheStepOfItsDecoderAndState() throws {
        let decoder = try TokenDecoder(text: "presence_penalty: 1")
        let plan = try GPUPlan(decoders: [decoder], options: GPUOptions(rows: 1, vocabulary: 9, masks: true))
        var sampler = try SequenceSampler(decoder: decoder, seed: 5)
        try sampler.extend([2, 3], as: .prompt)
        let written = try step(of: plan) { try plan.writeStep(for: [sampler], into: $0) }
        let states = [RowState(seed: 5, step: 2, history: [2, 3])]
        XCTAssertEqual(try step(of: plan) { try plan.writeStep(for: [decoder], states: states, into: $0) }, written)
        let moved = try step(of: plan) {
            try plan.writeStep(for: [sampler], into: $0, logitsOffset: 77, maskOffset: 88)
        }
        XCTAssertEqual(zip(moved, written).filter { $0 != $1 }.map(\.0), [77, 88])
        XCTAssertFalse(try step(of: plan) { try plan.writeStep(for: [SequenceSampler](), into: $0) }.isEmpty)
        assertThrows(.invalidArgument, try step(of: plan) { try plan.writeStep(for: [sampler, sampler], into: $0) })
        assertThrows(.invalidArgument, try plan.writeStep(for: [sampler], into: .init(start: nil, count: 0)))
    }

    func testASamplerAcceptsItsOwnStepsResultAndItsCopyStays() throws {
        let decoder = try TokenDecoder(text: "presence_penalty: 1")
        let plan = try GPUPlan(decoders: [decoder], options: .init(rows: 2, vocabulary: 3, rawLogProbability: true))
        var sampler = try SequenceSampler(decoder: decoder, seed: 5)
        try sampler.extend([], as: .prompt)
        let (copy, before) = (sampler, try sampler.saved())

        // The device copies a row's stamp from the parameters, so exactly one of their words is accepted.
        let words = Set(try step(of: plan) { try plan.writeStep(for: [sampler], into: $0) })
        let stamps = words.filter { word in
            var trying = copy
            return (try? trying.accept(result(of: plan, token: 2, stamp: word))) != nil
        }
        XCTAssertEqual(stamps.count, 1)
        let handedBack = try result(of: plan, status: 11, token: -1, stamp: XCTUnwrap(stamps.first))
        XCTAssert(handedBack.failure == .handedBack && handedBack.token == nil)
        assertThrows(.handedBack, try sampler.accept(handedBack))

        let solved = try result(of: plan, token: 2, stamp: XCTUnwrap(stamps.first))
        XCTAssert(solved.failure == nil && solved.supportSize == 7 && solved.iterations == 10)
        XCTAssert(solved.token?.id == 2 && solved.token?.logProbability == -0.5)
        XCTAssertEqual(solved.token?.rawLogProbability, -2)
        try sampler.accept(solved)
        assertDistribution(try sampler.distribution([0, 0, 1]), [Float](repeating: 1.0 / 3, count: 3))
        XCTAssertEqual(try copy.saved(), before)
        assertThrows(.invalidArgument, try sampler.accept(solved))
    }

    func testTheCPUFinishesFromCandidates() throws {
        let config = "{top_k: 2, xtc: {probability: 1, threshold: 0.1}}"
        let plan = try makePlan(config, GPUOptions(rows: 1, vocabulary: 900, candidates: 3))
        XCTAssertEqual(plan.candidateCount, 3)
        let words: [UInt32] = [0, 2] + [5, 4].map { Float($0).bitPattern } + [40, 70, 900]
        try (words + [1, 1.5, 0].map { Float($0).bitPattern }).withUnsafeBytes { results in
            let row = try plan.candidates(ofRow: 0, in: results)
            XCTAssert(row.failure == nil && row.rawLogTotal == 5 && row.logTotal == 4)
            var sampler = try SequenceSampler(decoder: TokenDecoder(text: config), seed: 0)
            XCTAssertEqual(try sampler.next(row.logits, layout: row.layout).token?.id, 40)
            assertThrows(.invalidArgument, saying: "row 1", try plan.candidates(ofRow: 1, in: results))
            assertThrows(.invalidArgument, saying: "row -1", try plan.candidates(ofRow: -1, in: results))
            assertThrows(.invalidArgument, saying: "no token", try plan.result(ofRow: 0, in: results))
            assertThrows(
                .invalidArgument, saying: "no candidates", try GPUPlan.trial().candidates(ofRow: 0, in: results))
        }
    }

    func testADeviceThatDidNothingFailsTheTrial() throws {
        let trial = try GPUPlan.trial()
        let logits = try XCTUnwrap(trial.buffers.first { $0.role == .logits }?.contents)
        XCTAssertEqual(logits.count, try size(of: .logits, in: trial))
        try logits.withUnsafeBytes { logits in
            try [UInt8](repeating: 0, count: size(of: .results, in: trial)).withUnsafeBytes { results in
                _ = assertThrows(.backendUnavailable, try GPUPlan.checkTrial(logits: logits, results: results))
            }
        }
    }
}
