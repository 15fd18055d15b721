//! Finds q on a support. Every solver's answer is a softmax over some scores: the logits
//! themselves where that is the closed form, and otherwise the ln q that the solver wrote.

mod exact;
mod gap;
mod grid;
mod method;
mod mirror;
mod plan;
mod scores;
mod sparsemax;

pub(crate) use exact::custom::{CUSTOM_FOOTPRINT, MOST_GRADIENTS};
pub(crate) use gap::{GAP_FOOTPRINT, optimality_gap};
pub(crate) use method::{Method, Optimizer};
pub(crate) use mirror::Rounding;
pub(crate) use plan::Plan;
