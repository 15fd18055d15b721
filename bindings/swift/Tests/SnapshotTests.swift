import Composimplex
import XCTest

final class SnapshotTests: XCTestCase {
    func testTheManualShowsTheExample() throws {
        let example = try repositoryFile("bindings/swift/Tests/SnapshotExample.swift")
        XCTAssertTrue(try repositoryFile("docs/snapshots.md").contains(example))
    }

    func testASnapshotIsRenderedAndCompared() throws {
        var row: [Float] = [2, 1, 0]
        assertThrows(.invalidLogits, try RowSnapshot(logProbabilities: row).render())
        try TokenDecoder().solve(&row)
        let dense = try RowSnapshot(logProbabilities: row)
        XCTAssertEqual(try dense.render(maxTokens: 2), "0: 0.6652\n1: 0.2447\nrest: 0.0900\n")
        let listed = try RowSnapshot(logProbabilities: row, candidates: [9, 4, 7])
        XCTAssertEqual(try listed.render(digits: 2), "9: 0.67\n4: 0.24\n7: 0.09\nrest: 0.00\n")
        try listed.compare(with: listed.render())

        let far = "0: 0.6552\n1: 0.2547\nrest: 0.0900\n"
        assertThrows(.snapshotDiffers, saying: "0.6552", try dense.compare(with: far))
        try dense.compare(with: far, tolerance: 0.02)
        assertThrows(.invalidArgument, try dense.compare(with: "what?"))
        assertThrows(.invalidArgument, try dense.render(maxTokens: -1))
        assertThrows(.invalidArgument, try RowSnapshot(logProbabilities: row, candidates: [1]))
    }
}
