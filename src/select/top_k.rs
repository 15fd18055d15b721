//! Exactly the k largest entries, without sorting.
//!
//! Fold the row's peaks into a few groups for each of the k. The k-th largest group maximum is a
//! safe floor, since k distinct entries reach it, and little more than k entries usually do.

use super::bisect::floor_by_bisection;
use super::cut::Cut;
use super::ranks::Ranks;
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// More groups give a tighter floor but cost more to search. With 3, about 1.2·k entries reach it.
const GROUPS_PER_ENTRY: usize = 3;

/// The groups take less scratch than the cut, and are freed before it.
pub(crate) const TOP_K_FOOTPRINT: Footprint = Cut::FOOTPRINT;

/// Fills `kept` with the `k` largest unmasked entries of `row` (`k` > 0), or all if it has fewer.
/// A row with a +inf may give more than `k`.
#[simd]
pub(crate) fn top_k<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    k: usize,
    kept: &mut List<'_>,
    mut arena: Arena<'_>,
) {
    debug_assert!(k > 0);
    let floor = if k <= row.peaks.len() * LANES {
        safe_floor(simd, row, k, arena.scope())
    } else {
        f32::NEG_INFINITY
    };
    row.collect_for_top(simd, floor, k, kept);
    if kept.len > k {
        let keys = kept.vectors();
        let cut = match floor_by_bisection(simd, keys, row.max, k..=k) {
            Ok(floor) => Cut::at(floor),
            Err(guess) => Cut::find_near(simd, Ranks::unweighted(keys), k as f64, guess, arena),
        };
        cut.apply(simd, kept, None);
    }
    debug_assert!((1..=k).contains(&kept.len) || row.max == f32::INFINITY);
}

/// A logit that at least `k` entries reach, or a masked one if the row has too few.
#[inline(always)]
fn safe_floor<S: Simd>(simd: S, row: &Scanned<'_>, k: usize, mut arena: Arena<'_>) -> f32 {
    let peaks = row.peaks;
    // An odd count keeps a row whose period is a power of two from landing in a few groups.
    let group_vectors = ((GROUPS_PER_ENTRY * k).div_ceil(LANES) | 1).min(peaks.len());
    let groups: &mut [Lanes] = arena.take(group_vectors);
    for (first, group) in groups.iter_mut().enumerate() {
        // A finite start keeps an all-masked group in the count.
        let (mut max, mut other) = (splat(simd, f32::MIN), splat(simd, f32::MIN));
        let mut index = first;
        while let Some(lanes) = peaks.get(index) {
            // Two maxima take turns, so that neither waits for its last step.
            (max, other) = (other, max.max(load(simd, lanes)));
            index += group_vectors;
        }
        max.max(other).store_array(group);
    }
    match floor_by_bisection(simd, groups, row.max, k..=k + k / 16) {
        Ok(floor) => floor,
        Err(guess) => Cut::find_near(simd, Ranks::unweighted(groups), k as f64, guess, arena).key,
    }
}
