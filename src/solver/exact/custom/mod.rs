//! The optimum under the user's own terms, of which only the gradient is known, and that in f32.
//!
//! If each is a sum over tokens, the tokens can be searched one by one, as for the built-in terms, and the answer
//! is proved (`sum`). Any other convex term takes Newton's method (`newton`).

mod brackets;
mod masses;
mod newton;
mod power_laws;
mod slopes;
mod sum;

use masses::{gap, normalise, within_range};
use slopes::{Measured, Slopes, Stop};

use super::super::scores::LOWEST_SCORE;
use crate::error::Fault;
use crate::objective::{Gains, LEAST_MASS, Objective};
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

pub(crate) use slopes::MOST_GRADIENTS;

/// The extra scratch for this solver. Only decoders that use it are given it.
pub(crate) const CUSTOM_FOOTPRINT: Footprint = slopes::FOOTPRINT
    .then(Footprint::arrays::<f32>(1))
    .then(Footprint::arrays::<f64>(1))
    .then(sum::FOOTPRINT.or(newton::FOOTPRINT))
    .scoped();

/// Writes ln q for each token, and returns how many gradients that took.
#[inline(never)]
pub(crate) fn solve<S: Simd>(
    simd: S,
    objective: &Objective,
    support: &Compact<'_>,
    ln_q: &mut [f32],
    mut arena: Arena<'_>,
) -> Result<u32, Fault> {
    let arena = &mut arena.scope();
    let mut slopes = Measured::new(simd, objective, support, arena);
    search(objective, &mut slopes, &mut ln_q[..support.ids.len()], arena.scope())?;
    Ok(slopes.taken)
}

#[inline(never)]
fn search(
    objective: &Objective,
    slopes: &mut dyn Slopes,
    ln_q: &mut [f32],
    mut arena: Arena<'_>,
) -> Result<(), Fault> {
    if let [only] = ln_q {
        *only = 0.0;
        return Ok(());
    }
    let (q, g): (&mut [f32], &mut [f64]) = (arena.take(ln_q.len()), arena.take(ln_q.len()));
    for (q, &p) in q.iter_mut().zip(slopes.p()) {
        *q = within_range(p.into());
    }
    let are_sums = objective.mix.customs.iter().all(|term| term.is_sum_over_tokens);
    match if are_sums {
        sum::solve(slopes, q, g, arena)
    } else {
        newton::solve(slopes, q, g, arena)
    } {
        Ok(level) => {
            slopes.check_reference(q)?;
            write_ln_q(objective, q, g, level, ln_q);
            Ok(())
        }
        Err(Stop::Failed(fault)) => Err(fault),
        Err(Stop::GaveUp) => {
            normalise(q);
            slopes.measure(q, g)?;
            let name = objective.mix.customs[0].name.clone();
            Err(Fault::NotConverged { name, gap: (objective.lambda * gap(q, g)) as f32 })
        }
    }
}

/// A token at [`LEAST_MASS`] whose gradient `g` is still below the level has less than that. It has none at all,
/// unless a built-in term goes on raising its gradient in step with −ln q.
fn write_ln_q(objective: &Objective, q: &[f32], g: &[f64], level: f64, ln_q: &mut [f32]) {
    let gains = Gains::exact(objective);
    let rise = gains.on_ln_q(objective) + gains.curve_bounds(objective).barrier;
    let ln_least = libm::log(LEAST_MASS.into());
    for ((ln_q, &q), &g) in ln_q.iter_mut().zip(q).zip(g) {
        *ln_q = if q > LEAST_MASS {
            libm::logf(q)
        } else if rise > 0.0 {
            (ln_least + (g - level).min(0.0) / rise).max(LOWEST_SCORE) as f32
        } else {
            f32::NEG_INFINITY
        };
    }
}
