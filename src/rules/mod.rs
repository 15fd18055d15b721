//! The support rules. Each is written once, against a scanned row: the first rule sees the
//! vocabulary, and each later one sees the compact list that the one before it kept.
//!
//! To add one, implement `RuleType` in its family's file, and name it in `table`.

mod by_count;
mod by_mass;
mod chain;
mod prefix;
mod rule;
mod table;
mod thresholds;

pub(crate) use chain::{Chain, candidates};
pub(crate) use table::{Rule, RuleKind};
