//! Masses as a custom term is shown them: in f32, and never quite 0 or 1.
//!
//! The searches call these sums from many places, so they are not inlined.

use crate::objective::LEAST_MASS;

/// The largest f32 below 1, so that a term may divide by 1 − q.
pub(super) const MOST_MASS: f32 = 1.0 - f32::EPSILON / 2.0;

/// The nearest mass that a custom term may be shown.
#[inline(always)]
pub(super) fn within_range(mass: f64) -> f32 {
    (mass as f32).clamp(LEAST_MASS, MOST_MASS)
}

/// The mean gradient q·g, without the empty tokens: [`LEAST_MASS`] times a very steep gradient need not be
/// small.
#[inline(never)]
pub(super) fn mean(q: &[f32], g: &[f64]) -> f64 {
    let held = q.iter().zip(g).filter(|(q, _)| **q > LEAST_MASS);
    let (sum, total) = held
        .fold((0.0, 0.0), |(sum, total), (&q, g)| (sum + f64::from(q) * g, total + f64::from(q)));
    sum / total
}

/// Scales the masses to a total of 1. An empty token stays at [`LEAST_MASS`].
#[inline(never)]
pub(super) fn normalise(q: &mut [f32]) {
    let scale = total(q).recip();
    for q in q {
        *q = if *q > LEAST_MASS { within_range(f64::from(*q) * scale) } else { LEAST_MASS };
    }
}

#[inline(never)]
pub(super) fn total(masses: &[f32]) -> f64 {
    masses.iter().copied().map(f64::from).sum()
}

/// The optimality gap, max g − q·g.
#[inline(never)]
pub(super) fn gap(q: &[f32], g: &[f64]) -> f64 {
    g.iter().copied().fold(f64::MIN, f64::max) - mean(q, g)
}
