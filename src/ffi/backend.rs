//! The backends' constants.

use crate::options::Backend;

/// A backend: the library chooses.
pub const CSX_BACKEND_AUTO: i32 = 1;
/// A backend: vector kernels on the CPU.
pub const CSX_BACKEND_CPU: i32 = 2;
/// A backend: compute shaders.
pub const CSX_BACKEND_GPU: i32 = 3;

pub(super) fn code_of(backend: Backend) -> i32 {
    match backend {
        Backend::Auto => CSX_BACKEND_AUTO,
        Backend::Cpu => CSX_BACKEND_CPU,
        Backend::Gpu => CSX_BACKEND_GPU,
    }
}
