//! The way of one row: prepare, solve and finish, each once. `run` is the place to start reading.

mod allowed;
mod drafted;
mod finish;
mod prepare;
mod recipe;
mod run;
mod saved;
mod sequence;
mod shortcut;
mod solve;
mod task;
mod waiting;
mod workspace;

pub(crate) use allowed::{Test, find_mask};
pub(crate) use drafted::with_drafted;
pub(crate) use recipe::Recipe;
pub(crate) use run::{Progress, Waiting, resume, run};
pub(crate) use sequence::SequenceState;
pub(crate) use task::{Choice, Link, Task};
pub(crate) use waiting::Hold;
