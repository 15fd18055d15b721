internal import CComposimplex

/// Owns a C object, and frees it in `deinit`.
///
/// Sharing one is sound because its holders change the object only while they alone hold it.
final class Handle: @unchecked Sendable {
    private let pointer: OpaquePointer
    private let free: (OpaquePointer?) -> Void

    init(
        free: @escaping (OpaquePointer?) -> Void,
        make: (UnsafeMutablePointer<OpaquePointer?>, UnsafeMutablePointer<csx_error>) -> csx_status
    ) throws(ComposimplexError) {
        var made: OpaquePointer?
        try check { make(&made, $0) }
        self.pointer = made!
        self.free = free
    }

    deinit { free(pointer) }

    /// Keeps the object alive while `body` uses its pointer.
    func use<Value>(_ body: (OpaquePointer) -> Value) -> Value {
        withExtendedLifetime(self) { body(pointer) }
    }

    /// Lends an array of their pointers, or nil for none.
    static func use<Value>(_ handles: [Handle], _ body: (UnsafePointer<OpaquePointer?>?) -> Value) -> Value {
        withExtendedLifetime(handles) {
            // One sampler is the usual case, and needs no array.
            if handles.count == 1 { return withUnsafePointer(to: Optional(handles[0].pointer)) { body($0) } }
            return withStart(of: handles.map { Optional($0.pointer) }, body)
        }
    }

    /// Makes a C call on the object, and throws its failure.
    func call(
        _ body: (OpaquePointer, UnsafeMutablePointer<csx_error>) -> csx_status
    ) throws(ComposimplexError) {
        try check { error in use { body($0, error) } }
    }
}
