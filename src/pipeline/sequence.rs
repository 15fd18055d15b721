//! All that one sequence carries from token to token. Nothing else keeps any of it.

use std::sync::Mutex;

use super::recipe::Recipe;
use crate::adjust::{History, Past, Tally};
use crate::error::{Fault, joined};
use crate::host::pool::lock;
use crate::limits::MAX_VOCAB;
use crate::options::Role;
use crate::output::{Chooser, Drawn, Member, Recent, Stream};

/// The part that moves by the distribution that a token was drawn from, and not by the token alone.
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

    /// Tells this draw from those of other steps, seeds and members. A device copies it into its result.
    pub fn stamp(&self, seed: u64, step: u64) -> u32 {
        let hash = (Stream::draws(seed).uniform(step) * f64::from(u32::MAX)) as u32;
        hash ^ self.member.map_or(0, |member| member.index)
    }

    /// Moves on by a draw at [`Self::point`], and returns its token.
    pub fn follow(&mut self, recipe: &Recipe, drawn: Drawn) -> u32 {
        if let (Some(member), Chooser::Multinomial) =
            (&mut self.member, recipe.config.settings.chooser)
        {
            member.follow(drawn);
        }
        drawn.token
    }
}

/// What Mirostat or adaptive-p has learnt from the draws so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Feedback {
    #[default]
    None,
    Mirostat {
        limit: f64,
    },
    AdaptiveP(Recent),
}

impl Feedback {
    pub fn first(recipe: &Recipe) -> Self {
        match (recipe.config.settings.mirostat, recipe.config.settings.adaptive_p) {
            (Some(mirostat), _) => Self::Mirostat { limit: mirostat.first_limit() },
            (_, Some(adaptive)) => Self::AdaptiveP(adaptive.first()),
            (None, None) => Self::None,
        }
    }

    /// `log_prob` gives the token's, under the solver's q. One that could not have been drawn teaches
    /// nothing.
    #[inline]
    pub fn learn(&mut self, recipe: &Recipe, log_prob: impl FnOnce() -> f32) {
        let Some(log_prob) =
            (*self != Self::None).then(log_prob).filter(|log_prob| log_prob.is_finite())
        else {
            return;
        };
        match (self, recipe.config.settings.mirostat, recipe.config.settings.adaptive_p) {
            (Self::Mirostat { limit }, Some(mirostat), _) => {
                *limit = mirostat.next_limit(*limit, log_prob)
            }
            (Self::AdaptiveP(recent), _, Some(adaptive)) => {
                *recent = adaptive.next(*recent, log_prob)
            }
            _ => unreachable!("a sequence's feedback is of its own decoder's kind"),
        }
    }
}

/// A row that was solved at this step: its token, if it had one, and the state after that.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pending {
    pub token: Option<u32>,
    pub state: DrawState,
}

#[derive(Debug)]
pub(crate) struct SequenceState {
    pub(super) seed: u64,
    /// Their number is the step.
    pub(super) tokens: Vec<u32>,
    /// `None` while every token so far is prompt.
    pub(super) prompt_len: Option<usize>,
    pub(super) tally: Tally,
    pub(super) state: DrawState,
    /// The latest, if accepting depends on it. Rows are solved through a shared reference.
    pub(super) pending: Mutex<Option<Pending>>,
}

impl SequenceState {
    /// `place` is an index and a count, for a member of a spread group.
    pub fn new(recipe: &Recipe, seed: u64, place: Option<(u32, u32)>) -> Self {
        let member = place.map(|(index, count)| Member::new(seed, index, count));
        Self {
            seed,
            tokens: Vec::new(),
            prompt_len: None,
            tally: Tally::default(),
            state: DrawState { member, feedback: Feedback::first(recipe) },
            pending: Mutex::new(None),
        }
    }

    pub fn try_clone(&self) -> Result<Self, Fault> {
        let (tokens, tally) = (joined(&self.tokens, &[])?, self.tally.try_clone()?);
        Ok(Self { tokens, tally, pending: Mutex::new(*lock(&self.pending)), ..*self })
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn set_seed(&mut self, seed: u64) {
        if seed != self.seed {
            self.seed = seed;
            let mut pending = lock(&self.pending);
            for state in [&mut self.state]
                .into_iter()
                .chain(pending.as_mut().map(|pending| &mut pending.state))
            {
                state.member = state.member.map(|member| member.with_seed(seed));
            }
        }
    }

    pub fn reset(&mut self, recipe: &Recipe) {
        let place = self.state.member.map(|member| (member.index, member.count));
        self.tokens.clear();
        *self = Self {
            tokens: std::mem::take(&mut self.tokens),
            ..Self::new(recipe, self.seed, place)
        };
    }

    /// Before any row is solved, the token is prompt. After one at this step, it is that row's.
    pub fn accept(&mut self, recipe: &Recipe, token: u32) -> Result<(), Fault> {
        require_tokens(&[token])?;
        self.reserve(1)?;
        let pending = *lock(&self.pending);
        match pending {
            Some(pending) if pending.token == Some(token) => {
                self.advance(recipe, token, pending.state)
            }
            Some(_) if self.moves_by_draws(recipe) => return Err(Fault::NotDrawn(token)),
            Some(_) => self.advance(recipe, token, self.state),
            None => self.append(recipe, &[token]),
        }
        Ok(())
    }

    /// Adds the token that a device drew for this step.
    pub fn accept_drawn(&mut self, recipe: &Recipe, drawn: Drawn, stamp: u32) -> Result<(), Fault> {
        if let Some(setting) = recipe.stateful_key() {
            return Err(Fault::NotOnGpu { setting, has_list: false });
        } else if stamp != self.state.stamp(self.seed, self.tokens.len() as u64) {
            return Err(Fault::Argument("this result is not for this sampler's seed and step"));
        }
        self.reserve(1)?;
        let mut state = self.state;
        let token = state.follow(recipe, drawn);
        self.advance(recipe, token, state);
        Ok(())
    }

    pub fn extend(&mut self, recipe: &Recipe, tokens: &[u32], role: Role) -> Result<(), Fault> {
        require_tokens(tokens)?;
        self.reserve(tokens.len())?;
        self.prompt_len = match role {
            Role::Prompt => Some(self.tokens.len() + tokens.len()),
            Role::Output => self.prompt_len.or(Some(self.tokens.len())),
        };
        self.append(recipe, tokens);
        Ok(())
    }

    /// Runs `steps`, which add tokens, and takes them all back if it fails.
    pub fn all_or_none<T, E>(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let (len, prompt_len, state, pending) =
            (self.tokens.len(), self.prompt_len, self.state, *lock(&self.pending));
        steps(self).inspect_err(|_| {
            self.tokens.truncate(len);
            (self.prompt_len, self.state, self.pending) = (prompt_len, state, Mutex::new(pending));
            // It may have counted tokens that are gone. An empty one is right for any history.
            self.tally = Tally::default();
        })
    }

    /// Whether it is a member of a spread group.
    pub fn is_member(&self) -> bool {
        self.state.member.is_some()
    }

    pub(super) fn past(&self) -> Past<'_> {
        Past { history: history_of(&self.tokens, self.prompt_len), tally: Some(&self.tally) }
    }

    pub(super) fn reserve(&mut self, count: usize) -> Result<(), Fault> {
        Ok(self.tokens.try_reserve(count)?)
    }

    /// Notes a solved row, for [`Self::accept`].
    pub(super) fn remember(&self, recipe: &Recipe, pending: Pending) {
        if self.moves_by_draws(recipe) || recipe.needs_prompt_len() {
            *lock(&self.pending) = Some(pending);
        }
    }

    /// Adds a row's token, for which there is room.
    pub(super) fn advance(&mut self, recipe: &Recipe, token: u32, state: DrawState) {
        self.prompt_len.get_or_insert(self.tokens.len());
        self.state = state;
        self.append(recipe, &[token]);
    }

    pub(super) fn append(&mut self, recipe: &Recipe, tokens: &[u32]) {
        self.tokens.extend_from_slice(tokens);
        self.pending = Mutex::new(None);
        let history = history_of(&self.tokens, self.prompt_len);
        recipe.config.settings.penalties.follow(history, &mut self.tally);
    }

    fn moves_by_draws(&self, recipe: &Recipe) -> bool {
        self.state.feedback != Feedback::None || (self.state.member.is_some() && recipe.draws())
    }
}

impl Clone for SequenceState {
    fn clone(&self) -> Self {
        let (tokens, tally) = (self.tokens.clone(), self.tally.clone());
        Self { tokens, tally, pending: Mutex::new(*lock(&self.pending)), ..*self }
    }
}

fn history_of(tokens: &[u32], prompt_len: Option<usize>) -> History<'_> {
    History { earlier: tokens, later: &[], prompt_len: prompt_len.or(Some(tokens.len())) }
}

pub(super) fn require_tokens(tokens: &[u32]) -> Result<(), Fault> {
    if tokens.iter().any(|&token| token as usize >= MAX_VOCAB) {
        return Err(Fault::Argument("an accepted token must be from 0 to 16777215"));
    }
    Ok(())
}
