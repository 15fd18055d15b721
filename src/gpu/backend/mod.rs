//! Our own host of a plan, for `backend: gpu` and `auto`: it uploads rows, records the plan through wgpu, and
//! reads back.

#[cfg(feature = "gpu")]
mod buffers;
#[cfg_attr(not(feature = "gpu"), path = "no_device.rs")]
mod device;
mod job;
#[cfg(feature = "gpu")]
mod run;
mod service;
#[cfg(all(test, feature = "gpu"))]
mod tests;

pub(crate) use device::Device;
pub(crate) use job::{Failure, Job};
pub(crate) use service::Service;
