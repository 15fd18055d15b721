//! The tokens whose masses have a closed form, taken together.
//!
//! Where only logarithmic terms reach a token, its mass is e^((intercept − level) / gain). The level is the
//! gradient that all tokens with mass share, and the intercept is the part of a token's gradient that does not
//! depend on q. One pass then gives the total of all such tokens at every level. That bounds the cost of a
//! large support that no grid suits.

use crate::objective::Gradient;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// On fewer vectors, a search takes no time worth saving.
const FEWEST_VECTORS: usize = 256;

pub(super) struct Lump<'a> {
    /// The indices of the vectors that a utility reaches, which stay outside the lump. They ascend.
    pub searched: &'a [u32],
    /// The lump's highest intercept. `weight` is its total mass when the level equals that.
    top: f64,
    weight: f64,
    inverse_gain: f64,
}

impl<'a> Lump<'a> {
    pub const FOOTPRINT: Footprint = Footprint::arrays::<u32>(1).one_in(8);

    /// The objective must have only logarithmic terms and utilities. `None` if a lump would save too little.
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        gradient: &Gradient<'_, S, f64x8<S>>,
        intercepts: &[[f64; 8]],
        counts: Option<&[f32]>,
        arena: &mut Arena<'a>,
    ) -> Option<Self> {
        let gain = gradient.log_gain.filter(|_| intercepts.len() >= FEWEST_VECTORS)?[0];
        let (zero, inverse_gain) = (f64x8::splat(simd, 0.0), gain.recip().min(f64::MAX));
        let (searched, mut len): (&mut [u32], _) = (arena.take(intercepts.len()), 0);
        let mut top = f64x8::splat(simd, f64::MIN);
        for (index, intercept) in intercepts.iter().enumerate() {
            let mut weights = zero;
            for utility in gradient.utilities.iter().flatten() {
                weights += f64x8::load_array_ref(simd, &utility.at_zero[index]);
            }
            if weights.simd_gt(zero).any_true() {
                searched[len] = index as u32;
                len += 1;
            } else {
                top = gradient.shifted.at(simd, index).1.select(top.max(*intercept), top);
            }
        }
        if 2 * len > intercepts.len() {
            return None;
        }
        let (searched, top, mut weight) = (&searched[..len], top.reduce_max(), zero);
        let mut outside = searched.iter().peekable();
        for (index, intercept) in intercepts.iter().enumerate() {
            if outside.next_if_eq(&&(index as u32)).is_none() {
                let mut mass =
                    ((f64x8::load_array_ref(simd, intercept) - top) * inverse_gain).exp();
                if let Some(counts) = counts {
                    mass *= f64x8::load_f32(simd, counts, index);
                }
                weight += gradient.shifted.at(simd, index).1.select(mass, zero);
            }
        }
        Some(Self { searched, top, weight: weight.reduce_sum(), inverse_gain })
    }

    /// The lump's total mass, and how fast that falls as the level rises. The level is never below any of its
    /// intercepts.
    pub fn at(&self, level: f64) -> (f64, f64) {
        let mass = self.weight * libm::exp((self.top - level).min(0.0) * self.inverse_gain);
        (mass, mass * self.inverse_gain)
    }

    /// Writes the ln q of each of its tokens.
    pub fn spread(&self, level: f64, intercepts: &[[f64; 8]], ln_q: &mut [[f64; 8]]) {
        let mut outside = self.searched.iter().peekable();
        for (index, (ln_q, intercepts)) in (0..).zip(ln_q.iter_mut().zip(intercepts)) {
            if outside.next_if_eq(&&index).is_none() {
                *ln_q = intercepts.map(|intercept| (intercept - level) * self.inverse_gain);
            }
        }
    }
}
