//! Softmax weights e^((z − max) / temperature), and their sums over a row.
//!
//! Sums run in f32 within a block and in f64 across blocks, always in the row's order: one running
//! f32 sum would misplace a top-p boundary on a flat row.

use std::f64::consts::{LN_2, LOG2_E};

use super::adder::Adder;
use super::blocks::{BLOCK_VECTORS, BlockBuffer, LOWEST_LOGIT};
use super::scan::{Scanned, reaching};
use crate::simd::*;

/// Weighs the entries of one row at one temperature. The largest entry weighs exactly 1.
#[derive(Clone, Copy)]
pub(crate) struct Weigher {
    max: f32,
    /// Entries below this weigh 0.
    pub(super) floor: f32,
    /// log2(e) / temperature.
    pub(super) scale: f32,
}

impl Weigher {
    /// How far below the largest entry weights reach, in nats. The largest vocabulary, 2^24 tokens
    /// of weight 2^−77, holds less mass than a 53-bit draw resolves.
    pub const DEPTH: f64 = 77.0 * LN_2;

    pub fn new(scanned: &Scanned<'_>, temperature: f64) -> Self {
        Self {
            max: scanned.max,
            floor: scanned.floor_at(Self::DEPTH * temperature),
            scale: scale_at(temperature),
        }
    }

    #[inline(always)]
    pub fn weights<S: Simd>(&self, logits: f32x16<S>) -> f32x16<S> {
        let simd = logits.token();
        let weights = exp2_from_parts(logits - self.max, splat(simd, self.scale));
        logits.simd_ge(self.floor).select(weights, splat(simd, 0.0))
    }

    /// Whether any of them weighs more than 0.
    #[inline(always)]
    pub fn weighs<S: Simd>(&self, logits: f32x16<S>) -> bool {
        logits.simd_ge(self.floor).any_true()
    }

    /// The sum of all weights.
    #[inline(always)]
    pub fn total<S: Simd>(self, simd: S, scanned: &Scanned<'_>) -> f64 {
        self.block_masses(simd, scanned, &mut []).0
    }

    /// The sum of a short list's weights.
    #[inline(always)]
    pub fn total_of<S: Simd>(&self, simd: S, logits: &[Lanes]) -> f64 {
        let mut total = f64x8::splat(simd, 0.0);
        for lanes in logits {
            total = add_widened(total, self.weights(load(simd, lanes)));
        }
        total.reduce_sum()
    }

    /// Writes each block's sum of weights to `masses`, as far as that reaches, all times one common factor.
    /// Returns the sum of all weights, first without that factor and then with it.
    #[simd]
    pub fn block_masses<S: Simd>(
        self,
        simd: S,
        scanned: &Scanned<'_>,
        masses: &mut [f32],
    ) -> (f64, f64) {
        const SURELY_WEIGHS: f32 = 1e-18;
        const ALL_VECTORS: u64 = (1 << BLOCK_VECTORS) - 1;
        let (buffer, floor) = (&mut BlockBuffer::new(), splat(simd, self.floor));
        masses.fill(0.0);
        if let Some(sums) = scanned.sums.filter(|sums| sums.scale == self.scale) {
            for ((slot, &mass), peaks) in masses.iter_mut().zip(sums.masses).zip(scanned.peaks) {
                // Nearly every block is too heavy to need the test.
                if mass > sums.unit * SURELY_WEIGHS || self.weighs(load(simd, peaks)) {
                    *slot = mass;
                }
            }
            return (sums.sum / f64::from(sums.unit), sums.sum);
        }
        let adder = Adder::new(simd, self.max, self.scale);
        let unit = if let Some(adder) = adder { adder.of(simd, self.max) } else { 1.0 };
        let mut sum = 0.0;
        for index in scanned.blocks_reaching(floor) {
            let block = scanned.row.block(simd, index, buffer);
            let hits = if scanned.is_sparse() { reaching(block, floor) } else { ALL_VECTORS };
            let mut sums = splat(simd, 0.0);
            match adder {
                Some(adder) if hits == ALL_VECTORS => sums = adder.of_block(simd, block),
                Some(adder) => sums = adder.of_vectors(simd, block, hits),
                None => {
                    for vector in SetBits(hits) {
                        sums += self.weights(load(simd, &block[vector % BLOCK_VECTORS]));
                    }
                }
            }
            let mass = sums.reduce_sum();
            sum += f64::from(mass);
            if let Some(slot) = masses.get_mut(index) {
                *slot = mass;
            }
        }
        (sum / f64::from(unit), sum)
    }

    /// The sum of all weights, and the mean of −ln(weight) under them. The entropy is the
    /// logarithm of the first plus the second.
    #[simd]
    pub fn total_and_mean_depth<S: Simd>(self, simd: S, scanned: &Scanned<'_>) -> (f64, f64) {
        let buffer = &mut BlockBuffer::new();
        let zero = splat(simd, 0.0);
        let (mut total, mut moment) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for index in scanned.blocks_reaching(splat(simd, self.floor)) {
            let (mut masses, mut moments) = (zero, zero);
            for lanes in scanned.row.block(simd, index, buffer) {
                let logits = load(simd, lanes);
                let weights = self.weights(logits);
                let bits = (logits - self.max) * self.scale;
                masses += weights;
                moments =
                    logits.simd_ge(self.floor).select(weights.mul_add(bits, moments), moments);
            }
            total = add_widened(total, masses);
            moment = add_widened(moment, moments);
        }
        let total = total.reduce_sum();
        (total, -LN_2 * moment.reduce_sum() / total)
    }
}

pub(super) fn scale_at(temperature: f64) -> f32 {
    ((LOG2_E / temperature) as f32).min(f32::MAX)
}

impl Scanned<'_> {
    /// The lowest unmasked f32 that is at most `distance` below the row's maximum.
    pub fn floor_at(&self, distance: f64) -> f32 {
        let floor = (f64::from(self.max) - distance.max(0.0)) as f32;
        let too_far = f64::from(self.max) - f64::from(floor) > distance;
        (if too_far { floor.next_up() } else { floor }).clamp(LOWEST_LOGIT, self.max)
    }
}
