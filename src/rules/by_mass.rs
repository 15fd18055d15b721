//! The rules that keep a share of the mass.

use super::prefix::Prefix;
use super::rule::{Facts, Given, Reach, RuleType};
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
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
    };
    const FOOTPRINT: Footprint = Prefix::FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        Prefix::top_p(simd, row, given.value, given.temperature).select(simd, row, kept, arena);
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
    };
    const FOOTPRINT: Footprint = Prefix::FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        Prefix::typical(simd, row, given.value, given.temperature).select(simd, row, kept, arena);
    }
}
