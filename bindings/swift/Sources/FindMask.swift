internal import CComposimplex

extension SequenceSampler {
    /// Makes a mask for one dense row by testing its best tokens first, and as few as it can.
    ///
    /// The mask holds only allowed tokens, and gives this sampler, at this step, the distribution that a full mask
    /// would.
    ///
    /// - Parameters:
    ///   - logits: One row.
    ///   - layout: Its vocabulary, if it is padded. Tokens outside its mask are not tested.
    ///   - test: Says, for each of these tokens, whether it may come next.
    /// - Throws: What `test` threw, or a ``ComposimplexError``.
    public func findMask(
        _ logits: some Collection<some Logit>, layout: BatchLayout = BatchLayout(),
        test: (_ tokens: [Int32]) throws -> [Bool]
    ) throws -> [UInt32] {
        try withoutActuallyEscaping(test) { test in
            let callback = TestCallback { try test($1) }
            do throws(ComposimplexError) {
                return try layout.withInput(of: logits) { row throws(ComposimplexError) in try findMask(row, callback) }
            } catch {
                throw callback.thrown ?? error
            }
        }
    }

    private func findMask(_ row: csx_input, _ callback: TestCallback) throws(ComposimplexError) -> [UInt32] {
        var row = row
        // The library refuses a larger vocabulary before it writes.
        var mask = [UInt32](repeating: 0, count: maskWords(for: min(row.vocab, maxVocabulary)))
        defer { withExtendedLifetime(callback) {} }
        try handle.call { sampler, error in
            csx_sampler_find_mask(
                sampler, &row, { TestCallback.call($0, row: 0, $1, $2, $3) },
                Unmanaged.passUnretained(callback).toOpaque(), &mask, error)
        }
        return mask
    }
}

/// The user data of a token test.
final class TestCallback {
    private let test: SequenceSampler.Draft.Test
    private(set) var thrown: (any Error)?

    init(_ test: @escaping SequenceSampler.Draft.Test) { self.test = test }

    static func call(
        _ userData: UnsafeMutableRawPointer?, row: Int, _ tokens: UnsafePointer<Int32>?, _ count: Int,
        _ allowed: UnsafeMutablePointer<UInt8>?
    ) -> Int32 {
        let callback = Unmanaged<TestCallback>.fromOpaque(userData!).takeUnretainedValue()
        do {
            let flags = try callback.test(row, Array(UnsafeBufferPointer(start: tokens, count: count)))
            guard flags.count == count else {
                throw ComposimplexError.invalidArgument("the test gave \(flags.count) answers for \(count) tokens")
            }
            for (index, flag) in flags.enumerated() where flag { allowed?[index] = 1 }
            return 0
        } catch {
            callback.thrown = error
            return -1
        }
    }
}
