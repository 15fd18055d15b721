internal import CComposimplex

/// A copy whose address holds for as long as the object lives. An array lends its own only in a closure.
final class CArray<Element> {
    private let buffer: UnsafeMutableBufferPointer<Element>

    init(_ elements: some Collection<Element>) {
        buffer = .allocate(capacity: elements.count)
        _ = buffer.initialize(fromContentsOf: elements)
    }

    init(repeating element: Element, count: Int) {
        buffer = .allocate(capacity: count)
        buffer.initialize(repeating: element)
    }

    deinit { buffer.deinitialize().deallocate() }

    var start: UnsafePointer<Element>? { UnsafePointer(buffer.start) }
    var writableStart: UnsafeMutablePointer<Element>? { buffer.start }
}

/// Any number of such arrays, for a C struct with more pointers than closures could lend. Each call gives nil for
/// nothing, and otherwise an address that holds for as long as the object lives.
final class CCopies {
    private var arrays: [AnyObject] = []

    func start<Element>(of elements: [Element]?) -> UnsafePointer<Element>? {
        guard let elements, !elements.isEmpty else { return nil }
        return kept(CArray(elements)).start
    }

    func text(_ text: String?) -> UnsafePointer<CChar>? { text.flatMap { kept(CArray($0.utf8CString)).start } }

    func room<Element>(repeating element: Element, count: Int) -> UnsafeMutablePointer<Element>? {
        count == 0 ? nil : kept(CArray(repeating: element, count: count)).writableStart
    }

    private func kept<Element>(_ array: CArray<Element>) -> CArray<Element> {
        arrays.append(array)
        return array
    }
}

// C reads a pointer that is not NULL as a buffer that was given, and an empty array has one.
extension UnsafeBufferPointer {
    var start: UnsafePointer<Element>? { isEmpty ? nil : baseAddress }
}

extension UnsafeMutableBufferPointer {
    var start: UnsafeMutablePointer<Element>? { isEmpty ? nil : baseAddress }
}

/// Lends the address of an array, or nil for none or an empty one.
func withStart<Element, Value>(of array: [Element]?, _ body: (UnsafePointer<Element>?) -> Value) -> Value {
    guard let array else { return body(nil) }
    return array.withUnsafeBufferPointer { body($0.start) }
}

/// C would cut such a text short.
func refuseNUL(in text: String, _ what: String, _ code: ComposimplexError.Code) throws(ComposimplexError) {
    if text.utf8.contains(0) { throw ComposimplexError(code: code, description: "\(what) holds a NUL character") }
}

/// A C function that takes a buffer, its capacity, and where to put the size that it needs.
typealias SizedCall<Element> = (
    UnsafeMutablePointer<Element>?, Int, UnsafeMutablePointer<Int>, UnsafeMutablePointer<csx_error>
) -> csx_status

/// Asks for the size of the output, and then for the output.
func sizedOutput<Element: Numeric>(of call: SizedCall<Element>) throws(ComposimplexError) -> [Element] {
    var size = 0
    try check { call(nil, 0, &size, $0) }
    var output = [Element](repeating: 0, count: size)
    try check { error in output.withUnsafeMutableBufferPointer { call($0.start, $0.count, &size, error) } }
    return Array(output.prefix(size))
}

func textOutput(of call: SizedCall<CChar>) throws(ComposimplexError) -> String {
    try sizedOutput(of: call).dropLast().withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
}
