//! What solving a row gives back.

use crate::options::Backend;

/// The results for one row. An `Option` is `Some` if the [`Request`](crate::Request) asked for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The chosen token.
    pub token: Option<u32>,
    /// The chosen token's log-probability under q.
    pub log_prob: Option<f32>,
    /// The chosen token's log-probability under the raw model.
    pub raw_log_prob: Option<f32>,
    /// How many tokens have a probability above 0, which may be more than the buffer took.
    pub sparse_count: Option<usize>,
    /// How many alternatives were written.
    pub alternative_count: Option<usize>,
    /// The distribution's metrics.
    pub metrics: Option<Metrics>,
    /// A bound on how far the objective at q is below its optimum. It holds for a custom
    /// regulariser if that is convex.
    pub gap: Option<f32>,
    /// The solver that ran.
    pub solver: Solver,
    /// Where it ran: never [`Backend::Auto`].
    pub backend: Backend,
    /// Steps of mirror ascent, or rounds of the exact solver's search, or the gradients that it took of custom
    /// terms; otherwise 0.
    pub iterations: u32,
}

/// How a row was solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Solver {
    /// All mass on the best token.
    Greedy,
    /// A softmax or sparsemax.
    ClosedForm,
    /// The paper's iteration.
    MirrorAscent,
    /// The optimum, by a search.
    Exact,
}

/// Measures of q on its support. They use K = 16, m = 8 and τ = 1 whatever the objective.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metrics {
    /// KL(q‖p), in nats.
    pub kl_q_p: f32,
    /// The Jensen-Shannon divergence of q and p, in nats.
    pub js_q_p: f32,
    /// The entropy of q, in nats.
    pub entropy: f32,
    /// The expected number of distinct tokens in K draws, divided by K.
    pub unique_token_coverage: f32,
    /// The coverage utility with `topm_uniform` weights.
    pub topm_coverage: f32,
    /// The diversity-gap utility with normalised weights.
    pub diversity_gap: f32,
    /// e^entropy.
    pub effective_choices: f32,
    /// How many tokens the support rules kept.
    pub support_size: usize,
}

/// A token and its probability under q.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct TokenProb {
    /// The token.
    pub id: u32,
    /// Its probability.
    pub prob: f32,
}

/// A likely token, under both distributions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Alternative {
    /// The token.
    pub id: u32,
    /// Its log-probability under q: −inf if it has no mass.
    pub log_prob: f32,
    /// Its log-probability under the raw model.
    pub raw_log_prob: f32,
}
