//! Finds the tokens that would continue a repeat, in time linear in the window.

use super::change::Buffers;
use super::history::{History, require_known};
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
            repeats.push(u64::from(tokens[place - 1]) << 32 | u64::from(!(length as u32)));
        }
    }
    // Each token's longest comes first.
    repeats.sort_unstable();
    repeats.dedup_by_key(|repeat| *repeat >> 32);
    Ok(())
}

/// The token and the length of each of `buffers.repeats`.
pub(super) fn listed(repeats: &[u64]) -> impl Iterator<Item = (u32, usize)> {
    repeats.iter().map(|&repeat| ((repeat >> 32) as u32, !(repeat as u32) as usize))
}
