//! A row of logits: as the caller has it, as the kernels see it, and as the short lists drawn from it.

mod adder;
mod best;
mod blocks;
mod candidates;
mod edits;
mod list;
mod logits;
mod outline;
mod places;
mod scan;
mod second;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod totalled;
mod values;
mod view;
mod weigh;

pub(crate) use blocks::{
    BLOCK, BLOCK_VECTORS, Block, BlockBuffer, LOWEST_LOGIT, MASK_WORD_BITS, MASKED, allows,
};
pub(crate) use candidates::{Packing, Staged};
pub(crate) use edits::{Edit, Edits};
pub(crate) use list::List;
pub(crate) use logits::{Buffer, SecondRow, check_vocab};
pub use logits::{Logit, Logits, TokenBias, Totals};
pub(crate) use outline::Outline;
pub(crate) use places::Places;
pub(crate) use scan::Scanned;
pub(crate) use second::SecondLogits;
pub(crate) use tokens::{Compact, Tokens};
pub(crate) use values::{Values, ValuesMut};
pub(crate) use view::{Adjustments, Row};
pub(crate) use weigh::Weigher;
