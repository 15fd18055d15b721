//! Draws a token by inverting the cumulative distribution, in token order.

use super::distribution::{Distribution, sum};
use crate::row::{BLOCK, BLOCK_VECTORS, BlockBuffer};
use crate::simd::*;

/// A token, and its bin of the cumulative distribution.
#[derive(Clone, Copy)]
pub(crate) struct Drawn {
    pub token: u32,
    /// The bin's width.
    pub probability: f64,
    /// How far through the bin the point lay, from 0 to 1.
    pub fraction: f64,
}

impl Distribution<'_, '_> {
    /// The token whose bin holds `point`, from 0 to 1. It narrows down to a block, then a vector, then
    /// a lane.
    #[simd]
    pub fn draw<S: Simd>(&self, simd: S, point: f64) -> Drawn {
        let (block, fraction) = pick(self.block_masses.0, self.block_masses.1, point);
        let buffer = &mut BlockBuffer::new();
        let scores = self.scores.values().row.block(simd, block, buffer);
        let mut masses = [0.0; BLOCK_VECTORS];
        for (mass, lanes) in masses.iter_mut().zip(scores) {
            if self.weigher.weighs(load(simd, lanes)) {
                *mass = self.weigher.weights(load(simd, lanes)).reduce_sum();
            }
        }
        let (vector, fraction) = pick(&masses, sum(&masses), fraction);
        let weights = self.weigher.weights(load(simd, &scores[vector])).to_array();
        let (lane, fraction) = pick(&weights, sum(&weights), fraction);
        let token = self.scores.id_at(block * BLOCK + vector * LANES + lane);
        Drawn { token, probability: f64::from(weights[lane]) / self.total, fraction }
    }
}

/// The entry that holds the point `fraction` of the way through `weights`, and how far through
/// that entry the point lies. An entry of weight 0 is never picked.
#[inline]
pub(super) fn pick(weights: &[f32], total: f64, fraction: f64) -> (usize, f64) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_end_of_the_range_picks_a_weightless_entry() {
        let weights = [0.0, 0.25, 0.0, 0.5, 0.0];
        assert_eq!(pick(&weights, 0.75, 0.0).0, 1);
        assert_eq!(pick(&weights, 0.75, 1.0).0, 3);
    }
}
