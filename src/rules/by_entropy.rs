//! Top-h.

use super::best::{JUDGED, best_log_weights};
use super::rule::{Facts, Given, Listed, Reach, RuleType, SLACK};
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::select::{Cut, Ranks, TOP_K_FOOTPRINT};
use crate::simd::Simd;
use crate::text::Range;

/// Of the hundred best tokens, renormalised, the most whose −p·ln p add up to at most this share of
/// their entropy.
pub(super) struct TopH;

impl RuleType for TopH {
    const FACTS: Facts = Facts {
        names: &["top_h"],
        flat_key: "top_h",
        keys: &["top_h", "value"],
        default: 0.4,
        range: Range::PROBABILITY,
        is_idle: |_| false,
        has_temperature: true,
        reach: Reach::Best(|_| JUDGED),
        is_monotone: false,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = TOP_K_FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        let room = &mut [0.0; JUDGED];
        let log_weights = best_log_weights(simd, row, given.temperature, kept, room, arena.scope());
        let count = within_share(log_weights, given.value).max(given.min_keep).max(1);
        if count < kept.len {
            Cut::find(simd, Ranks::unweighted(kept.vectors()), count as f64, arena)
                .apply(simd, kept, None);
        }
    }
}

fn within_share(log_weights: &[f64], share: f64) -> usize {
    // The best weighs 1. Leaving that out of the sum keeps a tiny entropy accurate.
    let ln_total = libm::log1p(log_weights[1..].iter().map(|&each| libm::exp(each)).sum());
    let (mut entropy, mut sums) = (0.0, [0.0; JUDGED]);
    for (sum, log_weight) in sums.iter_mut().zip(log_weights) {
        entropy -= libm::exp(log_weight - ln_total) * (log_weight - ln_total);
        *sum = entropy;
    }
    sums[..log_weights.len()].partition_point(|&sum| sum <= share * entropy * (1.0 + SLACK))
}
