//! When a table with a place for every token id is faster than sorting a list of tokens.

/// A table is used if it would have at most this many slots for each entry of the list.
pub(crate) const PLACES_PER_ENTRY: usize = 4;

/// The length of the table for a list of this many entries, if it would pay. `highest` finds the highest token.
pub(super) fn table_len(entries: usize, highest: impl FnOnce() -> Option<u32>) -> Option<usize> {
    const FEWEST_ENTRIES: usize = 1 << 10;
    let len = (entries >= FEWEST_ENTRIES).then(highest)?? as usize + 1;
    (len / PLACES_PER_ENTRY <= entries).then_some(len)
}
