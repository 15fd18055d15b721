internal import Dispatch

/// A value that any thread may change. The standard library's `Mutex` needs iOS 18.
final class Locked<Value: Sendable>: @unchecked Sendable {
    private let queue = DispatchQueue(label: "composimplex")
    private var value: Value

    init(_ value: Value) { self.value = value }

    func use<Output>(_ body: (inout Value) -> Output) -> Output { queue.sync { body(&value) } }
}
