//! A compact list of some of a row's entries, in the row's order.

use super::blocks::BLOCK;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

pub(crate) struct List<'a> {
    /// Where each entry stood in the row that it came from.
    pub positions: &'a mut [u32],
    pub logits: &'a mut [f32],
    pub len: usize,
}

impl<'a> List<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<(u32, f32)>(1);

    /// An empty list, with room for `capacity` entries and for the vector stores that overshoot.
    #[inline]
    pub fn new(capacity: usize, arena: &mut Arena<'a>) -> Self {
        let room = capacity.next_multiple_of(BLOCK) + LANES;
        Self { positions: arena.take(room), logits: arena.take(room), len: 0 }
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> List<'_> {
        List { positions: self.positions, logits: self.logits, len: self.len }
    }

    pub fn copy_from(&mut self, other: &List<'_>) {
        self.len = other.len;
        self.positions[..other.len].copy_from_slice(&other.positions[..other.len]);
        self.logits[..other.len].copy_from_slice(&other.logits[..other.len]);
    }

    /// Takes out the entries at these ascending positions, all of which it has.
    pub fn remove(&mut self, unwanted: &[u32]) {
        debug_assert!(unwanted.is_sorted_by(|a, b| a < b));
        let (mut read, mut written) = (0, 0);
        for end in unwanted.iter().chain([&u32::MAX]) {
            let run = read..read
                + self.positions[read..self.len].partition_point(|position| position < end);
            self.positions.copy_within(run.clone(), written);
            self.logits.copy_within(run.clone(), written);
            (read, written) = (run.end + 1, written + run.len());
        }
        self.len = written;
    }

    /// Appends the chosen lanes. It compresses in registers and stores whole vectors: a
    /// compressing store is many times slower on AMD.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, positions: u32x16<S>, logits: f32x16<S>, chosen: mask32x16<S>) {
        let slots = self.len..self.len + LANES;
        positions.compress(chosen).store_slice(&mut self.positions[slots.clone()]);
        logits.compress(chosen).store_slice(&mut self.logits[slots]);
        self.len += count(chosen);
    }

    /// Appends neighbouring entries, from position `start` on.
    #[inline(always)]
    pub fn push_run(&mut self, start: u32, logits: &[f32]) {
        let slots = self.len..self.len + logits.len();
        for (offset, position) in self.positions[slots.clone()].iter_mut().enumerate() {
            *position = start + offset as u32;
        }
        self.logits[slots].copy_from_slice(logits);
        self.len += logits.len();
    }

    #[inline(always)]
    pub fn push_one(&mut self, position: u32, logit: f32) {
        (self.positions[self.len], self.logits[self.len]) = (position, logit);
        self.len += 1;
    }

    /// Fills the last vector with −inf, which [`Self::vectors`] relies on.
    #[inline(always)]
    pub fn pad<S: Simd>(&mut self, simd: S) {
        splat(simd, f32::NEG_INFINITY).store_slice(&mut self.logits[self.len..self.len + LANES]);
    }

    #[inline(always)]
    pub fn vectors(&self) -> &[Lanes] {
        debug_assert!(
            self.len.is_multiple_of(LANES) || self.logits[self.len] == f32::NEG_INFINITY,
            "the list was not padded"
        );
        &vectors(self.logits)[..self.len.div_ceil(LANES)]
    }

    /// The positions, and the logits padded with −inf to whole blocks.
    #[inline]
    pub fn finish(self) -> (&'a [u32], &'a [f32]) {
        let padded = &mut self.logits[..self.len.next_multiple_of(BLOCK)];
        padded[self.len..].fill(f32::NEG_INFINITY);
        (&self.positions[..self.len], padded)
    }
}
