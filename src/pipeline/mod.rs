//! The way of one row: prepare, solve and finish, each once. `run` is the place to start reading.

mod allowed;
mod drafted;
mod finish;
mod fit;
mod on_device;
mod prepare;
mod recent;
mod recipe;
mod run;
mod saved;
mod sequence;
mod settled;
mod shortcut;
mod solve;
mod task;
mod workspace;

pub(crate) use allowed::{Test, find_mask};
pub(crate) use drafted::with_drafted;
pub(crate) use on_device::DeviceAnswer;
pub(crate) use recent::GpuBatch;
pub(crate) use recipe::Recipe;
pub(crate) use run::run;
pub(crate) use sequence::SequenceState;
pub(crate) use task::{Choice, Link, Task};
