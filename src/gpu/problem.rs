//! Boils a decoder's objective down to the few numbers from which the shaders build each token's weights.

use super::layout::*;
use crate::objective::{Gains, Utility, UtilityKind, WeightMode};
use crate::pipeline::Recipe;
use crate::solver::{Plan as Solver, Rounding};

/// Gains within this range keep every product in the shaders finite.
const GAINS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

/// A grid's cells are evenly spaced for at least this many nats of q below the list.
const EVEN_NATS: f64 = 4.0;

/// A *gain* (a factor on logits or on a term) as an f32. The error names the settings that put it out of range.
pub(super) fn gain(value: f64) -> Result<f32, &'static str> {
    if GAINS.contains(&value) {
        Ok(value as f32)
    } else {
        Err("a temperature, lambda, alpha, lr or gap_tau that makes a factor outside 1e-12 to 1e12")
    }
}

/// As [`gain`], for a term that may be absent.
fn term_gain(value: f64) -> Result<f32, &'static str> {
    if value == 0.0 { Ok(0.0) } else { gain(value) }
}

impl Problem {
    /// The problem of a decoder that takes mirror ascent or the exact solver.
    pub(super) fn of(recipe: &Recipe) -> Result<Self, &'static str> {
        let objective = &recipe.objective();
        if !objective.mix.customs.is_empty() {
            return Err("a custom regulariser");
        }
        let (mut problem, mut gains) =
            (Self { solver: EXACT, ..Self::default() }, Gains::exact(objective));
        if let Solver::MirrorAscent(optimizer) = recipe.plan {
            let rounding = Rounding::of(objective, optimizer);
            if rounding.cancels_the_start {
                return Err(
                    "an optimizer whose step all but cancels a far colder base_distribution",
                );
            }
            gains = Gains::ascent(objective, optimizer.lr);
            problem.solver = MIRROR_ASCENT;
            problem.steps = optimizer.steps;
            problem.tolerance = (optimizer.tol * optimizer.lr).min(1e30) as f32;
            problem.remembered_steps = rounding.remembered_steps as f32;
        }
        let curve_bounds = gains.curve_bounds(objective);
        problem.base_gain = gain(objective.base_temperature.recip())?;
        problem.logit_gain = gain(gains.on_logits(objective))?;
        problem.log_gain = term_gain(gains.on_ln_q(objective))?;
        problem.barrier_gain = term_gain(curve_bounds.barrier)?;
        problem.curve_drop = term_gain(curve_bounds.drop)?;
        for (slot, value) in problem.curve_gains.iter_mut().zip(gains.on_curves(objective)) {
            *slot = term_gain(value)?;
        }
        (problem.coverage_draws, problem.diversity_draws) = (1.0, 1.0);
        for &(alpha, utility) in &objective.mix.utilities {
            problem.add(utility, gain(gains.terms * alpha * f64::from(utility.draws()))?)?;
        }
        problem.grid_unit = (EVEN_NATS / problem.steepest_slope()).max(*GAINS.start()) as f32;
        Ok(problem)
    }

    /// A token's gradient at q = 0 is `per_weight` times its weight.
    fn add(&mut self, utility: UtilityKind, per_weight: f32) -> Result<(), &'static str> {
        match utility {
            UtilityKind::Coverage(term) => {
                (self.coverage_draws, self.best_count) = (term.draws as f32, term.top_m as u32);
                (self.best_gain, self.reference_gain, self.best_weighting) = match term.mode {
                    WeightMode::Reference => (0.0, per_weight, BEST_WEIGH_ONE),
                    WeightMode::TopM => (per_weight, 0.0, BEST_WEIGH_ONE),
                    WeightMode::TopML2 => (per_weight, 0.0, BEST_HAVE_UNIT_NORM),
                    WeightMode::TopMUniform => (per_weight, 0.0, BEST_COVER_ONE),
                };
            }
            UtilityKind::DiversityGap(term) => {
                (self.diversity_draws, self.diversity_gain) = (term.draws as f32, per_weight);
                self.diversity_decay = gain(term.tau.recip())?;
                self.diversity_is_normalized = term.normalize.into();
            }
        }
        Ok(())
    }

    /// Roughly the most that the logarithm of q, p or a weight changes for each unit of logit, among unlikely
    /// tokens. It only sets how fine a grid is: the shaders measure whether that was fine enough.
    fn steepest_slope(&self) -> f64 {
        let [base, logit, log, barrier, diversity] = [
            self.base_gain,
            self.logit_gain,
            self.log_gain,
            self.barrier_gain,
            self.diversity_decay,
        ]
        .map(f64::from);
        let at_optimum = (logit + barrier * base) / (log + barrier);
        let reached =
            if self.solver == EXACT { f64::MAX } else { base + logit * f64::from(self.steps) };
        let of_q = if self.solver == EXACT && log + barrier == 0.0 {
            logit
        } else {
            at_optimum.min(reached)
        };
        of_q.max(base).max(diversity)
    }

    /// The most dispatches that its solver can take, on at most this many entries.
    pub(super) fn dispatches(&self, entries: u32) -> u32 {
        let exact_sweeps = SETUP_SWEEPS + MAX_LEVELS + 1;
        match self.solver {
            EXACT if entries > LIST => exact_sweeps.div_ceil(WIDE_EXACT_SWEEPS_PER_DISPATCH),
            EXACT => exact_sweeps.div_ceil(SWEEPS_PER_DISPATCH),
            _ => self.steps.div_ceil(SWEEPS_PER_DISPATCH),
        }
    }
}
