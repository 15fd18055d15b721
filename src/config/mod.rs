//! Config text in, a checked [`Config`] out.
//!
//! Each term, rule and adjustment reads and writes its own keys. This layer puts them together, and
//! owns the keys that depend on one another: the preset, the temperature, the terms and the solver.

mod combinations;
mod import;
mod long_form;
mod method;
mod parse;
mod presets;
mod resolve;
mod running;
mod stage;
mod support;
mod terms;
mod types;

#[cfg(test)]
mod tests;

pub use import::Vocabulary;
pub(crate) use import::{
    Host, MAX_BREAKER_TEXTS, MAX_SETTINGS_BYTES, Served, import, sequences_value,
};
pub(crate) use stage::{Placed, Stage};
pub(crate) use types::Config;
