//! What a stateful sampler has to provide.

use crate::output::Distribution;
use crate::rules::Chain;
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;
use crate::text::Feature;

/// All that the rest of the library knows about a stateful sampler.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub acts_on: ActsOn,
    /// Its cost for each token, in the units of `schedule/work.rs`.
    pub work: u64,
}

/// The stage of a row that a sampler changes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ActsOn {
    /// It is the last support rule, through [`StatefulType::cut`].
    Support,
    /// It changes the solver's q, through [`StatefulType::reshape`].
    Distribution,
}

/// [`Feature`] reads, checks and writes its settings.
pub(crate) trait StatefulType: Feature {
    /// What it has learnt from one sequence's draws.
    type State;

    const FACTS: Facts;
    /// The number that stands for it in a saved sampler. It is above 0, and can never change.
    const SAVED_AS: u64;
    /// The scratch that [`Self::reshape`] takes. A cut has that of a rule.
    const FOOTPRINT: Footprint;

    /// The state before any draw.
    fn first_state(&self) -> Self::State;

    /// The state after a draw. `log_prob` is the token's under the solver's q, and is finite.
    fn next_state(&self, state: Self::State, log_prob: f32) -> Self::State;

    /// The two numbers that a saved sampler holds.
    fn save(state: Self::State) -> [f64; 2];

    /// The inverse of [`Self::save`]. `None` if no sequence could have these numbers.
    fn load(numbers: [f64; 2]) -> Option<Self::State>;

    /// Drops tokens from those that the support rules have kept. `temperature` is the config's.
    fn cut<'r, 'a: 'r, S: Simd>(
        &self,
        _simd: S,
        _state: Self::State,
        _chain: &mut Chain<'r, 'a>,
        _temperature: f64,
        _vocab: usize,
        _arena: &mut Arena<'a>,
    ) {
    }

    /// The distribution to draw from, in place of the solver's `q`.
    fn reshape<'r, 'a: 'r, S: Simd>(
        &self,
        _simd: S,
        _state: Self::State,
        q: &Distribution<'r, 'a>,
        _arena: &mut Arena<'a>,
    ) -> Distribution<'r, 'a> {
        *q
    }
}
