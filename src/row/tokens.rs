//! A set of tokens with a finite logit each: a support, or the scores that a solver gave one.

use super::list::List;
use super::scan::Scanned;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// `'r` borrows the caller's row and `'a` the scratch. They are apart so that a compact answer can
/// be written over the row that it came from.
#[derive(Clone, Copy)]
pub(crate) enum Tokens<'r, 'a> {
    /// Every unmasked token of a row, left where it is.
    Whole(Scanned<'r>),
    Kept(Compact<'a>),
}

/// Tokens copied out of their row, as the solvers take them.
#[derive(Clone, Copy)]
pub(crate) struct Compact<'a> {
    /// Ascending.
    pub ids: &'a [u32],
    /// Padded with −inf to whole blocks.
    pub logits: &'a [f32],
    pub scanned: Scanned<'a>,
}

impl<'a> Compact<'a> {
    /// This includes the list that it is made from.
    pub const FOOTPRINT: Footprint = List::FOOTPRINT.then(Scanned::FOOTPRINT);

    /// `list` holds token ids as its positions.
    pub fn new<'b: 'a, S: Simd>(simd: S, list: List<'a>, arena: &mut Arena<'b>) -> Self {
        let (ids, logits) = list.finish();
        let scanned = Scanned::of_own(simd, logits, arena);
        Self { ids, logits, scanned }
    }
}

impl<'r, 'a: 'r> Tokens<'r, 'a> {
    /// The logits, by position.
    #[inline]
    pub fn values(&self) -> &Scanned<'r> {
        match self {
            Self::Whole(row) => row,
            Self::Kept(compact) => &compact.scanned,
        }
    }

    /// An upper bound on the number of tokens: a whole row's masked ones are counted too.
    pub fn most_tokens(&self) -> usize {
        match self {
            Self::Whole(row) => row.capacity(),
            Self::Kept(compact) => compact.ids.len(),
        }
    }

    #[inline]
    pub fn id_at(&self, position: usize) -> u32 {
        match self {
            Self::Whole(scanned) => scanned.row.places.id_at(position),
            Self::Kept(compact) => compact.ids[position],
        }
    }

    /// The token's logit, which is masked if it is not one of these tokens.
    pub fn logit_of<S: Simd>(&self, simd: S, id: u32) -> f32 {
        match self {
            Self::Whole(scanned) => scanned.row.get(simd, scanned.row.places.position_of(id)),
            Self::Kept(compact) => {
                let position = compact.ids.binary_search(&id);
                position.map_or(f32::NEG_INFINITY, |position| compact.logits[position])
            }
        }
    }

    /// Turns the positions of a list drawn from [`Self::values`] into token ids.
    pub fn positions_to_ids(&self, list: &mut List<'_>) {
        let positions = list.positions[..list.len].iter_mut();
        match self {
            Self::Kept(compact) => positions.for_each(|at| *at = compact.ids[*at as usize]),
            Self::Whole(scanned) if scanned.row.places.is_packed() => {
                positions.for_each(|at| *at = scanned.row.places.id_at(*at as usize));
            }
            Self::Whole(_) => {}
        }
    }

    /// These tokens without gaps. They are copied out of the row the first time.
    pub fn compact<S: Simd>(&mut self, simd: S, arena: &mut Arena<'a>) -> Compact<'a> {
        let compact = match *self {
            Self::Kept(compact) => compact,
            Self::Whole(row) => {
                let mut list = List::new(row.capacity(), arena);
                row.collect(simd, f32::NEG_INFINITY, &mut list);
                self.positions_to_ids(&mut list);
                Compact::new(simd, list, arena)
            }
        };
        *self = Self::Kept(compact);
        compact
    }
}
