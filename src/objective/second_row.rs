//! `guidance` and `base_distribution: second_row`: the parts that a second row r has in the objective.
//!
//! Guidance w makes the score (z + w·(z − r)) / temperature, and the reference may be the softmax of r. Both
//! are linear in the two rows' logits. So the part of the gradient that does not depend on q is still one
//! gain on z, and now another on r.

use super::logits::Shifted;
use crate::row::{Compact, SecondLogits};
use crate::simd::*;
use crate::text::{self, Entries, Names, Range, Section, Setting, Value};

/// The config's `guidance`. 0 is off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Guidance(pub f64);

impl Guidance {
    pub fn is_on(self) -> bool {
        self.0 != 0.0
    }
}

impl Setting for Guidance {
    const KEYS: &'static [&'static str] = &["guidance"];

    fn read(top: &Section) -> text::Result<Self> {
        // The range keeps its product with any gain and any logit finite in f64.
        top.number_or("guidance", 0.0, Range::SINGLE).map(Self)
    }

    fn write(&self, entries: &mut Entries) {
        entries.extend(self.is_on().then_some(("guidance", Value::Number(self.0))));
    }
}

/// The row whose softmax is the reference p.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BaseRow {
    Own,
    Second,
}

/// The values of `base_distribution.type`.
pub(crate) const BASE_ROWS: &Names<BaseRow> =
    &[("softmax", BaseRow::Own), ("second_row", BaseRow::Second)];

/// Writes, for each token of `support`, its two logits weighed by `gains`, less the largest such sum. A closed
/// form then takes those as it takes one row's logits. No score is below `lowest`.
///
/// It works in f64, since the best token may be far behind in both rows.
#[simd]
pub(crate) fn blend_rows<S: Simd>(
    simd: S,
    support: &Compact<'_>,
    second: SecondLogits<'_>,
    gains: [f64; 2],
    lowest: f64,
    out: &mut [f32],
) {
    let own: Shifted<'_, f64x8<S>> = Shifted::new(simd, support);
    let rows = [own, own.beside(simd, second)];
    let mut best = f64x8::splat(simd, f64::MIN);
    for index in 0..own.vectors {
        best = best.max(weighed(simd, &rows, gains, index));
    }
    let best = best.reduce_max();
    for index in 0..own.vectors {
        (weighed(simd, &rows, gains, index) - best).max(lowest).store_f32(out, index);
    }
}

#[inline(always)]
fn weighed<S: Simd>(
    simd: S,
    [own, second]: &[Shifted<'_, f64x8<S>>; 2],
    [on_own, on_second]: [f64; 2],
    index: usize,
) -> f64x8<S> {
    let (x, is_token) = own.at(simd, index);
    let sum = x * on_own + second.at(simd, index).0 * on_second;
    is_token.select(sum, f64x8::splat(simd, f64::MIN))
}
