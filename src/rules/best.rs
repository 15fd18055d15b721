//! The hundred best logits in order, for a rule that judges a row by those alone.

use crate::row::{List, Scanned};
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::Simd;

pub(crate) const JUDGED: usize = 100;

/// Puts the [`JUDGED`] best tokens in `kept`. Returns the logarithm of each one's probability relative to the
/// best's, in descending order.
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
    /// Lower log-weights are raised to this. They weigh 0 either way, and it keeps every difference finite.
    const LOWEST: f64 = -1e300;
    // They are so few that an insertion sort will do.
    for (count, &logit) in logits.iter().enumerate() {
        let value = ((f64::from(logit) - f64::from(max)) / temperature).max(LOWEST);
        let place = out[..count].partition_point(|&other| other >= value);
        out.copy_within(place..count, place + 1);
        out[place] = value;
    }
    &out[..logits.len()]
}
