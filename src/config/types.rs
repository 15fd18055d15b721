//! A config after parsing: every default filled in and every value in range.

/// Everything that decides a decoder's behaviour.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Config {
    pub temperature: f64,
    /// Applied in order. Empty keeps every unmasked token.
    pub support: Vec<Rule>,
    pub base_temperature: f64,
    pub lambda: f64,
    /// Only terms with a positive weight, each kind (or custom name) at most once.
    pub terms: Vec<Term>,
    pub method: Method,
    pub chooser: Chooser,
    pub backend: Backend,
    /// At most this many threads; 0 is all cores.
    pub threads: usize,
    /// By ascending token id. Negative infinity bans the token.
    pub logit_bias: Vec<(u32, f32)>,
    pub penalties: Penalties,
}

/// One support rule. Each `temperature` is the rule's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    /// `k` is at least 1: a rule that keeps everything is left out.
    TopK {
        k: usize,
    },
    TopP {
        mass: f64,
        temperature: f64,
    },
    MinP {
        ratio: f64,
        temperature: f64,
    },
    Eta {
        cutoff: f64,
        temperature: f64,
    },
    Epsilon {
        cutoff: f64,
        temperature: f64,
    },
    Typical {
        mass: f64,
        temperature: f64,
    },
    /// `n` is above 0.
    TopNSigma {
        n: f64,
    },
}

/// A regulariser and its share of the mix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub alpha: f64,
    pub kind: TermKind,
}

/// `draws` is the config's `K`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TermKind {
    Entropy,
    Kl,
    Js,
    Quadratic,
    Coverage {
        draws: u32,
        top_m: usize,
        weights: CoverageWeights,
    },
    DiversityGap {
        draws: u32,
        tau: f64,
        normalize: bool,
    },
    /// The user's own, bound by name when the decoder is made.
    Custom {
        name: String,
    },
}

/// The config's `weight_mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CoverageWeights {
    Reference,
    TopM,
    TopML2,
    TopMUniform,
}

/// What runs, once `solver`, the temperature and the terms have been weighed together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Greedy,
    /// `solver: softmax`: softmax of the score, whatever lambda.
    ScoreSoftmax,
    /// The only term is entropy, KL or quadratic.
    ClosedForm,
    MirrorAscent(Optimizer),
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Optimizer {
    pub steps: u32,
    pub lr: f64,
    pub tol: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chooser {
    Multinomial,
    Argmax,
}

/// Where rows are solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The library chooses.
    Auto,
    /// Vector kernels on the CPU.
    Cpu,
    /// Compute shaders.
    Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Penalties {
    pub repetition: f32,
    pub frequency: f32,
    pub presence: f32,
    /// How many of the latest tokens count; `usize::MAX` is the whole history.
    pub window: usize,
}
