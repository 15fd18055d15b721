//! Entries with a key to order them by, and a weight.

use std::ops::Range;

use super::cut::Cut;
use crate::scratch::Arena;
use crate::simd::*;

/// A sample of this many vectors places a boundary to within this share of the weight, nearly always.
const SAMPLED_VECTORS: usize = 128;
const SAMPLE_ERROR: f64 = 0.035;

/// Every key but the padding.
pub(super) const ALL_KEYS: Range<f32> = f32::MIN..f32::INFINITY;

/// Entries to rank. A key of −inf is padding.
#[derive(Clone, Copy)]
pub(super) struct Ranks<'a> {
    pub keys: &'a [Lanes],
    /// `None` weighs each entry 1.
    pub weights: Option<&'a [Lanes]>,
}

impl<'a> Ranks<'a> {
    #[inline(always)]
    pub fn unweighted(keys: &'a [Lanes]) -> Self {
        Self { keys, weights: None }
    }

    /// The weight of the entries whose key is at least `floor`.
    #[inline(always)]
    pub fn weight_from<S: Simd>(&self, simd: S, floor: f32) -> f64 {
        let Some(weights) = self.weights else {
            let mut entries = 0;
            for keys in self.keys {
                entries += count(load(simd, keys).simd_ge(floor));
            }
            return entries as f64;
        };
        let mut total = f64x8::splat(simd, 0.0);
        for (keys, weights) in self.keys.iter().zip(weights) {
            let counted = load(simd, keys).simd_ge(floor);
            total = add_widened(total, counted.select(load(simd, weights), splat(simd, 0.0)));
        }
        total.reduce_sum()
    }

    /// Keys that probably hold the end of the prefix with `share` of the weight, judged from a sample.
    /// That pays on a flat row, whose entries are many and weigh alike.
    #[inline(always)]
    pub fn guess_boundary<S: Simd>(&self, simd: S, share: f64, mut arena: Arena<'_>) -> Range<f32> {
        let stride = self.keys.len() / SAMPLED_VECTORS;
        let Some(all_weights) = self.weights.filter(|_| stride >= SAMPLED_VECTORS / 4) else {
            return ALL_KEYS;
        };
        let (keys, weights) = (arena.take(SAMPLED_VECTORS), arena.take(SAMPLED_VECTORS));
        for index in 0..SAMPLED_VECTORS {
            (keys[index], weights[index]) =
                (self.keys[index * stride], all_weights[index * stride]);
        }
        let sample = Ranks { keys, weights: Some(weights) };
        let total = sample.weight_from(simd, ALL_KEYS.start);
        let mut key_at = |share: f64| Cut::find(simd, sample, share * total, arena.scope()).key;
        let lowest =
            if share + SAMPLE_ERROR < 1.0 { key_at(share + SAMPLE_ERROR) } else { ALL_KEYS.start };
        lowest..if share > SAMPLE_ERROR {
            key_at(share - SAMPLE_ERROR).next_up()
        } else {
            ALL_KEYS.end
        }
    }

    #[inline(always)]
    pub fn weights_at<S: Simd>(&self, simd: S, index: usize) -> f32x16<S> {
        match self.weights {
            Some(weights) => load(simd, &weights[index]),
            None => splat(simd, 1.0),
        }
    }
}
