//! Finds where the shortest prefix by descending key reaches a given weight, without sorting.
//!
//! It is a quickselect that pivots on the middle of the key range: one pass weighs the upper side,
//! and a second keeps the side that holds the boundary.

use std::ops::Range;

use super::ranks::{ALL_KEYS, Ranks};
use crate::row::List;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// A band this small is finished by comparing every pair.
const SMALL_BAND: usize = 2 * LANES;

/// Halving a range of values can take hundreds of rounds if keys are spread over many magnitudes.
/// After this many, the range of bit patterns is halved, which ends within 32 more.
const ROUNDS_BY_VALUE: usize = 12;

/// The prefix is every key above `key`, and then the first of the entries equal to it.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub key: f32,
    /// The weight that the entries equal to `key` must still supply. It is above 0.
    owed: f64,
}

impl Cut {
    /// A copy of the keys, and of the weights if there are any.
    pub const FOOTPRINT: Footprint = Footprint::arrays::<f32>(2).scoped();

    /// The cut that keeps every key from `floor` up.
    #[inline(always)]
    pub fn at(floor: f32) -> Self {
        Self { key: floor, owed: f64::INFINITY }
    }

    /// Finds the shortest prefix that weighs `target`. It has at least one entry, and has them all if `target`
    /// is never reached.
    #[inline(always)]
    pub fn find<S: Simd>(simd: S, ranks: Ranks<'_>, target: f64, arena: Arena<'_>) -> Self {
        Self::find_near(simd, ranks, target, ALL_KEYS, arena)
    }

    /// As [`Self::find`], and faster if the boundary's key lies in `guess`.
    #[simd]
    pub fn find_near<S: Simd>(
        simd: S,
        ranks: Ranks<'_>,
        target: f64,
        guess: Range<f32>,
        mut arena: Arena<'_>,
    ) -> Self {
        let mut band = Band::new(simd, ranks, guess.clone(), &mut arena);
        let mut owed = target;
        if guess != ALL_KEYS {
            owed -= ranks.weight_from(simd, guess.end);
            if owed <= 0.0 || band.ranks().weight_from(simd, guess.start) < owed {
                (owed, band.len) = (target, ranks.keys.len() * LANES);
                band.keep(simd, Some(ranks), ALL_KEYS);
            }
        }
        let mut round = 0;
        while band.low < band.high {
            let pivot = if band.len <= SMALL_BAND {
                let key = boundary_by_pairs(simd, band.ranks(), band.len, owed).max(band.low);
                if key < band.high {
                    owed -= band.weight_above(simd, key);
                }
                band.low = key;
                break;
            } else {
                pivot_between(band.low, band.high, round)
            };
            let upper = band.ranks().weight_from(simd, pivot);
            let keep_upper = upper >= owed;
            owed -= if keep_upper { 0.0 } else { upper };
            let side = if keep_upper { pivot..ALL_KEYS.end } else { ALL_KEYS.start..pivot };
            band.keep(simd, None, side);
            round += 1;
        }
        Self { key: band.low, owed: owed.max(f64::MIN_POSITIVE) }
    }

    /// Drops the entries of `list` that lie outside the prefix. With no `ranks`, the logits are the
    /// keys and each entry weighs 1.
    #[simd]
    pub fn apply<S: Simd>(self, simd: S, list: &mut List<'_>, ranks: Option<Ranks<'_>>) {
        debug_assert!(self.owed > 0.0);
        let mut owed = self.owed;
        let vector_count = list.vectors().len();
        // Writing trails reading, so the list is compressed in place.
        let mut out = List { len: 0, ..list.reborrow() };
        for index in 0..vector_count {
            let positions = u32x16::from_slice(simd, &out.positions[index * LANES..][..LANES]);
            let logits = f32x16::load_f32(simd, out.logits, index);
            let (keys, weights) = match ranks {
                Some(ranks) => (load(simd, &ranks.keys[index]), ranks.weights_at(simd, index)),
                None => (logits, splat(simd, 1.0)),
            };
            let mut kept = keys.simd_gt(self.key);
            let tied = keys.simd_eq(self.key);
            if tied.any_true() && owed > 0.0 {
                kept |= first_ties(tied, weights, &mut owed);
            }
            out.push(positions, logits, kept);
        }
        out.pad(simd);
        list.len = out.len;
    }
}

/// The lowest lanes of `tied` that pay off `owed`, or all of them if they cannot.
#[inline(always)]
fn first_ties<S: Simd>(tied: mask32x16<S>, weights: f32x16<S>, owed: &mut f64) -> mask32x16<S> {
    let simd = weights.token();
    let nothing = f64x8::splat(simd, 0.0);
    let all = add_widened(nothing, tied.select(weights, splat(simd, 0.0))).reduce_sum();
    if all < *owed {
        *owed -= all;
        return tied;
    }
    let mut taken = 0;
    for lane in SetBits(tied.to_bitmask()) {
        if *owed > 0.0 {
            *owed -= f64::from(weights[lane]);
            taken |= 1 << lane;
        }
    }
    mask32x16::from_bitmask(simd, taken)
}

/// The largest key that, with everything above it, weighs `target`; −inf if none does.
#[inline(always)]
fn boundary_by_pairs<S: Simd>(simd: S, ranks: Ranks<'_>, len: usize, target: f64) -> f32 {
    let none = splat(simd, f32::NEG_INFINITY);
    let mut boundary = none;
    for keys in ranks.keys {
        let keys = load(simd, keys);
        let mut reached = splat(simd, 0.0);
        for (other, &key) in ranks.keys.as_flattened()[..len].iter().enumerate() {
            let weight = ranks.weights.map_or(1.0, |weights| weights.as_flattened()[other]);
            reached = keys.simd_le(key).select(reached + weight, reached);
        }
        boundary = boundary.max(reached.simd_ge(target as f32).select(keys, none));
    }
    boundary.reduce_max()
}

/// A value in (`low`, `high`].
#[inline(always)]
fn pivot_between(low: f32, high: f32, round: usize) -> f32 {
    debug_assert!(low < high);
    let middle = if round < ROUNDS_BY_VALUE {
        0.5 * low + 0.5 * high
    } else {
        halfway_in_bits(low, high).unwrap_or(high)
    };
    if middle > low && middle < high { middle } else { high }
}

/// The float with as many between it and `low` as between it and `high`. `None` if those are neighbours.
#[inline(always)]
pub(crate) fn halfway_in_bits(low: f32, high: f32) -> Option<f32> {
    // Flipping the magnitude bits of negative floats orders them as integers, both ways.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let (low, high) = (flip(low.to_bits().cast_signed()), flip(high.to_bits().cast_signed()));
    (high.abs_diff(low) > 1).then(|| f32::from_bits(flip(low.midpoint(high)).cast_unsigned()))
}

/// The entries among which the boundary still lies, and their extreme keys.
struct Band<'a> {
    keys: &'a mut [f32],
    weights: Option<&'a mut [f32]>,
    len: usize,
    low: f32,
    high: f32,
}

impl<'a> Band<'a> {
    #[inline(always)]
    fn new<S: Simd>(simd: S, ranks: Ranks<'_>, range: Range<f32>, arena: &mut Arena<'a>) -> Self {
        let len = ranks.keys.len() * LANES;
        let keys = arena.take(len + LANES);
        let weights = ranks.weights.map(|_| arena.take(len + LANES));
        let mut band = Self { keys, weights, len, low: 0.0, high: 0.0 };
        band.keep(simd, Some(ranks), range);
        band
    }

    #[inline(always)]
    fn ranks(&self) -> Ranks<'_> {
        let used = ..self.len.div_ceil(LANES);
        Ranks {
            keys: &vectors(self.keys)[used],
            weights: self.weights.as_deref().map(|weights| &vectors(weights)[used]),
        }
    }

    /// The weight of the entries above `key`, of which there must be one. The next key up is found by
    /// comparing, because under flush-to-zero the float after 0 is 0.
    #[inline(always)]
    fn weight_above<S: Simd>(&self, simd: S, key: f32) -> f64 {
        let mut next = splat(simd, self.high);
        for keys in self.ranks().keys {
            let keys = load(simd, keys);
            next = keys.simd_gt(key).select(next.min(keys), next);
        }
        self.ranks().weight_from(simd, next.reduce_min())
    }

    /// Keeps the entries whose keys lie in `range`: those of `source`, or else the band's own.
    #[inline(always)]
    fn keep<S: Simd>(&mut self, simd: S, source: Option<Ranks<'_>>, range: Range<f32>) {
        let padding = splat(simd, f32::NEG_INFINITY);
        let (mut low, mut high, mut len) = (-padding, padding, 0);
        for index in 0..self.len.div_ceil(LANES) {
            let keys = load(simd, &source.map_or(vectors(self.keys), |ranks| ranks.keys)[index]);
            let kept = keys.simd_ge(range.start) & keys.simd_lt(range.end);
            low = kept.select(low.min(keys), low);
            high = kept.select(high.max(keys), high);
            keys.compress(kept).store_slice(&mut self.keys[len..len + LANES]);
            if let Some(weights) = &mut self.weights {
                let from = source.and_then(|ranks| ranks.weights).unwrap_or(vectors(weights));
                let moved = load(simd, &from[index]).compress(kept);
                moved.store_slice(&mut weights[len..len + LANES]);
            }
            len += count(kept);
        }
        padding.store_slice(&mut self.keys[len..len + LANES]);
        (self.len, self.low, self.high) = (len, low.reduce_min(), high.reduce_max());
    }
}
