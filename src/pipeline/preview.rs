//! The rows that were solved at a sequence's present place, without a token being added.
//!
//! Looking at a row changes no draw, and takes the sequence by shared reference. But accepting the token
//! afterwards has to move the state by the distribution that it came from, and that call gets no row. So the
//! outcome waits here, under a lock, until the sequence moves.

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

/// What a sampler has solved and drawn at its present place.
#[derive(Clone, Debug, Default)]
pub(super) struct Seen {
    pub is_solved: bool,
    pub latest: Option<Draw>,
    /// The tokens of the draws that a different one has since replaced as `latest`, and how many of those there
    /// were.
    replaced: [u32; REMEMBERED_DRAWS],
    replaced_count: usize,
    /// A sampler and its clones share this record until they move on from this place.
    among_clones: Option<Arc<Mutex<ClonesDraws>>>,
}

/// The tokens that a sampler's clones have drawn at one place.
#[derive(Debug, Default)]
struct ClonesDraws {
    /// Ascending.
    tokens: Vec<u32>,
    /// Set when the list is incomplete: memory ran out, or a host read q and may have drawn from it itself.
    may_be_any: bool,
}

impl Seen {
    /// Records a solved row. One that draws nothing leaves the latest draw as it is.
    pub fn note(&mut self, draw: Option<Draw>) {
        self.is_solved = true;
        self.tell_clones(draw.map(|draw| draw.token));
        if let Some(earlier) = self.latest.filter(|earlier| draw.is_some_and(|new| new != *earlier))
        {
            self.replaced[self.replaced_count % REMEMBERED_DRAWS] = earlier.token;
            self.replaced_count += 1;
        }
        self.latest = draw.or(self.latest);
    }

    pub fn tell_clones(&self, token: Option<u32>) {
        let Some(mut draws) = self.among_clones.as_deref().map(lock) else { return };
        match token.map(|token| (token, draws.tokens.binary_search(&token))) {
            Some((_, Ok(_))) => {}
            Some((token, Err(place))) if draws.tokens.try_reserve(1).is_ok() => {
                draws.tokens.insert(place, token)
            }
            _ => draws.may_be_any = true,
        }
    }

    pub fn may_be_a_clones_draw(&self, token: u32) -> bool {
        let draws = self.among_clones.as_deref().map(lock);
        draws.is_some_and(|draws| draws.may_be_any || draws.tokens.binary_search(&token).is_ok())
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
        seen.among_clones.get_or_insert_default();
        Self(Mutex::new(seen.clone()))
    }
}
