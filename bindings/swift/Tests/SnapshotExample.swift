import Composimplex
import XCTest

final class SnapshotExample: XCTestCase {
    func testOurDistributionIsUnchanged() throws {
        var row: [Float] = [2, 1, 0, -1]
        try TokenDecoder(DecoderConfig(temperature: 0.5, topK: 3)).solve(&row)
        let snapshot = try RowSnapshot(logProbabilities: row)  // its render() gives the text
        try snapshot.compare(with: "0: 0.8668\n1: 0.1173\n2: 0.0159\nrest: 0.0000\n")
    }
}
