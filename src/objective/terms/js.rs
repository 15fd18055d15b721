//! Ω = JS(q, p), the Jensen-Shannon divergence.

use super::super::term::{ClosedForm, Curve, CurveFacts, Point, TermGradient, TermType};
use crate::simd::*;
use crate::text::{self, Entries, Section};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Js;

impl TermType for Js {
    const NAMES: &'static [&'static str] = &["js_to_base", "js"];
    const KEYS: &'static [&'static str] = &[];
    const CLOSED_FORM: Option<ClosedForm> = None;

    fn read(_: &Section, _: u32) -> text::Result<Self> {
        Ok(Self)
    }

    fn write(&self) -> Entries {
        Entries::new()
    }
}

impl Curve for Js {
    const FACTS: CurveFacts =
        CurveFacts { scale: 0.5, is_barrier: true, deepest_drop: 0.0, reads_reference: true };

    /// f = ln(1 + p/q).
    #[inline(always)]
    fn add_gradient<S: Simd, V: Real<S>>(
        simd: S,
        gain: V,
        at: &Point<V>,
        sum: &mut TermGradient<V>,
    ) {
        let (zero, one) = (V::of(simd, 0.0), V::of(simd, 1.0));
        // ln(1 + e^t) = max(t, 0) + ln(1 + e^−|t|), which cannot overflow.
        let t = at.ln_p - at.ln_q;
        let small = (-t.abs()).exp();
        sum.value = gain.mul_add(t.max(zero) + small.ln_1p(), sum.value);
        sum.fall_by_ln_q += gain * t.simd_ge(zero).select(one, small) / (one + small);
    }
}
