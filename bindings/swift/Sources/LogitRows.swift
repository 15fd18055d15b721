/// Rows of logits that lie anywhere in memory. Any call that takes logits takes these, and reads each where it lies.
///
/// As a collection it is their entries, end to end. It owns none of them.
public struct LogitRows<Element: Logit>: Collection {
    public typealias Index = FlattenSequence<[UnsafeBufferPointer<Element>]>.Index

    let rows: [UnsafeBufferPointer<Element>]

    /// Each row has the layout's width. A list of candidates may have only the entries that it uses.
    public init(_ rows: [UnsafeBufferPointer<Element>]) { self.rows = rows }

    public var startIndex: Index { rows.joined().startIndex }
    public var endIndex: Index { rows.joined().endIndex }

    public func index(after index: Index) -> Index { rows.joined().index(after: index) }

    public subscript(index: Index) -> Element { rows.joined()[index] }
}
