//! The support rules. Each is written once, against a scanned row: the first rule sees the
//! vocabulary, and each later one sees the compact list that the one before it kept.
//!
//! To add one, implement `RuleType` in its family's file, and name it in `table`.

mod best;
mod by_count;
mod by_entropy;
mod by_mass;
mod chain;
mod min_keep;
mod outlined;
mod prefix;
mod rule;
mod table;
mod thresholds;
mod xtc;

pub(crate) use best::{JUDGED, best_log_weights};
pub(crate) use chain::{Chain, candidates};
pub(crate) use min_keep::MinKeep;
pub(crate) use rule::SLACK;
pub(crate) use table::{Rule, RuleKind};
pub(crate) use xtc::Xtc;
