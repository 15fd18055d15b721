//! The GPU backend. It takes jobs, each a support and its objective, and returns their ln q.

#[cfg(feature = "gpu")]
mod answer;
#[cfg(feature = "gpu")]
mod buffers;
#[cfg_attr(not(feature = "gpu"), path = "no_device.rs")]
mod device;
mod job;
mod layout;
mod problem;
#[cfg(feature = "gpu")]
mod run;
mod service;
#[cfg(all(test, feature = "gpu"))]
mod tests;
#[cfg(feature = "gpu")]
mod trial;

pub(crate) use device::Device;
#[cfg(not(feature = "gpu"))]
pub(crate) use device::Started;
pub(crate) use job::{Excerpt, Failure, Job};
pub(crate) use layout::Problem;
#[cfg(feature = "gpu")]
pub(crate) use run::Started;
pub(crate) use service::Service;

/// Whether this build can have a device. Testing it lets the compiler drop the code that feeds one.
pub(crate) const IS_BUILT: bool = cfg!(feature = "gpu");
