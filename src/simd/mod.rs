//! The vector layer. Kernels are generic over [`Simd`] and compiled once for each level.
//!
//! Every level works on the same 16 lanes (as two or four registers where it must), so sums
//! associate identically everywhere.
//!
//! A kernel is either `#[simd]`, which enables its level's instructions, or `#[inline(always)]`
//! into one that is. A closure that is not inlined loses those instructions, which is why kernels
//! are written as plain loops.

mod half_floats;
mod level;
mod lookup;
mod real;
mod vectors;

pub(crate) use fearless_simd_macros::simd;
pub(crate) use half_floats::{widen_bf16, widen_f16};
pub use level::simd_level;
pub(crate) use level::{Level, dispatch, has_fused_multiply_add, shared_at_baseline};
pub(crate) use lookup::{Table, look_up};
pub(crate) use real::{Real, exp2_from_parts};

pub(crate) use vectors::*;
