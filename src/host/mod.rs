//! The process that the library lives in: its threads, its loader, its floating-point mode and its
//! memory. With `ffi`, this is the only `unsafe` code.

#![allow(unsafe_code)]

pub(crate) mod float_mode;
pub(crate) mod headroom;
pub(crate) mod loader;
pub(crate) mod pool;
pub(crate) mod spares;
