//! Looks for a floor that a given number of keys reach, by counting alone. That is several times cheaper
//! than a [`Cut`](super::Cut), and on real logits it nearly always finds one, unless they are tied.

use std::ops::{Range, RangeInclusive};

use crate::simd::*;

/// The search covers this range below the best key.
const DEPTH: f32 = 32.0;
/// This many halvings tell apart keys that differ by 3e-5.
const ROUNDS: usize = 20;

/// A floor such that the number of keys at or above it is within `counts`. If none is found, the error is a
/// range that probably holds the boundary's key. No key is above `best`.
#[inline(always)]
pub(super) fn floor_by_bisection<S: Simd>(
    simd: S,
    keys: &[Lanes],
    best: f32,
    counts: RangeInclusive<usize>,
) -> Result<f32, Range<f32>> {
    debug_assert!(!counts.is_empty());
    let (mut low, mut step) = (best - DEPTH, DEPTH);
    for _ in 0..ROUNDS {
        step /= 2.0;
        let (floor, mut reaching) = (low + step, 0);
        for lanes in keys {
            reaching += count(load(simd, lanes).simd_ge(floor));
        }
        if reaching.wrapping_sub(*counts.start()) <= counts.end() - counts.start() {
            return Ok(floor);
        }
        low = std::hint::select_unpredictable(reaching > *counts.end(), floor, low);
    }
    Err(low..(low + step).next_up())
}
