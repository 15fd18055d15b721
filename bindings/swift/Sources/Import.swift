internal import CComposimplex

extension TokenDecoder {
    /// Another tool's way to write settings.
    public struct Dialect: RawRepresentable, Hashable, Sendable {
        public let rawValue: String

        public init(rawValue: String) { self.rawValue = rawValue }

        /// A generation_config.json.
        public static let transformers = Dialect(rawValue: "transformers")
        /// A server request.
        public static let llamaCpp = Dialect(rawValue: "llama.cpp")
        /// An OpenAI-style request, with vLLM's extra fields.
        public static let vllm = Dialect(rawValue: "vllm")
        /// The same as `vllm`.
        public static let openAI = Dialect(rawValue: "openai")
    }

    /// Gives another tool's distribution. A setting that cannot be honoured is refused by name.
    ///
    /// - Parameters:
    ///   - settings: That tool's own JSON.
    ///   - dialect: Which tool it is.
    ///   - overrides: Replaces keys of the translation.
    ///   - vocabulary: Needed for llama.cpp's DRY breakers, which are text.
    public init(
        importing settings: String, from dialect: Dialect, overrides: DecoderConfig? = nil,
        vocabulary: TokenVocabulary? = nil
    ) throws(ComposimplexError) {
        try self.init(importing: settings, from: dialect, overridesText: overrides?.json, vocabulary: vocabulary)
    }

    /// The same, with the overrides as JSON or YAML.
    public init(
        importing settings: String, from dialect: Dialect, overridesText overrides: String?,
        vocabulary: TokenVocabulary? = nil
    ) throws(ComposimplexError) {
        try refuseNUL(in: dialect.rawValue, "the dialect", .invalidArgument)
        try refuseNUL(in: settings, "the text of the settings", .invalidConfig)
        try refuseNUL(in: overrides ?? "", "the text of the overrides", .invalidConfig)
        func make(_ vocabulary: UnsafePointer<csx_vocabulary>?) throws(ComposimplexError) -> Handle {
            try Handle(free: csx_decoder_free) {
                csx_decoder_import_with_vocabulary(dialect.rawValue, settings, overrides, vocabulary, $0, $1)
            }
        }
        handle = if let vocabulary { try vocabulary.use(make) } else { try make(nil) }
    }
}
