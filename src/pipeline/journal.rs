//! The earlier values of something that changes as a sequence grows, so that tokens can be taken back.

use crate::error::{Fault, joined};

/// `before` is the value to go back to when the token at `place` is taken back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<T> {
    pub place: usize,
    pub before: T,
}

/// A *place* is a token's index in the sequence. Entries ascend by place. A token that changed nothing has no
/// entry.
#[derive(Clone, Debug)]
pub(super) struct Journal<T>(pub Vec<Entry<T>>);

impl<T: Copy> Journal<T> {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn try_clone(&self) -> Result<Self, Fault> {
        joined(&self.0, &[]).map(Self)
    }

    /// Records the value from before a change at `place`. Only the first change there is recorded, since
    /// undoing goes back past them all.
    pub fn note(&mut self, place: usize, before: T) -> Result<(), Fault> {
        if self.0.last().is_none_or(|last| last.place < place) {
            self.0.try_reserve(1)?;
            self.0.push(Entry { place, before });
        }
        Ok(())
    }

    /// Sets `value` to what it was just before the token at `place` came.
    pub fn rewind(&mut self, place: usize, value: &mut T) {
        while let Some(entry) = self.0.pop_if(|entry| entry.place >= place) {
            *value = entry.before;
        }
    }

    /// Drops the entries before `end`, and moves the others `count` places down.
    pub fn close_gap(&mut self, end: usize, count: usize) {
        self.0.retain(|entry| entry.place >= end);
        self.0.iter_mut().for_each(|entry| entry.place -= count);
    }
}
