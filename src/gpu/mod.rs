//! The whole step in shaders. A [`Plan`] describes it as data, for any host to record. `backend` is our own
//! host, through wgpu.

mod backend;
mod layout;
mod options;
mod plan;
mod problem;
mod program;
mod result;
mod shader;
mod step;
#[cfg(test)]
mod tests;
#[cfg(any(test, feature = "native-shaders"))]
mod translated;
mod trial;

pub(crate) use backend::{Device, Failure, Job, Service};
pub use options::{BufferRole, Dtype, GpuOffsets, GpuOptions};
pub(crate) use plan::Plan;
pub use plan::{GpuBuffer, GpuDispatch};
pub(crate) use program::is_served;
pub use result::{GpuCandidates, GpuResult};
pub use shader::ShaderLanguage;
pub(crate) use step::StepWriter;
pub(crate) use trial::Trial;

/// Whether this build can have a device. Testing it lets the compiler drop the code that feeds one.
pub(crate) const IS_BUILT: bool = cfg!(feature = "gpu");
