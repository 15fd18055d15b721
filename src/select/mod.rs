//! Finds the best entries of a row or a list, by count or by weight, without sorting.

mod bisect;
mod cut;
mod guess;
mod ranks;
mod top_k;

pub(crate) use cut::{Cut, halfway_in_bits};
pub(crate) use guess::guess_boundary;
pub(crate) use ranks::Ranks;
pub(crate) use top_k::{TOP_K_FOOTPRINT, top_k};
