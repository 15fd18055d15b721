//! What a support rule has to provide.

use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::text::Range;

/// Thresholds are loosened by this much, so that rounding cannot fail one that exact arithmetic meets. It is
/// absolute for a share of the mass, and relative for a probability.
pub(crate) const SLACK: f64 = 1e-6;

/// All that the rest of the library knows about a rule.
pub(crate) struct Facts {
    /// Its `type`. The first is the one that we write.
    pub names: &'static [&'static str],
    /// The top-level key that stands for it.
    pub flat_key: &'static str,
    /// The keys that its parameter goes by. The first is the one that we write.
    pub keys: &'static [&'static str],
    pub default: f64,
    pub range: Range,
    /// Whether a rule with this parameter keeps every token, and so is left out.
    pub is_idle: fn(f64) -> bool,
    pub has_temperature: bool,
    pub reach: Reach,
    /// Whether it keeps the best tokens, and never fewer when more join the row below all of its own.
    pub is_monotone: bool,
    pub listed: Listed,
}

/// What a rule does to the length of llama.cpp's candidate list, which counts masked tokens until a rule
/// drops them. Dynamic temperature and XTC's `min_keep` go by that length.
#[derive(Clone, Copy)]
pub(crate) enum Listed {
    /// The length becomes the number of tokens kept, or `min_keep` if that is more.
    Kept,
    /// The length is cut to the rule's parameter.
    Cut,
    /// The rule only masks tokens.
    Unchanged,
}

/// Which tokens decide what a rule keeps.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// At most this many of the best, given the parameter.
    Best(fn(f64) -> usize),
    /// Those near the best, however many.
    NearTheBest,
    /// Every token, since the rule sums over the row.
    All,
}

/// The settings that a rule is applied with.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub value: f64,
    pub temperature: f64,
    /// The config's `min_keep`. A rule that goes by probability keeps at least this many tokens, in its own
    /// order.
    pub min_keep: usize,
}

pub(super) trait RuleType {
    const FACTS: Facts;
    const FOOTPRINT: Footprint;

    /// Fills `kept` with the entries of `row` that the rule keeps, which are at least one.
    fn select<S: Simd>(
        simd: S,
        given: Given,
        row: &Scanned<'_>,
        kept: &mut List<'_>,
        arena: Arena<'_>,
    );
}
