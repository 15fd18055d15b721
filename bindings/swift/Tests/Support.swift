import Composimplex
import XCTest

struct BFloat16: Logit, Equatable {
    static var logitFormat: LogitFormat { .bfloat16 }
    var bits: UInt16
}

@discardableResult
func assertThrows<Value>(
    _ code: ComposimplexError.Code, _ call: @autoclosure () throws -> Value,
    file: StaticString = #filePath, line: UInt = #line
) -> ComposimplexError? {
    var thrown: ComposimplexError?
    XCTAssertThrowsError(try call(), file: file, line: line) { thrown = $0 as? ComposimplexError }
    XCTAssertEqual(thrown?.code, code, file: file, line: line)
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
