//! Mirror ascent: from q = p, repeat q ← q·exp(lr·g), normalised. The state is ln q.

mod few;
mod rounding;
mod tail;

use few::Few;
pub(crate) use rounding::Rounding;
use rounding::{f32_is_enough, f32_spans};
use tail::Tail;
pub(crate) use tail::has_tail;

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

/// The state is two arrays. A tail takes less than the custom terms, which rule it out.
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
    let (suits_f32, tokens) = (f32_is_enough(objective, optimizer), support.ids.len());
    if suits_f32
        && tokens < tail::FEWEST_TOKENS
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

/// Whether a grid would do for a large support. A stopping test needs every token's gradient, settings
/// that need f64 could magnify the grid's error, and the tail's closed form is cheaper where it holds.
pub(super) fn takes_a_grid(objective: &Objective, optimizer: Optimizer, tokens: usize) -> bool {
    optimizer.tol == 0.0
        && f32_is_enough(objective, optimizer)
        && !has_tail(objective, optimizer, tokens)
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
/// The arrays have a slot for each vector of the support that is not in the tail.
struct Ascent<'a, S: Simd, V: Real<S>> {
    logs: &'a mut [V::Array],
    weights: &'a mut [V::Array],
    tail: Option<Tail<'a>>,
    /// How many tokens each entry stands for, if not one.
    counts: Option<&'a [f32]>,
    ln_total: V,
    inverse_total: V,
}

impl<S: Simd, V: Real<S>> Ascent<'_, S, V> {
    /// Brings the rest up to date with `logs`, whose lanes peak at `peaks`.
    #[inline(always)]
    fn normalise(&mut self, simd: S, peaks: V) {
        let (mut peak, mut in_tail) = (peaks.greatest(), 0.0);
        if let Some(tail) = &mut self.tail {
            peak = V::of(simd, peak.max(tail.offset)).greatest();
            tail.offset -= peak;
            in_tail = tail.weight();
        }
        let peak = V::of(simd, peak);
        let mut total = f64x8::splat(simd, 0.0);
        for (slot, (logs, weights)) in self.logs.iter_mut().zip(self.weights.iter_mut()).enumerate()
        {
            let shifted = V::load_array_ref(simd, logs) - peak;
            let exps = shifted.exp();
            shifted.store_array(logs);
            exps.store_array(weights);
            total = match self.counts {
                Some(counts) => exps * V::load_f32(simd, counts, slot),
                None => exps,
            }
            .add_to(total);
        }
        let total = V::of(simd, total.reduce_sum() + in_tail);
        (self.ln_total, self.inverse_total) = (total.ln(), total.recip());
    }

    /// Which vector of the support a slot holds.
    #[inline(always)]
    fn index(&self, slot: usize) -> usize {
        self.tail.as_ref().map_or(slot, |tail| tail.head[slot] as usize)
    }

    #[inline(always)]
    fn ln_q(&self, simd: S, slot: usize) -> V {
        V::load_array_ref(simd, &self.logs[slot]) - self.ln_total
    }

    #[inline(always)]
    fn q(&self, simd: S, slot: usize) -> V {
        V::load_array_ref(simd, &self.weights[slot]) * self.inverse_total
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
    let tail = Tail::new(simd, objective, optimizer, gains, &gradient, arena);
    let slots = tail.as_ref().map_or(shifted.vectors, |tail| tail.head.len());
    let mut state = Ascent::<S, V> {
        logs: arena.take(slots),
        weights: arena.take(slots),
        tail,
        counts: grid.map(|grid| grid.counts),
        ln_total: zero,
        inverse_total: zero,
    };
    for slot in 0..slots {
        let index = state.index(slot);
        let (x, is_token) = shifted.at(simd, index);
        let start = gradient.reference.ln_weight(index, x);
        is_token.select(start, absent).store_array(&mut state.logs[slot]);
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
            for slot in 0..slots {
                state.ln_q(simd, slot).store_f32(out, slot);
            }
            if !grid.resolves(simd, out) {
                return Ok(None);
            }
        }
        let (mut peaks, mut steepest, mut mean) = (absent, absent, f64x8::splat(simd, 0.0));
        for slot in 0..slots {
            let index = state.index(slot);
            let (x, is_token) = shifted.at(simd, index);
            let (ln_q, q) = (state.ln_q(simd, slot), state.q(simd, slot));
            let mut step =
                gradient.linear(simd, index, x, gradient.of_terms(simd, index, x, ln_q, q).value);
            if let Some(custom) = &custom {
                step -= V::load_f32(simd, custom.mixed, index) * V::of(simd, gains.terms);
            }
            if optimizer.tol > 0.0 {
                steepest = is_token.select(steepest.max(step), steepest);
                mean = is_token.select(q * step, zero).add_to(mean);
            }
            // The next logs go over the weights, so that `logs` survive if this step is not taken.
            let next = is_token.select(ln_q + step, absent);
            next.store_array(&mut state.weights[slot]);
            peaks = peaks.max(next);
        }
        if optimizer.tol > 0.0
            && steepest.greatest() - mean.reduce_sum() <= optimizer.tol * optimizer.lr
        {
            break;
        }
        std::mem::swap(&mut state.logs, &mut state.weights);
        if let Some(tail) = &mut state.tail {
            tail.step(state.ln_total.greatest());
        }
        state.normalise(simd, peaks);
        steps += 1;
    }

    if let Some(tail) = &state.tail {
        tail.write(simd, &gradient, state.ln_total.greatest(), out);
    }
    for slot in 0..slots {
        let ln_q = state.ln_q(simd, slot).max(V::of(simd, LOWEST_SCORE));
        ln_q.store_f32(out, state.index(slot));
    }
    Ok(Some(steps))
}
