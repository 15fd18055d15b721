//! The caller's numbers, in the caller's type, and how each type widens to f32.

use half::{bf16, f16};

use crate::simd::*;

#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
}

/// Evaluates `$body` with `$slice` bound to the values in their own type.
macro_rules! typed {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::row::Values::F32($slice) => $body,
            $crate::row::Values::F16($slice) => $body,
            $crate::row::Values::Bf16($slice) => $body,
        }
    };
}
pub(super) use typed;

impl Values<'_> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        typed!(self, values => values.len())
    }

    #[inline]
    pub(crate) fn first(self, len: usize) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[..len]),
            Self::F16(values) => Self::F16(&values[..len]),
            Self::Bf16(values) => Self::Bf16(&values[..len]),
        }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> f32 {
        typed!(self, values => Into::<f32>::into(values[index]))
    }
}

pub(super) trait Element: Copy {
    const MASKED: Self;

    fn widen<S: Simd>(simd: S, lanes: &[Self; LANES]) -> f32x16<S>;
}

impl Element for f32 {
    const MASKED: Self = Self::NEG_INFINITY;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, lanes: &Lanes) -> f32x16<S> {
        load(simd, lanes)
    }
}

impl Element for f16 {
    const MASKED: Self = Self::NEG_INFINITY;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, lanes: &[Self; LANES]) -> f32x16<S> {
        widen_f16(simd, bytemuck::cast_ref(lanes))
    }
}

impl Element for bf16 {
    const MASKED: Self = Self::NEG_INFINITY;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, lanes: &[Self; LANES]) -> f32x16<S> {
        widen_bf16(simd, bytemuck::cast_ref(lanes))
    }
}
