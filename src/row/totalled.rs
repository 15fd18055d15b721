//! A scan that also adds up the raw model's weights.
//!
//! Scanning waits for memory and weighing waits for arithmetic, so one pass does both in little more than the
//! time of the second. The best logit is not known yet. But it moves an [`Adder`]'s terms only by a power of
//! two, so any upper bound on it gives the same bits.

use super::adder::Adder;
use super::blocks::{BlockBuffer, RawBlock};
use super::scan::{Scanned, peak_and_sum};
use super::view::Row;
use crate::error::Fault;
use crate::scratch::Arena;
use crate::simd::*;

/// The scale of a [`Weigher`](super::Weigher) at temperature 1.
pub(super) const RAW_SCALE: f32 = std::f32::consts::LOG2_E;

/// How far above the best logit of two blocks the row's is taken to lie, at most.
const HEADROOM: f32 = 60.0;

impl<'a> Scanned<'a> {
    /// As [`Self::new`], for a row whose total at temperature 1 will be wanted.
    pub fn with_total<'b: 'a, S: Simd>(
        simd: S,
        row: Row<'a>,
        arena: &mut Arena<'b>,
    ) -> Result<Self, Fault> {
        let peaks: &mut [Lanes] = arena.take(row.blocks());
        let is_dense = row.blocks() > 1 && !row.places.is_packed();
        match is_dense.then(|| scan_and_weigh(simd, &row, peaks)).flatten() {
            Some((max, total)) => Ok(Self { row, peaks, max, raw_total: Some(total) }),
            None => Self::with_peaks_in(simd, row, peaks),
        }
    }
}

/// Writes the peaks, and returns the best logit and the total. `None` if there is a NaN, or the bound was wrong.
#[simd]
fn scan_and_weigh<S: Simd>(simd: S, row: &Row<'_>, peaks: &mut [Lanes]) -> Option<(f32, f64)> {
    let buffer = &mut BlockBuffer::new();
    let mut max = splat(simd, f32::NEG_INFINITY);
    for sample in [0, peaks.len() / 2] {
        for lanes in row.block(simd, sample, buffer) {
            max = max.max(load(simd, lanes));
        }
    }
    let bound = max.reduce_max() + HEADROOM;
    let (adder, mut sum) = (Adder::new(simd, bound, RAW_SCALE)?, 0.0);
    for (index, slot) in peaks.iter_mut().enumerate() {
        let values = row.block(simd, index, buffer);
        sum += f64::from(adder.of_block(simd, values).reduce_sum());
        let peak = peak_and_sum(simd, RawBlock { values, words: None }).0;
        peak.store_array(slot);
        max = max.max(peak);
    }
    let max = max.reduce_max();
    (max <= bound && sum.is_finite()).then_some((max, sum / f64::from(adder.of(simd, max))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::{Weigher, tests::long_rows};
    use crate::scratch::Memory;

    #[test]
    fn one_pass_gives_the_bits_of_two() {
        let (mut memory, mut totalled) = (Memory::default(), 0);
        for (mut logits, _) in long_rows() {
            let footprint = Scanned::FOOTPRINT.then(Scanned::FOOTPRINT);
            let arena = &mut memory.arena(footprint, logits.len()).unwrap();
            dispatch!(Level::active(), simd => {
                {
                    let arena = &mut arena.scope();
                    let two = Scanned::of_own(simd, &logits, arena);
                    let one = Scanned::with_total(simd, Row::plain(&logits), arena).unwrap();
                    let total = |row| Weigher::new(row, 1.0).total(simd, row);
                    assert_eq!((one.max, one.peaks, total(&one)), (two.max, two.peaks, total(&two)));
                    totalled += usize::from(one.raw_total.is_some() || !has_fused_multiply_add(simd));
                }
                logits[5000] = f32::NAN;
                let refusal = Scanned::with_total(simd, Row::plain(&logits), arena).err();
                assert!(matches!(refusal, Some(Fault::NanLogit(5000))));
            });
        }
        assert!(totalled >= 36, "only {totalled} rows took one pass");
    }
}
