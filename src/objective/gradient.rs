//! The objective's gradient on one support, in f32 or f64.
//!
//! A constant added to every token's gradient changes no solver's answer, so constants are left
//! out. With x = z − max z, what remains is `tilt`·x + [`Pull::value`].

use super::{MAX_UTILITIES, Objective};
use crate::config::Optimizer;
use crate::row::LOWEST_LOGIT;
use crate::scratch::Arena;
use crate::simd::*;
use crate::support::Compact;

/// Settings may be any finite number. Capping their products keeps every sum finite in f64, and
/// changes nothing else: at this size, a token that is behind at all has no mass.
const LARGEST_GAIN: f64 = 1e100;

/// The factors on the two halves of the gradient: on z, and on −Σ α·∂Ω.
#[derive(Clone, Copy)]
pub(crate) struct Gains {
    pub score: f64,
    pub terms: f64,
}

impl Gains {
    pub fn new(score: f64, terms: f64) -> Self {
        Self { score: score.min(LARGEST_GAIN), terms: terms.min(LARGEST_GAIN) }
    }

    /// Gives a step of mirror ascent: the gradient times the step size.
    pub fn ascent(objective: &Objective, optimizer: Optimizer) -> Self {
        Self::new(optimizer.lr / objective.temperature, optimizer.lr * objective.lambda)
    }

    /// Gives the gradient divided by λ, which has the same optimum.
    pub fn exact(objective: &Objective) -> Self {
        Self::new((objective.temperature * objective.lambda).recip(), 1.0)
    }

    /// The share of ln q that a step of mirror ascent keeps. It is negative if the step overshoots.
    pub fn kept(self, objective: &Objective) -> f64 {
        1.0 - self.terms * objective.log_weight()
    }

    /// The whole factor on z: KL adds to the score's, through ln p.
    pub fn tilt(self, objective: &Objective) -> f64 {
        self.score
            + self.terms * objective.kl * objective.base_temperature.recip().min(LARGEST_GAIN)
    }
}

/// A support's logits as vectors of x = z − max z.
#[derive(Clone, Copy)]
pub(crate) struct Gaps<'a, V> {
    logits: &'a [f32],
    max: V,
    /// How many vectors hold the support.
    pub vectors: usize,
}

impl<'a, V> Gaps<'a, V> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, support: &Compact<'a>) -> Self
    where
        V: Real<S>,
    {
        let max = V::of(simd, support.scanned.max.into());
        Self { logits: support.logits, max, vectors: support.ids.len().div_ceil(V::LEN) }
    }

    /// Vector `index`, and which of its lanes are tokens. The others hold 0.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, index: usize) -> (V, V::Mask)
    where
        V: Real<S>,
    {
        let logits = V::load_f32(simd, self.logits, index);
        let is_token = logits.simd_ge(V::of(simd, LOWEST_LOGIT.into()));
        (is_token.select(logits - self.max, V::of(simd, 0.0)), is_token)
    }
}

/// The reference distribution p on a support.
#[derive(Clone, Copy)]
pub(crate) struct Reference<V> {
    pub gain: V,
    ln_total: V,
}

impl<V> Reference<V> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, gaps: &Gaps<'_, V>, temperature: f64) -> Self
    where
        V: Real<S>,
    {
        let (zero, gain) = (V::of(simd, 0.0), Self::unnormalised(simd, temperature).gain);
        let mut total = f64x8::splat(simd, 0.0);
        for index in 0..gaps.vectors {
            let (x, is_token) = gaps.at(simd, index);
            total = is_token.select((x * gain).exp(), zero).add_to(total);
        }
        Self { gain, ln_total: V::of(simd, total.reduce_sum().ln()) }
    }

    /// Gives ln p but for a constant, and costs no pass over the support.
    #[inline(always)]
    fn unnormalised<S: Simd>(simd: S, temperature: f64) -> Self
    where
        V: Real<S>,
    {
        Self {
            gain: V::of(simd, temperature.recip().min(LARGEST_GAIN)),
            ln_total: V::of(simd, 0.0),
        }
    }

    #[inline(always)]
    pub fn ln_p<S: Simd>(&self, x: V) -> V
    where
        V: Real<S>,
    {
        x.mul_sub(self.gain, self.ln_total)
    }
}

/// The part of the gradient that depends on q, and how fast it falls as q grows. Its derivative
/// by ln q is −(`fall_by_ln_q` + q·`fall_by_q`).
pub(crate) struct Pull<V> {
    pub value: V,
    pub fall_by_ln_q: V,
    pub fall_by_q: V,
}

/// One utility's gradient at q = 0, for each token.
pub(crate) struct Heights<'a, A> {
    pub draws: u32,
    pub heights: &'a [A],
}

pub(crate) struct Gradient<'a, S: Simd, V: Real<S>> {
    pub gaps: Gaps<'a, V>,
    pub reference: Reference<V>,
    pub tilt: V,
    /// The factors on −ln q, on ln(1 + p/q) and on −q, if they are not 0.
    pub log: Option<V>,
    pub js: Option<V>,
    pub quadratic: Option<V>,
    /// Utilities with the same K share one entry.
    pub utilities: [Option<Heights<'a, V::Array>>; MAX_UTILITIES],
}

impl<'a, S: Simd, V: Real<S>> Gradient<'a, S, V> {
    #[simd]
    pub fn new(
        simd: S,
        objective: &Objective,
        gains: Gains,
        support: &Compact<'a>,
        arena: &mut Arena<'a>,
    ) -> Self {
        let gaps = Gaps::new(simd, support);
        let reference: Reference<V> = if objective.reads_reference() {
            Reference::new(simd, &gaps, objective.base_temperature)
        } else {
            Reference::unnormalised(simd, objective.base_temperature)
        };
        let mut utilities = [const { None }; MAX_UTILITIES];
        let same_draws = objective.utilities.chunk_by(|a, b| a.draws == b.draws);
        for (slot, group) in utilities.iter_mut().zip(same_draws) {
            let heights = arena.take(gaps.vectors);
            bytemuck::fill_zeroes(heights);
            for utility in group {
                let factor = gains.terms * utility.alpha * f64::from(utility.draws);
                utility.add_weights(simd, support, &reference, factor, heights, arena.scope());
            }
            *slot = Some(Heights { draws: group[0].draws, heights });
        }
        Self {
            gaps,
            reference,
            tilt: V::of(simd, gains.tilt(objective)),
            log: factor(simd, gains.terms * objective.log_weight()),
            js: factor(simd, gains.terms * objective.js / 2.0),
            quadratic: factor(simd, gains.terms * objective.quadratic),
            utilities,
        }
    }

    /// The utilities' whole pull on the tokens of vector `index`, at q = 0.
    #[inline(always)]
    pub fn height(&self, simd: S, index: usize) -> V {
        let mut height = V::of(simd, 0.0);
        for utility in self.utilities.iter().flatten() {
            height += V::load_array_ref(simd, &utility.heights[index]);
        }
        height
    }

    /// The pull on the tokens of vector `index`. `ln_q` is read only by the logarithmic terms.
    #[inline(always)]
    pub fn pull(&self, simd: S, index: usize, x: V, ln_q: V, q: V) -> Pull<V> {
        let (zero, one) = (V::of(simd, 0.0), V::of(simd, 1.0));
        let mut pull = Pull { value: zero, fall_by_ln_q: zero, fall_by_q: zero };
        if let Some(log) = self.log {
            pull.value = -log * ln_q;
            pull.fall_by_ln_q = log;
        }
        if let Some(js) = self.js {
            // ln(1 + e^t) = max(t, 0) + ln(1 + e^−|t|), which cannot overflow.
            let t = self.reference.ln_p(x) - ln_q;
            let small = (-t.abs()).exp();
            pull.value = js.mul_add(t.max(zero) + small.ln_1p(), pull.value);
            pull.fall_by_ln_q += js * t.simd_ge(zero).select(one, small) / (one + small);
        }
        if let Some(quadratic) = self.quadratic {
            pull.value -= quadratic * q;
            pull.fall_by_q = quadratic;
        }
        let miss = (one - q).max(zero);
        for utility in &self.utilities {
            let Some(Heights { draws, heights }) = *utility else {
                continue;
            };
            let height = V::load_array_ref(simd, &heights[index]);
            if draws == 1 {
                pull.value += height;
            } else {
                let partial = height * miss.powi(draws - 2);
                pull.value = partial.mul_add(miss, pull.value);
                pull.fall_by_q = partial.mul_add(V::of(simd, (draws - 1).into()), pull.fall_by_q);
            }
        }
        pull
    }
}

#[inline(always)]
fn factor<S: Simd, V: Real<S>>(simd: S, value: f64) -> Option<V> {
    if value > 0.0 { Some(V::of(simd, value)) } else { None }
}
