//! `allowed_token_ids`: a mask that belongs to the decoder. As a list of changes, it would be as long as the row.

use super::history::require_known;
use super::token_lists::{read_ids, write_sequence};
use super::unknown_tokens::UnknownTokens;
use crate::error::Fault;
use crate::row::{MASK_WORD_BITS, Row, allows};
use crate::scratch::{Arena, Footprint};
use crate::text::{self, Entries, Section, Setting};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AllowedTokens {
    /// Ascending, and not empty.
    ids: Vec<u32>,
    /// The same tokens as the words of a mask that are not 0: each one's index and bits.
    words: Vec<(usize, u32)>,
    unknown: UnknownTokens,
}

impl Setting for Option<AllowedTokens> {
    const KEYS: &'static [&'static str] = &[AllowedTokens::KEY];

    fn read(top: &Section) -> text::Result<Self> {
        let Some(field) = top.get(AllowedTokens::KEY) else { return Ok(None) };
        let mut ids = read_ids(&field)?;
        if ids.is_empty() {
            return Err(format!("{} is empty; to allow every token, leave it out", field.path));
        }
        ids.sort_unstable();
        ids.dedup();
        let index_of = |id: &u32| *id as usize / MASK_WORD_BITS;
        let words = ids.chunk_by(|a, b| index_of(a) == index_of(b)).map(|run| {
            (index_of(&run[0]), run.iter().map(|&id| 1 << (id as usize % MASK_WORD_BITS)).sum())
        });
        let words = words.collect();
        Ok(Some(AllowedTokens { ids, words, unknown: UnknownTokens::read(top)? }))
    }

    fn write(&self, entries: &mut Entries) {
        entries.extend(self.iter().map(|each| (AllowedTokens::KEY, write_sequence(&each.ids))));
    }

    fn values_written(&self) -> usize {
        self.as_ref().map_or(0, |each| each.ids.len())
    }
}

impl AllowedTokens {
    pub const KEY: &str = "allowed_token_ids";
    pub const FOOTPRINT: Footprint = Footprint::arrays::<u32>(1).one_in(MASK_WORD_BITS);

    /// Ascending.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The mask, by position in `row`, of the tokens that both this list and `mask` allow. `candidates` are the
    /// ids that the row was staged from, if it was a list.
    #[inline(never)]
    pub fn narrow<'a>(
        &self,
        mask: Option<&[u32]>,
        row: &Row<'_>,
        candidates: Option<&[u32]>,
        vocab: usize,
        arena: &mut Arena<'a>,
    ) -> Result<&'a [u32], Fault> {
        if !self.unknown.are_skipped() {
            require_known(Self::KEY, self.ids.last().copied(), vocab)?;
        }
        let len = row.values.len();
        let both: &mut [u32] = arena.take(len.div_ceil(MASK_WORD_BITS));
        both.fill(0);
        // A packed row is short, and its cost must not follow the number of allowed tokens.
        if let Some(candidates) = candidates.filter(|_| row.places.is_packed()) {
            for &id in candidates.iter().filter(|id| self.ids.binary_search(id).is_ok()) {
                let position = row.places.position_of(id);
                if position < len && mask.is_none_or(|mask| allows(mask, position)) {
                    both[position / MASK_WORD_BITS] |= 1 << (position % MASK_WORD_BITS);
                }
            }
            return Ok(both);
        }
        for &(index, bits) in &self.words {
            let Some(word) = both.get_mut(index) else { break };
            *word = bits & mask.map_or(u32::MAX, |mask| mask[index]);
        }
        Ok(both)
    }
}
