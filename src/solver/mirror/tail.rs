//! The tokens of a large support whose iterates have a closed form.
//!
//! Nearly all of a large support is tokens with tiny probabilities: the *tail*. A step does very little
//! that is particular to such a token. It keeps a fixed share of ln q, adds a multiple of the logit x,
//! adds the utilities' gradient h, which is a constant while q is tiny, and subtracts the normaliser.
//! Each of those is linear, so after t steps
//!
//! ```text
//! ln q = a_t·x + b_t·h + c_t
//! ```
//!
//! with the same a, b and c for the whole tail. a and b follow from the settings alone. c needs each
//! step's normaliser, to which the tail adds e^c_t · Σ e^(a_t·x + b_t·h). So:
//!
//! 1. One pass over the support takes that sum for every step at once.
//! 2. The steps are run on the other tokens, the *head*, with the tail as one lump of mass.
//! 3. The formula gives each token of the tail its final ln q.

use std::f64::consts::LOG2_E;

use super::super::method::Optimizer;
use crate::objective::{Gains, Gradient, Objective, Utility};
use crate::scratch::Arena;
use crate::simd::*;

/// Taking h as constant moves no token's ln q by more than this, which is about one step's
/// rounding in f32.
const LARGEST_ERROR: f64 = 1e-6;

/// On a smaller support most vectors hold a likely token.
pub(super) const FEWEST_TOKENS: usize = 1024;

/// Bounds the room for the totals.
const MOST_STEPS: u32 = 256;

/// Vectors are weighed this many at a time, so that they are read from memory once for all steps.
const GROUP: usize = 16;

/// The share of the mass that may be left out of a total.
const NEGLIGIBLE_MASS: f64 = 1e-7;

/// a_t and b_t, in powers of 2.
type Slopes = [f32; 2];

/// Whether the closed form holds and pays, on a support of this size.
pub(crate) fn has_tail(objective: &Objective, optimizer: Optimizer, tokens: usize) -> bool {
    let is_linear = objective.mix.is_linear_in_the_tail() && !objective.reads_second_row();
    let overshoots = Gains::ascent(objective, optimizer.lr).kept(objective) < 0.0;
    let pays = tokens >= FEWEST_TOKENS && optimizer.steps <= MOST_STEPS;
    // A stopping test needs every token's gradient.
    is_linear && !overshoots && pays && optimizer.tol == 0.0
}

pub(super) struct Tail<'a> {
    /// The vectors that are not in the tail, and must be iterated.
    pub head: &'a [u32],
    /// Σ e^(a_t·x + b_t·h) over the tail, by lane, for the steps from this one on.
    totals: &'a [[f64; 8]],
    kept: f64,
    /// a_t and b_t after the last step.
    last: [f64; 2],
    /// c_t: the logarithm of the weight of a token with x = 0 and h = 0. No token of the tail weighs
    /// more, and the best token weighs at least that.
    pub offset: f64,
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
        let vectors = gradient.shifted.vectors;
        // Settings that need f64 could magnify the error.
        if V::LEN != LANES || !has_tail(objective, optimizer, vectors * LANES) {
            return None;
        }

        let kept = gains.kept(objective);
        let (first, logit_gain) =
            ([objective.base_temperature.recip(), 0.0], gains.on_logits(objective));
        let slopes: &mut [Slopes] = arena.take(optimizer.steps as usize + 1);
        let mut last = first;
        for (step, slot) in slopes.iter_mut().enumerate() {
            if step > 0 {
                last = [kept * last[0] + logit_gain, kept * last[1] + 1.0];
            }
            *slot = last.map(|slope| (slope * LOG2_E) as f32);
        }
        // Both slopes move one way, so their ends bound them.
        let bounds = Bounds::<V>::new(simd, objective, first[0].min(last[0]), last[1]);
        let negligible = NEGLIGIBLE_MASS / (vectors.div_ceil(GROUP) * V::LEN) as f64;

        let (head, mut head_len) = (arena.take(vectors), 0);
        let totals: &mut [[f64; 8]] = arena.take(slopes.len());
        bytemuck::fill_zeroes(totals);
        let (mut group, mut group_len) = ([[V::of(simd, 0.0); 2]; GROUP], 0);
        for index in 0..vectors {
            let (x, is_token) = gradient.shifted.at(simd, index);
            let h = gradient.utilities_at_zero(simd, index);
            if is_token.all_true() && bounds.h_is_constant(x, h) {
                group[group_len] = [x, h];
                group_len += 1;
            } else {
                head[head_len] = index as u32;
                head_len += 1;
            }
            if group_len == GROUP || index + 1 == vectors {
                add_group(simd, &group[..group_len], slopes, negligible, totals);
                group_len = 0;
            }
        }
        Some(Self { head: &head[..head_len], totals, kept, last, offset: 0.0 })
    }

    /// Follows a step from ln q = logs − `ln_total`.
    #[inline(always)]
    pub fn step(&mut self, ln_total: f64) {
        self.offset = self.kept * (self.offset - ln_total);
        self.totals = &self.totals[1..];
    }

    #[inline(always)]
    pub fn weight(&self) -> f64 {
        libm::exp(self.offset) * self.totals[0].iter().sum::<f64>()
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
        let offset = V::of(simd, self.offset - ln_total);
        let (by_x, by_h) = (V::of(simd, self.last[0]), V::of(simd, self.last[1]));
        for index in 0..gradient.shifted.vectors {
            let lifted = gradient.utilities_at_zero(simd, index).mul_add(by_h, offset);
            gradient.shifted.at(simd, index).0.mul_add(by_x, lifted).store_f32(out, index);
        }
    }
}

/// The utilities' gradient falls short of h by at most h·K·q, and q is at most e^(a·x + b·h), since the
/// best token's is at most 1.
struct Bounds<V> {
    least_a: V,
    most_b: V,
    /// The most that b·h·q may be.
    allowed: V,
    /// A token with b·h and a·x below these is within that, which spares most of them an `exp`.
    small_lift: V,
    deep: V,
}

impl<V> Bounds<V> {
    #[inline(always)]
    fn new<S: Simd>(simd: S, objective: &Objective, least_a: f64, most_b: f64) -> Self
    where
        V: Real<S>,
    {
        let draws =
            objective.mix.utilities.iter().map(|(_, utility)| utility.draws()).max().unwrap_or(1);
        let allowed = LARGEST_ERROR / f64::from(draws);
        Self {
            least_a: V::of(simd, least_a),
            most_b: V::of(simd, most_b),
            allowed: V::of(simd, allowed),
            small_lift: V::of(simd, allowed.sqrt()),
            deep: V::of(simd, libm::log(allowed.sqrt()) - allowed.sqrt()),
        }
    }

    #[inline(always)]
    fn h_is_constant<S: Simd>(&self, x: V, h: V) -> bool
    where
        V: Real<S>,
    {
        let (depth, lift, zero) = (x * self.least_a, h * self.most_b, V::of(x.token(), 0.0));
        let surely =
            lift.simd_eq(zero) | (lift.simd_le(self.small_lift) & depth.simd_le(self.deep));
        surely.all_true()
            || (lift * (depth + lift).min(zero).exp()).simd_le(self.allowed).all_true()
    }
}

/// Adds a group of (x, h) to each step's total. Its weight is convex in b_t, so between two steps at
/// which every lane's is `negligible`, it is left out.
#[simd]
fn add_group<S: Simd, V: Real<S>>(
    simd: S,
    group: &[[V; 2]],
    slopes: &[Slopes],
    negligible: f64,
    totals: &mut [[f64; 8]],
) {
    // A lower power of 2 would not be a normal number, and this one is lost in any sum.
    let (lowest_power, one) = (V::of(simd, -120.0), V::of(simd, 1.0));
    let (last, mut ends_negligible) = (slopes.len() - 1, false);
    for turn in 0..=last {
        let step = turn.checked_sub(1).unwrap_or(last);
        let (a, b) = (V::of(simd, slopes[step][0].into()), V::of(simd, slopes[step][1].into()));
        let mut sum = V::of(simd, 0.0);
        for &[x, h] in group {
            sum += exp2_from_parts(x.mul_add(a, h * b).max(lowest_power), one);
        }
        sum.add_to(f64x8::load_array_ref(simd, &totals[step])).store_array(&mut totals[step]);
        let is_negligible = sum.simd_le(V::of(simd, negligible)).all_true();
        if is_negligible && ends_negligible {
            return;
        }
        ends_negligible |= is_negligible && step == last;
    }
}
