//! The rules that come down to one threshold. Each gives how far below the row's maximum it lies:
//! a negative distance if no token meets it.

use super::SLACK;
use crate::row::{BlockBuffer, LOWEST_LOGIT, Scanned, Weigher};
use crate::simd::*;

/// The distance at which a token has `ratio` times the best token's probability.
pub(super) fn min_p(ratio: f64, temperature: f64) -> f64 {
    -temperature * (ratio * (1.0 - SLACK)).ln()
}

pub(super) fn epsilon<S: Simd>(simd: S, row: &Scanned<'_>, cutoff: f64, temperature: f64) -> f64 {
    let total = Weigher::new(row, temperature).total(simd, row);
    min_p(cutoff * total, temperature)
}

pub(super) fn eta<S: Simd>(simd: S, row: &Scanned<'_>, cutoff: f64, temperature: f64) -> f64 {
    let (total, mean_depth) = Weigher::new(row, temperature).total_and_mean_depth(simd, row);
    // e^−entropy · total = e^−mean_depth.
    min_p((cutoff * total).min(cutoff.sqrt() * (-mean_depth).exp()), temperature)
}

/// `n` population standard deviations of the unmasked logits. In f64, one pass is accurate enough
/// and no square overflows.
#[simd]
pub(super) fn top_n_sigma<S: Simd>(simd: S, row: &Scanned<'_>, n: f64) -> f64 {
    let (unmasked, max) = (splat(simd, LOWEST_LOGIT), splat(simd, row.max));
    let buffer = &mut BlockBuffer::new();
    let zero = f64x8::splat(simd, 0.0);
    let (mut tokens, mut sums, mut squares) = (0, [zero; 2], [zero; 2]);
    for index in row.blocks_reaching(unmasked) {
        for lanes in row.row.block(simd, index, buffer) {
            let logits = load(simd, lanes);
            let counted = logits.simd_ge(unmasked);
            tokens += count(counted);
            let halves: [f64x8<S>; 2] = counted.select(logits, max).widen().into();
            for half in 0..2 {
                let gaps = halves[half] - f64::from(row.max);
                sums[half] += gaps;
                squares[half] = gaps.mul_add(gaps, squares[half]);
            }
        }
    }
    let mean = (sums[0] + sums[1]).reduce_sum() / tokens as f64;
    let variance = (squares[0] + squares[1]).reduce_sum() / tokens as f64 - mean * mean;
    n * variance.max(0.0).sqrt() + SLACK
}
