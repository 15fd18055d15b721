//! What changes a row's logits before the rules see them. Each adjustment turns its settings and the
//! history into a short list of changes, so its cost never follows the vocabulary.

mod bias;
mod change;
mod editor;
mod history;
mod penalties;
mod tally;

pub(crate) use bias::LogitBias;
pub(crate) use change::{Adjustment, Buffers, Past};
pub(crate) use editor::Editor;
pub(crate) use history::History;
pub(crate) use penalties::Penalties;
pub(crate) use tally::Tally;
