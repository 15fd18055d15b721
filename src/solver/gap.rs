//! The optimality gap: a bound on how far an answer's objective is below the optimum. It has nothing
//! to do with the `diversity_gap` term.
//!
//! The objective is concave, so it lies below its tangent at q, which gives max g − q·g. Where it
//! holds c·Σ q ln q, keeping that term whole gives c·ln Σ q·e^((g − q·g)/c): never larger, and not
//! inflated by tokens with hardly any mass.

use crate::error::Fault;
use crate::objective::{
    CustomGradient, GRADIENT_FOOTPRINT, Gains, Gradient, LEAST_MASS, Objective, Support,
};
use crate::row::Compact;
use crate::row::LOWEST_LOGIT;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

pub(crate) const GAP_FOOTPRINT: Footprint =
    GRADIENT_FOOTPRINT.then(CustomGradient::FOOTPRINT).then(Footprint::arrays::<f64>(1)).scoped();

/// `ln_q` has an entry for each position of `support`, and is padded as its logits are.
#[simd]
pub(crate) fn optimality_gap<S: Simd>(
    simd: S,
    objective: &Objective,
    support: &Compact<'_>,
    ln_q: &[f32],
    mut arena: Arena<'_>,
) -> Result<f32, Fault> {
    debug_assert_eq!(ln_q.len(), support.logits.len());
    let arena = &mut arena.scope();
    let gains = Gains::new(objective.temperature.recip(), objective.lambda);
    let gradient =
        Gradient::<S, f64x8<S>>::new(simd, objective, gains, Support::whole(support), arena);
    let (shifted, zero) = (gradient.shifted, f64x8::splat(simd, 0.0));

    // Rounding left `ln_q` slightly unnormalised, which a large λ would magnify.
    let mut total = zero;
    for index in 0..shifted.vectors {
        total += f64x8::load_f32(simd, ln_q, index).exp();
    }
    let ln_total = libm::log(total.reduce_sum());

    let mut custom = CustomGradient::new(simd, objective, support, &gradient, arena);
    if let Some(custom) = &mut custom {
        let mut arena = arena.scope();
        let q = arena.take(ln_q.len());
        for index in 0..shifted.vectors {
            f64x8::load_f32(simd, ln_q, index).exp().max(f64::from(LEAST_MASS)).store_f32(q, index);
        }
        custom.evaluate(q)?;
    }

    // A custom term is shown no less than `LEAST_MASS`, so the other terms take their tangent there too.
    let lowest = if custom.is_some() { libm::log(LEAST_MASS.into()) } else { LOWEST_LOGIT.into() };

    // `raised` is g + c·ln q: the gradient of everything but c·Σ q ln q.
    let strength = gains.on_ln_q(objective);
    let raised: &mut [[f64; 8]] = arena.take(shifted.vectors);
    let absent = f64x8::splat(simd, f64::NEG_INFINITY);
    let (mut mean, mut steepest, mut highest) = (zero, absent, absent);
    for (index, slot) in raised.iter_mut().enumerate() {
        let (x, is_token) = shifted.at(simd, index);
        let ln_q = f64x8::load_f32(simd, ln_q, index) - ln_total;
        let (q, ln_q) = (ln_q.exp(), ln_q.max(lowest));
        let mut slope =
            gradient.linear(simd, index, x, gradient.of_terms(simd, index, x, ln_q, q).value);
        if let Some(custom) = &custom {
            slope -= f64x8::load_f32(simd, custom.mixed, index) * gains.terms;
        }
        mean = q.mul_add(slope, mean);
        let slope = is_token.select(slope, absent);
        let lifted = ln_q.mul_add(strength, slope);
        (steepest, highest) = (steepest.max(slope), highest.max(lifted));
        lifted.store_array(slot);
    }

    let mut best = steepest.reduce_max();
    if strength > f64::MIN_POSITIVE {
        let highest = highest.reduce_max();
        let mut total = zero;
        for slot in raised.iter() {
            total += ((f64x8::load_array_ref(simd, slot) - highest) / strength).exp();
        }
        best = best.min(highest + strength * libm::log(total.reduce_sum()));
    }
    Ok((best - mean.reduce_sum()).max(0.0) as f32)
}
