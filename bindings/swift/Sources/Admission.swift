internal import CComposimplex

/// A server's terms for its clients' requests.
///
/// Admitting a request never starts a device or reads a file. It throws `invalidConfig`, with a description for the
/// client, if the request is invalid or too long, sets the backend or the threads, asks for too much work, names a
/// token outside the vocabulary, or leaves no first token. Any other failure is the server's.
public struct Admission: Sendable {
    /// What a `maxWork` of nil stands for.
    public static let defaultMaxWork = UInt64(CSX_DEFAULT_MAX_WORK)

    /// The number of tokens in the rows that the decoder will get. The default is that of a ``TokenVocabulary``.
    public var vocabulary: Int?
    /// The regularisers that a request may name.
    public var custom: [CustomRegularizer]
    /// The model's, for a `min_tokens` that comes without any.
    public var endTokens: [Int32]
    /// Top-level keys that you honour yourself, such as "response_format". They are neither applied nor refused,
    /// and ``TokenDecoder/hostSettings()`` gives their values.
    public var hostKeys: [String]
    /// For one row, in the units of ``DecoderNeeds/work``.
    public var maxWork: UInt64?
    /// Of a config, and of the settings that shape the distribution. The default is 64 KiB.
    public var maxTextBytes: Int?
    /// The longest history that you will give, which is what a window of -1 counts as. The default is 262,144.
    public var maxHistory: Int?
    /// The text is the operator's own. It may then set the backend and the threads, its work and length have no
    /// default limits, and `vocabulary` may be left out.
    public var isTrusted: Bool

    public init(
        vocabulary: Int? = nil, custom: [CustomRegularizer] = [], endTokens: [Int32] = [], hostKeys: [String] = [],
        maxWork: UInt64? = nil, maxTextBytes: Int? = nil, maxHistory: Int? = nil, isTrusted: Bool = false
    ) {
        self.vocabulary = vocabulary
        self.custom = custom
        self.endTokens = endTokens
        self.hostKeys = hostKeys
        self.maxWork = maxWork
        self.maxTextBytes = maxTextBytes
        self.maxHistory = maxHistory
        self.isTrusted = isTrusted
    }

    /// Reads JSON, YAML or the name of a preset, on these terms.
    public func decoder(text: String) throws(ComposimplexError) -> TokenDecoder {
        try admit(config: text, dialect: nil, settings: nil, pieces: nil)
    }

    /// Imports another tool's settings on these terms, as ``TokenDecoder`` does without any.
    public func decoder(
        importing settings: String, from dialect: TokenDecoder.Dialect, overridesText overrides: String? = nil,
        vocabulary: TokenVocabulary? = nil
    ) throws(ComposimplexError) -> TokenDecoder {
        try refuseNUL(in: dialect.rawValue, "the dialect", .invalidArgument)
        try refuseNUL(in: settings, "the text of the settings", .invalidConfig)
        guard let vocabulary else {
            return try admit(config: overrides, dialect: dialect.rawValue, settings: settings, pieces: nil)
        }
        return try vocabulary.use { pieces throws(ComposimplexError) in
            try admit(config: overrides, dialect: dialect.rawValue, settings: settings, pieces: pieces)
        }
    }

    private func admit(
        config: String?, dialect: String?, settings: String?, pieces: UnsafePointer<csx_vocabulary>?
    ) throws(ComposimplexError) -> TokenDecoder {
        try refuseNUL(in: config ?? "", "the config", .invalidConfig)
        let copies = CCopies()
        defer { withExtendedLifetime(copies) {} }
        var request = try terms(in: copies)
        (request.config, request.dialect) = (copies.text(config), copies.text(dialect))
        (request.settings, request.vocabulary) = (copies.text(settings), pieces)
        return try TokenDecoder(custom: custom) { regularizers, out, error in
            (request.regularizers, request.regularizer_count) = (copies.start(of: regularizers), regularizers.count)
            return csx_decoder_admit(&request, out, error)
        }
    }

    private func terms(in copies: CCopies) throws(ComposimplexError) -> csx_admission {
        // C would read a limit of 0 as the default.
        guard maxWork != 0, [vocabulary, maxTextBytes, maxHistory].allSatisfy({ $0 ?? 1 > 0 }) else {
            throw .invalidArgument("the vocabulary and each limit must be nil, or at least 1")
        }
        for key in hostKeys { try refuseNUL(in: key, "a host key", .invalidArgument) }
        var terms = csx_admission()
        terms.struct_size = MemoryLayout<csx_admission>.size
        (terms.end_tokens, terms.end_token_count) = (copies.start(of: endTokens), endTokens.count)
        (terms.host_keys, terms.host_key_count) = (copies.start(of: hostKeys.map(copies.text)), hostKeys.count)
        (terms.vocab, terms.max_work) = (vocabulary ?? 0, maxWork ?? 0)
        (terms.max_text_bytes, terms.max_history) = (maxTextBytes ?? 0, maxHistory ?? 0)
        terms.flags = isTrusted ? UInt32(CSX_ADMIT_TRUSTED) : 0
        return terms
    }
}

extension TokenDecoder {
    /// The request's values for the `hostKeys` of its ``Admission``, as one JSON object. A key that it left out or
    /// set to null is not there, and a decoder that was not admitted gives `{}`.
    public func hostSettings() throws(ComposimplexError) -> String {
        try textOutput { buffer, capacity, size, error in
            handle.use { csx_decoder_host_settings($0, buffer, capacity, size, error) }
        }
    }
}
