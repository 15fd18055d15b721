//! Turns a list of (id, logit) candidates into the dense row that it stands for. Going through the
//! same blocks makes every sum round as the dense row's does, so both give the same token.

use super::Values;
use crate::config::MAX_VOCAB;
use crate::error::Fault;
use crate::scratch::Arena;

/// The row ends at the highest candidate. Ids from `vocab` on are padding, and are left out.
pub(crate) fn stage_candidates<'a>(
    ids: &[u32],
    values: Values<'_>,
    vocab: usize,
    arena: &mut Arena<'a>,
) -> Result<&'a mut [f32], Fault> {
    let highest = ids.iter().copied().max().ok_or(Fault::EmptySupport)?;
    if highest as usize >= MAX_VOCAB {
        return Err(Fault::CandidateOutOfRange(highest));
    }
    let row = arena.take(vocab.min(highest as usize + 1));
    row.fill(f32::NEG_INFINITY);
    for (index, &id) in ids.iter().enumerate() {
        let Some(slot) = row.get_mut(id as usize) else {
            continue;
        };
        if *slot != f32::NEG_INFINITY {
            return Err(Fault::RepeatedCandidate(id));
        }
        // Another masked value stands for −inf, so that −inf still means "not listed".
        let logit = values.get(index);
        *slot = if logit == f32::NEG_INFINITY { f32::MIN } else { logit };
    }
    Ok(row)
}
