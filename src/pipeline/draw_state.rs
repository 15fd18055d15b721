//! What a sequence's draws leave behind, besides their tokens.

use super::recipe::Recipe;
use crate::output::{Chooser, Drawn, Member, Stream};
use crate::stateful::Feedback;

/// The part of a sequence's state that depends on the distribution that each token was drawn from, and not on
/// the token alone. `member` is its place in a spread group.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct DrawState {
    pub member: Option<Member>,
    pub feedback: Feedback,
}

impl DrawState {
    /// The number from 0 to 1 that chooses the token at this step.
    pub fn point(&self, seed: u64, step: u64) -> f64 {
        match self.member {
            Some(member) => member.next_point(seed, step),
            None => Stream::draws(seed).uniform(step),
        }
    }

    /// A hash that tells this draw from those of other steps, seeds and members. A device copies it into its
    /// result.
    pub fn stamp(&self, seed: u64, step: u64) -> u32 {
        let hash = (Stream::draws(seed).uniform(step) * f64::from(u32::MAX)) as u32;
        hash ^ self.member.map_or(0, |member| member.index)
    }

    /// Updates the spread group's member for a draw at [`Self::point`], and returns the drawn token.
    pub fn follow(&mut self, recipe: &Recipe, drawn: Drawn) -> u32 {
        if let (Some(member), Chooser::Multinomial) =
            (&mut self.member, recipe.config.settings.chooser)
        {
            member.follow(drawn);
        }
        drawn.token
    }
}
