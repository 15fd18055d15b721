//! The hundred best logits in order, for a rule that judges a row by those alone.

use crate::row::{List, Scanned};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::Simd;

pub(crate) const JUDGED: usize = 100;

/// Leaves them in `kept`, and returns the natural logarithm of each one's weight, best first.
pub(crate) fn best_log_weights<'o, S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    temperature: f64,
    kept: &mut List<'_>,
    out: &'o mut [f64; JUDGED],
    arena: Arena<'_>,
) -> &'o [f64] {
    top_k(simd, row, JUDGED, kept, arena);
    log_weights(&kept.logits[..kept.len], row.max, temperature, out)
}

fn log_weights<'o>(
    logits: &[f32],
    max: f32,
    temperature: f64,
    out: &'o mut [f64; JUDGED],
) -> &'o [f64] {
    /// A lower one weighs 0 just the same, and this keeps every difference finite.
    const LOWEST: f64 = -1e300;
    // So few are sorted by insertion.
    for (count, &logit) in logits.iter().enumerate() {
        let value = ((f64::from(logit) - f64::from(max)) / temperature).max(LOWEST);
        let place = out[..count].partition_point(|&other| other >= value);
        out.copy_within(place..count, place + 1);
        out[place] = value;
    }
    &out[..logits.len()]
}
