//! From the caller's logits to a support: adjust, scan, and apply the rules.

use super::recipe::Recipe;
use crate::adjust::{Buffers, Editor, Past};
use crate::error::Fault;
use crate::row::{Compact, Edits, Row, Scanned, Tokens};
use crate::rules::Chain;
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;

/// A whole row's support is made compact only if there was no rule.
pub(super) const FOOTPRINT: Footprint =
    Scanned::FOOTPRINT.then(Chain::FOOTPRINT.or(Compact::FOOTPRINT));

/// A row that is ready for its solver.
pub(super) struct Prepared<'r, 'a> {
    /// The adjusted row, unless only the support was kept while it waited.
    pub row: Option<Scanned<'r>>,
    /// Whether it has a +inf.
    pub is_forced: bool,
    pub support: Tokens<'r, 'a>,
}

/// The logits that stand in for those of `given`.
#[inline]
pub(super) fn edits<'e>(
    recipe: &Recipe,
    past: Past<'_>,
    given: &Row<'_>,
    vocab: usize,
    editor: &'e mut Editor,
    buffers: &mut Buffers,
) -> Result<Edits<'e>, Fault> {
    if !recipe.edits_rows {
        return Ok(Edits::default());
    }
    editor.clear();
    for adjustment in recipe.adjustments() {
        adjustment.list_changes(past, vocab, buffers)?;
        editor.apply(&buffers.changes, given.values, given.places)?;
    }
    editor.finish(vocab)
}

pub(super) fn prepare<'r, 'a: 'r, S: Simd>(
    simd: S,
    recipe: &Recipe,
    adjusted: Row<'r>,
    arena: &mut Arena<'a>,
) -> Result<Prepared<'r, 'a>, Fault> {
    let row = Scanned::new(simd, adjusted, arena)?;
    let mut chain = Chain::new(simd, row, arena);
    for rule in &recipe.config.support {
        chain.apply(simd, rule, arena);
    }
    Ok(Prepared {
        row: Some(row),
        is_forced: row.max == f32::INFINITY,
        support: chain.finish(simd, arena),
    })
}
