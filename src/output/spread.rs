//! Spread draws: arithmetic sampling (Vilnis et al., 2023) on a randomly shifted lattice.
//!
//! Lay every possible sequence on the interval from 0 to 1, in token order, each as wide as its
//! probability. One uniform point then picks a whole sequence. A group of K takes K points that lie 1/K
//! apart. Each is uniform, so each member follows q, but a sequence of probability P gets ⌊K·P⌋ or
//! ⌈K·P⌉ of them.

use super::draw::Drawn;
use super::random::Stream;

/// One member of a group, part of the way through its sequence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Member {
    pub index: u32,
    pub count: u32,
    /// How far its point lies through the interval of its tokens so far.
    pub point: f64,
    /// That interval's width: the probability of those tokens.
    pub width: f64,
    /// How many tokens the point has chosen.
    pub chosen: u64,
}

impl Member {
    /// `index` is below `count`.
    pub fn new(seed: u64, index: u32, count: u32) -> Self {
        Self { index, count, point: 0.0, width: 1.0, chosen: 0 }.with_seed(seed)
    }

    /// Takes a new point from `seed`. The lattice's offset depends on how many tokens have been chosen, so a
    /// point is never reused, even for the same seed.
    pub fn with_seed(self, seed: u64) -> Self {
        // Reversing the bits makes the first 2, 4, 8… members a lattice too.
        let place = match self.count {
            count @ 2.. if count.is_power_of_two() => {
                self.index.reverse_bits() >> (u32::BITS - count.ilog2())
            }
            _ => self.index,
        };
        let offset = Stream::group_offset(seed).uniform(self.chosen);
        Self { point: (offset + f64::from(place) / f64::from(self.count)).fract(), ..self }
    }

    /// Whether the member has parted from its group. An interval this narrow holds no other member's point, so
    /// there is nothing left to spread. Stopping here also keeps the point from running out of bits.
    pub fn is_alone(&self) -> bool {
        self.width * f64::from(self.count) <= 1.0
    }

    pub fn next_point(&self, seed: u64, step: u64) -> f64 {
        if self.is_alone() {
            Stream::member_draws(seed, self.index).uniform(step)
        } else {
            self.point
        }
    }

    /// Moves into the bin of the token that [`Self::next_point`] chose.
    pub fn follow(&mut self, drawn: Drawn) {
        if !self.is_alone() {
            self.point = drawn.fraction.min(1f64.next_down());
            self.width *= drawn.probability;
            self.chosen += 1;
        }
    }
}
