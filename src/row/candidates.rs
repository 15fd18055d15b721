//! Turns a list of (id, logit) candidates into a row that gives the dense row's answer, bit for bit.
//!
//! A long list is spread out to its ids. A short one is packed, so that its cost does not follow them.

use super::blocks::{BLOCK, MASK_WORD_BITS, allows};
use super::logits::Logits;
use super::places::Places;
use super::values::Values;
use super::view::{Adjustments, Row};
use crate::error::Fault;
use crate::scratch::{Arena, Footprint};

/// How tightly a short list may be packed.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    /// Nothing is summed over the row, so only the candidates' order matters.
    Tokens,
    /// A sum rounds by where its terms lie in their blocks, so only empty blocks are left out.
    Blocks,
}

pub(crate) struct Staged<'a> {
    pub logits: &'a mut [f32],
    pub places: Places<'a>,
    /// The grammar mask, by position, if the row is packed.
    pub packed_mask: Option<&'a [u32]>,
}

impl<'a> Staged<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<u32>(1)
        .one_in(BLOCK)
        .then(Footprint::arrays::<f32>(1))
        .then(Footprint::arrays::<u32>(1).one_in(MASK_WORD_BITS));

    /// Ids from `vocab` on are padding, and are left out.
    pub(super) fn new(
        ids: &[u32],
        values: Values<'_>,
        vocab: usize,
        mask: Option<&[u32]>,
        packing: Packing,
        arena: &mut Arena<'a>,
    ) -> Result<Self, Fault> {
        let is_real = |id: u32| (id as usize) < vocab;
        let (highest, end) = ids.iter().fold((0, 0), |(highest, end), &id| {
            (id.max(highest), if is_real(id) { id + 1 } else { 0 }.max(end))
        });
        if highest.cast_signed() < 0 {
            return Err(Fault::NegativeCandidate(highest));
        } else if end == 0 {
            return Err(Fault::EmptySupport);
        }

        // Sorting a list costs about as much for each entry as spreading it does for each block.
        let (places, len) = if ids.len() * BLOCK < end as usize {
            pack(ids.iter().copied().filter(|&id| is_real(id)), packing, arena.take(ids.len()))
        } else {
            (Places::default(), end as usize)
        };
        let logits = arena.take(len);
        logits.fill(f32::NEG_INFINITY);
        for (index, &id) in ids.iter().enumerate().filter(|&(_, &id)| is_real(id)) {
            let slot = &mut logits[places.position_of(id)];
            if *slot != f32::NEG_INFINITY {
                return Err(Fault::RepeatedCandidate(id));
            }
            // A listed −inf is stored as another masked value, so that −inf still means "not listed".
            let logit = values.get(index);
            *slot = if logit == f32::NEG_INFINITY { f32::MIN } else { logit };
        }

        let packed_mask = mask.filter(|_| places.is_packed()).map(|mask| {
            let words: &mut [u32] = arena.take(len.div_ceil(MASK_WORD_BITS));
            words.fill(0);
            for &id in ids.iter().filter(|&&id| is_real(id) && allows(mask, id as usize)) {
                let position = places.position_of(id);
                words[position / MASK_WORD_BITS] |= 1 << (position % MASK_WORD_BITS);
            }
            &*words
        });
        Ok(Self { logits, places, packed_mask })
    }
}

impl Logits<'_> {
    /// As a row, if it is a list of candidates.
    #[inline]
    pub(crate) fn staged<'a>(
        &self,
        arena: &mut Arena<'a>,
        packing: impl FnOnce() -> Packing,
    ) -> Result<Option<Staged<'a>>, Fault> {
        let Self { ref buffer, vocab, ids: Some(ids), mask, .. } = *self else { return Ok(None) };
        Staged::new(ids, buffer.values(), vocab, mask, packing(), arena).map(Some)
    }

    /// The row before any adjustment.
    #[inline]
    pub(crate) fn given_row<'r>(&'r self, staged: &'r Option<Staged<'_>>) -> Row<'r> {
        let (values, places) = match staged {
            Some(staged) => (Values::F32(staged.logits), staged.places),
            None => (self.buffer.values().first(self.vocab), Places::default()),
        };
        Row::new(values, places, Adjustments::default())
    }
}

/// The places of the packed row, and its length.
fn pack(ids: impl Iterator<Item = u32>, packing: Packing, runs: &mut [u32]) -> (Places<'_>, usize) {
    let shift = match packing {
        Packing::Tokens => 0,
        Packing::Blocks => BLOCK.ilog2(),
    };
    let listed = runs.iter_mut().zip(ids).map(|(run, id)| *run = id >> shift).count();
    runs[..listed].sort_unstable();
    let mut distinct = 1;
    for index in 1..listed {
        runs[distinct] = runs[index];
        distinct += usize::from(runs[distinct] != runs[distinct - 1]);
    }
    (Places::packed(&runs[..distinct], shift), distinct << shift)
}
