internal import CComposimplex

/// A C function for one row of floats: it takes them, their number, a mask, and where to put the token.
typealias DirectDraw = (
    UnsafePointer<Float>, Int, UnsafePointer<UInt32>?, UnsafeMutablePointer<Int32>, UnsafeMutablePointer<csx_error>
) -> csx_status

/// Draws without the general call's arrays. It gives nil for a row of another type or with a wrong length,
/// which the general call then takes or refuses.
func drawDirectly<Logits: Collection>(
    _ logits: Logits, mask: [UInt32]?, with draw: DirectDraw
) throws(ComposimplexError) -> Int32? {
    var token: Int32?
    var error: ComposimplexError?
    _ = logits.withContiguousStorageIfAvailable { buffer in
        guard Logits.Element.self == Float.self, (1...maxVocabulary).contains(buffer.count),
            mask == nil || mask?.count == maskWords(for: buffer.count)
        else { return }
        let row = UnsafeRawPointer(buffer.baseAddress!).assumingMemoryBound(to: Float.self)
        var drawn: Int32 = -1
        error = withStart(of: mask) { mask in failure { draw(row, buffer.count, mask, &drawn, $0) } }
        token = drawn
    }
    error?.failedRows = [0]
    if let error { throw error }
    return token
}
