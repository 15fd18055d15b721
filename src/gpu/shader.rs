//! The languages that the one shader module comes in, and its entry points.

use std::ffi::CStr;

use super::layout::WGSL;
#[cfg(feature = "native-shaders")]
use super::translated;
use crate::error::Fault;

/// A language that the shaders come in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShaderLanguage {
    /// Text, for WebGPU. Every build has it.
    Wgsl,
    /// Words, for Vulkan. They are aligned for `u32`.
    SpirV,
    /// Text, for Metal. Compile it with fast math off.
    Msl,
}

impl ShaderLanguage {
    /// The shader module in this language. A text is followed in memory by a NUL, for C callers.
    pub(crate) fn code(self) -> Result<&'static [u8], Fault> {
        match self {
            Self::Wgsl => Ok(WGSL.as_bytes()),
            #[cfg(feature = "native-shaders")]
            Self::SpirV => Ok(translated::spir_v()),
            #[cfg(feature = "native-shaders")]
            Self::Msl => Ok(translated::msl()),
            #[cfg(not(feature = "native-shaders"))]
            Self::SpirV | Self::Msl => Err(Fault::NoNativeShaders),
        }
    }
}

/// An entry point. Each has its file in `shaders/kernels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Scan,
    Select,
    Sweep,
    Gather,
    Solve,
    Interpolate,
    Write,
}

impl Kernel {
    /// In the order of the variants.
    pub(super) const NAMES: [&CStr; 7] = [
        c"scan_tiles",
        c"select_rows",
        c"sweep_tiles",
        c"gather_tiles",
        c"solve_rows",
        c"interpolate_tiles",
        c"write_tiles",
    ];

    pub fn name(self) -> &'static CStr {
        Self::NAMES[self as usize]
    }
}
