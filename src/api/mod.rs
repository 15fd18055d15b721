//! The Rust API.

mod admission;
mod batch;
mod beam;
mod decoder;
mod gpu_plan;
mod import;
mod needs;
mod request;
mod sampler;
mod selection;
mod verification;
mod verify;

pub use admission::Admission;
pub use batch::Batch;
pub use beam::{BeamOptions, BeamSearch, Extension, Sequence};
pub use decoder::{Decoder, gpu_adapter};
pub use gpu_plan::{GpuPlan, GpuRow};
pub use needs::Needs;
pub use request::Request;
pub use sampler::Sampler;
pub use selection::Selection;
pub use verification::Verification;
pub use verify::Verdict;
pub(crate) use verify::{Draft, Host, TargetRow, Verifying, verify_all};
