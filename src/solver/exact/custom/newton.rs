//! The optimum under any smooth convex term, by Newton's method with gradients alone.
//!
//! Each round moves q by the Δ that solves (H + D)·Δ = g − level, with ΣΔ = 0. Here g is the gradient, and H
//! says how it falls as q moves. H is never formed: conjugate gradients need only its products with
//! directions, and each of those is the difference of two gradients.
//!
//! D is a diagonal *damping* that keeps Δ within what a token can do (affine scaling: Coleman and Li, 1996).
//! One whose gradient is below the level may lose up to all of its mass, and one above may grow
//! [`MOST_GROWTH`]-fold. It vanishes at the optimum.

use super::masses::{mean, within_range};
use super::slopes::{Slopes, Stop};
use crate::objective::LEAST_MASS;
use crate::scratch::{Arena, Footprint};

/// Newton's step estimates the distance to the optimum. The search ends only after two in a row of at most this
/// L1 length, which is a fifth of the stated accuracy.
const SETTLED_STEP: f64 = 2e-5;
/// Light tokens that pull on one another can circle for ever. After this many short steps in a row, any that was
/// on its way to real mass would have reached it.
const QUIET_ROUNDS: u32 = 16;
const MOST_GROWTH: f64 = 30.0;
/// A step leaves each token at least this share of its mass.
const LEAST_KEPT: f64 = 1e-3;
/// The share by which a mass is moved to see how the gradient answers. Less would drown in f32's rounding.
const NUDGE: f64 = 1.0 / 64.0;
/// Conjugate gradients stop once the squared residual has fallen by this factor, or after so many products.
const RESIDUAL_FALL: f64 = 1e-4;
const MOST_PRODUCTS: u32 = 40;
/// A small residual can hide a long way along a flat direction, so a step that would be the last looks closer.
const LAST_RESIDUAL_FALL: f64 = 1e-8;
/// To measure H's diagonal, tokens are nudged in bands of similar mass. Each spans this many doublings, and the
/// last has all the rest.
const BAND_DOUBLINGS: u32 = 7;
const BANDS: u32 = 5;

pub(super) const FOOTPRINT: Footprint =
    Footprint::arrays::<f32>(1).then(Footprint::arrays::<f64>(7));

/// Takes `q` to the optimum, leaves its gradient in `g`, and returns the level.
pub(super) fn solve(
    slopes: &mut dyn Slopes,
    q: &mut [f32],
    g: &mut [f64],
    mut arena: Arena<'_>,
) -> Result<f64, Stop> {
    let mut array = || arena.take(q.len());
    let [trial_g, steepness, damping, yields, step, residual, direction] =
        [(); _].map(|()| array());
    let trial = arena.take(q.len());
    let mut newton = Newton {
        slopes,
        q,
        g,
        trial,
        trial_g,
        steepness,
        damping,
        yields,
        step,
        residual,
        direction,
    };
    newton.slopes.evaluate(newton.q, newton.g)?;
    let mut quiet_rounds = 0;
    loop {
        let level = mean(newton.q, newton.g);
        let rounding = newton.slopes.rounding(newton.q);
        newton.measure_steepness(rounding)?;
        newton.find_step(level, rounding)?;
        newton.take_step(level)?;
        quiet_rounds = if length(newton.step) <= SETTLED_STEP { quiet_rounds + 1 } else { 0 };
        let least = if quiet_rounds < QUIET_ROUNDS { 0.0 } else { newton.light_mass() };
        if quiet_rounds >= 2 && newton.have_arrived(least, rounding) {
            return Ok(mean(newton.q, newton.g));
        }
    }
}

/// Each array has an entry for each token.
struct Newton<'a> {
    slopes: &'a mut dyn Slopes,
    q: &'a mut [f32],
    g: &'a mut [f64],
    /// Another distribution, and its gradient.
    trial: &'a mut [f32],
    trial_g: &'a mut [f64],
    /// An estimate of H's diagonal.
    steepness: &'a mut [f64],
    damping: &'a mut [f64],
    /// 1 / (`steepness` + `damping`), which is the preconditioner. It is 0 for a token that stays empty.
    yields: &'a mut [f64],
    step: &'a mut [f64],
    residual: &'a mut [f64],
    direction: &'a mut [f64],
}

impl Newton<'_> {
    /// All the tokens below this mass together have at most a thousandth.
    fn light_mass(&self) -> f32 {
        1e-3 / self.q.len() as f32
    }

    /// Makes `trial` the distribution in proportion to `trial_g`, and then takes its gradient.
    #[inline(never)]
    fn evaluate_trial(&mut self) -> Result<(), Stop> {
        let scale = self.trial_g.iter().sum::<f64>().recip();
        for (trial, &mass) in self.trial.iter_mut().zip(&*self.trial_g) {
            *trial = within_range(if mass > LEAST_MASS.into() { mass * scale } else { 0.0 });
        }
        self.slopes.evaluate(self.trial, self.trial_g)
    }

    /// Nudging every token at once would give H's diagonal only for a sum over tokens. Otherwise the heavy
    /// tokens would drown the light ones' answers. So each band has a turn, with signs that cancel.
    fn measure_steepness(&mut self, rounding: f64) -> Result<(), Stop> {
        let band_of =
            |q: f32| (((1f32.to_bits() - q.to_bits()) >> 23) / BAND_DOUBLINGS).min(BANDS - 1);
        for band in 0..BANDS {
            if !self.q.iter().any(|&q| band_of(q) == band) {
                continue;
            }
            let mut net = 0.0;
            for (mass, &q) in self.trial_g.iter_mut().zip(&*self.q) {
                let sign = if net > 0.0 && q > 2.0 * LEAST_MASS { -1.0 } else { 1.0 };
                let moved = if band_of(q) == band { sign * NUDGE * f64::from(q) } else { 0.0 };
                (*mass, net) = (f64::from(q) + moved, net + moved);
            }
            self.evaluate_trial()?;
            for (v, &q) in self.q.iter().enumerate().filter(|(_, q)| band_of(**q) == band) {
                self.steepness[v] =
                    (self.trial_g[v] - self.g[v]).abs().max(rounding) / (NUDGE * f64::from(q));
            }
        }
        Ok(())
    }

    /// Preconditioned conjugate gradients, on directions that keep the total mass.
    fn find_step(&mut self, level: f64, rounding: f64) -> Result<(), Stop> {
        /// Keeps a yield finite where the gradient is flat, and just at the level.
        const LEAST_STEEPNESS: f64 = 1e-30;
        for (v, &q) in self.q.iter().enumerate() {
            let excess = self.g[v] - level;
            self.damping[v] = (-excess).max(excess / MOST_GROWTH) / f64::from(q);
            let stays_empty = q <= LEAST_MASS && excess <= 0.0;
            let diagonal = (self.steepness[v] + self.damping[v]).max(LEAST_STEEPNESS);
            self.yields[v] = if stays_empty { 0.0 } else { diagonal.recip() };
            (self.residual[v], self.step[v], self.direction[v]) = (excess, 0.0, 0.0);
        }
        let first = self.centre_residual();
        let (mut size, mut kept) = (first, 0.0);
        for _ in 0..MOST_PRODUCTS {
            let may_be_last = length(self.step) <= SETTLED_STEP;
            if size <= first * if may_be_last { LAST_RESIDUAL_FALL } else { RESIDUAL_FALL } {
                break;
            }
            for (v, direction) in self.direction.iter_mut().enumerate() {
                *direction = self.yields[v] * self.residual[v] + kept * *direction;
            }
            self.multiply(rounding)?;
            let curvature = dot(self.direction, self.trial_g);
            if curvature <= 0.0 {
                break;
            }
            for (v, step) in self.step.iter_mut().enumerate() {
                *step += size / curvature * self.direction[v];
                self.residual[v] -= size / curvature * self.trial_g[v];
            }
            let next = self.centre_residual();
            (size, kept) = (next, next / size);
        }
        // Conjugate gradients hardly notice the light tokens. Those hardly affect one another's gradients, so
        // each takes a step from the diagonal alone.
        let light = self.light_mass();
        for (v, _) in self.q.iter().enumerate().filter(|(_, q)| **q < light) {
            self.step[v] += self.yields[v] * self.residual[v];
        }
        Ok(())
    }

    /// Shifts the residual so that the move it calls for keeps the total mass, and returns its squared size.
    #[inline(never)]
    fn centre_residual(&mut self) -> f64 {
        let shift = dot(self.yields, self.residual) / self.yields.iter().sum::<f64>();
        self.residual.iter_mut().for_each(|residual| *residual -= shift);
        self.residual
            .iter()
            .zip(&*self.yields)
            .map(|(residual, yields)| yields * residual * residual)
            .sum()
    }

    /// Puts (H + D)·`direction` in `trial_g`. The nudge is scaled so that none of the direction's main tokens
    /// moves by more than [`NUDGE`] of its mass. H's diagonal stands in for the part of a move that does not
    /// fit in it, and for an answer lost in rounding.
    fn multiply(&mut self, rounding: f64) -> Result<(), Stop> {
        let slight = 0.01 * length(self.direction) / self.q.len() as f64;
        let moves = self.direction.iter().zip(&*self.q).filter(|(moved, _)| moved.abs() > slight);
        let fastest = moves.fold(0.0, |most, (moved, &q)| (moved.abs() / f64::from(q)).max(most));
        let scale = NUDGE / fastest;
        for (v, mass) in self.trial_g.iter_mut().enumerate() {
            let q = f64::from(self.q[v]);
            *mass = q + (scale * self.direction[v]).max(-NUDGE * q).min(NUDGE * q);
        }
        self.evaluate_trial()?;
        for (v, product) in self.trial_g.iter_mut().enumerate() {
            let unexplained =
                self.g[v] - *product - self.steepness[v] * f64::from(self.trial[v] - self.q[v]);
            let coupling =
                if unexplained.abs() > 2.0 * rounding { unexplained / scale } else { 0.0 };
            *product = self.steepness[v] * self.direction[v] + coupling;
        }
        // A convex term has no negative curvature, so any that is measured is rounding along a flat direction.
        let is_flat = dot(self.direction, self.trial_g) <= 0.0;
        for (v, product) in self.trial_g.iter_mut().enumerate() {
            *product = if is_flat { 0.0 } else { *product } + self.damping[v] * self.direction[v];
        }
        Ok(())
    }

    /// Whether no token above the mass `least` still has far to grow. A short step cannot show that: it hardly
    /// feels a light token, and rounding can cut it short under a stiff term.
    fn have_arrived(&self, least: f32, rounding: f64) -> bool {
        let level = mean(self.q, self.g);
        // A token that took this much mass from the others would raise their level by more than its excess.
        let harmless = (0.1 * SETTLED_STEP / self.yields.iter().sum::<f64>()).max(4.0 * rounding);
        let mut tokens = self.q.iter().enumerate().filter(|(_, q)| (least..0.5).contains(*q));
        tokens.all(|(v, &q)| {
            // How far the gradient falls as ln q grows by 1. Where that is far, f32 alone sets the limit.
            let fall = f64::from(q) * self.steepness[v];
            self.g[v] - level <= harmless.max(1e-4 * fall.min(1.0)).max(3e-7 * fall)
        })
    }

    /// Takes the step, shortened until it overshoots the best point on its line only a little. The slopes at
    /// its two ends show whether it does.
    fn take_step(&mut self, level: f64) -> Result<(), Stop> {
        let mut share = 1.0;
        loop {
            for (v, mass) in self.trial_g.iter_mut().enumerate() {
                let q = f64::from(self.q[v]);
                *mass = (q + share * self.step[v]).max(LEAST_KEPT * q);
            }
            self.evaluate_trial()?;
            let (mut before, mut after, mut moved) = (0.0, 0.0, 0.0);
            for (v, (trial, q)) in self.trial.iter().zip(&*self.q).enumerate() {
                let change = f64::from(trial - q);
                before += change * (self.g[v] - level);
                after += change * (self.trial_g[v] - level);
                moved += change.abs();
            }
            // Along a very short step, the slopes are mostly rounding.
            if moved <= SETTLED_STEP / 4.0 || (before > 0.0 && after >= -0.5 * before) {
                self.q.copy_from_slice(self.trial);
                self.g.copy_from_slice(self.trial_g);
                return Ok(());
            }
            share *= if before > 0.0 { (before / (before - after)).clamp(0.1, 0.7) } else { 0.1 };
        }
    }
}

#[inline(never)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The L1 norm.
#[inline(never)]
fn length(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum()
}
