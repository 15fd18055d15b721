//! ln q as the solvers write it.

use crate::simd::*;

/// The lowest ln q that a solver writes for a token with mass: anything lower would read as masked.
pub(super) const LOWEST_SCORE: f64 = -1e29;

/// ln q, or −inf where q is 0 or too small to be a normal number.
#[inline(always)]
pub(super) fn ln_or_masked<S: Simd>(q: f64x8<S>) -> f64x8<S> {
    q.simd_ge(f64::MIN_POSITIVE).select(q.ln(), f64x8::splat(q.token(), f64::NEG_INFINITY))
}
