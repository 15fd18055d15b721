//! The rules that keep a share of the mass.

use super::outlined::{self, top_p_from_outline};
use super::prefix::Prefix;
use super::rule::{Facts, Given, Listed, Reach, RuleType};
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::select::top_k;
use crate::simd::Simd;
use crate::text::Range;

/// The fewest best tokens that hold the share.
pub(super) struct TopP;

impl RuleType for TopP {
    const FACTS: Facts = Facts {
        names: &["topp", "top_p"],
        flat_key: "top_p",
        keys: &["top_p", "value"],
        default: 0.9,
        range: Range::PROBABILITY,
        is_idle: |share| share >= 1.0,
        has_temperature: true,
        reach: Reach::All,
        is_monotone: true,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = Prefix::FOOTPRINT.or(outlined::FOOTPRINT);

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        let Given { value: share, temperature, .. } = given;
        if !top_p_from_outline(simd, row, share, temperature, kept, arena.scope()) {
            Prefix::top_p(simd, row, share, temperature).select(simd, row, kept, arena.scope());
        }
        if kept.len < given.min_keep {
            top_k(simd, row, given.min_keep, kept, arena);
        }
    }
}

/// The fewest tokens that hold the share, taken by how near their surprise is to the entropy.
pub(super) struct Typical;

impl RuleType for Typical {
    const FACTS: Facts = Facts {
        names: &["typical"],
        flat_key: "typical_p",
        keys: &["typical_p", "value"],
        default: 0.95,
        range: Range::PROBABILITY,
        is_idle: |share| share >= 1.0,
        has_temperature: true,
        reach: Reach::All,
        is_monotone: false,
        listed: Listed::Kept,
    };
    const FOOTPRINT: Footprint = Prefix::FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        mut arena: Arena<'_>,
    ) {
        let prefix = Prefix::typical(simd, row, given.value, given.temperature);
        prefix.select(simd, row, kept, arena.scope());
        if kept.len < given.min_keep {
            prefix.select_count(simd, row, given.min_keep, kept, arena);
        }
    }
}
