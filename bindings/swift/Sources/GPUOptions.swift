internal import CComposimplex

/// The batches that a ``GPUPlan`` is for, and what it leaves on the device.
public struct GPUOptions: Hashable, Sendable {
    /// The most rows in a step.
    public var rows: Int
    /// The number of tokens in a row.
    public var vocabulary: Int
    public var format: LogitFormat
    /// The number of entries in a row; those past the vocabulary are padding. The default is `vocabulary`.
    public var width: Int?
    /// The number of entries from the start of one row to the start of the next. The default is `width`.
    public var stride: Int?
    /// Every row has a grammar mask on the device.
    public var masks: Bool
    /// The words from one row's mask to the next, if they lie further apart than the vocabulary needs.
    public var maskStride: Int?
    /// The most tokens in a row's history. It only makes the parameters' buffer smaller.
    public var history: Int?
    /// Gives each token's log-probability under the raw model too.
    public var rawLogProbability: Bool
    /// Overwrites each row that is solved with its log-probabilities.
    public var overwrite: Bool
    /// Stops at each row's best tokens, for the CPU to finish: at least this many, and as many as the
    /// decoders need.
    public var candidates: Int?

    public init(
        rows: Int, vocabulary: Int, format: LogitFormat = .float32, width: Int? = nil, stride: Int? = nil,
        masks: Bool = false, maskStride: Int? = nil, history: Int? = nil, rawLogProbability: Bool = false,
        overwrite: Bool = false, candidates: Int? = nil
    ) {
        self.rows = rows
        self.vocabulary = vocabulary
        self.format = format
        self.width = width
        self.stride = stride
        self.masks = masks
        self.maskStride = maskStride
        self.history = history
        self.rawLogProbability = rawLogProbability
        self.overwrite = overwrite
        self.candidates = candidates
    }

    var plain: csx_gpu_options {
        var options = csx_gpu_options()
        options.struct_size = MemoryLayout<csx_gpu_options>.size
        (options.rows, options.vocab, options.dtype) = (rows, vocabulary, format.dtype)
        (options.width, options.stride, options.mask_stride) = (width ?? 0, stride ?? 0, maskStride ?? 0)
        (options.history, options.candidates) = (history ?? 0, candidates ?? 0)
        if masks { options.flags |= UInt32(CSX_GPU_MASKS) }
        if rawLogProbability { options.flags |= UInt32(CSX_GPU_RAW_LOG_PROB) }
        if overwrite { options.flags |= UInt32(CSX_GPU_OVERWRITE) }
        if candidates != nil { options.flags |= UInt32(CSX_GPU_CANDIDATES) }
        return options
    }
}
