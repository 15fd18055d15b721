//! Config text in, a checked [`Config`] out.

mod types;

pub use types::Backend;
pub(crate) use types::*;
