import Composimplex
import XCTest

final class BatchTests: XCTestCase {
    func testBadLengthsAreRefusedAndNothingIsWritten() throws {
        let decoder = try TokenDecoder()
        var sampler = try SequenceSampler(decoder: decoder, seed: 1)
        var logits: [Float] = [1, 2, 3, 4, 5, 6]
        let layouts: [BatchLayout] = [
            .init(vocabulary: 4), .init(vocabulary: 0), .init(vocabulary: -3), .init(vocabulary: 3, width: 2),
            .init(width: .max), .init(vocabulary: 3, masks: [7]), .init(masks: [7, 7]), .init(masks: []),
        ]
        for layout in layouts {
            assertThrows(.invalidArgument, try decoder.solve(&logits, layout: layout))
            assertThrows(.invalidArgument, try sampler.run(logits, layout: layout, outputs: .init()))
            assertThrows(.invalidArgument, try BeamSearch(width: 2, maxLength: 2).step(logits, layout: layout))
        }
        let twoRows = BatchLayout(vocabulary: 3)
        assertThrows(.invalidArgument, try decoder.sample([Float](), seed: 0, step: 0))
        assertThrows(.invalidArgument, try decoder.solve(&logits, layout: twoRows, states: [RowState()]))
        assertThrows(.invalidArgument, try decoder.run(logits, outputs: .init(token: true)))
        assertThrows(.invalidArgument, try decoder.run(logits, outputs: .init(sparse: -1)))
        assertThrows(.invalidArgument, try sampler.run(logits, layout: twoRows, outputs: .init()))
        assertThrows(.invalidArgument, try sampler.accept(-1))
        assertThrows(.invalidArgument, try BeamSearch(width: -1, maxLength: 1))
        assertThrows(.invalidArgument, try BeamSearch(width: .max, maxLength: 1))
        XCTAssertEqual(logits, [1, 2, 3, 4, 5, 6])
    }

    func testALogitOfTheWrongSizeIsRefused() {
        struct Narrow: Logit {
            static var logitFormat: LogitFormat { .float32 }
            var bits: UInt8 = 0
        }
        assertThrows(.invalidArgument, try TokenDecoder().sample([Narrow()], seed: 0, step: 0))
    }

    func testBadRowsAreListedAndTheOthersAreSolved() throws {
        let (decoder, layout) = (try TokenDecoder(preset: .greedy), BatchLayout(vocabulary: 2))
        var logits: [Float] = [.nan, 1, 0, 2, -.infinity, -.infinity]
        let rows = try decoder.run(logits, layout: layout, outputs: .init(token: true))
        assertThrows(.invalidLogits, try rows[0].get())
        XCTAssertEqual(try rows[1].get().token?.id, 1)
        XCTAssertEqual(assertThrows(.emptySupport, try rows[2].get())?.failedRows, [2])

        let error = assertThrows(.invalidLogits, try decoder.solve(&logits, layout: layout, form: .probabilities))
        XCTAssertEqual(error?.failedRows, [0, 2])
        XCTAssertEqual(logits[1...], [1, 0, 1, -.infinity, -.infinity])
    }

    func testZeroRowsIsSuccess() throws {
        let rows = try TokenDecoder().run(
            [Float](), layout: .init(vocabulary: 5), outputs: .init(token: true, sparse: 3))
        XCTAssertEqual(rows.count, 0)
    }

    func testEachRowHasItsOwnMaskAndHistory() throws {
        let decoder = try TokenDecoder(DecoderConfig(temperature: 0, presencePenalty: 1))
        let states = [RowState(history: [5, 1]), RowState(), RowState(history: [2])]
        for masks: [UInt32] in [[0b10010, 0b1100, 0b1100], [0b10010, 0, 0b1100, 0, 0b1100, 0]] {
            let rows = try decoder.run(
                [Float](repeating: 0, count: 3 * 64), layout: .init(vocabulary: 30, width: 64, masks: masks),
                states: states, outputs: .init(token: true))
            XCTAssertEqual(try rows.map { try $0.get().token?.id }, [4, 2, 3])
        }
    }

    func testBuffersAndArraysAreOverwrittenWhereTheyLie() throws {
        let decoder = try TokenDecoder()
        let halves = UnsafeMutableBufferPointer<Float16>.allocate(capacity: 4)
        defer { halves.deallocate() }
        halves.initialize(repeating: 3)
        try decoder.solve(halves, layout: .init(vocabulary: 2), form: .probabilities)
        XCTAssertEqual(Array(halves), [0.5, 0.5, 0.5, 0.5])

        var brains = [BFloat16](repeating: BFloat16(bits: 0), count: 2)
        let address = brains.withUnsafeBytes { UInt(bitPattern: $0.baseAddress) }
        try decoder.solve(&brains, form: .probabilities)
        XCTAssertEqual(brains.map(\.bits), [0x3f00, 0x3f00])
        XCTAssertEqual(brains.withUnsafeBytes { UInt(bitPattern: $0.baseAddress) }, address)
    }

    func testOnlyACollectionWithoutStorageIsCopied() throws {
        struct Uncopied: RandomAccessCollection {
            let values: [Float] = [0, 2, 1]
            var startIndex: Int { 0 }
            var endIndex: Int { values.count }
            subscript(index: Int) -> Float { .nan }
            func withContiguousStorageIfAvailable<R>(_ body: (UnsafeBufferPointer<Float>) throws -> R) rethrows -> R? {
                try values.withUnsafeBufferPointer(body)
            }
        }
        let decoder = try TokenDecoder(preset: .greedy)
        XCTAssertEqual(try decoder.sample(Uncopied(), seed: 0, step: 0), 1)
        XCTAssertEqual(try decoder.sample((0..<5).lazy.map { Float($0) }, seed: 0, step: 0), 4)
    }

    func testShortListsAndTheReport() throws {
        let decoder = try TokenDecoder(DecoderConfig(preset: .bestOfK, backend: .cpu))
        let row = try decoder.run([0, 1, -Float.infinity], outputs: .init(sparse: 1, alternatives: .max, gap: true))[0]
            .get()
        XCTAssertEqual([row.sparse.count, row.sparseCount, row.alternatives.count, row.iterations], [1, 2, 2, 10])
        XCTAssertEqual(row.backend, .cpu)
        XCTAssertGreaterThan(try XCTUnwrap(row.gap), 0)
        XCTAssertNil(row.token)
        XCTAssertNil(row.metrics)
    }

    func testTheLibraryDescribesItself() {
        XCTAssertEqual(ComposimplexLibrary.version.split(separator: ".").count, 3)
        XCTAssertTrue(["avx512", "avx2", "neon", "baseline"].contains(ComposimplexLibrary.simdLevel))
        do {
            let name = try ComposimplexLibrary.gpuAdapter()
            XCTAssertFalse(name.isEmpty)
        } catch {
            XCTAssertEqual(error.code, .backendUnavailable)
        }
    }
}
