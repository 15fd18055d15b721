internal import CComposimplex

/// The text of a model's tokens.
public struct TokenVocabulary {
    /// Takes UTF-8, which may start in the middle of a character, and adds no special tokens.
    public typealias Tokenize = ([UInt8]) throws -> [Int32]

    private let joinedPieces: [CChar]
    private let lengths: [Int]
    private let tokenize: Tokenize?

    /// - Parameters:
    ///   - pieces: Each token's bytes, by id.
    ///   - tokenize: The model's tokenizer, for the rest of a breaker that a token starts, and for a bias on
    ///     text. Without it, a breaker takes the longest pieces, and a biased text must be one piece.
    public init(pieces: some Collection<some Collection<UInt8>>, tokenize: Tokenize? = nil) {
        joinedPieces = pieces.joined().map(CChar.init(truncatingIfNeeded:))
        lengths = pieces.map { $0.count }
        self.tokenize = tokenize
    }

    /// Turns texts, such as a newline, into the token sequences for ``DecoderConfig/DRY``.
    public func dryBreakers(for texts: [String]) throws(ComposimplexError) -> [[Int32]] {
        for text in texts { try refuseNUL(in: text, "a breaker", .invalidArgument) }
        let copies = CCopies()
        defer { withExtendedLifetime(copies) {} }
        let starts = texts.map(copies.text)
        let json = try use { vocabulary throws(ComposimplexError) in
            try textOutput { csx_dry_breakers(starts, starts.count, vocabulary, $0, $1, $2, $3) }
        }
        // A list of lists of ids.
        return json.split(separator: "]").map { $0.split { !$0.isNumber }.map { Int32($0)! } }.filter { !$0.isEmpty }
    }

    /// Describes the vocabulary to C for the duration of `body`.
    func use<Value>(
        _ body: (UnsafePointer<csx_vocabulary>) throws(ComposimplexError) -> Value
    ) throws(ComposimplexError) -> Value {
        // The extra byte gives even empty pieces an address.
        let (bytes, sizes) = (CArray(joinedPieces + [0]), CArray(lengths))
        var next = bytes.start
        let starts = CArray(
            lengths.map { length in
                defer { next = next?.advanced(by: length) }
                return next
            })
        let callback = tokenize.map(TokenizeCallback.init)
        defer { withExtendedLifetime((bytes, sizes, starts, callback)) {} }

        var vocabulary = csx_vocabulary()
        vocabulary.struct_size = MemoryLayout<csx_vocabulary>.size
        (vocabulary.pieces, vocabulary.piece_lengths, vocabulary.count) = (starts.start, sizes.start, lengths.count)
        callback?.install(in: &vocabulary)
        do {
            return try body(&vocabulary)
        } catch {
            throw error.quoting(callback?.thrown)
        }
    }
}

/// The user data of a vocabulary's `tokenize`.
private final class TokenizeCallback {
    private let tokenize: TokenVocabulary.Tokenize
    private(set) var thrown: (any Error)?

    init(_ tokenize: @escaping TokenVocabulary.Tokenize) { self.tokenize = tokenize }

    /// The caller keeps this object alive.
    func install(in vocabulary: inout csx_vocabulary) {
        vocabulary.user_data = Unmanaged.passUnretained(self).toOpaque()
        vocabulary.tokenize = { userData, text, length, tokens, capacity in
            Unmanaged<TokenizeCallback>.fromOpaque(userData!).takeUnretainedValue()
                .call(.init(start: text, count: length), .init(start: tokens, count: capacity))
        }
    }

    private func call(_ text: UnsafeRawBufferPointer, _ tokens: UnsafeMutableBufferPointer<Int32>) -> Int32 {
        do {
            return Int32(tokens.update(fromContentsOf: try tokenize(Array(text)).prefix(tokens.count)))
        } catch {
            thrown = error
            return -1
        }
    }
}
