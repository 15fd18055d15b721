//! The C ABI. It checks arguments and calls the safe API. Doc comments here become the header's,
//! and are written for the C reader; `cbindgen.toml` states the conventions that they share.
//!
//! Every `unsafe` block rests on one contract, the header's: a pointer that is not NULL points to
//! as much live memory as its documentation says, for the whole call, and buffers that are written
//! overlap nothing else.

#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod admission;
mod allowed;
mod backend;
mod batch;
mod beam;
mod custom;
mod decoder;
mod gpu;
mod import;
mod input;
mod layout;
mod memory;
mod needs;
mod output;
mod rows;
mod sampler;
mod settings;
mod snapshot;
mod status;
mod steering;
mod verify;

use std::ffi::c_char;

use crate::error::Fault;
use crate::schedule::Gpu;
use crate::simd::Level;
use status::{csx_error, csx_status, guard};

/// Goes up if a program written against an earlier release could break.
pub const CSX_VERSION_MAJOR: u32 = 1;
/// Goes up when something is added.
pub const CSX_VERSION_MINOR: u32 = 2;
/// Goes up for fixes.
pub const CSX_VERSION_PATCH: u32 = 0;

/// The version of the library that is loaded, as "MAJOR.MINOR.PATCH". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn csx_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

const _: () = {
    const fn is(text: &str, number: u32) -> bool {
        matches!(u32::from_str_radix(text, 10), Ok(parsed) if parsed == number)
    }
    assert!(is(env!("CARGO_PKG_VERSION_MAJOR"), CSX_VERSION_MAJOR));
    assert!(is(env!("CARGO_PKG_VERSION_MINOR"), CSX_VERSION_MINOR));
    assert!(is(env!("CARGO_PKG_VERSION_PATCH"), CSX_VERSION_PATCH));
};

/// The instruction set in use: "avx512", "avx2", "neon" or "baseline". The string is static.
///
/// The environment variable COMPOSIMPLEX_SIMD, read once, can name a lower one.
#[unsafe(no_mangle)]
pub extern "C" fn csx_simd_level() -> *const c_char {
    Level::active().name().as_ptr()
}

/// Starts the GPU backend if it has not started, and sets `*name` to a static string that names
/// its adapter. Without one, returns CSX_BACKEND_UNAVAILABLE and the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_gpu_adapter(
    name: *mut *const c_char,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let name = unsafe { memory::exclusive("name", name) }?;
        *name = Gpu::global().service.adapter().map_err(Fault::Gpu)?.as_ptr();
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}
