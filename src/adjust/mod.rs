//! What changes a row's logits before the rules see them. Each adjustment turns its settings and the
//! history into a short list of changes, so its cost never follows the vocabulary.

mod allowed_tokens;
mod bias;
mod breakers;
mod change;
mod dry;
mod editor;
mod history;
mod min_tokens;
mod ngrams;
mod penalties;
mod repeats;
mod sequences;
mod table;
mod tally;
mod token_lists;
mod unknown_tokens;

pub(crate) use allowed_tokens::AllowedTokens;
pub(crate) use bias::LogitBias;
pub(crate) use breakers::pack_breakers;
pub(crate) use change::{Adjustment, Buffers, Change, Effort, Past};
pub(crate) use dry::Dry;
pub(crate) use editor::Editor;
pub(crate) use history::History;
pub(crate) use min_tokens::MinTokens;
pub(crate) use ngrams::NoRepeatNgram;
pub(crate) use penalties::Penalties;
pub(crate) use sequences::SequenceBias;
pub(crate) use table::PLACES_PER_ENTRY;
pub(crate) use tally::Tally;
pub(crate) use token_lists::read_ids;
