//! What a regulariser has to provide. Each implements [`TermType`], and the trait of its shape:
//! [`Logarithmic`], [`Curve`] or [`Utility`]. Solvers know terms by those alone, and no item has a
//! default, so a term that leaves something out does not compile.

use super::logits::{Reference, Support};
use crate::limits::MAX_SAMPLES;
use crate::row::List;
use crate::scratch::{Arena, Footprint};
use crate::select::TOP_K_FOOTPRINT;
use crate::simd::*;
use crate::text::{self, Entries, Section};

/// The default of the config's `K`.
pub(crate) const DEFAULT_DRAWS: u32 = 16;

/// The `K` of the config or of one term.
pub(crate) fn read_draws(section: &Section, default: u32) -> text::Result<u32> {
    section.read_or("K", default, |field| field.count_up_to(MAX_SAMPLES as u32))
}

pub(super) trait TermType: Sized {
    /// Its `type`. The first is the one that we write.
    const NAMES: &'static [&'static str];
    /// Its keys besides `type` and `alpha`.
    const KEYS: &'static [&'static str];
    /// The optimum when it is the only term, if there is a formula for that.
    const CLOSED_FORM: Option<ClosedForm>;

    /// Takes the term's mapping and the config's `K`.
    fn read(section: &Section, draws: u32) -> text::Result<Self>;

    /// The values of `KEYS`.
    fn write(&self) -> Entries;
}

#[derive(Clone, Copy)]
pub(crate) enum ClosedForm {
    /// softmax(s/λ).
    Softmax,
    /// q ∝ p·exp(s/λ).
    TiltedReference,
    /// sparsemax(s/λ).
    Sparsemax,
}

/// Ω = Σ q·ln(q/r). All such terms add up to one, whose gradient is linear in ln q.
pub(super) trait Logarithmic {
    /// Whether r is the reference p, and not uniform.
    const FROM_REFERENCE: bool;
}

/// Any other convex sum over tokens of one function of q and p. Its twin for the GPU is
/// `shaders/curves/NAME.wgsl`, with the first of its names.
pub(super) trait Curve {
    const FACTS: CurveFacts;

    /// Adds `gain`·f, where f = −∂Ω/∂q / `scale` but for a constant.
    fn add_gradient<S: Simd, V: Real<S>>(
        simd: S,
        gain: V,
        at: &Point<V>,
        sum: &mut TermGradient<V>,
    );
}

/// What solvers rely on, about a curve's f.
#[derive(Clone, Copy)]
pub(crate) struct CurveFacts {
    /// A factor that is cheaper to put in the gain than to apply to each token.
    pub scale: f64,
    /// Whether f approaches ln(p/q) from above as q falls to 0, and is never steeper in ln q. Such a
    /// *barrier* leaves every token some mass. Otherwise f is 0 at q = 0.
    pub is_barrier: bool,
    /// How far below 0 f can go.
    pub deepest_drop: f64,
    /// Whether f depends on p.
    pub reads_reference: bool,
}

/// Where a gradient is taken, for a vector of tokens.
pub(super) struct Point<V> {
    pub ln_p: V,
    pub ln_q: V,
    pub q: V,
}

/// The regularisers' part of the gradient, which is the part that depends on q, and how fast it falls
/// as q grows. Its derivative by ln q is −(`fall_by_ln_q` + q·`fall_by_q`).
pub(crate) struct TermGradient<V> {
    pub value: V,
    pub fall_by_ln_q: V,
    pub fall_by_q: V,
}

/// The scratch that [`Utility::add_weights`] may take.
pub(crate) const WEIGHTS_FOOTPRINT: Footprint = List::FOOTPRINT.then(TOP_K_FOOTPRINT).scoped();

/// Ω = −Σ w·(1 − (1 − q)^K): the weight of the tokens that K draws are expected to reach.
pub(crate) trait Utility {
    /// K, the number of draws.
    fn draws(&self) -> u32;

    /// Whether w depends on p.
    fn reads_reference(&self) -> bool;

    /// No token's weight is above this.
    fn weight_bound(&self) -> f64;

    /// How many of the best tokens have a weight, if only they do. Otherwise w is a smooth function of
    /// the logit.
    fn singles_out(&self) -> Option<usize>;

    /// The weight of each singled-out token, when there are `m`. `None` if it singles out none.
    fn weight_of_best(&self, m: usize) -> Option<f64>;

    /// Adds `factor`·w to `sums`, for each of the entries.
    fn add_weights<S: Simd, V: Real<S>>(
        &self,
        simd: S,
        support: Support<'_, '_>,
        reference: &Reference<'_, V>,
        factor: f64,
        sums: &mut [V::Array],
        arena: Arena<'_>,
    );
}
