import XCTest

@testable import Composimplex

final class LifetimeTests: XCTestCase {
    private let flat = [Float](repeating: 0, count: 10_000)

    func testAHandleIsFreedOnceInDeinit() throws {
        var freed: [OpaquePointer?] = []
        var handle: Handle? = try Handle(
            free: { freed.append($0) },
            make: { out, _ in
                out.pointee = OpaquePointer(bitPattern: 8)
                return 0
            })
        withExtendedLifetime(handle) { XCTAssertEqual(freed, []) }
        handle = nil
        XCTAssertEqual(freed, [OpaquePointer(bitPattern: 8)])
    }

    func testSamplersAndSearchesOutliveTheirDecoder() throws {
        var decoder: TokenDecoder? = try TokenDecoder(preset: .greedy)
        var sampler: SequenceSampler? = try SequenceSampler(decoder: decoder!, seed: 0)
        var search: BeamSearch? = try BeamSearch(width: 1, maxLength: 2, decoder: decoder)
        weak var decoderHandle = decoder?.handle
        weak var samplerHandle = sampler?.handle
        weak var searchHandle = search?.handle

        decoder = nil
        XCTAssertNil(decoderHandle)
        XCTAssertEqual(try sampler?.sample([0, 1] as [Float]), 1)
        XCTAssertEqual(try search?.step([0, 1] as [Float], layout: .init()).map(\.token), [1])
        (sampler, search) = (nil, nil)
        XCTAssertNil(samplerHandle)
        XCTAssertNil(searchHandle)
    }

    func testACopiedSamplerIsIndependent() throws {
        let decoder = try TokenDecoder()
        var original = try SequenceSampler(decoder: decoder, seed: 1)
        try original.accept(5)
        var (advanced, reseeded, rewound) = (original, original, original)
        try advanced.accept(6)
        try reseeded.reseed(2)
        try rewound.reset()
        let expected: [(SequenceSampler, UInt64, UInt64)] = [
            (original, 1, 1), (advanced, 1, 2), (reseeded, 2, 1), (rewound, 1, 0),
        ]
        for (sampler, seed, step) in expected {
            XCTAssertEqual(try sampler.sample(flat), try decoder.sample(flat, seed: seed, step: step))
        }
    }

    func testACopiedSearchIsIndependent() throws {
        let original = try BeamSearch(width: 1, maxLength: 2)
        _ = try original.step([0, 1] as [Float], layout: .init())
        for (token, search) in [try BeamSearch(copying: original), original].enumerated() {
            _ = try search.step([0.5, Float(token)], layout: .init())
            XCTAssertEqual(try search.finished().map(\.tokens), [[1, Int32(token)]])
        }
    }

    func testASamplerWithNoCopyChangesInPlace() throws {
        var sampler = try SequenceSampler(decoder: TokenDecoder(), seed: 1)
        let identity = ObjectIdentifier(sampler.handle)
        try sampler.accept(5)
        XCTAssertEqual(ObjectIdentifier(sampler.handle), identity)
    }

    func testTasksShareADecoderAndASampler() async throws {
        let (decoder, flat) = (try TokenDecoder(), flat)
        let shared = try SequenceSampler(decoder: decoder, seed: 0)
        try await withThrowingTaskGroup(of: Void.self) { tasks in
            for seed in UInt64(0)..<8 {
                tasks.addTask {
                    var own = shared
                    try own.reseed(seed)
                    for step in UInt64(0)..<100 {
                        let token = try own.sample(flat)
                        XCTAssertEqual(token, try decoder.sample(flat, seed: seed, step: step))
                        try own.accept(token)
                    }
                }
            }
            try await tasks.waitForAll()
        }
    }
}
