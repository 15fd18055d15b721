//! A scan for greedy decoding, which keeps no peaks and finds only the best entry.

use fearless_simd::u32x8;

use super::blocks::LOWEST_LOGIT;
use super::scan::{MAXIMUM_KEEPS_NAN, keeping_nan};
use super::values::{Element, typed};
use super::view::Row;
use crate::simd::*;

/// The length of a *stretch*: the entries that are read between two updates of the running best. It is a
/// multiple of three pairs of vectors. Narrow registers gain from fewer updates, but with the widest a longer
/// loop would outrun the cache's prefetching.
const fn stretch<S: Simd>() -> usize {
    6 * LANES * if S::f32s::LEN == LANES { 3 } else { 12 }
}

impl Row<'_> {
    /// The position of the first largest entry. `None` leaves the row to the ordinary scan: it is short or
    /// adjusted, it may have a NaN or no unmasked entry, or this level would gain nothing.
    #[inline(always)]
    pub fn best_position<S: Simd>(&self, simd: S) -> Option<usize> {
        if !has_fused_multiply_add(simd)
            || self.values.len() < stretch::<S>()
            || !self.adjustments.are_none()
        {
            return None;
        }
        typed!(self.values, values => best_position(simd, values))
    }
}

#[simd]
fn best_position<S: Simd, T: Element>(simd: S, values: &[T]) -> Option<usize> {
    let none = u32x8::splat(simd, u32::MAX);
    let mut search = Search { next: 0, max: f32x8::splat(simd, f32::NEG_INFINITY), starts: none };
    let is_sound =
        search.reaches_the_end::<true, T>(values) || search.reaches_the_end::<false, T>(values);
    let max = T::mask_lowest(search.max.combine(search.max)).reduce_max();
    if !is_sound || max < LOWEST_LOGIT {
        return None;
    }
    let start = search.max.simd_eq(max).select(search.starts, none).reduce_min() as usize;
    for (vector, lanes) in values[start..].as_chunks().0.iter().enumerate() {
        if let Some(lane) = SetBits(T::widen(simd, lanes).simd_eq(max).to_bitmask()).next() {
            return Some(start + vector * LANES + lane);
        }
    }
    None
}

/// Each lane keeps its own best, since a branch on a new one would be mispredicted and stall the loads.
struct Search<S: Simd> {
    /// The first position that has not been read.
    next: usize,
    max: f32x8<S>,
    /// Where the first stretch that holds `max` starts.
    starts: u32x8<S>,
}

impl<S: Simd> Search<S> {
    /// Reads on from `next`. Returns false if it stops at a stretch whose sum is NaN.
    #[inline(always)]
    fn reaches_the_end<const BY_PAIRS: bool, T: Element>(&mut self, values: &[T]) -> bool {
        let simd = self.max.token();
        while self.next < values.len() {
            // The last stretch overlaps the one before, to have the full length. An entry that is read twice
            // changes nothing.
            let start = self.next.min(values.len() - stretch::<S>());
            let (peak, sum) =
                peak_and_sum::<BY_PAIRS, S, T>(simd, &values[start..][..stretch::<S>()]);
            self.starts =
                peak.simd_gt(self.max).select(u32x8::splat(simd, start as u32), self.starts);
            self.max = self.max.max(peak);
            if sum.is_nan().any_true() {
                return false;
            }
            self.next += stretch::<S>();
        }
        true
    }
}

/// Returns a stretch's maxima, which may lose a NaN, and its sums, which keep one. Summing the products of
/// pairs takes half the instructions, but masked entries can then make a NaN of their own.
#[inline(always)]
fn peak_and_sum<const BY_PAIRS: bool, S: Simd, T: Element>(
    simd: S,
    stretch: &[T],
) -> (f32x8<S>, f32x8<S>) {
    let (mut peak, mut sums) = (splat(simd, f32::NEG_INFINITY), [splat(simd, 0.0); 3]);
    for run in stretch.as_chunks().0.as_chunks::<2>().0.as_chunks::<3>().0 {
        for ([even, odd], sum) in run.iter().zip(&mut sums) {
            let (even, odd) = (T::widen(simd, even), T::widen(simd, odd));
            peak = peak.max(even.max(odd));
            *sum = if BY_PAIRS {
                even.mul_add(odd, *sum)
            } else {
                keeping_nan(*sum, keeping_nan(even, odd))
            };
        }
    }
    let ((low, high), (first, second)) = (peak.split(), (sums[0] + sums[1] + sums[2]).split());
    (low.max(high), if MAXIMUM_KEEPS_NAN { low.max(high) } else { first + second })
}
