//! The samplers that learn from their own draws. Each has one file, which holds its settings, its state, how
//! that state is saved, and its arithmetic.
//!
//! To add one, implement `StatefulType` in a new file, and name it in `table`.

mod adaptive_p;
mod kind;
mod mirostat;
mod table;

pub(crate) use kind::ActsOn;
pub(crate) use table::{Feedback, Stateful};
