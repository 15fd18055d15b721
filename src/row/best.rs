//! A scan for greedy decoding, which keeps no peaks and finds only the best entry.

use super::blocks::{BLOCK, BLOCK_VECTORS, LOWEST_LOGIT};
use super::scan::{MAXIMUM_KEEPS_NAN, keeping_nan};
use super::values::{Element, typed};
use super::view::Row;
use crate::simd::*;

impl Row<'_> {
    /// The position of the first largest entry. `None` leaves the row to the ordinary scan: it is short or
    /// adjusted, or may have a NaN or no unmasked entry.
    #[inline(always)]
    pub fn best_position<S: Simd>(&self, simd: S) -> Option<usize> {
        if self.values.len() < BLOCK || !self.adjustments.are_none() {
            return None;
        }
        typed!(self.values, values => best_position(simd, values))
    }
}

#[simd]
fn best_position<S: Simd, T: Element>(simd: S, values: &[T]) -> Option<usize> {
    let mut search = Search { next: 0, max: LOWEST_LOGIT, best: None };
    let is_sound = (has_fused_multiply_add(simd)
        && search.reaches_the_end::<true, S, T>(simd, values))
        || search.reaches_the_end::<false, S, T>(simd, values);
    let start = search.best.filter(|_| is_sound)?;
    for (vector, lanes) in values[start..].as_chunks().0.iter().enumerate() {
        if let Some(lane) = SetBits(T::widen(simd, lanes).simd_eq(search.max).to_bitmask()).next() {
            return Some(start + vector * LANES + lane);
        }
    }
    None
}

struct Search {
    /// The first position that has not been read.
    next: usize,
    max: f32,
    /// Where the first block that holds `max` starts.
    best: Option<usize>,
}

impl Search {
    /// Stops short at a block whose sum is NaN.
    #[inline(always)]
    fn reaches_the_end<const BY_PAIRS: bool, S: Simd, T: Element>(
        &mut self,
        simd: S,
        values: &[T],
    ) -> bool {
        let mut max = f32x8::splat(simd, self.max);
        while self.next < values.len() {
            // A short last block borrows from the one before it, whose entries cannot beat themselves.
            let start = self.next.min(values.len() - BLOCK);
            let block = &values[start..][..BLOCK].as_chunks().0.as_chunks().0[0];
            let (peak, sum) = peak_and_sum::<BY_PAIRS, S, T>(simd, block);
            if (peak.simd_gt(max) | sum.is_nan()).any_true() {
                if sum.is_nan().any_true() {
                    return false;
                }
                let highest = T::mask_lowest(peak.combine(peak)).reduce_max();
                if highest > self.max {
                    (self.max, self.best) = (highest, Some(start));
                }
                max = f32x8::splat(simd, self.max);
            }
            self.next += BLOCK;
        }
        true
    }
}

/// Maxima, which may lose a NaN, and sums, which keep it. Summing the products of pairs takes half the
/// instructions, but masked entries can then make a NaN of their own.
#[inline(always)]
fn peak_and_sum<const BY_PAIRS: bool, S: Simd, T: Element>(
    simd: S,
    block: &[[T; LANES]; BLOCK_VECTORS],
) -> (f32x8<S>, f32x8<S>) {
    let (mut peak, mut sum) = (splat(simd, 0.0), splat(simd, 0.0));
    for (pair, [even, odd]) in block.as_chunks().0.iter().enumerate() {
        let (even, odd) = (T::widen(simd, even), T::widen(simd, odd));
        // One chain of maxima keeps the loads in address order, which the cache serves faster.
        (peak, sum) = match (pair, BY_PAIRS) {
            (0, true) => (even.max(odd), even * odd),
            (0, false) => (even.max(odd), keeping_nan(even, odd)),
            (_, true) => (peak.max(even).max(odd), even.mul_add(odd, sum)),
            (_, false) => (peak.max(even).max(odd), keeping_nan(sum, keeping_nan(even, odd))),
        };
    }
    let ((low, high), (first, second)) = (peak.split(), sum.split());
    (low.max(high), if MAXIMUM_KEEPS_NAN { low.max(high) } else { first + second })
}
