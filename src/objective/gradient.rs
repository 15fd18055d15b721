//! The objective's gradient on one support, in f32 or f64.
//!
//! A constant added to every token's gradient changes no solver's answer, so constants are left
//! out. With x = z − max z, what remains is [`Gradient::linear`], which is a multiple of x and does not depend
//! on q, plus [`TermGradient::value`]. A *gain* is all the constant factors on one part of the gradient,
//! multiplied together.

use super::logits::{LARGEST_GAIN, Reference, Shifted, Support};
use super::mix::Objective;
use super::second_row::BaseRow;
use super::term::{DEFAULT_DRAWS, Point, TermGradient, Utility, WEIGHTS_FOOTPRINT};
use super::terms::{CURVES, UtilityKind, add_curves};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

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

    /// The gains that give a step of mirror ascent: the gradient times the step size.
    pub fn ascent(objective: &Objective, step_size: f64) -> Self {
        Self::new(step_size / objective.temperature, step_size * objective.lambda)
    }

    /// The gains that give the gradient divided by λ, which has the same optimum.
    pub fn exact(objective: &Objective) -> Self {
        Self::new((objective.temperature * objective.lambda).recip(), 1.0)
    }

    /// The share of ln q that a step of mirror ascent keeps. It is negative if the step overshoots.
    pub fn kept(self, objective: &Objective) -> f64 {
        1.0 - self.on_ln_q(objective)
    }

    /// The whole factor on z.
    pub fn on_logits(self, objective: &Objective) -> f64 {
        self.on_rows(objective)[0]
    }

    /// The whole factors on z and on the second row. A term that is measured from p adds to the score's,
    /// through ln p.
    pub fn on_rows(self, objective: &Objective) -> [f64; 2] {
        let guidance = objective.guidance.0;
        let (own, second) = (self.score * (1.0 + guidance), -self.score * guidance);
        let through_p = self.terms
            * objective.mix.from_reference
            * objective.base_temperature.recip().min(LARGEST_GAIN);
        match objective.base_row {
            BaseRow::Own => [own + through_p, second],
            BaseRow::Second => [own, second + through_p],
        }
    }

    /// The factor on −ln q.
    pub fn on_ln_q(self, objective: &Objective) -> f64 {
        self.terms * objective.mix.logarithmic
    }

    /// The factor on each curve's f.
    pub fn on_curves(self, objective: &Objective) -> [f64; CURVES.len()] {
        std::array::from_fn(|index| {
            self.terms * objective.mix.curves[index] * CURVES[index].1.scale
        })
    }

    /// What bounds the curves' part of the gradient from below.
    pub fn curve_bounds(self, objective: &Objective) -> CurveBounds {
        let mut bounds = CurveBounds { barrier: 0.0, drop: 0.0 };
        for (gain, (_, facts)) in self.on_curves(objective).into_iter().zip(CURVES) {
            bounds.barrier += if facts.is_barrier { gain } else { 0.0 };
            bounds.drop += gain * facts.deepest_drop;
        }
        bounds
    }
}

/// The curves add at least `barrier`·ln(p/q) − `drop` to a gradient, and at least −`drop`.
#[derive(Clone, Copy)]
pub(crate) struct CurveBounds {
    pub barrier: f64,
    pub drop: f64,
}

/// A utility's gradient is `at_zero`·(1 − q)^(K − 1).
pub(crate) struct UtilityGradient<'a, A> {
    /// K.
    pub draws: u32,
    /// Each token's gradient at q = 0.
    pub at_zero: &'a [A],
}

pub(crate) struct Gradient<'a, S: Simd, V: Real<S>> {
    pub shifted: Shifted<'a, V>,
    pub reference: Reference<'a, V>,
    logit_gain: V,
    /// The second row's logits less their largest, and the gain on those.
    second: Option<(Shifted<'a, V>, V)>,
    /// The gains of −ln q and of each curve, if they are not 0.
    pub log_gain: Option<V>,
    curve_gains: [Option<V>; CURVES.len()],
    pub curve_bounds: CurveBounds,
    /// Utilities with the same K share one entry.
    pub utilities: [Option<UtilityGradient<'a, V::Array>>; UtilityKind::COUNT],
}

pub(crate) const GRADIENT_FOOTPRINT: Footprint =
    Footprint::arrays::<f64>(UtilityKind::COUNT).then(WEIGHTS_FOOTPRINT);

impl<'a, S: Simd, V: Real<S>> Gradient<'a, S, V> {
    #[simd]
    pub fn new(
        simd: S,
        objective: &Objective<'a>,
        gains: Gains,
        support: Support<'_, 'a>,
        arena: &mut Arena<'a>,
    ) -> Self {
        let shifted = Shifted::new(simd, support.entries);
        debug_assert_eq!(objective.second.is_some(), objective.reads_second_row());
        let second = objective.second.map(|second| shifted.beside(simd, second));
        let [logit_gain, second_gain] = gains.on_rows(objective);
        let base_row = second.filter(|_| objective.base_row == BaseRow::Second);
        let mut reference = Reference::unnormalised(simd, base_row, objective.base_temperature);
        if objective.mix.reads_reference && support.is_a_grid() {
            reference.normalise_in_f32(simd, support.tokens, objective.base_temperature);
        } else if objective.mix.reads_reference {
            reference.normalise(simd, &shifted);
        }
        let mut utilities = [const { None }; UtilityKind::COUNT];
        let same_draws = objective.mix.utilities.chunk_by(|a, b| a.1.draws() == b.1.draws());
        for (slot, group) in utilities.iter_mut().zip(same_draws) {
            let (draws, at_zero) = (group[0].1.draws(), arena.take(shifted.vectors));
            bytemuck::fill_zeroes(at_zero);
            for (alpha, utility) in group {
                let factor = gains.terms * alpha * f64::from(draws);
                utility.add_weights(simd, support, &reference, factor, at_zero, arena.scope());
            }
            *slot = Some(UtilityGradient { draws, at_zero });
        }
        let mut curve_gains = [None; CURVES.len()];
        for (slot, gain) in curve_gains.iter_mut().zip(gains.on_curves(objective)) {
            *slot = if_positive(simd, gain);
        }
        Self {
            shifted,
            reference,
            logit_gain: V::of(simd, logit_gain),
            second: second.zip(Some(V::of(simd, second_gain))),
            log_gain: if_positive(simd, gains.on_ln_q(objective)),
            curve_gains,
            curve_bounds: gains.curve_bounds(objective),
            utilities,
        }
    }

    /// A copy, if the objective is Best-of-K's: logarithmic terms and one utility of the default K, with no
    /// second row. The copy has those facts as constants, so the compiler drops the tests for them from a loop
    /// over it.
    #[inline(always)]
    pub fn as_best_of_k(&self) -> Option<Self> {
        let [Some(UtilityGradient { draws: DEFAULT_DRAWS, at_zero }), None] = self.utilities else {
            return None;
        };
        (self.second.is_none() && self.curve_gains.iter().all(Option::is_none)).then_some(Self {
            second: None,
            log_gain: Some(self.log_gain?),
            curve_gains: [None; CURVES.len()],
            utilities: [Some(UtilityGradient { draws: DEFAULT_DRAWS, at_zero }), None],
            ..*self
        })
    }

    /// `rest` plus the part that does not depend on q, for the tokens of vector `index`.
    #[inline(always)]
    pub fn linear(&self, simd: S, index: usize, x: V, rest: V) -> V {
        match &self.second {
            None => x.mul_add(self.logit_gain, rest),
            // The two rows' parts may nearly cancel, so `rest` comes last.
            Some((second, gain)) => {
                x.mul_add(self.logit_gain, second.at(simd, index).0 * *gain) + rest
            }
        }
    }

    /// The regularisers' part, for the tokens of vector `index`. `ln_q` is read only by logarithmic
    /// terms and barriers.
    #[inline(always)]
    pub fn of_terms(&self, simd: S, index: usize, x: V, ln_q: V, q: V) -> TermGradient<V> {
        shared_at_baseline(
            simd,
            #[inline(always)]
            move || self.add_terms(simd, index, x, ln_q, q),
        )
    }

    #[inline(always)]
    fn add_terms(&self, simd: S, index: usize, x: V, ln_q: V, q: V) -> TermGradient<V> {
        let (zero, one) = (V::of(simd, 0.0), V::of(simd, 1.0));
        let mut sum = TermGradient { value: zero, fall_by_ln_q: zero, fall_by_q: zero };
        if let Some(gain) = self.log_gain {
            sum.value = -gain * ln_q;
            sum.fall_by_ln_q = gain;
        }
        add_curves(
            simd,
            &self.curve_gains,
            &Point { ln_p: self.reference.ln_p(index, x), ln_q, q },
            &mut sum,
        );
        let miss = (one - q).max(zero);
        for utility in &self.utilities {
            let Some(UtilityGradient { draws, at_zero }) = *utility else {
                continue;
            };
            let at_zero = V::load_array_ref(simd, &at_zero[index]);
            if draws == 1 {
                sum.value += at_zero;
            } else if at_zero.simd_gt(zero).any_true() {
                let partial = at_zero * miss.powi(draws - 2);
                sum.value = partial.mul_add(miss, sum.value);
                sum.fall_by_q = partial.mul_add(V::of(simd, (draws - 1).into()), sum.fall_by_q);
            }
        }
        sum
    }
}

#[inline(always)]
fn if_positive<S: Simd, V: Real<S>>(simd: S, value: f64) -> Option<V> {
    if value > 0.0 { Some(V::of(simd, value)) } else { None }
}
