/// Describes a decoder. What is left nil keeps the preset's value or the default.
///
/// docs/config.md gives each setting's meaning and range. They are checked when the decoder is made.
public struct DecoderConfig: Hashable, Sendable {
    public enum Preset: String, Sendable {
        case bestOfK = "best_of_k"
        case bestOfKDiversity = "best_of_k_diversity"
        case greedy
    }

    public enum Solver: String, Sendable {
        case auto, exact, softmax
        case closedForm = "closed_form"
        case mirrorAscent = "mirror_ascent"
    }

    public enum Chooser: String, Sendable {
        case multinomial, argmax
        /// Draws as `multinomial` does, but a small change in the logits seldom changes the token.
        case gumbel
    }

    public enum Backend: String, Sendable {
        case auto, cpu, gpu
    }

    /// The settings of mirror ascent.
    public struct Optimizer: Hashable, Sendable {
        public var steps: Int?
        public var learningRate: Double?
        /// 0 runs every step.
        public var tolerance: Double?

        public init(steps: Int? = nil, learningRate: Double? = nil, tolerance: Double? = nil) {
            self.steps = steps
            self.learningRate = learningRate
            self.tolerance = tolerance
        }
    }

    public var preset: Preset?
    /// 0 is greedy.
    public var temperature: Double?
    /// `topK`, `topP` and `minP` cut in that order after the temperature, as in Transformers and vLLM.
    public var topK: Int?
    public var topP: Double?
    public var minP: Double?
    /// The general form of `topK`, `topP` and `minP`, and an error beside them.
    public var support: [Rule]?
    /// The temperature of the reference distribution.
    public var baseTemperature: Double?
    public var lambda: Double?
    public var regularizers: [Regularizer]?
    /// K: how many samples you will draw.
    public var draws: Int?
    public var solver: Solver?
    public var optimizer: Optimizer?
    public var chooser: Chooser?
    public var backend: Backend?
    /// At most this many; 0 is all cores, and 1 starts none.
    public var threads: Int?
    /// Added to each token's logit; -infinity bans the token.
    public var logitBias: [Int32: Float]?
    public var repetitionPenalty: Float?
    public var frequencyPenalty: Float?
    public var presencePenalty: Float?
    /// How many of the latest tokens the penalties count; -1 is all.
    public var penaltyWindow: Int?
    /// These five cut as `topK` does: `topNSigma` and `topH` before it, and the others after `minP`.
    public var topNSigma: Double?
    public var topH: Double?
    public var typicalP: Double?
    public var epsilonCutoff: Double?
    public var etaCutoff: Double?
    /// The fewest tokens that the rules by probability keep.
    public var minKeep: Int?
    public var xtc: XTC?
    public var dry: DRY?
    public var dynamicTemperature: DynamicTemperature?
    public var mirostat: Mirostat?
    public var adaptiveP: AdaptiveP?
    public var noRepeatNGram: NoRepeatNGram?
    public var sequenceBias: [SequenceBias]?
    /// The last token of each is banned when the history ends in the others.
    public var bannedSequences: [[Int32]]?
    public var penaltiesSkipPrompt: [Penalty]?
    /// Whether a bias or ban on a token outside the vocabulary is skipped, where it would fail the row.
    public var skipUnknownTokens: Bool?

    public init(
        preset: Preset? = nil, temperature: Double? = nil, topK: Int? = nil, topP: Double? = nil,
        minP: Double? = nil, support: [Rule]? = nil, baseTemperature: Double? = nil, lambda: Double? = nil,
        regularizers: [Regularizer]? = nil, draws: Int? = nil, solver: Solver? = nil,
        optimizer: Optimizer? = nil, chooser: Chooser? = nil, backend: Backend? = nil, threads: Int? = nil,
        logitBias: [Int32: Float]? = nil, repetitionPenalty: Float? = nil, frequencyPenalty: Float? = nil,
        presencePenalty: Float? = nil, penaltyWindow: Int? = nil, topNSigma: Double? = nil, topH: Double? = nil,
        typicalP: Double? = nil, epsilonCutoff: Double? = nil, etaCutoff: Double? = nil, minKeep: Int? = nil,
        xtc: XTC? = nil, dry: DRY? = nil, dynamicTemperature: DynamicTemperature? = nil, mirostat: Mirostat? = nil,
        adaptiveP: AdaptiveP? = nil, noRepeatNGram: NoRepeatNGram? = nil, sequenceBias: [SequenceBias]? = nil,
        bannedSequences: [[Int32]]? = nil, penaltiesSkipPrompt: [Penalty]? = nil, skipUnknownTokens: Bool? = nil
    ) {
        self.preset = preset
        self.temperature = temperature
        self.topK = topK
        self.topP = topP
        self.minP = minP
        self.support = support
        self.baseTemperature = baseTemperature
        self.lambda = lambda
        self.regularizers = regularizers
        self.draws = draws
        self.solver = solver
        self.optimizer = optimizer
        self.chooser = chooser
        self.backend = backend
        self.threads = threads
        self.logitBias = logitBias
        self.repetitionPenalty = repetitionPenalty
        self.frequencyPenalty = frequencyPenalty
        self.presencePenalty = presencePenalty
        self.penaltyWindow = penaltyWindow
        self.topNSigma = topNSigma
        self.topH = topH
        self.typicalP = typicalP
        self.epsilonCutoff = epsilonCutoff
        self.etaCutoff = etaCutoff
        self.minKeep = minKeep
        self.xtc = xtc
        self.dry = dry
        self.dynamicTemperature = dynamicTemperature
        self.mirostat = mirostat
        self.adaptiveP = adaptiveP
        self.noRepeatNGram = noRepeatNGram
        self.sequenceBias = sequenceBias
        self.bannedSequences = bannedSequences
        self.penaltiesSkipPrompt = penaltiesSkipPrompt
        self.skipUnknownTokens = skipUnknownTokens
    }

    var json: String {
        JSON.object([
            "preset": preset?.rawValue,
            "temperature": temperature,
            "top_k": topK,
            "top_p": topP,
            "min_p": minP,
            "support": support.map { JSON.list($0.map(\.json)) },
            "base_distribution": baseTemperature.map { JSON.object(["temperature": $0]) },
            "lambda": lambda,
            "regularizers": regularizers.map { JSON.list($0.map(\.json)) },
            "K": draws,
            "solver": solver?.rawValue,
            "optimizer": optimizer.map {
                JSON.object(["steps": $0.steps, "lr": $0.learningRate, "tol": $0.tolerance])
            },
            "chooser": chooser?.rawValue,
            "backend": backend?.rawValue,
            "threads": threads,
            "logit_bias": logitBias.map { biases in
                JSON.object(Dictionary(uniqueKeysWithValues: biases.map { ("\($0.key)", Double($0.value)) }))
            },
            "repetition_penalty": repetitionPenalty,
            "frequency_penalty": frequencyPenalty,
            "presence_penalty": presencePenalty,
            "penalty_window": penaltyWindow,
            "top_n_sigma": topNSigma,
            "top_h": topH,
            "typical_p": typicalP,
            "epsilon_cutoff": epsilonCutoff,
            "eta_cutoff": etaCutoff,
            "min_keep": minKeep,
            "xtc": xtc?.json,
            "dry": dry?.json,
            "dynamic_temperature": dynamicTemperature?.json,
            "mirostat": mirostat?.json,
            "adaptive_p": adaptiveP?.json,
            "no_repeat_ngram": noRepeatNGram?.json,
            "sequence_bias": sequenceBias.map { JSON.list($0.map(\.json)) },
            "banned_sequences": bannedSequences.map(JSON.sequences),
            "penalties_skip_prompt": penaltiesSkipPrompt.map { JSON.list($0.map(\.rawValue)) },
            "skip_unknown_tokens": skipUnknownTokens,
        ]).description
    }
}
