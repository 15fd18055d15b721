//! A first guess at a boundary, from a sample of the entries.

use std::ops::Range;

use super::cut::Cut;
use super::ranks::{ALL_KEYS, Ranks};
use crate::scratch::Arena;
use crate::simd::*;

/// A sample of this many vectors places a boundary to within this share of the weight, nearly always.
const SAMPLED_VECTORS: usize = 128;
const SAMPLE_ERROR: f64 = 0.035;

/// Keys that probably hold the end of the prefix with `share` of the weight, judged from a sample.
/// That pays on a flat row, whose entries are many and weigh alike.
#[inline(always)]
pub(crate) fn guess_boundary<S: Simd>(
    simd: S,
    ranks: Ranks<'_>,
    share: f64,
    mut arena: Arena<'_>,
) -> Range<f32> {
    let stride = ranks.keys.len() / SAMPLED_VECTORS;
    let Some(all_weights) = ranks.weights.filter(|_| stride >= SAMPLED_VECTORS / 4) else {
        return ALL_KEYS;
    };
    let (keys, weights) = (arena.take(SAMPLED_VECTORS), arena.take(SAMPLED_VECTORS));
    for index in 0..SAMPLED_VECTORS {
        (keys[index], weights[index]) = (ranks.keys[index * stride], all_weights[index * stride]);
    }
    let sample = Ranks { keys, weights: Some(weights) };
    let total = sample.weight_from(simd, ALL_KEYS.start);
    let mut key_at = |share: f64| Cut::find(simd, sample, share * total, arena.scope()).key;
    let lowest =
        if share + SAMPLE_ERROR < 1.0 { key_at(share + SAMPLE_ERROR) } else { ALL_KEYS.start };
    lowest..if share > SAMPLE_ERROR { key_at(share - SAMPLE_ERROR).next_up() } else { ALL_KEYS.end }
}
