//! A scan that also adds up the weights of a softmax.
//!
//! Scanning waits for memory and weighing waits for arithmetic, so one pass does both in little more than the
//! time of the second. The best logit is not known yet. But it moves an [`Adder`]'s terms only by a power of
//! two, so any upper bound on it gives the same bits.

use super::adder::Adder;
use super::blocks::{BLOCK, BlockBuffer, RawBlock};
use super::scan::{Scanned, Sums, peak_and_sum};
use super::view::Row;
use super::weigh::scale_at;
use crate::error::Fault;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// The bound is the best logit of two sample blocks, plus this many doublings of weight.
const HEADROOM: f32 = 86.0;

/// Below this temperature, a pass that knows the peaks can leave many blocks out.
const LOWEST_TEMPERATURE: f64 = 0.5;

impl<'a> Scanned<'a> {
    pub const WEIGHED_FOOTPRINT: Footprint =
        Self::FOOTPRINT.then(Footprint::arrays::<f32>(1).one_in(BLOCK));

    /// As [`Self::new`], for a row whose weights at `temperature` will be added up.
    pub fn weighed<'b: 'a, S: Simd>(
        simd: S,
        row: Row<'a>,
        temperature: f64,
        arena: &mut Arena<'b>,
    ) -> Result<Self, Fault> {
        let peaks: &mut [Lanes] = arena.take(row.blocks());
        let is_dense =
            row.blocks() > 1 && !row.places.is_packed() && row.adjustments.mask.is_none();
        if is_dense && temperature >= LOWEST_TEMPERATURE {
            let (masses, scale) = (arena.take(row.blocks()), scale_at(temperature));
            if let Some((max, sum, unit)) = scan_and_weigh(simd, &row, scale, peaks, masses) {
                let sums = Some(Sums { masses, sum, unit, scale });
                return Ok(Self { row, peaks, max, sums });
            }
        }
        Self::with_peaks_in(simd, row, peaks)
    }
}

/// Returns the best logit, the sum of the `masses`, and what the best logit added to that. `None` if there is a
/// NaN, or the bound was wrong.
#[simd]
fn scan_and_weigh<S: Simd>(
    simd: S,
    row: &Row<'_>,
    scale: f32,
    peaks: &mut [Lanes],
    masses: &mut [f32],
) -> Option<(f32, f64, f32)> {
    let buffer = &mut BlockBuffer::new();
    let mut max = splat(simd, f32::NEG_INFINITY);
    for sample in [0, peaks.len() / 2] {
        for lanes in row.block(simd, sample, buffer) {
            max = max.max(load(simd, lanes));
        }
    }
    let bound = max.reduce_max() + HEADROOM / scale;
    let (adder, mut sum) = (Adder::new(simd, bound, scale)?, 0.0);
    for (index, (slot, mass)) in peaks.iter_mut().zip(masses).enumerate() {
        let values = row.block(simd, index, buffer);
        *mass = adder.of_block(simd, values).reduce_sum();
        sum += f64::from(*mass);
        let peak = peak_and_sum(simd, RawBlock { values, words: None }).0;
        peak.store_array(slot);
        max = max.max(peak);
    }
    let max = max.reduce_max();
    (max <= bound && sum.is_finite()).then_some((max, sum, adder.of(simd, max)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::{Weigher, tests::long_rows};
    use crate::scratch::Memory;

    #[test]
    fn one_pass_gives_the_bits_of_two() {
        let (mut memory, mut in_one_pass) = (Memory::default(), 0);
        for (mut logits, temperature) in long_rows() {
            let footprint = Scanned::FOOTPRINT.then(Scanned::WEIGHED_FOOTPRINT);
            let arena = &mut memory.arena(footprint, logits.len()).unwrap();
            dispatch!(Level::active(), simd => {
                let shares = |row: &Scanned<'_>| {
                    let mut masses = vec![0.0; row.peaks.len()];
                    let (total, sum) = Weigher::new(row, temperature).block_masses(simd, row, &mut masses);
                    let shares = Vec::from_iter(masses.iter().map(|&mass| f64::from(mass) / sum));
                    (row.max, row.peaks.to_vec(), total, shares)
                };
                let two = shares(&Scanned::of_own(simd, &logits, arena));
                let scope = &mut arena.scope();
                let one = Scanned::weighed(simd, Row::plain(&logits), temperature, scope).unwrap();
                assert!(shares(&one) == two, "at {temperature}");
                in_one_pass += usize::from(one.sums.is_some() || !has_fused_multiply_add(simd));

                logits[5000] = f32::NAN;
                let refusal = Scanned::weighed(simd, Row::plain(&logits), temperature, arena).err();
                assert!(matches!(refusal, Some(Fault::NanLogit(5000))));
            });
        }
        assert!(in_one_pass >= 20, "only {in_one_pass} rows took one pass");
    }
}
