//! A solved row as short, stable text, for a user's snapshot tests.

mod compare;
mod listing;
mod parse;
mod render;
mod row;

pub use row::Snapshot;
