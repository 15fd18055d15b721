//! Mirror ascent on a support of modest size, where one utility lifts a few of the best tokens and every other
//! term is logarithmic. That is Best-of-K with coverage.
//!
//! A step keeps a fixed share of ln q, and adds a multiple of the logit x and the utility's gradient.
//! So after t steps, but for a constant that no later step depends on,
//!
//! ```text
//! ln q = a_t·x + y_t
//! ```
//!
//! where a follows from the settings, and the *lift* y is 0 for all but the few. They fit in one vector,
//! and only it is iterated. The others add Σ e^(a_t·x) to each step's total, which waits for no earlier step.
//!
//! With a second row, what is not lift is no multiple of one logit. It is then kept for each token, at the cost of
//! one multiply-add a step.

use std::f64::consts::LOG2_E;

use super::super::method::Optimizer;
use super::super::scores::LOWEST_SCORE;
use super::rounding::Rounding;
use crate::objective::{BaseRow, Gains, Objective, Shifted, Utility};
use crate::row::{BLOCK_VECTORS, Compact, List, MASKED, SecondLogits};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::*;

/// Beyond this, a lift would lose digits in f32.
const LARGEST_LIFT: f64 = 8.0;

/// From here on, a grid is cheaper.
const MOST_TOKENS: usize = 1 << 15;

/// Weights are raised to at least this power of 2. Even [`MOST_TOKENS`] of those change no sum.
const LOWEST_POWER: f64 = -42.0;

/// The tokens that the utility lifts.
#[derive(Clone, Copy)]
pub(super) struct Few {
    count: usize,
    draws: u32,
    /// What a step adds to the lift of each, at q = 0.
    at_zero: f64,
}

impl Few {
    /// `None` unless the problem has this form. The caller has checked that its settings suit f32.
    pub fn of(objective: &Objective, optimizer: Optimizer, tokens: usize) -> Option<Self> {
        let gains = Gains::ascent(objective, optimizer.lr);
        let &[(alpha, utility)] = objective.mix.utilities.as_slice() else { return None };
        let (count, draws) = (utility.singles_out()?.min(tokens), utility.draws());
        let at_zero = gains.terms * alpha * f64::from(draws) * utility.weight_of_best(count)?;
        let has_the_form = objective.mix.has_only_logarithms_and_utilities()
            && count <= LANES
            && tokens < MOST_TOKENS
            && optimizer.tol == 0.0
            && at_zero * Rounding::of(objective, optimizer).remembered_steps <= LARGEST_LIFT
            // These two keep the factor a above 0, so that the best token weighs at least 1 and padding
            // nothing.
            && gains.kept(objective) >= 0.0
            && (objective.reads_second_row() || gains.on_logits(objective).min(objective.base_temperature.recip()) >= 1e-20);
        has_the_form.then_some(Self { count, draws, at_zero })
    }

    /// Writes ln q but for a constant.
    #[simd]
    pub fn ascend<S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        optimizer: Optimizer,
        support: &Compact<'_>,
        out: &mut [f32],
        mut arena: Arena<'_>,
    ) {
        let mut best = List::new(support.ids.len(), &mut arena);
        top_k(simd, &support.scanned, self.count, &mut best, arena.scope());
        debug_assert!((1..=LANES).contains(&best.len));
        let lifts = match objective.second {
            None => self.on_one_row(simd, objective, optimizer, support, &best, out),
            Some(second) => {
                let steps =
                    start_two_rows(simd, objective, optimizer, support, second, out, &mut arena);
                self.on_two_rows(simd, objective, optimizer, steps, &best, out)
            }
        };
        for (&position, lift) in best.positions[..best.len].iter().zip(lifts.to_array()) {
            out[position as usize] += lift;
        }
    }

    /// Writes each token's ln q without its lift, and returns the lifts of the `best`.
    #[inline(always)]
    fn on_one_row<S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        optimizer: Optimizer,
        support: &Compact<'_>,
        best: &List<'_>,
        out: &mut [f32],
    ) -> f32x16<S> {
        let (max, zero) = (support.scanned.max, splat(simd, 0.0));
        let few = load(simd, &best.vectors()[0]) - max;
        let all = &mut out.as_chunks_mut().0[..support.ids.len().div_ceil(LANES)];
        for (x, logits) in all.iter_mut().zip(vectors(support.logits)) {
            (load(simd, logits) - max).store_array(x);
        }

        let gains = Gains::ascent(objective, optimizer.lr);
        let (kept, logit_gain) = (gains.kept(objective), gains.on_logits(objective));
        let (mut a, mut lifts) = (objective.base_temperature.recip(), zero);
        let log2_e = splat(simd, LOG2_E as f32);
        for _ in 0..optimizer.steps {
            let (scale, floor) = (a * LOG2_E, (LOWEST_POWER / (a * LOG2_E)) as f32);
            let scale = splat(simd, scale as f32);
            let mut unlifted = zero;
            let (blocks, rest) = all.as_chunks::<BLOCK_VECTORS>();
            for x in rest {
                unlifted += exp2_from_parts(load(simd, x).max(floor), scale);
            }
            for (block, peaks) in blocks.iter().zip(support.scanned.peaks) {
                if (load(simd, peaks) - max).simd_gt(floor).any_true() {
                    let mut sum = zero;
                    for x in block {
                        sum += exp2_from_parts(load(simd, x).max(floor), scale);
                    }
                    unlifted += sum;
                }
            }
            let few = few.max(floor);
            let lifted = exp2_from_parts(few.mul_add(a as f32, lifts), log2_e);
            let total = (unlifted - exp2_from_parts(few, scale) + lifted).reduce_sum();
            lifts = self.next_lifts(lifts, lifted / total, kept);
            a = kept * a + logit_gain;
        }

        for x in all {
            (load(simd, x) * a as f32).max(LOWEST_SCORE as f32).store_array(x);
        }
        lifts
    }

    /// As [`Self::on_one_row`], from what [`start_two_rows`] gives.
    #[inline(always)]
    fn on_two_rows<S: Simd>(
        self,
        simd: S,
        objective: &Objective,
        optimizer: Optimizer,
        steps: &[Lanes],
        best: &List<'_>,
        out: &mut [f32],
    ) -> f32x16<S> {
        let (mut few, mut few_steps) = ([MASKED; LANES], [MASKED; LANES]);
        for (lane, &position) in best.positions[..best.len].iter().enumerate() {
            few[lane] = out[position as usize];
            few_steps[lane] = steps.as_flattened()[position as usize];
        }
        let (mut few, few_steps) = (load(simd, &few), load(simd, &few_steps));
        let kept = Gains::ascent(objective, optimizer.lr).kept(objective);
        let (floor, log2_e) = ((LOWEST_POWER / LOG2_E) as f32, splat(simd, LOG2_E as f32));
        let (mut peak, mut lifts) = (0.0, splat(simd, 0.0));
        for _ in 0..optimizer.steps {
            let (mut unlifted, mut peaks) = (splat(simd, 0.0), splat(simd, f32::MIN));
            let blocks = out.as_chunks_mut().0.chunks_mut(BLOCK_VECTORS);
            for (logs, steps) in blocks.zip(steps.chunks(BLOCK_VECTORS)) {
                let mut sum = splat(simd, 0.0);
                for (logs, step) in logs.iter_mut().zip(steps) {
                    let shifted = load(simd, logs) - peak;
                    sum += exp2_from_parts(shifted.max(floor), log2_e);
                    let next = shifted.mul_add(kept as f32, load(simd, step));
                    next.store_array(logs);
                    peaks = peaks.max(next);
                }
                unlifted += sum;
            }
            let shifted = few - peak;
            let lifted = exp2_from_parts(shifted.max(floor) + lifts, log2_e);
            let total =
                (unlifted - exp2_from_parts(shifted.max(floor), log2_e) + lifted).reduce_sum();
            lifts = self.next_lifts(lifts, lifted / total, kept);
            (few, peak) = (shifted.mul_add(kept as f32, few_steps), peaks.reduce_max());
        }
        lifts
    }

    /// One step, for the few whose masses are `q`.
    #[inline(always)]
    fn next_lifts<S: Simd>(self, lifts: f32x16<S>, q: f32x16<S>, kept: f64) -> f32x16<S> {
        let miss = (splat(q.token(), 1.0) - q).max(splat(q.token(), 0.0));
        miss.powi(self.draws - 1).mul_add(self.at_zero as f32, lifts * kept as f32)
    }
}

/// Writes ln p less its largest, and returns what each step adds to that, besides a lift. Padding is far below
/// every token in both.
#[inline(always)]
fn start_two_rows<'a, S: Simd>(
    simd: S,
    objective: &Objective,
    optimizer: Optimizer,
    support: &Compact<'_>,
    second: SecondLogits<'_>,
    out: &mut [f32],
    arena: &mut Arena<'a>,
) -> &'a [Lanes] {
    let own: Shifted<'_, f32x16<S>> = Shifted::new(simd, support);
    let (second, padding) = (own.beside(simd, second), splat(simd, MASKED));
    let [on_own, on_second] = Gains::ascent(objective, optimizer.lr).on_rows(objective);
    let steps: &mut [Lanes] = arena.take(own.vectors);
    for (index, step) in steps.iter_mut().enumerate() {
        let ((x, is_token), (y, _)) = (own.at(simd, index), second.at(simd, index));
        let base = if objective.base_row == BaseRow::Own { x } else { y };
        let start = base * objective.base_temperature.recip() as f32;
        is_token.select(start, padding).store_f32(out, index);
        is_token.select(x.mul_add(on_own as f32, y * on_second as f32), padding).store_array(step);
    }
    steps
}
