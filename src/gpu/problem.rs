//! Boils a row's objective down to the few numbers from which a shader rebuilds each token's
//! weights, so that only the support's logits are uploaded.

use super::layout::{EXACT, MIRROR_ASCENT, Problem};
use crate::objective::{
    Coverage, DiversityGap, DiversityWeights, Gains, Objective, Shifted, Utility, UtilityKind,
};
use crate::row::{Compact, List, Weigher};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::*;
use crate::solver::{Plan, Rounding};

/// Gains within this range keep every product in the shaders finite.
const GAINS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

/// Rounding a utility's gradient moves q by about 1.5e-7·√(gain × steps remembered × total weight)
/// at worst. This keeps that under half of the promised accuracy.
const LARGEST_UTILITY_EXPOSURE: f64 = 1e5;

impl Problem {
    /// `None` if f32 is not enough for these settings. `plan` is iterative, and no term is custom. It
    /// takes no more scratch than a solver.
    pub fn describe<S: Simd>(
        simd: S,
        objective: &Objective,
        plan: Plan,
        support: &Compact<'_>,
        mut arena: Arena<'_>,
    ) -> Option<Self> {
        let optimizer =
            if let Plan::MirrorAscent(optimizer) = plan { Some(optimizer) } else { None };
        let gains = optimizer
            .map_or(Gains::exact(objective), |optimizer| Gains::ascent(objective, optimizer.lr));
        let (base_temperature, row) = (objective.base_temperature, &support.scanned);
        let curve_bounds = gains.curve_bounds(objective);
        let mut problem = Self {
            solver: if optimizer.is_some() { MIRROR_ASCENT } else { EXACT },
            count: support.ids.len() as u32,
            steps: optimizer.map_or(0, |optimizer| optimizer.steps),
            tolerance: optimizer
                .map_or(0.0, |optimizer| (optimizer.tol * optimizer.lr).min(1e30) as f32),
            max_logit: row.max,
            base_gain: gain(base_temperature.recip())?,
            base_ln_total: libm::log(Weigher::new(row, base_temperature).total(simd, row)) as f32,
            logit_gain: gain(gains.on_logits(objective))?,
            log_gain: gain(gains.on_ln_q(objective))?,
            barrier_gain: gain(curve_bounds.barrier)?,
            curve_drop: gain(curve_bounds.drop)?,
            coverage_draws: 1.0,
            diversity_draws: 1.0,
            ..Self::default()
        };
        for (slot, value) in problem.curve_gains.iter_mut().zip(gains.on_curves(objective)) {
            *slot = gain(value)?;
        }

        let mut weighted_gain = 0.0;
        for &(alpha, utility) in &objective.mix.utilities {
            let per_weight = f64::from(gain(gains.terms * alpha * f64::from(utility.draws()))?);
            let total_weight = match utility {
                UtilityKind::Coverage(term) => {
                    problem.set_coverage(simd, term, per_weight, support, arena.scope())
                }
                UtilityKind::DiversityGap(term) => {
                    problem.set_diversity(simd, term, per_weight, support)
                }
            };
            weighted_gain += gains.terms * alpha * total_weight?;
        }

        let precise_enough = optimizer.is_none_or(|optimizer| {
            let rounding = Rounding::of(objective, optimizer);
            !rounding.cancels_the_start
                && rounding.remembered_steps * weighted_gain <= LARGEST_UTILITY_EXPOSURE
        });
        precise_enough.then_some(problem)
    }

    /// A token's gradient at q = 0 is `per_weight` times its weight. Returns the sum of the weights.
    fn set_coverage<S: Simd>(
        &mut self,
        simd: S,
        term: Coverage,
        per_weight: f64,
        support: &Compact<'_>,
        mut arena: Arena<'_>,
    ) -> Option<f64> {
        self.coverage_draws = term.draws as f32;
        let Some(weight) = term.weight_of_best(term.top_m.min(support.ids.len())) else {
            self.reference_gain = per_weight as f32;
            return Some(1.0);
        };
        let mut best = List::new(support.ids.len(), &mut arena);
        top_k(simd, &support.scanned, term.top_m, &mut best, arena);
        let last = (0..best.len)
            .rev()
            .min_by(|&a, &b| (best.logits[a] + 0.0).total_cmp(&(best.logits[b] + 0.0)))?;
        self.best_gain = (per_weight * weight) as f32;
        (self.best_last_logit, self.best_last_position) = (best.logits[last], best.positions[last]);
        Some(weight * best.len as f64)
    }

    /// As [`Self::set_coverage`].
    #[simd]
    fn set_diversity<S: Simd>(
        &mut self,
        simd: S,
        term: DiversityGap,
        per_weight: f64,
        support: &Compact<'_>,
    ) -> Option<f64> {
        let shifted: Shifted<'_, f64x8<S>> = Shifted::new(simd, support);
        let Some(weights) = DiversityWeights::new(simd, &shifted, term) else { return Some(0.0) };
        (self.diversity_draws, self.diversity_decay) = (term.draws as f32, gain(term.tau.recip())?);
        self.diversity_nearest = -gain(-weights.nearest)?;
        let scale = per_weight * weights.scale / weights.divisor;
        if scale * (term.tau - weights.nearest) > GAINS.end() * GAINS.end() {
            return None;
        }
        self.diversity_gain = scale as f32;
        Some(weights.total * weights.scale / weights.divisor)
    }
}

fn gain(value: f64) -> Option<f32> {
    (value == 0.0 || GAINS.contains(&value)).then_some(value as f32)
}
