//! Guesses each token's gradient from its values at three masses, and solves the guess in place of the truth.
//!
//! Around a token's *anchor*, the mass a, the guess is
//!
//! ```text
//! g(q) = g(a) − fall·((q/a)^power − 1) / power
//! ```
//!
//! That is the truth for chi-square (power 1), entmax-1.5 (½), entropy and KL (0 in the limit), Hellinger (−½) and
//! reverse KL (−1). For anything smooth it is right to second order, so each guess triples the correct digits.
//! Its inverse is a formula, which gives exactly 0 where a positive power runs out.

use super::super::search::Search;
use super::masses::within_range;
use super::slopes::{Slopes, Stop};
use crate::objective::LEAST_MASS;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

type Wide = [f64; 8];

/// The three masses are this far apart, as a ratio. The first guess has to reach far, so its points must stand
/// well clear of f32's rounding. Later ones have to be right close by.
const FIRST_SPACING: f32 = 2.0;
const LATER_SPACING: f32 = 17.0 / 16.0;

/// A token that the guess leaves empty is next anchored this much lower, in case the guess was wrong.
const EMPTY_RETREAT: f32 = 1.0 / 16.0;

/// Stands for the drop between two gradients that f32 cannot tell apart.
const FLAT_DROP: f64 = 1e-8;

/// The guess's total mass is brought this close to 1.
const TOLERANCE: f64 = 1e-6;

pub(super) const FOOTPRINT: Footprint =
    Footprint::arrays::<f32>(2).then(Footprint::arrays::<f64>(4));

/// Each array has whole vectors. An anchor of 0 marks a lane that is no token.
pub(super) struct PowerLaws<'a> {
    anchors: &'a mut [f32],
    /// The masses that are being tried, or the guess's at the latest level.
    masses: &'a mut [f32],
    ln_anchors: &'a mut [Wide],
    at_anchor: &'a mut [Wide],
    /// power / fall, and 1 / power. While fitting, they hold the gradients at the two lower masses.
    scales: &'a mut [Wide],
    roots: &'a mut [Wide],
    /// At the lower of these levels one token takes everything, and at the upper none takes more than 1/n.
    bracket: [f64; 2],
    /// The level at which the last guess was solved.
    level: Option<f64>,
}

impl<'a> PowerLaws<'a> {
    pub fn new(len: usize, arena: &mut Arena<'a>) -> Self {
        let vectors = len.div_ceil(8);
        let [anchors, masses]: [&mut [f32]; 2] = [(); _].map(|()| arena.take(8 * vectors));
        let [ln_anchors, at_anchor, scales, roots]: [&mut [Wide]; 4] =
            [(); _].map(|()| arena.take(vectors));
        anchors.fill(0.0);
        Self {
            anchors,
            masses,
            ln_anchors,
            at_anchor,
            scales,
            roots,
            bracket: [0.0; 2],
            level: None,
        }
    }

    /// Fits a power law to each token's gradient, anchored at its mass in `q`.
    pub fn fit(&mut self, slopes: &mut dyn Slopes, q: &[f32]) -> Result<(), Stop> {
        let spacing = self.measure(slopes, q)?;
        dispatch!(Level::active(), simd => self.fit_to_measures(simd, spacing.into(), q.len()));
        Ok(())
    }

    /// Takes the three gradients, and returns their spacing.
    fn measure(&mut self, slopes: &mut dyn Slopes, q: &[f32]) -> Result<f32, Stop> {
        let spacing = if self.level.is_none() { FIRST_SPACING } else { LATER_SPACING };
        for (anchor, &q) in self.anchors.iter_mut().zip(q) {
            let wanted = if q > LEAST_MASS { q } else { *anchor * EMPTY_RETREAT };
            *anchor = wanted.max(LEAST_MASS * spacing * spacing);
        }
        let mut share = 1.0;
        for g in [&mut *self.at_anchor, self.scales, self.roots] {
            for (mass, anchor) in self.masses.iter_mut().zip(&*self.anchors) {
                *mass = anchor * share;
            }
            slopes.evaluate(&self.masses[..q.len()], &mut g.as_flattened_mut()[..q.len()])?;
            share /= spacing;
        }
        Ok(spacing)
    }

    #[simd]
    fn fit_to_measures<S: Simd>(&mut self, simd: S, spacing: f64, len: usize) {
        let of = |value: f64| f64x8::splat(simd, value);
        let (ln_spacing, ln_len) = (libm::log(spacing), libm::log(len as f64));
        let most_ratio = spacing * spacing * spacing * spacing;
        let mut bracket = [of(f64::MIN); 2];
        for index in 0..self.at_anchor.len() {
            let anchor = f64x8::load_f32(simd, self.anchors, index);
            let is_token = anchor.simd_gt(0.0);
            let at_anchor =
                is_token.select(f64x8::load_array_ref(simd, &self.at_anchor[index]), of(0.0));
            let middle = f64x8::load_array_ref(simd, &self.scales[index]);
            let (near, far) =
                (middle - at_anchor, f64x8::load_array_ref(simd, &self.roots[index]) - middle);
            // The two drops are in the ratio spacing^−power. Without them the guess is a straight line, along
            // which a token can neither grow without bound nor be kept from emptying.
            let is_falling = is_token & near.simd_gt(1e-100) & far.simd_gt(0.0);
            let ratio = is_falling
                .select((far / near).max(most_ratio.recip()).min(most_ratio), of(spacing.recip()));
            let ratio = (ratio - 1.0).abs().simd_lt(1e-8).select(of(1.0 + 1e-8), ratio);
            let near = is_falling.select(near, is_token.select(near.max(FLAT_DROP), of(1.0)));
            let (power, scale) = (ratio.ln() * -ln_spacing.recip(), (of(1.0) - ratio) / near);
            let ln_anchor = is_token.select(anchor.ln(), of(0.0));
            for (bound, ln_q) in bracket.iter_mut().zip([0.0, -ln_len]) {
                let exponent = power * (of(ln_q) - ln_anchor);
                let shrunk = (-exponent.abs()).exp();
                let raised = exponent.simd_gt(0.0).select(shrunk.recip(), shrunk);
                *bound = is_token.select(bound.max(at_anchor - (raised - 1.0) / scale), *bound);
            }
            at_anchor.store_array(&mut self.at_anchor[index]);
            ln_anchor.store_array(&mut self.ln_anchors[index]);
            scale.store_array(&mut self.scales[index]);
            power.recip().store_array(&mut self.roots[index]);
        }
        self.bracket = [bracket[0].reduce_max(), bracket[1].reduce_max()];
    }

    /// Replaces `q` by the guess's optimum. Returns its level, and the L1 distance that q moved.
    pub fn solve(&mut self, q: &mut [f32]) -> (f64, f64) {
        let [low, high] = self.bracket;
        let mut search = Search::new(low, high, false, true);
        search.level = self.level.filter(|last| (low..high).contains(last)).unwrap_or(low);
        loop {
            let (total, fall) = dispatch!(Level::active(), simd => self.settle(simd, search.level));
            if (total - 1.0).abs() <= TOLERANCE || !search.advance(total, fall) {
                break;
            }
        }
        self.level = Some(search.level);
        let mut moved = 0.0;
        for (q, &mass) in q.iter_mut().zip(&*self.masses) {
            moved += f64::from((mass - *q).abs());
            *q = within_range(mass.into());
        }
        (search.level, moved)
    }

    /// Gives each token its mass at `level`. Returns their total, and how fast it falls with the level.
    #[simd]
    fn settle<S: Simd>(&mut self, simd: S, level: f64) -> (f64, f64) {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (mut total, mut fall) = (zero, zero);
        for index in 0..self.at_anchor.len() {
            let load = |array: &[Wide]| f64x8::load_array_ref(simd, &array[index]);
            let (scale, root) = (load(self.scales), load(self.roots));
            // This is (q/a)^power − 1. From −1 down, a positive power has run out and a negative one has no bound.
            let change = (load(self.at_anchor) - level) * scale;
            let is_token = f64x8::load_f32(simd, self.anchors, index).simd_gt(0.0);
            let is_inside = is_token & change.simd_gt(-1.0);
            let mut mass = (is_token & root.simd_lt(0.0)).select(one, zero);
            if is_inside.any_true() {
                let ln_q = change.ln_1p().mul_add(root, load(self.ln_anchors));
                mass = is_inside.select(ln_q.min(zero).exp(), mass);
                fall += is_inside.select(mass * scale * root / (change + 1.0), zero);
            }
            total += mass;
            mass.store_f32(self.masses, index);
        }
        (total.reduce_sum(), fall.reduce_sum())
    }
}
