//! The rows that were solved at a sequence's present place, without a token being added.
//!
//! Looking at a row changes no draw, and takes the sequence by shared reference. But accepting the token
//! afterwards has to move the state by the distribution that it came from, and that call gets no row. So the
//! outcome waits here, under a lock, until the sequence moves.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::draw_state::DrawState;
use crate::host::pool::lock;

/// A token, and the state that it leads to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Draw {
    pub token: u32,
    pub state: DrawState,
}

/// Past this many different draws at one place, any token may have been among them.
const REMEMBERED_DRAWS: usize = 32;

#[derive(Clone, Debug, Default)]
pub(super) struct Seen {
    pub is_solved: bool,
    pub latest: Option<Draw>,
    /// The tokens of earlier draws that had another outcome, and how many such draws there were.
    replaced: [u32; REMEMBERED_DRAWS],
    replaced_count: usize,
    /// Clones share this for as long as they stay at the place. It tells whether any has solved a row there.
    any_clone_solved: Option<Arc<AtomicBool>>,
}

impl Seen {
    /// A row that draws nothing leaves the latest draw as it is.
    pub fn note(&mut self, draw: Option<Draw>) {
        self.is_solved = true;
        self.tell_clones();
        if let Some(earlier) = self.latest.filter(|earlier| draw.is_some_and(|new| new != *earlier))
        {
            self.replaced[self.replaced_count % REMEMBERED_DRAWS] = earlier.token;
            self.replaced_count += 1;
        }
        self.latest = draw.or(self.latest);
    }

    pub fn tell_clones(&self) {
        if let Some(flag) = &self.any_clone_solved {
            flag.store(true, Relaxed);
        }
    }

    pub fn is_solved_by_a_clone(&self) -> bool {
        self.any_clone_solved.as_ref().is_some_and(|flag| flag.load(Relaxed))
    }

    pub fn was_drawn_earlier(&self, token: u32) -> bool {
        self.replaced.get(..self.replaced_count).is_none_or(|tokens| tokens.contains(&token))
    }
}

#[derive(Debug, Default)]
pub(super) struct Preview(pub Mutex<Seen>);

impl Preview {
    pub fn seen(&self) -> Seen {
        lock(&self.0).clone()
    }
}

impl Clone for Preview {
    fn clone(&self) -> Self {
        let mut seen = lock(&self.0);
        seen.any_clone_solved.get_or_insert_default();
        Self(Mutex::new(seen.clone()))
    }
}
