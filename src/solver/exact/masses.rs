//! Each token's mass at a given *level*: the q at which its gradient equals the level, or 0 if it is always
//! lower. The gradient is an *intercept*, which does not depend on q, plus the terms' part.
//!
//! Every lane runs its own bracketed Newton search and stops on its own, so tokens with equal
//! logits and weights get equal bits. The unknown is ln q when a logarithmic term or a barrier keeps every mass
//! above 0, and q itself otherwise.

use super::super::scores::{LOWEST_SCORE, ln_or_masked};
use super::lump::Lump;
use crate::objective::{Gradient, TermGradient};
use crate::scratch::Arena;
use crate::simd::*;

type Wide = [f64; 8];

/// Stands for a level just above 0.
pub(super) const TINY_LEVEL: f64 = 1e-290;

/// A Newton step below this fraction of the gradient's own scale leaves an error of its square.
const SETTLED_STEP: f64 = 1e-4;

/// Steps at least halve every second round, so the bracket closes well before this.
const MAX_ROUNDS: u32 = 200;

/// After this many rounds, a search whose Newton step is refused no longer tries [`better_guess`], and only
/// bisects.
const ROUNDS_WITH_GUESSES: u32 = 8;

/// Keeps the product of two bounds on ln q finite.
const LOWEST_LN_Q: f64 = -1e150;

/// A token whose ln q is below this has no mass, and its ln q is needed only as finely as f32 holds it.
const FAR: f64 = -1e6;
const FAR_RESOLUTION: f64 = 1e-8;

/// This many nats above ln p, a barrier's gradient is lost in rounding.
const FLAT_BARRIER: f64 = 40.0;

pub(super) struct Masses<'a, S: Simd> {
    gradient: Gradient<'a, S, f64x8<S>>,
    /// The part of each gradient that does not depend on q. The largest is 0, so that a level near
    /// 0 keeps its relative precision.
    intercepts: &'a [Wide],
    /// How many tokens each entry stands for, if not one.
    counts: Option<&'a [f32]>,
    unknowns: &'a mut [Wide],
    /// How fast each unknown falls as the level rises.
    sensitivities: &'a mut [Wide],
    /// The level that `unknowns` belong to, once there is one.
    level: Option<f64>,
    largest_draws: f64,
    lump: Option<Lump<'a>>,
}

impl<'a, S: Simd> Masses<'a, S> {
    #[simd]
    pub fn new(
        simd: S,
        mut gradient: Gradient<'a, S, f64x8<S>>,
        counts: Option<&'a [f32]>,
        has_no_curve: bool,
        arena: &mut Arena<'a>,
    ) -> Self {
        let shifted = gradient.shifted;
        // With K = 1 a utility's gradient is a constant.
        let constant = (gradient.utilities.iter_mut())
            .find_map(|slot| slot.take_if(|utility| utility.draws == 1));
        let intercepts: &mut [Wide] = arena.take(shifted.vectors);
        let mut best = f64x8::splat(simd, f64::MIN);
        for (index, slot) in intercepts.iter_mut().enumerate() {
            let (x, is_token) = shifted.at(simd, index);
            let mut intercept = gradient.linear(simd, index, x, f64x8::splat(simd, 0.0));
            if let Some(constant) = &constant {
                intercept += f64x8::load_array_ref(simd, &constant.at_zero[index]);
            }
            best = is_token.select(best.max(intercept), best);
            intercept.store_array(slot);
        }
        let best = best.reduce_max();
        for slot in intercepts.iter_mut() {
            (f64x8::load_array_ref(simd, slot) - best).store_array(slot);
        }
        let largest_draws = gradient.utilities.iter().flatten().map(|utility| utility.draws).max();
        let lump =
            if has_no_curve { Lump::new(simd, &gradient, intercepts, counts, arena) } else { None };
        Self {
            lump,
            largest_draws: largest_draws.unwrap_or(0).into(),
            gradient,
            intercepts,
            counts,
            unknowns: arena.take(shifted.vectors),
            sensitivities: arena.take(shifted.vectors),
            level: None,
        }
    }

    #[inline(always)]
    pub fn is_logarithmic(&self) -> bool {
        self.gradient.log_gain.is_some() || self.gradient.curve_bounds.barrier > 0.0
    }

    /// The highest gradient that any token has with mass `q`.
    #[simd]
    pub fn highest_gradient(&self, simd: S, q: f64) -> f64 {
        let (ln_q, q) = (f64x8::splat(simd, libm::log(q)), f64x8::splat(simd, q));
        let mut highest = f64x8::splat(simd, f64::MIN);
        for (index, intercept) in self.intercepts.iter().enumerate() {
            let (x, is_token) = self.gradient.shifted.at(simd, index);
            let terms = self.gradient.of_terms(simd, index, x, ln_q, q).value;
            let gradient = f64x8::load_array_ref(simd, intercept) + terms;
            highest = is_token.select(highest.max(gradient), highest);
        }
        highest.reduce_max()
    }

    /// Solves every token at `level`. Returns the total mass, and how fast it falls with the level.
    pub fn settle(&mut self, simd: S, level: f64) -> (f64, f64) {
        if self.is_logarithmic() {
            self.settle_all::<true>(simd, level)
        } else {
            self.settle_all::<false>(simd, level)
        }
    }

    #[simd]
    fn settle_all<const LOG: bool>(&mut self, simd: S, level: f64) -> (f64, f64) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut total, mut fall) = (zero, zero);
        let searched = self.lump.as_ref().map(|lump| lump.searched);
        for slot in 0..searched.map_or(self.intercepts.len(), <[u32]>::len) {
            let index = searched.map_or(slot, |searched| searched[slot] as usize);
            let (q, q_fall) = self.settle_vector::<LOG>(simd, index, level);
            let count = match self.counts {
                Some(counts) => f64x8::load_f32(simd, counts, index),
                None => f64x8::splat(simd, 1.0),
            };
            total = q.mul_add(count, total);
            fall = q_fall.mul_add(count, fall);
        }
        self.level = Some(level);
        let (lumped, lumped_fall) = self.lump.as_ref().map_or((0.0, 0.0), |lump| lump.at(level));
        (total.reduce_sum() + lumped, fall.reduce_sum() + lumped_fall)
    }

    #[inline(always)]
    fn settle_vector<const LOG: bool>(
        &mut self,
        simd: S,
        index: usize,
        level: f64,
    ) -> (f64x8<S>, f64x8<S>) {
        let gradient = &self.gradient;
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (x, is_token) = gradient.shifted.at(simd, index);
        let surplus = f64x8::load_array_ref(simd, &self.intercepts[index]) - level;

        let (mut least, mut most, mut unknown, mut open) = (zero, one, zero, is_token);
        if LOG {
            // Far below p and without utilities, the gradient is linear in ln q; nowhere is it lower.
            let log = gradient.log_gain.unwrap_or(zero);
            let barrier = f64x8::splat(simd, gradient.curve_bounds.barrier);
            let linear = barrier.mul_add(gradient.reference.ln_p(index, x), surplus);
            let inverse_slope = (log + barrier).recip().min(f64::MAX);
            let lowest = (linear - gradient.curve_bounds.drop) * inverse_slope;
            least = (lowest.min(zero) * (1.0 + 1e-9) - 1.0).max(LOWEST_LN_Q);
            (most, unknown) = (zero, linear * inverse_slope);
        } else {
            open &= (surplus + gradient.of_terms(simd, index, x, zero, zero).value).simd_gt(zero);
        }
        if let Some(previous) = self.level {
            let sensitivity = f64x8::load_array_ref(simd, &self.sensitivities[index]);
            let before = f64x8::load_array_ref(simd, &self.unknowns[index]);
            unknown =
                before.simd_lt(FAR).select(unknown, sensitivity.mul_add(previous - level, before));
        }
        unknown = open.select(unknown.max(least).min(most), zero);

        // The bracket starts just outside the range, so that each end of the range can be tried.
        let (mut low, mut high) = (least - 1e-16, most + 1e-13);
        let (mut mass, mut sensitivity) = (zero, zero);
        let mut moves = [f64x8::splat(simd, f64::INFINITY); 2];
        for round in 0..MAX_ROUNDS {
            if !open.any_true() {
                break;
            }
            let q = if LOG { unknown.exp() } else { unknown };
            let terms = gradient.of_terms(simd, index, x, unknown, q);
            let excess = surplus + terms.value;
            let fall =
                if LOG { q.mul_add(terms.fall_by_q, terms.fall_by_ln_q) } else { terms.fall_by_q };
            let inverse_fall = fall.max(TINY_LEVEL).recip();
            let step = excess * inverse_fall;
            let rising = excess.simd_gt(zero);
            (low, high) = (rising.select(unknown, low), rising.select(high, unknown));

            // The gradient bends over (1 − q)/K of q, and over 1 of ln q.
            let miss = one - q;
            let bend =
                if LOG { q.mul_add(self.largest_draws, miss) } else { one * self.largest_draws };
            let small_step = (step.abs() * bend).simd_lt(miss * SETTLED_STEP);
            let resolution = (unknown.abs() + if LOG { 1.0 } else { 1e-3 }) * 1e-12;
            let resolution = unknown.simd_lt(FAR).select(unknown * -FAR_RESOLUTION, resolution);
            let settled = small_step | (high - low).simd_le(resolution) | excess.simd_eq(zero);

            let newton = (unknown + step).max(least).min(most);
            let mut next = newton.max(low).min(high);
            let trusted = newton.simd_gt(low)
                & newton.simd_lt(high)
                & (newton - unknown).abs().simd_le(moves[0] * 0.5);
            let astray = open & !settled & !trusted;
            if astray.any_true() {
                let mut split = middle::<S, LOG>(low, high);
                if LOG && round < ROUNDS_WITH_GUESSES {
                    let guess = better_guess(simd, gradient, index, q, excess, &terms);
                    split = (guess.simd_gt(low) & guess.simd_lt(high)).select(guess, split);
                }
                next = astray.select(split.max(least).min(most), next);
            }
            let moved = next - unknown;
            moves = [moves[1], moved.abs()];
            mass = open.select(if LOG { q.mul_add(moved, q) } else { next }, mass);
            sensitivity = open.select(inverse_fall, sensitivity);
            unknown = open.select(next, unknown);
            open &= !settled;
        }
        unknown.store_array(&mut self.unknowns[index]);
        sensitivity.store_array(&mut self.sensitivities[index]);
        (mass, if LOG { mass * sensitivity } else { sensitivity })
    }

    /// Writes ln q, having given `left_over` to the tokens with the best intercept.
    #[simd]
    pub fn write_ln_q(&mut self, simd: S, left_over: f64, out: &mut [f32]) {
        if let (Some(lump), Some(level)) = (&self.lump, self.level) {
            lump.spread(level, self.intercepts, self.unknowns);
        }
        if left_over > 0.0 {
            self.hand_out(simd, left_over);
        }
        for (index, unknown) in self.unknowns.iter().enumerate() {
            let unknown = f64x8::load_array_ref(simd, unknown);
            let ln_q = if self.is_logarithmic() {
                unknown.max(LOWEST_SCORE)
            } else {
                ln_or_masked(unknown)
            };
            ln_q.store_f32(out, index);
        }
    }

    /// Shares out mass that no level accounts for. That happens when the tokens with the best intercept have
    /// flat gradients at the level. It goes to the [`Self::sharers`], or if there are none, to the first of
    /// those tokens.
    #[inline(always)]
    fn hand_out(&mut self, simd: S, left_over: f64) {
        let (zero, logarithmic) = (f64x8::splat(simd, 0.0), self.is_logarithmic());
        let mut count = 0;
        for index in 0..self.intercepts.len() {
            count += self.sharers(simd, index).to_bitmask().count_ones();
        }
        if count == 0 {
            let first = self
                .intercepts
                .as_flattened()
                .iter()
                .position(|&intercept| intercept >= -TINY_LEVEL);
            self.unknowns.as_flattened_mut()[first.expect("the best intercept is 0")] = left_over;
            return;
        }
        let share = left_over / f64::from(count);
        for index in 0..self.intercepts.len() {
            let before = f64x8::load_array_ref(simd, &self.unknowns[index]);
            let after =
                if logarithmic { (before.exp() + share).ln().min(zero) } else { before + share };
            self.sharers(simd, index).select(after, before).store_array(&mut self.unknowns[index]);
        }
    }

    /// The tokens with the best intercept whose gradient is flat only because it underflowed. In exact
    /// arithmetic it is still above the level and falling, so they fill equally.
    #[inline(always)]
    fn sharers(&self, simd: S, index: usize) -> mask64x8<S> {
        let zero = f64x8::splat(simd, 0.0);
        let (x, is_token) = self.gradient.shifted.at(simd, index);
        let best =
            is_token & f64x8::load_array_ref(simd, &self.intercepts[index]).simd_ge(-TINY_LEVEL);
        if self.is_logarithmic() {
            return best;
        }
        best & self.gradient.of_terms(simd, index, x, zero, zero).value.simd_gt(zero)
    }
}

/// A ln q to try where Newton's method has gone astray, in two cases that halving would take dozens of rounds over.
/// If the gradient is a straight line in q rather than in ln q, this follows that line. Otherwise it is the place,
/// just above ln p, where a barrier has stopped bending.
#[inline(always)]
fn better_guess<S: Simd>(
    simd: S,
    gradient: &Gradient<'_, S, f64x8<S>>,
    index: usize,
    q: f64x8<S>,
    excess: f64x8<S>,
    terms: &TermGradient<f64x8<S>>,
) -> f64x8<S> {
    let along_q = q + excess / terms.fall_by_q.max(TINY_LEVEL);
    let is_straight_in_q = (q * terms.fall_by_q).simd_gt(terms.fall_by_ln_q)
        & along_q.simd_gt(TINY_LEVEL)
        & along_q.simd_lt(1.0);
    let past_the_bend = if gradient.curve_bounds.barrier > 0.0 {
        let ln_p = gradient.reference.ln_p(index, gradient.shifted.at(simd, index).0);
        ln_p.mul_add(1.0 - FAR_RESOLUTION / 4.0, FLAT_BARRIER)
    } else {
        f64x8::splat(simd, f64::INFINITY)
    };
    is_straight_in_q.select(along_q.ln(), past_the_bend)
}

/// The middle of a bracket. One on ln q can span many magnitudes, so its middle is geometric.
#[inline(always)]
fn middle<S: Simd, const LOG: bool>(low: f64x8<S>, high: f64x8<S>) -> f64x8<S> {
    if LOG { -((low - 1.0) * (high - 1.0)).sqrt() + 1.0 } else { (low + high) * 0.5 }
}
