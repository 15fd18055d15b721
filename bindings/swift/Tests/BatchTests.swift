import Composimplex
import XCTest

final class BatchTests: XCTestCase {
    func testBadLengthsAreRefusedAndNothingIsWritten() throws {
        let decoder = try TokenDecoder()
        var sampler = try SequenceSampler(decoder: decoder, seed: 1)
        var logits: [Float] = [1, 2, 3, 4, 5, 6]
        let ids: [Int32] = [0, 1, 2, 3, 4, 5]
        let layouts: [BatchLayout] = [
            .init(vocabulary: 4), .init(vocabulary: 0), .init(vocabulary: -3), .init(vocabulary: 3, width: 2),
            .init(width: .max), .init(vocabulary: 3, masks: [7]), .init(masks: [7, 7]), .init(masks: []),
            .init(vocabulary: 3, stride: 2), .init(vocabulary: 3, stride: 0), .init(vocabulary: 3, stride: 4),
            .init(vocabulary: 3, masks: [7, 0], maskStride: 2), .init(vocabulary: 9, candidates: [1]),
            .init(candidates: ids), .init(vocabulary: .max, masks: [7], candidates: ids), .init(candidateCounts: [1]),
            .init(vocabulary: 9, width: 3, candidates: ids, candidateCounts: [1]),
            .init(vocabulary: 9, candidates: ids, candidateCounts: [-1]),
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
        assertThrows(.invalidArgument, try [decoder].run(logits, layout: twoRows, outputs: .init()))
        assertThrows(.invalidArgument, try decoder.run(logits, outputs: .init(), options: .init(threads: -1)))
        assertThrows(.invalidArgument, try sampler.next(logits, layout: .init(), options: .init(givenTokens: [0, 1])))
        assertThrows(.invalidArgument, try sampler.sample(logits, mask: []))
        assertThrows(.invalidArgument, try sampler.next(logits, mask: [7, 7]))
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

    func testADecoderThatReadsTheHistoryNeedsOne() throws {
        let decoder = try TokenDecoder(DecoderConfig(presencePenalty: 1))
        var row: [Float] = [0, 0]
        XCTAssertThrowsError(try decoder.sample(row, mask: [3], seed: 0, step: 0))
        XCTAssertThrowsError(try decoder.solve(&row, states: [RowState()]))
        try decoder.solve(&row, states: [RowState(history: [])], form: .probabilities)
        assertDistribution(row, [0.5, 0.5])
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

    func testRowsAndMasksMayLieApart() throws {
        var logits: [Float] = [0, 0, 7, 0, 0]
        let layout = BatchLayout(vocabulary: 2, masks: [0b01, 0, 0b10], stride: 3, maskStride: 2)
        try TokenDecoder().solve(&logits, layout: layout, form: .probabilities)
        XCTAssertEqual(logits, [1, 0, 7, 0, 1])
    }

    func testCandidateListsHaveTheirOwnLengths() throws {
        let layout = BatchLayout(vocabulary: 6, width: 3, candidates: [3, 1, .max, 5, 0, 4], candidateCounts: [3, 2])
        let rows = try TokenDecoder().run([1, 1, 5, 2, 2, .nan] as [Float], layout: layout, outputs: .init(sparse: 5))
        XCTAssertEqual(try rows.map { try $0.get().sparse.map(\.id) }, [[1, 3], [0, 5]])
    }

    func testEachRowHasItsOwnDecoder() throws {
        let texts = ["greedy", "{}", "best_of_k", "regularizers: [kl, coverage]"]
        let rows = try texts.map { try TokenDecoder(text: $0) }.run(
            [Float](repeating: 1, count: 12), layout: .init(vocabulary: 3), outputs: .init(),
            options: .init(threads: 0)
        ).map { try $0.get() }
        XCTAssertEqual(rows.map(\.solver), [.greedy, .closedForm, .mirrorAscent, .exact])
    }

    func testACallOverridesTheBackend() throws {
        let decoder = try TokenDecoder(DecoderConfig(preset: .bestOfK, backend: .cpu))
        func backend() throws -> DecoderConfig.Backend {
            try decoder.run([0, 1] as [Float], outputs: .init(), options: .init(backend: .gpu))[0].get().backend
        }
        if (try? ComposimplexLibrary.gpuAdapter()) == nil {
            assertThrows(.backendUnavailable, try backend())
        } else {
            XCTAssertEqual(try backend(), .gpu)
        }
    }

    func testADestinationGetsTheGoodRows() throws {
        let (decoder, layout) = (try TokenDecoder(), BatchLayout(vocabulary: 2))
        var q: [Float] = [7, 7, 7, 7]
        assertThrows(
            .invalidLogits, try decoder.solve([.nan, 0, 1, 1], into: &q, layout: layout, form: .probabilities))
        XCTAssertEqual(q, [7, 7, 0.5, 0.5])
        assertThrows(.invalidArgument, try decoder.solve([1, 1], into: &q))

        var memory: [Float] = [1, 1, 2, 2, 7, 7, 7, 7, 7]
        try memory.withUnsafeMutableBufferPointer { memory in
            func solve(to destination: BatchOptions.Destination) throws {
                _ = try decoder.run(
                    memory[..<4], layout: layout, outputs: .init(), options: .init(destination: destination))
            }
            assertThrows(.invalidArgument, saying: "overlaps", try solve(to: .init(.init(rebasing: memory[3..<7]))))
            assertThrows(
                .invalidArgument, saying: "overlaps", try solve(to: .init(.init(rebasing: memory[..<5]), stride: 3)))
            var halves = [Float16](repeating: 0, count: 8)
            assertThrows(
                .invalidArgument, saying: "type", try halves.withUnsafeMutableBufferPointer { try solve(to: .init($0)) }
            )
            try solve(to: .init(.init(rebasing: memory[4...]), form: .probabilities, stride: 3))
        }
        XCTAssertEqual(memory, [1, 1, 2, 2, 0.5, 0.5, 7, 0.5, 0.5])
    }

    func testBFloat16RoundsToTheNearest() {
        let floats = [0x3f80_8000, 0x3f81_8000, 0x3f80_8001, 0x7f7f_ffff, 0xff80_0000].map(Float.init(bitPattern:))
        XCTAssertEqual(floats.map { BFloat16($0).bitPattern }, [0x3f80, 0x3f82, 0x3f81, 0x7f80, 0xff80])
        XCTAssertTrue(Float(BFloat16(Float(bitPattern: .max))).isNaN)
    }

    func testMaskedTokensNeverReachABeam() throws {
        let forced = try BeamSearch(width: 3, maxLength: 2).step(
            [.infinity, 1, 2] as [Float], layout: .init(masks: [0b110]))
        XCTAssertEqual(forced.map(\.token), [2, 1])
        let lowest = try BeamSearch(width: 3, maxLength: 2).step([-65504, 1, 2] as [Float16], layout: .init())
        XCTAssertEqual(lowest.map(\.token), [2, 1])
    }

    func testBuffersAndArraysAreOverwrittenWhereTheyLie() throws {
        let decoder = try TokenDecoder()
        let halves = UnsafeMutableBufferPointer<Float16>.allocate(capacity: 4)
        defer { halves.deallocate() }
        halves.initialize(repeating: 3)
        try decoder.solve(halves, layout: .init(vocabulary: 2), form: .probabilities)
        XCTAssertEqual(Array(halves), [0.5, 0.5, 0.5, 0.5])

        var brains = [BFloat16](repeating: BFloat16(0), count: 2)
        let address = brains.withUnsafeBytes { UInt(bitPattern: $0.baseAddress) }
        try decoder.solve(&brains, form: .probabilities)
        XCTAssertEqual(brains.map(Float.init), [0.5, 0.5])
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
