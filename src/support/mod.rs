//! Chooses the support. Each rule is written once, against a scanned row: the first rule sees the
//! vocabulary, and each later one sees the compact list that the one before it kept.

mod by_mass;
mod cut;
mod ranks;
mod thresholds;
mod tokens;
mod top_k;

use by_mass::Prefix;
pub(crate) use tokens::{Compact, Tokens};
pub(crate) use top_k::top_k;

use crate::config::Rule;
use crate::row::{List, Scanned};
use crate::scratch::Arena;
use crate::simd::*;

/// A threshold met in exact arithmetic is met: absolute on mass, relative on a probability.
const SLACK: f64 = 1e-6;

/// Applies the rules to the row's candidates: its forced tokens if it has any, else the unmasked.
pub(crate) fn select<'r, 'a: 'r, S: Simd>(
    simd: S,
    row: Scanned<'r>,
    rules: &[Rule],
    arena: &mut Arena<'a>,
) -> Tokens<'r, 'a> {
    let forced = row.max == f32::INFINITY;
    if !forced && rules.is_empty() {
        return Tokens::Whole(row);
    }
    let mut kept = List::new(row.capacity(), arena);
    let later_rules = if forced {
        row.collect(simd, f32::INFINITY, &mut kept);
        kept.logits[..kept.len].fill(0.0);
        rules
    } else {
        apply(simd, rules[0], &row, &mut kept, arena.scope());
        &rules[1..]
    };
    for &rule in later_rules {
        narrow(simd, rule, &mut kept, arena.scope());
    }
    Tokens::Kept(Compact::new(simd, kept, arena))
}

/// Fills `kept` with the entries of `row` that the rule keeps, which are at least one.
fn apply<S: Simd>(simd: S, rule: Rule, row: &Scanned<'_>, kept: &mut List<'_>, arena: Arena<'_>) {
    let distance = match rule {
        Rule::TopK { k } => return top_k(simd, row, k, kept, arena),
        Rule::TopP { mass, temperature } => {
            return Prefix::top_p(simd, row, mass, temperature).select(simd, row, kept, arena);
        }
        Rule::Typical { mass, temperature } => {
            return Prefix::typical(simd, row, mass, temperature).select(simd, row, kept, arena);
        }
        Rule::MinP { ratio, temperature } => thresholds::min_p(ratio, temperature),
        Rule::Eta { cutoff, temperature } => thresholds::eta(simd, row, cutoff, temperature),
        Rule::Epsilon { cutoff, temperature } => {
            thresholds::epsilon(simd, row, cutoff, temperature)
        }
        Rule::TopNSigma { n } => thresholds::top_n_sigma(simd, row, n),
    };
    if distance.is_sign_negative() {
        top_k(simd, row, 1, kept, arena);
    } else {
        row.collect(simd, row.floor_at(distance), kept);
    }
}

/// Applies a rule to a list.
fn narrow<S: Simd>(simd: S, rule: Rule, kept: &mut List<'_>, mut arena: Arena<'_>) {
    let mut survivors = List::new(kept.len, &mut arena);
    {
        let mut arena = arena.scope();
        let before = Compact::new(simd, kept.reborrow(), &mut arena);
        apply(simd, rule, &before.scanned, &mut survivors, arena);
        Tokens::Kept(before).name(&mut survivors);
    }
    kept.len = survivors.len;
    kept.positions[..kept.len].copy_from_slice(&survivors.positions[..kept.len]);
    kept.logits[..kept.len].copy_from_slice(&survivors.logits[..kept.len]);
}
