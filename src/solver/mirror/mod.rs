//! Mirror ascent: from q = p, repeat q ← q·exp(lr·g), normalised. The state is ln q.

mod few;
mod rounding;

use few::Few;
pub(crate) use rounding::Rounding;
use rounding::{f32_is_enough, f32_spans};

use super::grid::Grid;
use super::method::Optimizer;
use super::scores::LOWEST_SCORE;
use crate::error::Fault;
use crate::objective::{
    CustomGradient, GRADIENT_FOOTPRINT, Gains, Gradient, LEAST_SHOWN, Objective, Shifted,
};
use crate::row::Compact;
use crate::scratch::{Arena, Footprint};
use crate::simd::*;

/// [`Ascent`] takes two arrays, in f64 at most.
pub(super) const FOOTPRINT: Footprint =
    GRADIENT_FOOTPRINT.then(CustomGradient::FOOTPRINT).then(Footprint::arrays::<f64>(2));

/// Writes ln q but for a constant, for each token or for each entry of `grid`, and returns how many
/// steps were taken. `None` if the grid is too coarse for one of the iterates.
pub(super) fn solve<S: Simd>(
    simd: S,
    objective: &Objective,
    optimizer: Optimizer,
    support: &Compact<'_>,
    grid: Option<&Grid<'_>>,
    ln_q: &mut [f32],
    arena: Arena<'_>,
) -> Result<Option<u32>, Fault> {
    debug_assert!(grid.is_none() || takes_a_grid(objective, optimizer, support.ids.len()));
    let (suits_f32, tokens) = (f32_is_enough(objective, optimizer), support.ids.len());
    if suits_f32
        && (objective.second.is_none() || f32_spans(objective, optimizer, spread(simd, support)))
        && let Some(few) = Few::of(objective, optimizer, tokens)
    {
        few.ascend(simd, objective, optimizer, support, ln_q, arena);
        Ok(Some(optimizer.steps))
    } else if suits_f32
        && f32_spans(objective, optimizer, spread(simd, Grid::or_whole(grid, support).entries))
    {
        ascend::<S, f32x16<S>>(simd, objective, optimizer, support, grid, ln_q, arena)
    } else {
        ascend::<S, f64x8<S>>(simd, objective, optimizer, support, grid, ln_q, arena)
    }
}

/// Whether a grid would do for a large support. Settings that need f64 could magnify its error.
pub(super) fn takes_a_grid(objective: &Objective, optimizer: Optimizer, tokens: usize) -> bool {
    f32_is_enough(objective, optimizer) && Few::of(objective, optimizer, tokens).is_none()
}

/// The largest logit less the smallest.
#[simd]
fn spread<S: Simd>(simd: S, support: &Compact<'_>) -> f64 {
    let shifted: Shifted<'_, f32x16<S>> = Shifted::new(simd, support);
    let mut lowest = splat(simd, 0.0);
    for index in 0..shifted.vectors {
        lowest = lowest.min(shifted.at(simd, index).0);
    }
    (-lowest).greatest()
}

/// An iterate as the loop keeps it: ln q = `logs` − `ln_total`, and q = `weights` · `inverse_total`.
struct Ascent<'a, S: Simd, V: Real<S>> {
    logs: &'a mut [V::Array],
    weights: &'a mut [V::Array],
    /// How many tokens each entry stands for, if not one.
    counts: Option<&'a [f32]>,
    ln_total: V,
    inverse_total: V,
}

impl<S: Simd, V: Real<S>> Ascent<'_, S, V> {
    /// Brings the rest up to date with `logs`, whose lanes peak at `peaks`.
    #[inline(always)]
    fn normalise(&mut self, simd: S, peaks: V) {
        shared_at_baseline(
            simd,
            #[inline(always)]
            move || self.weigh_and_total(simd, peaks),
        );
    }

    #[inline(always)]
    fn weigh_and_total(&mut self, simd: S, peaks: V) {
        const RUN: usize = 8;
        let peak = V::of(simd, peaks.greatest());
        let mut total = f64x8::splat(simd, 0.0);
        for (logs, weights) in self.logs.iter_mut().zip(self.weights.iter_mut()) {
            let shifted = V::load_array_ref(simd, logs) - peak;
            shifted.store_array(logs);
            shifted.exp().store_array(weights);
        }
        // Widening each vector to f64 would cost half as much again as its `exp`.
        for (run, weights) in self.weights.chunks(RUN).enumerate() {
            let mut sum = V::of(simd, 0.0);
            for (offset, weights) in weights.iter().enumerate() {
                let weights = V::load_array_ref(simd, weights);
                sum += match self.counts {
                    Some(counts) => weights * V::load_f32(simd, counts, run * RUN + offset),
                    None => weights,
                };
            }
            total = sum.add_to(total);
        }
        let total = V::of(simd, total.reduce_sum());
        (self.ln_total, self.inverse_total) = (total.ln(), total.recip());
    }

    #[inline(always)]
    fn ln_q(&self, simd: S, index: usize) -> V {
        V::load_array_ref(simd, &self.logs[index]) - self.ln_total
    }

    #[inline(always)]
    fn q(&self, simd: S, index: usize) -> V {
        V::load_array_ref(simd, &self.weights[index]) * self.inverse_total
    }
}

#[simd]
fn ascend<S: Simd, V: Real<S>>(
    simd: S,
    objective: &Objective,
    optimizer: Optimizer,
    support: &Compact<'_>,
    grid: Option<&Grid<'_>>,
    out: &mut [f32],
    mut arena: Arena<'_>,
) -> Result<Option<u32>, Fault> {
    let arena = &mut arena.scope();
    let gains = Gains::ascent(objective, optimizer.lr);
    let gradient =
        Gradient::<S, V>::new(simd, objective, gains, Grid::or_whole(grid, support), arena);
    let mut custom = CustomGradient::new(simd, objective, support, &gradient, arena);
    let shifted = gradient.shifted;
    // Padding lanes hold `absent`, which has no weight and leaves room to subtract from.
    let (zero, absent) = (V::of(simd, 0.0), V::of(simd, V::LOWEST / 2.0));
    let mut state = Ascent::<S, V> {
        logs: arena.take(shifted.vectors),
        weights: arena.take(shifted.vectors),
        counts: grid.map(|grid| grid.counts),
        ln_total: zero,
        inverse_total: zero,
    };
    for index in 0..shifted.vectors {
        let (x, is_token) = shifted.at(simd, index);
        is_token
            .select(gradient.reference.ln_weight(index, x), absent)
            .store_array(&mut state.logs[index]);
    }
    state.normalise(simd, zero);

    let mut steps = 0;
    while steps < optimizer.steps {
        if let Some(custom) = &mut custom {
            for index in 0..shifted.vectors {
                state.q(simd, index).max(V::of(simd, LEAST_SHOWN.into())).store_f32(out, index);
            }
            custom.evaluate(out)?;
        }
        if let Some(grid) = grid {
            for index in 0..shifted.vectors {
                state.ln_q(simd, index).store_f32(out, index);
            }
            if !grid.resolves(simd, out) {
                return Ok(None);
            }
        }
        let (mut peaks, mut steepest, mut mean) = (absent, absent, f64x8::splat(simd, 0.0));
        if has_fused_multiply_add(simd)
            && let (LANES, None, 0.0, Some(gradient)) =
                (V::LEN, &custom, optimizer.tol, gradient.as_best_of_k())
        {
            // The same loop as below, without its tests.
            for (index, (logs, weights)) in state.logs.iter().zip(&mut *state.weights).enumerate() {
                let (x, is_token) = shifted.at(simd, index);
                let ln_q = V::load_array_ref(simd, logs) - state.ln_total;
                let q = V::load_array_ref(simd, weights) * state.inverse_total;
                let terms = gradient.of_terms(simd, index, x, ln_q, q).value;
                let next = is_token.select(ln_q + gradient.linear(simd, index, x, terms), absent);
                next.store_array(weights);
                peaks = peaks.max(next);
            }
        } else {
            for index in 0..shifted.vectors {
                let (x, is_token) = shifted.at(simd, index);
                let (ln_q, q) = (state.ln_q(simd, index), state.q(simd, index));
                let mut step = gradient.linear(
                    simd,
                    index,
                    x,
                    gradient.of_terms(simd, index, x, ln_q, q).value,
                );
                if let Some(custom) = &custom {
                    step -= V::load_f32(simd, custom.mixed, index) * V::of(simd, gains.terms);
                }
                if optimizer.tol > 0.0 {
                    let mut mass = q;
                    if let Some(counts) = state.counts {
                        mass *= V::load_f32(simd, counts, index);
                        step.store_f32(out, index);
                    }
                    steepest = is_token.select(steepest.max(step), steepest);
                    mean = is_token.select(mass * step, zero).add_to(mean);
                }
                // The next logs go over the weights, so that `logs` survive if this step is not taken.
                let next = is_token.select(ln_q + step, absent);
                next.store_array(&mut state.weights[index]);
                peaks = peaks.max(next);
            }
        }
        if optimizer.tol > 0.0 {
            let (mean, limit) = (mean.reduce_sum(), optimizer.tol * optimizer.lr);
            let has_converged = match grid {
                Some(grid) => grid.stays_within(simd, out, mean, limit),
                None => Some(steepest.greatest() - mean <= limit),
            };
            match has_converged {
                Some(true) => break,
                Some(false) => {}
                None => return Ok(None),
            }
        }
        std::mem::swap(&mut state.logs, &mut state.weights);
        state.normalise(simd, peaks);
        steps += 1;
    }

    for index in 0..shifted.vectors {
        let ln_q = state.ln_q(simd, index).max(V::of(simd, LOWEST_SCORE));
        ln_q.store_f32(out, index);
    }
    Ok(Some(steps))
}
