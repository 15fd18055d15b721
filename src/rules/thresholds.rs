//! The rules that keep every token within some distance of the best logit.

use super::rule::{Facts, Given, Listed, Reach, RuleType, SLACK};
use crate::row::{BlockBuffer, LOWEST_LOGIT, List, Scanned, Weigher};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::*;
use crate::text::Range;

/// A probability of at least this ratio to the best token's.
pub(super) struct MinP;

impl RuleType for MinP {
    const FACTS: Facts = Facts {
        names: &["minp", "min_p"],
        flat_key: "min_p",
        keys: &["min_p", "value"],
        default: 0.05,
        range: Range::PROBABILITY,
        is_idle: |ratio| ratio <= 0.0,
        has_temperature: true,
        reach: Reach::NearTheBest,
        is_monotone: true,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = TOP_K_FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        keep_ratio(simd, given, given.value, row, kept, arena);
    }
}

/// A probability of at least the cutoff.
pub(super) struct Epsilon;

impl RuleType for Epsilon {
    const FACTS: Facts = Facts {
        names: &["epsilon"],
        flat_key: "epsilon_cutoff",
        keys: &["epsilon_cutoff", "value"],
        default: 3e-4,
        range: Range::PROBABILITY,
        is_idle: |cutoff| cutoff <= 0.0,
        has_temperature: true,
        reach: Reach::All,
        is_monotone: false,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = TOP_K_FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        let total = Weigher::new(row, given.temperature).total(simd, row);
        keep_ratio(simd, given, given.value * total, row, kept, arena);
    }
}

/// A probability of at least min(cutoff, √cutoff · e^−entropy).
pub(super) struct Eta;

impl RuleType for Eta {
    const FACTS: Facts = Facts {
        names: &["eta"],
        flat_key: "eta_cutoff",
        keys: &["eta_cutoff", "value"],
        default: 5e-4,
        range: Range::PROBABILITY,
        is_idle: |cutoff| cutoff <= 0.0,
        has_temperature: true,
        reach: Reach::All,
        is_monotone: false,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = TOP_K_FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        let (total, mean_depth) =
            Weigher::new(row, given.temperature).total_and_mean_depth(simd, row);
        // e^−entropy · total = e^−mean_depth.
        let ratio = (given.value * total).min(given.value.sqrt() * libm::exp(-mean_depth));
        keep_ratio(simd, given, ratio, row, kept, arena);
    }
}

/// A logit within n standard deviations of the best.
pub(super) struct TopNSigma;

impl RuleType for TopNSigma {
    const FACTS: Facts = Facts {
        names: &["top_n_sigma"],
        flat_key: "top_n_sigma",
        keys: &["top_n_sigma", "n", "value"],
        default: 1.0,
        range: Range::FINITE,
        is_idle: |n| n <= 0.0,
        has_temperature: false,
        reach: Reach::All,
        is_monotone: false,
        listed: Listed::Unchanged,
    };
    const FOOTPRINT: Footprint = Footprint::NONE;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        _: Arena<'_>,
    ) {
        row.collect(simd, row.floor_at(deviations(simd, row, given.value)), kept);
    }
}

/// Keeps the tokens with at least `ratio` times the best token's probability, or else the best few.
fn keep_ratio<S: Simd>(
    simd: S,
    given: Given,
    ratio: f64,
    row: &Scanned<'_>,
    kept: &mut List<'_>,
    arena: Arena<'_>,
) {
    kept.len = 0;
    if let Some(floor) = floor_of_ratio(row, ratio, given.temperature) {
        row.collect(simd, floor, kept);
    }
    if kept.len < given.min_keep.max(1) {
        top_k(simd, row, given.min_keep.max(1), kept, arena);
    }
}

/// The lowest logit with `ratio` times the best token's probability, unless not even the best has that.
pub(super) fn floor_of_ratio(row: &Scanned<'_>, ratio: f64, temperature: f64) -> Option<f32> {
    let distance = -temperature * libm::log(ratio * (1.0 - SLACK));
    (!distance.is_sign_negative()).then(|| row.floor_at(distance))
}

/// `n` population standard deviations of the unmasked logits. In f64, one pass is accurate enough
/// and no square overflows.
#[simd]
fn deviations<S: Simd>(simd: S, row: &Scanned<'_>, n: f64) -> f64 {
    let (unmasked, max) = (splat(simd, LOWEST_LOGIT), splat(simd, row.max));
    let buffer = &mut BlockBuffer::new();
    let zero = f64x8::splat(simd, 0.0);
    let (mut tokens, mut sums, mut squares) = (0, [zero; 2], [zero; 2]);
    for index in row.blocks_reaching(unmasked) {
        for lanes in row.row.block(simd, index, buffer) {
            let logits = load(simd, lanes);
            let counted = logits.simd_ge(unmasked);
            tokens += count(counted);
            let halves: [f64x8<S>; 2] = counted.select(logits, max).widen().into();
            for half in 0..2 {
                let gaps = halves[half] - f64::from(row.max);
                sums[half] += gaps;
                squares[half] = gaps.mul_add(gaps, squares[half]);
            }
        }
    }
    let mean = (sums[0] + sums[1]).reduce_sum() / tokens as f64;
    let variance = (squares[0] + squares[1]).reduce_sum() / tokens as f64 - mean * mean;
    n * variance.max(0.0).sqrt() + SLACK
}
