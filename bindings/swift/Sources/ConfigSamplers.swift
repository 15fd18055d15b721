extension DecoderConfig {
    /// Removes, with some probability, all but the least likely of the tokens above a threshold.
    public struct XTC: Hashable, Sendable {
        public var probability: Double?
        public var threshold: Double?
        /// Its own, as a rule's.
        public var temperature: Double?

        public init(probability: Double? = nil, threshold: Double? = nil, temperature: Double? = nil) {
            self.probability = probability
            self.threshold = threshold
            self.temperature = temperature
        }

        var json: JSON { .object(["probability": probability, "threshold": threshold, "temperature": temperature]) }
    }

    /// Penalises a token that would make a repeated run longer.
    public struct DRY: Hashable, Sendable {
        public var multiplier: Double?
        public var base: Double?
        public var allowedLength: Int?
        /// -1 is the whole history.
        public var window: Int?
        /// ``TokenVocabulary/dryBreakers(for:)`` makes them from text.
        public var breakers: [[Int32]]?

        public init(
            multiplier: Double? = nil, base: Double? = nil, allowedLength: Int? = nil, window: Int? = nil,
            breakers: [[Int32]]? = nil
        ) {
            self.multiplier = multiplier
            self.base = base
            self.allowedLength = allowedLength
            self.window = window
            self.breakers = breakers
        }

        var json: JSON {
            .object([
                "multiplier": multiplier, "base": base, "allowed_length": allowedLength, "window": window,
                "breakers": breakers.map(JSON.sequences),
            ])
        }
    }

    /// Moves the temperature within `range` of the config's, by the support's entropy.
    public struct DynamicTemperature: Hashable, Sendable {
        public var range: Double?
        public var exponent: Double?

        public init(range: Double? = nil, exponent: Double? = nil) {
            self.range = range
            self.exponent = exponent
        }

        var json: JSON { .object(["range": range, "exponent": exponent]) }
    }

    /// Steers the surprise of the drawn tokens towards `tau` bits. It needs a ``SequenceSampler``.
    public struct Mirostat: Hashable, Sendable {
        public var version: Int?
        public var tau: Double?
        public var eta: Double?

        public init(version: Int? = nil, tau: Double? = nil, eta: Double? = nil) {
            self.version = version
            self.tau = tau
            self.eta = eta
        }

        var json: JSON { .object(["version": version, "tau": tau, "eta": eta]) }
    }

    /// Favours tokens whose probability is near `target`. It needs a ``SequenceSampler``.
    public struct AdaptiveP: Hashable, Sendable {
        public var target: Double?
        public var decay: Double?

        public init(target: Double? = nil, decay: Double? = nil) {
            self.target = target
            self.decay = decay
        }

        var json: JSON { .object(["target": target, "decay": decay]) }
    }

    /// Bans a token that would repeat a run of `size` tokens.
    public struct NoRepeatNGram: Hashable, Sendable {
        public var size: Int?
        /// -1 is the whole history.
        public var window: Int?

        public init(size: Int? = nil, window: Int? = nil) {
            self.size = size
            self.window = window
        }

        var json: JSON { .object(["size": size, "window": window]) }
    }

    /// Added to the logit of the last of its tokens, when the history ends in the others. -infinity bans it.
    public struct SequenceBias: Hashable, Sendable {
        public var tokens: [Int32]
        public var bias: Float

        public init(tokens: [Int32], bias: Float) {
            self.tokens = tokens
            self.bias = bias
        }

        var json: JSON { .object(["tokens": JSON.list(tokens), "bias": Double(bias)]) }
    }

    public enum Penalty: String, Sendable {
        case repetition, presence, frequency
    }
}
