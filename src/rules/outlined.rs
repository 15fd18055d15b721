//! Top-p from a row's outline, without weighing the whole row.

use super::rule::SLACK;
use crate::row::{List, Outline, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::select::{Cut, Ranks};
use crate::simd::*;

/// Tokens within this many nats of the best are weighed exactly. A boundary among lighter tokens is too fine
/// for an outline to place.
const DEPTH: f64 = 8.0;

pub(super) const FOOTPRINT: Footprint = Outline::FOOTPRINT.then(Cut::FOOTPRINT);

/// Fills `kept` and returns true, if the prefix is the same for the lowest total as for the highest.
#[simd]
pub(super) fn top_p_from_outline<S: Simd>(
    simd: S,
    row: &Scanned<'_>,
    share: f64,
    temperature: f64,
    kept: &mut List<'_>,
    mut arena: Arena<'_>,
) -> bool {
    let Some(mut outline) = Outline::new(simd, row, temperature, DEPTH, &mut arena) else {
        return false;
    };
    for is_sharp in [false, true] {
        if is_sharp {
            outline.sharpen(simd, row);
        }
        let (heavy, light) = (outline.heavy_total, outline.light_in(simd, 0..outline.blocks()));
        let least = (share - SLACK - Outline::ROUNDING) * (heavy + light.low);
        let most = (share - SLACK + Outline::ROUNDING) * (heavy + light.high);
        if most > heavy {
            continue;
        }
        let ranks = Ranks { keys: outline.heavy.vectors(), weights: Some(outline.weights) };
        let cut = Cut::find(simd, ranks, least.max(f64::MIN_POSITIVE), arena.scope());
        kept.copy_from(&outline.heavy);
        kept.pad(simd);
        cut.apply(simd, kept, Some(ranks));
        if outline.weigher.total_of(simd, kept.vectors()) >= most {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::tests::long_rows;
    use crate::rules::prefix::Prefix;
    use crate::scratch::Memory;

    #[test]
    fn an_outline_gives_the_exact_prefix_or_none() {
        let lists = Scanned::FOOTPRINT.then(List::FOOTPRINT).then(List::FOOTPRINT);
        let footprint = lists.then(FOOTPRINT.or(Prefix::FOOTPRINT));
        let (mut memory, mut settled, mut tried) = (Memory::default(), 0, 0);
        for (logits, temperature) in long_rows() {
            let arena = &mut memory.arena(footprint, logits.len()).unwrap();
            let [mut found, mut exact] = [(); 2].map(|()| List::new(logits.len(), arena));
            dispatch!(Level::active(), simd => {
                let row = Scanned::of_own(simd, &logits, arena);
                for share in (1..=50).map(|step| 1.0 - 0.87f64.powi(step)).chain([1e-9]) {
                    tried += 1;
                    if top_p_from_outline(simd, &row, share, temperature, &mut found, arena.scope()) {
                        settled += 1;
                        let prefix = Prefix::top_p(simd, &row, share, temperature);
                        prefix.select(simd, &row, &mut exact, arena.scope());
                        assert_eq!(found.positions[..found.len], exact.positions[..exact.len]);
                    }
                }
            });
        }
        assert!(3 * settled > tried, "only {settled} of {tried} prefixes were settled");
    }
}
