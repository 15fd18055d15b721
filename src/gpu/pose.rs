//! Boils a row's objective down to the few numbers from which a shader rebuilds each token's
//! weights, so that only the support's logits are uploaded.

use super::layout::{EXACT, MIRROR_ASCENT, Problem};
use crate::objective::{Gains, GapWeights, Gaps, Objective, Weighting};
use crate::row::{List, Weigher};
use crate::scratch::Arena;
use crate::simd::*;
use crate::solver::{Plan, Rounding};
use crate::support::{Compact, top_k};

/// Gains within this range keep every product in the shaders finite.
const GAINS: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

/// Rounding a utility's gradient moves q by about 1.5e-7·√(gain × steps remembered × total weight)
/// at worst. This keeps that under half of the promised accuracy.
const LARGEST_UTILITY_EXPOSURE: f64 = 1e5;

/// `None` if f32 is not enough for these settings. `plan` is iterative.
#[simd]
pub(super) fn pose<S: Simd>(
    simd: S,
    objective: &Objective,
    plan: Plan,
    support: &Compact<'_>,
    mut arena: Arena<'_>,
) -> Option<Problem> {
    let optimizer = if let Plan::MirrorAscent(optimizer) = plan { Some(optimizer) } else { None };
    let gains =
        optimizer.map_or(Gains::exact(objective), |optimizer| Gains::ascent(objective, optimizer));
    let (base_temperature, row) = (objective.base_temperature, &support.scanned);
    let mut problem = Problem {
        solver: if optimizer.is_some() { MIRROR_ASCENT } else { EXACT },
        count: support.ids.len() as u32,
        steps: optimizer.map_or(0, |optimizer| optimizer.steps),
        tolerance: optimizer
            .map_or(0.0, |optimizer| (optimizer.tol * optimizer.lr).min(1e30) as f32),
        max_logit: row.max,
        base_gain: gain(base_temperature.recip())?,
        base_ln_total: Weigher::new(row, base_temperature).total(simd, row).ln() as f32,
        tilt: gain(gains.tilt(objective))?,
        log_gain: gain(gains.terms * objective.log_weight())?,
        js_gain: gain(gains.terms * objective.js / 2.0)?,
        quadratic_gain: gain(gains.terms * objective.quadratic)?,
        coverage_draws: 1.0,
        gap_draws: 1.0,
        ..Problem::default()
    };

    let mut weighted_gain = 0.0;
    for utility in &objective.utilities {
        let height = f64::from(gain(gains.terms * utility.alpha * f64::from(utility.draws))?);
        let total_weight = match utility.weighting {
            Weighting::Reference => {
                (problem.coverage_draws, problem.reference_height) =
                    (utility.draws as f32, height as f32);
                1.0
            }
            Weighting::Best { top_m, mode } => {
                let mut arena = arena.scope();
                let mut best = List::new(support.ids.len(), &mut arena);
                top_k(simd, row, top_m, &mut best, arena);
                let last = (0..best.len)
                    .rev()
                    .min_by(|&a, &b| (best.logits[a] + 0.0).total_cmp(&(best.logits[b] + 0.0)))?;
                let weight = utility.weight_of_best(mode, best.len);
                (problem.coverage_draws, problem.best_height) =
                    (utility.draws as f32, (height * weight) as f32);
                (problem.best_last_logit, problem.best_last_position) =
                    (best.logits[last], best.positions[last]);
                weight * best.len as f64
            }
            Weighting::Gap { tau, normalize } => {
                let gaps: Gaps<'_, f64x8<S>> = Gaps::new(simd, support);
                let Some(weights) = GapWeights::new(simd, &gaps, tau, normalize) else { continue };
                (problem.gap_draws, problem.gap_decay) = (utility.draws as f32, gain(tau.recip())?);
                problem.gap_nearest = -gain(-weights.nearest)?;
                let scale = height * weights.scale / weights.divisor;
                if scale * (tau - weights.nearest) > GAINS.end().powi(2) {
                    return None;
                }
                problem.gap_height = scale as f32;
                weights.total * weights.scale / weights.divisor
            }
        };
        weighted_gain += gains.terms * utility.alpha * total_weight;
    }

    let precise_enough = optimizer.is_none_or(|optimizer| {
        let rounding = Rounding::of(objective, optimizer);
        rounding.start_is_harmless
            && rounding.remembered_steps * weighted_gain <= LARGEST_UTILITY_EXPOSURE
    });
    precise_enough.then_some(problem)
}

fn gain(value: f64) -> Option<f32> {
    (value == 0.0 || GAINS.contains(&value)).then_some(value as f32)
}
