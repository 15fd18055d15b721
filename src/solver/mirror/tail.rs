//! The tokens of a large support whose iterates have a closed form.
//!
//! Entropy and KL pull in proportion to ln q, and a utility's pull is a constant, its height h, for
//! as long as q is tiny. With only those terms, such a token's ln q after t steps is
//! a_t·x + b_t·h + c_t, for numbers that all of them share. The other tokens feel them only through
//! their total mass at each step, and one pass over the support gives every step's total.

use std::f64::consts::LOG2_E;

use crate::config::Optimizer;
use crate::objective::{Gains, Gradient, Objective};
use crate::scratch::Arena;
use crate::simd::*;

/// Taking a pull as constant moves no token's ln q by more than this, which is about one step's
/// rounding in f32.
const LARGEST_ERROR: f64 = 1e-6;

/// On a smaller support most vectors hold a likely token.
const FEWEST_VECTORS: usize = 64;

/// Bounds the room for the totals.
const MOST_STEPS: u32 = 256;

/// Vectors are weighed this many at a time, so that they are read from memory once for all steps.
const GROUP: usize = 16;

/// The factors on x and on h.
#[derive(Clone, Copy)]
struct Slopes {
    x: f64,
    height: f64,
}

#[derive(Clone, Copy)]
struct Recurrence {
    /// The share of ln q that a step keeps, from 0 to 1.
    kept: f64,
    tilt: f64,
    start: Slopes,
}

impl Recurrence {
    #[inline(always)]
    fn next(&self, slopes: Slopes) -> Slopes {
        Slopes { x: self.kept * slopes.x + self.tilt, height: self.kept * slopes.height + 1.0 }
    }
}

pub(super) struct Tail<'a> {
    /// The vectors that are not in the tail, and must be iterated.
    pub head: &'a [u32],
    /// Σ e^(a_t·x + b_t·h) over the tail, by lane, for the steps from this one on.
    totals: &'a [[f64; 8]],
    kept: f64,
    last: Slopes,
    /// c_t: the logarithm of the weight of a token with x = 0 and h = 0. No token of the tail weighs
    /// more, and the best token weighs at least that.
    pub level: f64,
}

impl<'a> Tail<'a> {
    /// `None` where the closed form does not hold, or would not pay.
    #[simd]
    pub fn new<S: Simd, V: Real<S>>(
        simd: S,
        objective: &Objective,
        optimizer: Optimizer,
        gains: Gains,
        gradient: &Gradient<'_, S, V>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        let vectors = gradient.gaps.vectors;
        let recurrence = Recurrence {
            kept: 1.0 - gains.terms * objective.log_weight(),
            tilt: gains.tilt(objective),
            start: Slopes { x: objective.base_temperature.recip(), height: 0.0 },
        };
        let is_linear = objective.js == 0.0 && objective.quadratic == 0.0 && recurrence.kept >= 0.0;
        // Settings that need f64 could magnify the error. A stopping test needs every gradient.
        let applies = is_linear && V::LEN == LANES && optimizer.tol == 0.0;
        if !applies || vectors < FEWEST_VECTORS || optimizer.steps > MOST_STEPS {
            return None;
        }

        // Both slopes move one way, so their ends bound them.
        let last = (0..optimizer.steps).fold(recurrence.start, |at, _| recurrence.next(at));
        let least_x = V::of(simd, last.x.min(recurrence.start.x));
        let draws = objective.utilities.iter().map(|utility| utility.draws).max().unwrap_or(1);
        let (zero, allowed) = (V::of(simd, 0.0), V::of(simd, LARGEST_ERROR / f64::from(draws)));

        let (head, mut head_len) = (arena.take(vectors), 0);
        let totals: &mut [[f64; 8]] = arena.take(optimizer.steps as usize + 1);
        bytemuck::fill_zeroes(totals);
        let (mut group, mut group_len) = ([[zero; 2]; GROUP], 0);
        for index in 0..vectors {
            let (x, is_token) = gradient.gaps.at(simd, index);
            let height = gradient.height(simd, index);
            let mut iterates = !is_token.all_true();
            if height.simd_gt(zero).any_true() {
                // A pull falls short of its height by at most h·K·q.
                let lift = height * V::of(simd, last.height);
                let most_q = x.mul_add(least_x, lift).min(zero).exp();
                iterates |= (lift * most_q).simd_gt(allowed).any_true();
            }
            if iterates {
                head[head_len] = index as u32;
                head_len += 1;
                continue;
            }
            group[group_len] = [x, height];
            group_len += 1;
            if group_len == GROUP {
                weigh(simd, &recurrence, &group, totals);
                group_len = 0;
            }
        }
        weigh(simd, &recurrence, &group[..group_len], totals);
        Some(Self { head: &head[..head_len], totals, kept: recurrence.kept, last, level: 0.0 })
    }

    /// Follows a step from ln q = logs − `ln_total`.
    #[inline(always)]
    pub fn step(&mut self, ln_total: f64) {
        self.level = self.kept * (self.level - ln_total);
        self.totals = &self.totals[1..];
    }

    #[inline(always)]
    pub fn weight(&self) -> f64 {
        self.level.exp() * self.totals[0].iter().sum::<f64>()
    }

    /// Writes ln q after the last step, for every vector as if it were in the tail.
    #[inline(always)]
    pub fn write<S: Simd, V: Real<S>>(
        &self,
        simd: S,
        gradient: &Gradient<'_, S, V>,
        ln_total: f64,
        out: &mut [f32],
    ) {
        let offset = V::of(simd, self.level - ln_total);
        let (by_x, by_height) = (V::of(simd, self.last.x), V::of(simd, self.last.height));
        for index in 0..gradient.gaps.vectors {
            let lifted = gradient.height(simd, index).mul_add(by_height, offset);
            gradient.gaps.at(simd, index).0.mul_add(by_x, lifted).store_f32(out, index);
        }
    }
}

/// Adds a group of (x, h) to each step's total.
#[simd]
fn weigh<S: Simd, V: Real<S>>(
    simd: S,
    recurrence: &Recurrence,
    group: &[[V; 2]],
    totals: &mut [[f64; 8]],
) {
    // A lower power of 2 would not be a normal number, and this one is lost in any sum.
    const LOWEST_POWER: f64 = -120.0;
    let mut slopes = recurrence.start;
    for total in totals {
        let (by_x, by_height) = (V::of(simd, slopes.x * LOG2_E), V::of(simd, slopes.height * LOG2_E));
        let mut sum = V::of(simd, 0.0);
        for &[x, height] in group {
            let power = x.mul_add(by_x, height * by_height).max(V::of(simd, LOWEST_POWER));
            sum += exp2_from_parts(power, V::of(simd, 1.0));
        }
        sum.add_to(f64x8::load_array_ref(simd, total)).store_array(total);
        slopes = recurrence.next(slopes);
    }
}
