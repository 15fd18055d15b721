import Composimplex
import XCTest

final class FindMaskTests: XCTestCase {
    private let flat: [Float] = [0, 0, 0]

    func testFewTestsGiveTheDistributionOfTheFullMask() throws {
        let row = (0..<6400).map { -Float($0 * 37 % 6400) / 20 }
        for config in ["best_of_k", "min_p: 0.05"] {
            let decoder = try TokenDecoder(text: config)
            var tested = 0
            let mask = try SequenceSampler(decoder: decoder, seed: 0).findMask(row) { tokens in
                tested += tokens.count
                return tokens.map { $0 % 2 == 1 }
            }
            XCTAssertLessThan(tested, row.count / 4)
            var (found, full) = (row, row)
            try decoder.solve(&found, layout: .init(masks: mask), form: .probabilities)
            try decoder.solve(&full, layout: .init(masks: mask.map { _ in 0xaaaa_aaaa }), form: .probabilities)
            assertDistribution(found, full)
        }
    }

    func testPaddingAndAKnownMaskAreNotTested() throws {
        let row = Array(repeating: BFloat16(0), count: 70)
        let layout = BatchLayout(vocabulary: 40, width: 70, masks: [0xc000_0000, 0xffff])
        let sampler = try SequenceSampler(decoder: TokenDecoder(), seed: 0)
        XCTAssertEqual(try sampler.findMask(row, layout: layout) { $0.map { _ in true } }, [0xc000_0000, 0xff])
    }

    func testTheTestsOwnErrorReachesTheCaller() throws {
        struct BadGrammar: Error {}
        let sampler = try SequenceSampler(decoder: TokenDecoder(), seed: 0)
        XCTAssertThrowsError(try sampler.findMask(flat) { _ in throw BadGrammar() }) { XCTAssert($0 is BadGrammar) }
        assertThrows(.invalidArgument, saying: "1 answers for 3", try sampler.findMask(flat) { _ in [true] })
        assertThrows(.emptySupport, try sampler.findMask(flat) { $0.map { _ in false } })
    }
}
