//! Ω = ½ Σ q², which alone gives sparsemax.

use super::super::term::{ClosedForm, Curve, CurveFacts, Point, TermGradient, TermType};
use crate::simd::*;
use crate::text::{self, Entries, Section};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Quadratic;

impl TermType for Quadratic {
    const NAMES: &'static [&'static str] = &["quadratic", "sparsemax"];
    const KEYS: &'static [&'static str] = &[];
    const CLOSED_FORM: Option<ClosedForm> = Some(ClosedForm::Sparsemax);

    fn read(_: &Section, _: u32) -> text::Result<Self> {
        Ok(Self)
    }

    fn write(&self) -> Entries {
        Entries::new()
    }
}

impl Curve for Quadratic {
    const FACTS: CurveFacts =
        CurveFacts { scale: 1.0, is_barrier: false, deepest_drop: 1.0, reads_reference: false };

    /// f = −q.
    #[inline(always)]
    fn add_gradient<S: Simd, V: Real<S>>(_: S, gain: V, at: &Point<V>, sum: &mut TermGradient<V>) {
        sum.value -= gain * at.q;
        sum.fall_by_q += gain;
    }
}
