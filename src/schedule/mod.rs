//! Decides where and when each row of a call is solved: on which threads, and on which backend.

mod auto;
mod costs;
mod scheduler;
#[cfg(all(test, feature = "gpu"))]
mod tests;
mod wave;
mod work;

pub(crate) use auto::Gpu;
pub(crate) use scheduler::Scheduler;
pub(crate) use work::work_bound;
