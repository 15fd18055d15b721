//! A draw from a row's softmax, from its outline, without weighing the whole row.

use crate::row::{BLOCK, Outline, Scanned};
use crate::scratch::Arena;
use crate::simd::*;

/// Tokens within this many nats of the best are *heavy*, and are weighed exactly. A lighter token's bin of the
/// cumulative distribution is too narrow for an outline to place.
const DEPTH: f64 = 6.0;

/// The position that [`Distribution::draw`](super::Distribution::draw) would give for `point`, if that is a
/// heavy entry whose bin holds the point whatever the light ones weigh.
#[simd]
pub(crate) fn draw_from_outline<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    temperature: f64,
    point: f64,
    mut arena: Arena<'_>,
) -> Option<usize> {
    let mut outline = Outline::new(simd, row, temperature, DEPTH, &mut arena)?;
    certain_position(simd, &outline, point).or_else(|| {
        outline.sharpen(simd, row);
        certain_position(simd, &outline, point)
    })
}

#[simd]
fn certain_position<S: Simd>(simd: S, outline: &Outline<'_>, point: f64) -> Option<usize> {
    let light = outline.light_in(simd, 0..outline.blocks());
    let margin = Outline::ROUNDING * (outline.heavy_total + light.high);
    // How far the point lies past the weight that comes before it.
    let lead = |before: f64, after: f64| point * after - (1.0 - point) * before;
    let (mut heavy_before, mut low_before, mut high_before, mut block) = (0.0, 0.0, 0.0, 0);
    let entries =
        outline.heavy.positions[..outline.heavy.len].iter().zip(outline.weights.as_flattened());
    for (&position, &weight) in entries {
        let (start, end) = (heavy_before, heavy_before + f64::from(weight));
        heavy_before = end;
        // A bin that is narrower than the doubt about the light tokens cannot be sure to hold the point.
        if f64::from(weight) < (light.high - light.low) * point.min(1.0 - point) {
            continue;
        }
        let own = position as usize / BLOCK;
        let (passed, beside) =
            (outline.light_in(simd, block..own), outline.light_in(simd, own..own + 1));
        (low_before, high_before, block) =
            (low_before + passed.low, high_before + passed.high, own);
        // The light entries of its own block may lie on either side.
        if lead(end + low_before, outline.heavy_total - end + light.high - high_before) < -margin {
            let after = outline.heavy_total - start + light.low - low_before - beside.low;
            let is_past_start = lead(start + high_before + beside.high, after) > margin;
            return is_past_start.then_some(position as usize);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Distribution;
    use crate::row::{Tokens, tests::long_rows};
    use crate::scratch::Memory;

    /// Points on either side of a bin's edge are the ones that a wrong bound would misplace.
    #[test]
    fn an_outline_gives_the_exact_draw_or_none() {
        let footprint = Scanned::FOOTPRINT.then(Distribution::FOOTPRINT).then(Outline::FOOTPRINT);
        let (mut memory, mut settled, mut tried) = (Memory::default(), 0, 0);
        for (logits, temperature) in long_rows() {
            let arena = &mut memory.arena(footprint, logits.len()).unwrap();
            dispatch!(Level::active(), simd => {
                let row = Scanned::of_own(simd, &logits, arena);
                let q = Distribution::new(simd, Tokens::Whole(row), temperature, arena);
                let mut settles = |point: f64| {
                    let point = point.clamp(0.0, 1f64.next_down());
                    let found = draw_from_outline(simd, &row, temperature, point, arena.scope());
                    let exact = q.draw(simd, point).token as usize;
                    assert!(found.is_none_or(|found| found == exact), "{point} at {temperature}");
                    found.is_some()
                };
                for point in (0..=8).map(|eighths| f64::from(eighths) / 8.0) {
                    (settled, tried) = (settled + usize::from(settles(point)), tried + 1);
                    let drawn = q.draw(simd, point);
                    let edge = point - drawn.fraction * drawn.probability;
                    for distance in [1e-7, 2e-5, 1e-4, 1e-3] {
                        settles(edge - distance);
                        settles(edge + distance);
                    }
                }
            });
        }
        assert!(3 * settled > tried, "only {settled} of {tried} draws were settled");
    }
}
