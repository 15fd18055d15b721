import Composimplex
import XCTest

func repositoryFile(_ path: String) throws -> String {
    let folder = URL(fileURLWithPath: #filePath).deletingLastPathComponent()
    return try String(contentsOfFile: "\(folder.path)/../../../\(path)", encoding: .utf8)
}

func logits(of probabilities: Float...) -> [Float] { probabilities.map { log($0) } }

extension TokenDecoder {
    func distribution(_ logits: [Float], _ state: RowState = RowState()) throws -> [Float] {
        var q = logits
        try solve(logits, into: &q, states: [state], form: .probabilities)
        return q
    }
}

extension SequenceSampler {
    func distribution(_ logits: [Float]) throws -> [Float] {
        var q = logits
        try q.withUnsafeMutableBufferPointer {
            _ = try run($0, outputs: .init(), options: .init(destination: .init($0, form: .probabilities)))
        }
        return q
    }

    mutating func draws(_ logits: [Float], _ count: Int) throws -> [Int32] {
        try (0..<count).map { _ in try next(logits) }
    }
}

extension [Result<RowResult, ComposimplexError>] {
    func tokens() throws -> [Int32] { try map { try XCTUnwrap($0.get().tokenID) } }
}

@discardableResult
func assertThrows<Value>(
    _ code: ComposimplexError.Code, saying words: String? = nil, _ call: @autoclosure () throws -> Value,
    file: StaticString = #filePath, line: UInt = #line
) -> ComposimplexError? {
    var thrown: ComposimplexError?
    XCTAssertThrowsError(try call(), file: file, line: line) { thrown = $0 as? ComposimplexError }
    XCTAssertEqual(thrown?.code, code, file: file, line: line)
    if let words, let thrown { XCTAssertTrue(thrown.description.contains(words), "\(thrown)", file: file, line: line) }
    return thrown
}

func assertNear(
    _ found: [some BinaryFloatingPoint], _ expected: [Double], file: StaticString = #filePath, line: UInt = #line
) {
    XCTAssertEqual(found.count, expected.count, file: file, line: line)
    for (found, expected) in zip(found, expected) {
        XCTAssertEqual(Double(found), expected, accuracy: 1e-4 * max(1, abs(expected)), file: file, line: line)
    }
}

func assertDistribution(_ found: [Float], _ expected: [Float], file: StaticString = #filePath, line: UInt = #line) {
    XCTAssertEqual(found.count, expected.count, file: file, line: line)
    XCTAssertLessThanOrEqual(zip(found, expected).map { abs($0 - $1) }.reduce(0, +), 1e-4, file: file, line: line)
}
