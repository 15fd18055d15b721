//! Entries with a key to order them by, and a weight.

use std::ops::Range;

use crate::simd::*;

/// Every key but the padding.
pub(super) const ALL_KEYS: Range<f32> = f32::MIN..f32::INFINITY;

/// Entries to rank. A key of −inf is padding.
#[derive(Clone, Copy)]
pub(crate) struct Ranks<'a> {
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

    #[inline(always)]
    pub fn weights_at<S: Simd>(&self, simd: S, index: usize) -> f32x16<S> {
        match self.weights {
            Some(weights) => load(simd, &weights[index]),
            None => splat(simd, 1.0),
        }
    }
}
