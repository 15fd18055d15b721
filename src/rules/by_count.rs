//! Top-k.

use super::rule::{Facts, Given, Listed, Reach, RuleType};
use crate::limits::MAX_VOCAB;
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::select::{TOP_K_FOOTPRINT, top_k};
use crate::simd::Simd;
use crate::text::Range;

/// Exactly the k best tokens.
pub(super) struct TopK;

impl RuleType for TopK {
    const FACTS: Facts = Facts {
        names: &["topm", "top_k", "topk"],
        flat_key: "top_k",
        keys: &["value"],
        default: 200.0,
        range: Range::INTEGER,
        is_idle: |k| k <= 0.0 || k >= MAX_VOCAB as f64,
        has_temperature: false,
        reach: Reach::Best(|k| k as usize),
        is_monotone: true,
        listed: Listed::Cut,
    };
    const FOOTPRINT: Footprint = TOP_K_FOOTPRINT;

    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    ) {
        top_k(simd, row, given.value as usize, kept, arena);
    }
}
