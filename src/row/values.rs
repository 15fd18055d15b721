//! The caller's numbers, in the caller's type, and how each type widens to f32.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::places::Places;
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

    /// Fills `out` with the values from `start` on, as [`Self::get`] gives them.
    #[cfg(feature = "gpu")]
    pub(crate) fn widen_into(self, start: usize, out: &mut [f32]) {
        let span = start..start + out.len();
        match self {
            Self::F32(values) => out.copy_from_slice(&values[span]),
            Self::Bf16(values) => values[span].convert_to_f32_slice(out),
            Self::F16(values) => {
                values[span].convert_to_f32_slice(out);
                let masked = out.iter_mut().filter(|value| **value == f16::MIN.to_f32_const());
                masked.for_each(|value| *value = f32::NEG_INFINITY);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> f32 {
        match self {
            Self::F16(values) if values[index] == f16::MIN => f32::NEG_INFINITY,
            _ => typed!(self, values => Into::<f32>::into(values[index])),
        }
    }
}

#[derive(Debug)]
pub enum ValuesMut<'a> {
    F32(&'a mut [f32]),
    F16(&'a mut [f16]),
    Bf16(&'a mut [bf16]),
}

impl ValuesMut<'_> {
    pub(crate) fn shared(&self) -> Values<'_> {
        match self {
            Self::F32(values) => Values::F32(values),
            Self::F16(values) => Values::F16(values),
            Self::Bf16(values) => Values::Bf16(values),
        }
    }

    /// The most negative finite value of the type.
    pub(crate) fn lowest(&self) -> f32 {
        match self {
            Self::F32(_) => f32::MIN,
            Self::F16(_) => f16::MIN.to_f32(),
            Self::Bf16(_) => bf16::MIN.to_f32(),
        }
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize, value: f32) {
        match self {
            Self::F32(values) => values[index] = value,
            Self::F16(values) => values[index] = f16::from_f32(value),
            Self::Bf16(values) => values[index] = bf16::from_f32(value),
        }
    }

    /// Sets the entry of each of these tokens.
    pub(crate) fn scatter(&mut self, places: Places<'_>, ids: &[u32], values: &[f32]) {
        for (&id, &value) in ids.iter().zip(values) {
            self.set(places.position_of(id), value);
        }
    }

    #[inline(always)]
    pub(crate) fn set_run(&mut self, start: usize, run: &[f32]) {
        let span = start..start + run.len();
        match self {
            Self::F32(values) => values[span].copy_from_slice(run),
            Self::F16(values) => values[span].convert_from_f32_slice(run),
            Self::Bf16(values) => values[span].convert_from_f32_slice(run),
        }
    }

    #[inline(always)]
    pub(crate) fn fill_from(&mut self, start: usize, value: f32) {
        match self {
            Self::F32(values) => fill_aligned(&mut values[start..], value),
            Self::F16(values) => fill_aligned(&mut values[start..], f16::from_f32(value)),
            Self::Bf16(values) => fill_aligned(&mut values[start..], bf16::from_f32(value)),
        }
    }
}

/// A vector store that straddles two cache lines costs as much as two.
#[inline(always)]
fn fill_aligned<T: Copy>(values: &mut [T], value: T) {
    let (head, body) = values.split_at_mut(values.as_ptr().align_offset(64).min(values.len()));
    head.fill(value);
    body.fill(value);
}

pub(super) trait Element: Copy {
    const MASKED: Self;

    fn widen<S: Simd>(simd: S, lanes: &[Self; LANES]) -> f32x16<S>;

    /// Hosts mask a token with its type's lowest finite value. Only f16's is too high to read as
    /// masked already.
    #[inline(always)]
    fn mask_lowest<S: Simd>(widened: f32x16<S>) -> f32x16<S> {
        widened
    }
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

    #[inline(always)]
    fn mask_lowest<S: Simd>(widened: f32x16<S>) -> f32x16<S> {
        let lowest = widened.simd_eq(const { Self::MIN.to_f32_const() });
        lowest.select(splat(widened.token(), f32::NEG_INFINITY), widened)
    }
}

impl Element for bf16 {
    const MASKED: Self = Self::NEG_INFINITY;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, lanes: &[Self; LANES]) -> f32x16<S> {
        widen_bf16(simd, bytemuck::cast_ref(lanes))
    }
}
