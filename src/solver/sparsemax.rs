//! Sparsemax: q = max(x − τ, 0), where x = (z − max z) / temperature and τ makes q sum to 1.

use super::scores::ln_or_masked;
use crate::row::{List, Scanned};
use crate::simd::*;

/// Fills `list` with the tokens that can have mass, and their ln q.
#[simd]
pub(super) fn solve<S: Simd>(simd: S, row: &Scanned<'_>, temperature: f64, list: &mut List<'_>) {
    debug_assert!(temperature >= f64::MIN_POSITIVE);
    // The best token has x = 0 and q ≤ 1, so τ ≥ −1.
    row.collect(simd, row.floor_at(temperature), list);
    let vector_count = list.len.div_ceil(f64x8::<S>::LEN);
    let (zero, max, gain) = (f64x8::splat(simd, 0.0), f64::from(row.max), temperature.recip());

    // Solve for τ as if the tokens above it all had mass. It only rises, so that set only shrinks.
    let (mut tau, mut previously_above) = (-1.0, u32::MAX);
    loop {
        let (mut sum, mut above) = (zero, 0);
        for index in 0..vector_count {
            let x = (f64x8::load_f32(simd, list.logits, index) - max) * gain;
            let counted = x.simd_gt(tau);
            sum += counted.select(x, zero);
            above += counted.to_bitmask().count_ones();
        }
        if above >= previously_above {
            break;
        }
        (tau, previously_above) = ((sum.reduce_sum() - 1.0) / f64::from(above), above);
    }
    debug_assert!(tau < 0.0, "the best token has no mass");

    for index in 0..vector_count {
        let x = (f64x8::load_f32(simd, list.logits, index) - max) * gain;
        ln_or_masked(x - tau).store_f32(list.logits, index);
    }
}
