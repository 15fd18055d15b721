extension DecoderConfig {
    /// Narrows the support. It sees what the rule before it kept, at its own temperature.
    public struct Rule: Hashable, Sendable {
        let json: JSON

        private init(_ fields: JSON.Fields) { json = .object(fields) }

        private init(_ type: String, _ value: any CustomStringConvertible, _ temperature: Double? = nil) {
            self.init(["type": type, "value": value, "temperature": temperature])
        }

        public static func topK(_ count: Int) -> Self { Self("top_k", count) }

        public static func topP(_ mass: Double, temperature: Double = 1) -> Self { Self("top_p", mass, temperature) }

        public static func minP(_ ratio: Double, temperature: Double = 1) -> Self { Self("min_p", ratio, temperature) }

        public static func typical(_ mass: Double, temperature: Double = 1) -> Self {
            Self("typical", mass, temperature)
        }

        public static func epsilon(_ cutoff: Double, temperature: Double = 1) -> Self {
            Self("epsilon", cutoff, temperature)
        }

        public static func eta(_ cutoff: Double, temperature: Double = 1) -> Self { Self("eta", cutoff, temperature) }

        public static func topNSigma(_ deviations: Double) -> Self { Self("top_n_sigma", deviations) }

        public static func topH(_ share: Double, temperature: Double = 1) -> Self { Self("top_h", share, temperature) }

        public static func xtc(probability: Double? = nil, threshold: Double? = nil, temperature: Double = 1) -> Self {
            Self(["type": "xtc", "probability": probability, "threshold": threshold, "temperature": temperature])
        }

        /// Makes the config's penalties act at this place in the list, and not before it.
        public static let penalties = Self(["type": "penalties"])

        /// The same for the config's `dry`.
        public static let dry = Self(["type": "dry"])
    }

    /// One term of the objective. Give every term an `alpha`, summing to 1, or none for equal shares.
    public struct Regularizer: Hashable, Sendable {
        /// How coverage weighs the tokens.
        public enum WeightMode: String, Sendable {
            case reference
            case topM = "topm"
            case topML2 = "topm_l2"
            case topMUniform = "topm_uniform"
        }

        let json: JSON

        private init(_ type: String, _ alpha: Double?, _ own: JSON.Fields = [:]) {
            var fields = own
            fields["type"] = type
            fields["alpha"] = alpha
            json = .object(fields)
        }

        public static func entropy(alpha: Double? = nil) -> Self { Self("entropy", alpha) }

        public static func kl(alpha: Double? = nil) -> Self { Self("kl_to_base", alpha) }

        public static func js(alpha: Double? = nil) -> Self { Self("js_to_base", alpha) }

        public static func quadratic(alpha: Double? = nil) -> Self { Self("quadratic", alpha) }

        public static func coverage(
            alpha: Double? = nil, draws: Int? = nil, topM: Int? = nil, weightMode: WeightMode? = nil
        ) -> Self {
            Self("coverage", alpha, ["K": draws, "top_m": topM, "weight_mode": weightMode?.rawValue])
        }

        public static func diversityGap(
            alpha: Double? = nil, draws: Int? = nil, tau: Double? = nil, normalize: Bool? = nil
        ) -> Self {
            Self("diversity_gap", alpha, ["K": draws, "gap_tau": tau, "normalize": normalize])
        }

        /// The ``CustomRegularizer`` of that name.
        public static func custom(_ name: String = "custom", alpha: Double? = nil) -> Self {
            Self("custom", alpha, ["name": name])
        }
    }
}
