//! The way of one row: prepare, solve and finish, each once. `run` is the place to start reading.

mod allowed;
mod drafted;
mod draw_state;
mod finish;
mod fit;
mod journal;
mod on_device;
mod pick;
mod prepare;
mod preview;
mod recent;
mod recipe;
mod removing;
mod run;
mod saved;
mod second;
mod sequence;
mod settled;
mod short_list;
mod shortcut;
mod solve;
mod steering;
mod task;
mod workspace;

pub(crate) use allowed::{Test, find_mask};
pub(crate) use drafted::DraftRow;
pub(crate) use on_device::DeviceAnswer;
pub(crate) use pick::Pick;
pub(crate) use recent::GpuBatch;
pub(crate) use recipe::Recipe;
pub(crate) use removing::Mark;
pub(crate) use run::run;
pub(crate) use sequence::SequenceState;
pub(crate) use short_list::Decider;
pub(crate) use task::{Choice, Link, Task, Wanted};
