//! Draws a token by inverting the cumulative distribution, in token order.

use super::Distribution;
use crate::row::{BLOCK, BLOCK_VECTORS, BlockBuffer};
use crate::simd::*;

impl Distribution<'_, '_> {
    /// Narrows down to a block, then a vector, then a lane.
    #[simd]
    pub fn draw<S: Simd>(&self, simd: S, seed: u64, step: u64) -> u32 {
        let (block, fraction) = pick(self.block_masses, self.total, uniform(seed, step));
        let buffer = &mut BlockBuffer::new();
        let scores = self.scores.values().row.block(simd, block, buffer);
        let mut masses = [0.0; BLOCK_VECTORS];
        for (mass, lanes) in masses.iter_mut().zip(scores) {
            *mass = self.weigher.weights(load(simd, lanes)).reduce_sum();
        }
        let (vector, fraction) = pick(&masses, sum(&masses), fraction);
        let weights = self.weigher.weights(load(simd, &scores[vector])).to_array();
        let (lane, _) = pick(&weights, sum(&weights), fraction);
        self.scores.id_at(block * BLOCK + vector * LANES + lane)
    }
}

#[inline]
pub(super) fn sum(weights: &[f32]) -> f64 {
    weights.iter().map(|&weight| f64::from(weight)).sum()
}

/// The entry that holds the point `fraction` of the way through `weights`, and how far through
/// that entry the point lies. An entry of weight 0 is never picked.
#[inline]
fn pick(weights: &[f32], total: f64, fraction: f64) -> (usize, f64) {
    let point = fraction * total;
    let mut before = 0.0;
    for (index, &weight) in weights.iter().enumerate() {
        let after = before + f64::from(weight);
        if point < after {
            return (index, (point - before) / f64::from(weight));
        }
        before = after;
    }
    let last = weights.iter().rposition(|&weight| weight > 0.0);
    (last.expect("a distribution has mass"), 1.0)
}

/// 53 random bits in [0, 1): output number `step` of a SplitMix64 stream. The seed is scrambled
/// first, so that the streams of neighbouring seeds are unrelated.
fn uniform(seed: u64, step: u64) -> f64 {
    let bits = split_mix(split_mix(seed, 0), step);
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

fn split_mix(state: u64, index: u64) -> u64 {
    let mut bits = state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_is_split_mix_64() {
        assert_eq!(split_mix(0, 0), 0xe220_a839_7b1d_cdaf);
        assert_eq!(split_mix(0, 1), 0x6e78_9e6a_a1b9_65f4);
    }

    #[test]
    fn neither_end_of_the_range_picks_a_weightless_entry() {
        let weights = [0.0, 0.25, 0.0, 0.5, 0.0];
        assert_eq!(pick(&weights, 0.75, 0.0).0, 1);
        assert_eq!(pick(&weights, 0.75, 1.0).0, 3);
    }
}
