internal import CComposimplex

/// What holds for one call, beside its rows and the outputs that they all want.
public struct BatchOptions {
    /// Where each row's distribution is written, in the logits' own type and width.
    public struct Destination {
        /// Nil for the logits' own rows, which then start at `rowStarts`.
        fileprivate let bytes: UnsafeMutableRawBufferPointer?
        fileprivate var rowStarts: [UnsafeRawPointer?] = []
        fileprivate let element: any Logit.Type
        fileprivate let form: TokenDecoder.Form
        fileprivate let stride: Int?

        /// - Parameters:
        ///   - buffer: The logits' own, to overwrite them, or one that does not overlap them.
        ///   - form: What to write.
        ///   - stride: The entries from one row of another buffer to the next. The default is the width.
        public init<Element: Logit>(
            _ buffer: UnsafeMutableBufferPointer<Element>, form: TokenDecoder.Form = .logProbabilities,
            stride: Int? = nil
        ) {
            bytes = UnsafeMutableRawBufferPointer(buffer)
            element = Element.self
            self.form = form
            self.stride = stride
        }

        /// Overwrites ``LogitRows`` where they lie. Give the same rows again, none of which may overlap another.
        public init<Element: Logit>(
            rows: [UnsafeMutableBufferPointer<Element>], form: TokenDecoder.Form = .logProbabilities
        ) {
            (bytes, stride) = (nil, nil)
            rowStarts = rows.map { UnsafeRawPointer($0.baseAddress) }
            element = Element.self
            self.form = form
        }
    }

    /// A row that fails is not written.
    public var destination: Destination?
    /// For each row, a token to take in place of a draw, or nil to draw. Its log-probability is reported, and
    /// Mirostat and adaptive-p move as if it had been drawn. Needs `RowOutputs.token`.
    public var givenTokens: [Int32?]?
    /// In place of the decoders' own.
    public var backend: DecoderConfig.Backend?
    /// At most this many, in place of the decoders' own; 0 is all cores.
    public var threads: Int?
    /// What each row wants on top of the call's outputs. A row pays only for its own.
    public var extraOutputs: [RowOutputs]?
    /// For each row, what a ``CustomRegularizer`` gets in place of its index. It is for a host that sends only some of
    /// its rows.
    public var labels: [Int]?

    public init(
        destination: Destination? = nil, givenTokens: [Int32?]? = nil, backend: DecoderConfig.Backend? = nil,
        threads: Int? = nil, extraOutputs: [RowOutputs]? = nil, labels: [Int]? = nil
    ) {
        self.destination = destination
        self.givenTokens = givenTokens
        self.backend = backend
        self.threads = threads
        self.extraOutputs = extraOutputs
        self.labels = labels
    }
}

extension BatchOptions {
    func settings() throws(ComposimplexError) -> csx_settings {
        var settings = csx_settings()
        settings.struct_size = MemoryLayout<csx_settings>.size
        settings.backend = backend?.constant ?? 0
        if let threads {
            guard threads >= 0 else { throw .invalidArgument("threads must be at least 0") }
            settings.threads = threads == 0 ? CSX_THREADS_ALL : Int32(clamping: threads)
        }
        return settings
    }
}

extension BatchOptions.Destination {
    func set(in output: inout csx_output, for input: csx_input) throws(ComposimplexError) {
        output.overwrite_with = form == .probabilities ? CSX_FORM_PROB : CSX_FORM_LOG_PROB
        guard try element.dtype() == input.dtype else {
            throw .invalidArgument("the destination must have the logits' type")
        }
        guard let bytes else {
            guard rowStarts == (0..<input.rows).map({ input.logit_rows?[$0] }), input.logits == nil else {
                throw .invalidArgument("a destination's rows must be those of the LogitRows")
            }
            output.overwrite = UnsafeMutableRawPointer(mutating: input.logit_rows)
            return
        }
        let isInPlace = UnsafeRawPointer(bytes.baseAddress) == input.logits
        let stride = stride ?? (isInPlace ? input.stride : input.width)
        guard wholeRows(in: bytes.count / input.entrySize, width: input.width, stride: stride) == input.rows else {
            throw .invalidArgument("the destination must hold \(input.rows) rows of \(input.width), \(stride) apart")
        }
        guard input.rows > 0 else { return }
        if isInPlace, stride == input.stride {
            output.overwrite = bytes.baseAddress
        } else {
            (output.destination, output.destination_stride) = (bytes.baseAddress, stride)
        }
    }
}

extension DecoderConfig.Backend {
    var constant: Int32 {
        switch self {
        case .auto: CSX_BACKEND_AUTO
        case .cpu: CSX_BACKEND_CPU
        case .gpu: CSX_BACKEND_GPU
        }
    }

    init(constant: Int32) { self = constant == CSX_BACKEND_GPU ? .gpu : constant == CSX_BACKEND_CPU ? .cpu : .auto }
}
