//! The optimum where every term is a sum over tokens.
//!
//! A token's gradient then depends on its own mass alone, so one call of the user's function tries a mass of our
//! choosing for every token at once. Calls are dear, so a model guesses the answer from very few
//! (`power_laws`), and two more prove it (`brackets`). Bisection takes over where no guess holds.

use super::brackets::{self, bisect, confirm};
use super::masses::normalise;
use super::power_laws::{self, PowerLaws};
use super::slopes::{Slopes, Stop};
use crate::scratch::{Arena, Footprint};

/// Bisection takes over after this many guesses. A smooth term needs at most five or six.
const MOST_GUESSES: u32 = 12;

/// A guess that moved q by more than this L1 distance is not worth checking, unless it is the first: that one is
/// already right for a term that is a power law itself.
const LONGEST_LAST_MOVE: f64 = 1e-2;

pub(super) const FOOTPRINT: Footprint =
    power_laws::FOOTPRINT.then(brackets::CONFIRM_FOOTPRINT).scoped().or(brackets::BISECT_FOOTPRINT);

/// Takes `q` to the optimum and returns the level. `g` gets the gradient of each token that is left empty.
pub(super) fn solve(
    slopes: &mut dyn Slopes,
    q: &mut [f32],
    g: &mut [f64],
    mut arena: Arena<'_>,
) -> Result<f64, Stop> {
    {
        let arena = &mut arena.scope();
        let mut model = PowerLaws::new(q.len(), arena);
        for guess in 0..MOST_GUESSES {
            model.fit(slopes, q)?;
            let (level, moved) = model.solve(q);
            normalise(q);
            if (guess == 0 || moved <= LONGEST_LAST_MOVE)
                && confirm(slopes, q, g, level, 0.0, arena.scope())?
            {
                return Ok(level);
            }
        }
    }
    bisect(slopes, q, g, arena)
}
