//! How a row's token is taken from q. The seed and the step become random numbers here, for the CPU's draws, its
//! shortcuts and a device alike.

use super::task::{Choice, Task};
use crate::output::{Chooser, Noise};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pick {
    Given(u32),
    Mode,
    /// The token whose bin holds this number from 0 to 1.
    Point(f64),
    /// The token that wins under this noise.
    Gumbel(Noise),
    /// The token at one place of a draft that is verified by rejection. That method has random streams of its
    /// own.
    Verify {
        seed: u64,
        step: u64,
    },
}

impl Task<'_> {
    /// `None` if no token is wanted.
    #[inline]
    pub fn pick(&self) -> Option<Pick> {
        Some(match (self.wanted.token?, self.recipe.config.settings.chooser) {
            (Choice::Given(token), _) => Pick::Given(token),
            (_, Chooser::Argmax) => Pick::Mode,
            // Verification has refused `chooser: gumbel` before it comes to a row.
            (Choice::Verify { seed, step, .. }, _) => Pick::Verify { seed, step },
            (Choice::Draw { seed, step }, Chooser::Gumbel) => Pick::Gumbel(Noise::new(seed, step)),
            (Choice::Draw { seed, step }, Chooser::Multinomial) => {
                Pick::Point(self.sequence.state().point(seed, step))
            }
        })
    }
}
