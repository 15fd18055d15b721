//! How rounding errors build up in mirror ascent, and so which precision it needs.

use super::super::method::Optimizer;
use crate::objective::{BaseRow, Gains, Objective, Utility};

/// How the iteration treats rounding errors. Each step keeps a fixed share of the last ln q.
pub(crate) struct Rounding {
    /// How many steps' errors add up before the logarithmic terms have shrunk them.
    pub remembered_steps: f64,
    /// Whether a step can subtract nearly all of a far lower starting ln p, so that what remains of it
    /// is mostly its rounding error.
    pub cancels_the_start: bool,
}

impl Rounding {
    pub fn of(objective: &Objective, optimizer: Optimizer) -> Self {
        let gains = Gains::ascent(objective, optimizer.lr);
        let kept = gains.kept(objective).abs();
        let start_left =
            || libm::pow(kept, (optimizer.steps - 1).into()) / objective.base_temperature;
        Self {
            remembered_steps: f64::from(optimizer.steps).min((1.0 - kept).abs().recip()),
            cancels_the_start: kept < 0.1 && start_left() > 10.0 * gains.on_logits(objective),
        }
    }
}

/// Whether f32 stays well within L1 1e-4 of the true iterate, on logits that it [spans](f32_spans).
pub(super) fn f32_is_enough(objective: &Objective, optimizer: Optimizer) -> bool {
    let gains = Gains::ascent(objective, optimizer.lr);
    let Rounding { remembered_steps, cancels_the_start } = Rounding::of(objective, optimizer);
    // Rounding 1 − q moves a utility's gradient by up to 3e-8·K²·w.
    let utility_steepness: f64 = (objective.mix.utilities.iter())
        .map(|(alpha, utility)| alpha * f64::from(utility.draws().pow(2)) * utility.weight_bound())
        .sum();
    let largest_gain = gains.score.max(gains.terms).max(objective.base_temperature.recip());
    // Each step rounds ln q by up to 5e-7.
    remembered_steps <= 64.0
        && !cancels_the_start
        && remembered_steps * gains.terms * utility_steepness <= 1e3
        // With a longer step, the noise in the stopping test would show in the iterate.
        && (optimizer.tol == 0.0 || optimizer.lr <= 1.0)
        && largest_gain <= 1e6
        && objective.mix.customs.is_empty()
}

/// Whether f32 also suits a support whose lowest logit is `spread` below its best.
///
/// With one row, a token that has mass is near the top at every step, where f32 is precise, so the steps need
/// only stay finite. With two, it may start far behind, or owe its place to two large numbers that cancel.
pub(super) fn f32_spans(objective: &Objective, optimizer: Optimizer, spread: f64) -> bool {
    /// A number of this size rounds by at most 3e-5.
    const LARGEST_SUM: f64 = 1024.0;
    let Some(second) = objective.second else { return spread <= 1e20 };
    let second_spread = f64::from(second.max) - f64::from(second.min);
    let base_spread = if objective.base_row == BaseRow::Own { spread } else { second_spread };
    let [on_own, on_second] = Gains::ascent(objective, optimizer.lr).on_rows(objective);
    let step = on_own.abs() * spread + on_second.abs() * second_spread;
    let steps = Rounding::of(objective, optimizer).remembered_steps;
    // The steps' errors are independent, so they add up as a random walk does.
    (base_spread / objective.base_temperature + steps * step) * steps.sqrt() <= LARGEST_SUM
        && spread.max(second_spread).max(on_own.abs()).max(on_second.abs()) <= 1e20
}
