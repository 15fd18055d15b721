//! Finds the tokens that would continue a repeat, in time linear in the window.

use super::change::{Buffers, Effort};
use super::history::{History, require_known};
use super::table::table_len;
use crate::error::{Fault, reset};

/// Copies the latest `window` tokens to `buffers.tokens`, newest first.
pub(super) fn load_window(
    history: History<'_>,
    window: usize,
    vocab: usize,
    buffers: &mut Buffers,
) -> Result<(), Fault> {
    let places = history.latest(window);
    reset(&mut buffers.tokens, places.len())?;
    buffers.tokens.extend(history.span(places).rev());
    require_known("the history", buffers.tokens.iter().copied().max(), vocab)
}

/// Fills `buffers.repeats` from the loaded window: each token that has come after an earlier copy of the
/// history's end, with the longest such copy's length, if that is at least `shortest`. They are in
/// ascending order.
///
/// Newest first, the history's end is a prefix, so this is the Z-algorithm: the length of the match at
/// each place, which starts from what an earlier, overlapping match has already compared.
pub(super) fn find_repeats(shortest: usize, buffers: &mut Buffers) -> Result<(), Fault> {
    let Buffers { tokens, lengths, repeats, .. } = buffers;
    reset(lengths, tokens.len())?;
    lengths.resize(tokens.len(), 0);
    reset(repeats, tokens.len())?;
    // The match that reaches furthest so far.
    let mut known = 0..0;
    for place in 1..tokens.len() {
        let mut length = 0;
        if tokens[place] == tokens[0] {
            if place < known.end {
                length = (lengths[place - known.start] as usize).min(known.end - place);
            }
            length += tokens[place + length..]
                .iter()
                .zip(&tokens[length..])
                .take_while(|(a, b)| a == b)
                .count();
            lengths[place] = length as u32;
            if place + length > known.end {
                known = place..place + length;
            }
        }
        if length >= shortest {
            repeats.push(packed(tokens[place - 1], length));
        }
    }
    keep_the_longest(repeats, lengths)
}

/// A repeat, as a number that sorts by token, and puts each token's longest first.
fn packed(token: u32, length: usize) -> u64 {
    u64::from(token) << 32 | u64::from(!(length as u32))
}

/// Sorts `repeats`, and leaves one for each token.
fn keep_the_longest(repeats: &mut Vec<u64>, table: &mut Vec<u32>) -> Result<(), Fault> {
    let Some(len) = table_len(repeats.len(), || listed(repeats).map(|(token, _)| token).max())
    else {
        repeats.sort_unstable();
        repeats.dedup_by_key(|repeat| *repeat >> 32);
        return Ok(());
    };
    // Each token's slot holds the length of its longest repeat plus 1, or 0 if it has none.
    reset(table, len)?;
    table.resize(len, 0);
    for (token, length) in listed(repeats) {
        table[token as usize] = table[token as usize].max(length as u32 + 1);
    }
    repeats.clear();
    let found = (0..).zip(&*table).filter(|(_, place)| **place > 0);
    repeats.extend(found.map(|(token, &place)| packed(token, place as usize - 1)));
    Ok(())
}

/// What [`find_repeats`] costs on a window of this many tokens.
pub(super) fn effort_to_find(shortest: usize, window: usize) -> Effort {
    // This bounds the number of different tokens that can continue a repeat. Two copies with different next
    // tokens can overlap only if one of those tokens lies within the copy.
    let distinct = window.min((window / (shortest + 1)).saturating_add(shortest));
    Effort { ordered: window as u64, compared: 3 * window as u64, changes: distinct as u64 }
}

/// The token and the length of each of `buffers.repeats`.
pub(super) fn listed(repeats: &[u64]) -> impl Iterator<Item = (u32, usize)> {
    repeats.iter().map(|&repeat| ((repeat >> 32) as u32, !(repeat as u32) as usize))
}
