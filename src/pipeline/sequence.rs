//! All that one sequence carries from token to token. Nothing else keeps any of it.
//!
//! This file adds tokens. `steering` changes a sequence between tokens, and `removing` takes them away.

use std::sync::PoisonError;

use super::draw_state::DrawState;
use super::journal::Journal;
use super::preview::{Draw, Preview, Seen};
use super::recipe::Recipe;
use crate::adjust::{History, Past, Tally};
use crate::error::{Fault, joined};
use crate::host::headroom;
use crate::host::pool::lock;
use crate::limits::MAX_VOCAB;
use crate::options::Role;
use crate::output::{Drawn, Member};
use crate::stateful::Feedback;

/// A sequence's *course*: its seed, its step, the end of its prompt and its place in a spread group. Few tokens
/// change these, so their journal stays short.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Course {
    /// The seed as the host gave it.
    pub seed: u64,
    /// The seed that the random numbers come from. The two differ after a redraw.
    pub key: u64,
    /// The step less the number of tokens, wrapping.
    pub step_offset: u64,
    /// `None` while every token so far is prompt.
    pub prompt_len: Option<usize>,
    /// How many tokens have been forgotten, and how many of those were output.
    pub forgotten: usize,
    pub forgotten_output: usize,
    pub member: Option<Member>,
}

#[derive(Clone, Debug)]
pub(crate) struct SequenceState {
    pub(super) tokens: Vec<u32>,
    pub(super) course: Course,
    pub(super) feedback: Feedback,
    pub(super) courses: Journal<Course>,
    pub(super) feedbacks: Journal<Feedback>,
    /// How many of the first tokens cannot be taken back.
    pub(super) settled: usize,
    pub(super) tally: Tally,
    pub(super) preview: Preview,
}

impl SequenceState {
    /// `place` is an index and a count, for a member of a spread group.
    pub fn new(recipe: &Recipe, seed: u64, place: Option<(u32, u32)>) -> Self {
        let member = place.map(|(index, count)| Member::new(seed, index, count));
        Self {
            tokens: Vec::new(),
            course: Course { seed, key: seed, member, ..Course::default() },
            feedback: recipe.first_feedback(),
            courses: Journal::EMPTY,
            feedbacks: Journal::EMPTY,
            settled: 0,
            tally: Tally::default(),
            preview: Preview::default(),
        }
    }

    pub fn try_clone(&self) -> Result<Self, Fault> {
        // Cloning the preview may allocate a few words, and cannot report a failure.
        headroom::require(size_of::<Seen>())?;
        let preview = self.preview.clone();
        Ok(Self {
            tokens: joined(&self.tokens, &[])?,
            courses: self.courses.try_clone()?,
            feedbacks: self.feedbacks.try_clone()?,
            tally: self.tally.try_clone()?,
            preview,
            ..*self
        })
    }

    pub fn seed(&self) -> u64 {
        self.course.seed
    }

    pub fn step(&self) -> u64 {
        self.course.step_offset.wrapping_add(self.tokens.len() as u64)
    }

    /// The seed and the step of its next draw.
    pub fn next_draw(&self) -> (u64, u64) {
        (self.course.key, self.step())
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn prompt_len(&self) -> usize {
        self.course.prompt_len.unwrap_or(self.tokens.len())
    }

    /// Whether it is a member of a spread group.
    pub fn is_member(&self) -> bool {
        self.course.member.is_some()
    }

    pub(super) fn state(&self) -> DrawState {
        DrawState { member: self.course.member, feedback: self.feedback }
    }

    pub(super) fn past(&self) -> Past<'_> {
        Past { history: history_of(&self.tokens, &self.course), tally: Some(&self.tally) }
    }

    pub(super) fn moves_by_draws(&self, recipe: &Recipe) -> bool {
        self.feedback != Feedback::None || (self.is_member() && recipe.draws())
    }

    pub(super) fn prompt_end_is_in_doubt(&self, recipe: &Recipe) -> bool {
        self.course.prompt_len.is_none() && recipe.needs_prompt_len()
    }
}

/// Adding tokens.
impl SequenceState {
    /// Notes a row that was solved at this place, for [`Self::accept`].
    pub(super) fn preview(&self, token: Option<u32>, state: DrawState) {
        lock(&self.preview.0).note(token.map(|token| Draw { token, state }));
    }

    /// If `token` is the latest draw at this place, adds it and moves the state as that draw did. Any other
    /// token is added as [`Self::extend`] would. `is_shared` says that several callers may use this sequence,
    /// so that the rows solved here may be another's.
    pub fn accept(&mut self, recipe: &Recipe, token: u32, is_shared: bool) -> Result<(), Fault> {
        require_tokens(&[token])?;
        self.reserve(1)?;
        let (has_state, seen) = (self.moves_by_draws(recipe), self.preview.seen());
        if let Some(draw) = seen.latest.filter(|draw| draw.token == token) {
            if is_shared && has_state && seen.was_drawn_earlier(token) {
                return Err(Fault::DrawnTwice(token));
            }
            self.advance(recipe, token, draw.state);
            return Ok(());
        }
        let may_be_anothers = if seen.is_solved {
            is_shared && !seen.was_drawn_earlier(token)
        } else {
            seen.may_be_a_clones_draw(token)
        };
        if has_state && (seen.is_solved || may_be_anothers) {
            return Err(Fault::NotDrawn(token));
        } else if may_be_anothers && self.prompt_end_is_in_doubt(recipe) {
            return Err(Fault::PromptOrOutput(token));
        }
        let prompt_len = self.course.prompt_len.or(seen.is_solved.then_some(self.tokens.len()));
        self.append(recipe, &[token], Course { prompt_len, ..self.course }, self.feedback);
        Ok(())
    }

    /// Adds the token that a device drew for this step.
    pub fn accept_drawn(&mut self, recipe: &Recipe, drawn: Drawn, stamp: u32) -> Result<(), Fault> {
        let (mut state, (seed, step)) = (self.state(), self.next_draw());
        if let Some(setting) = recipe.stateful_key() {
            return Err(Fault::NotOnGpu { setting, has_list: false });
        } else if stamp != state.stamp(seed, step) {
            return Err(Fault::Argument("this result is not for this sampler's seed and step"));
        }
        self.reserve(1)?;
        let token = state.follow(recipe, drawn);
        self.advance(recipe, token, state);
        Ok(())
    }

    pub fn extend(&mut self, recipe: &Recipe, tokens: &[u32], role: Role) -> Result<(), Fault> {
        require_tokens(tokens)?;
        self.reserve(tokens.len())?;
        let (prompt_len, forgotten_output) = match role {
            Role::Prompt => (self.tokens.len() + tokens.len(), 0),
            Role::Output => (self.prompt_len(), self.course.forgotten_output),
        };
        let course = Course { prompt_len: Some(prompt_len), forgotten_output, ..self.course };
        self.append(recipe, tokens, course, self.feedback);
        Ok(())
    }

    pub(super) fn reserve(&mut self, count: usize) -> Result<(), Fault> {
        Ok(self.tokens.try_reserve(count)?)
    }

    /// Adds the token of a solved row. The caller has reserved room for it.
    pub(super) fn advance(&mut self, recipe: &Recipe, token: u32, state: DrawState) {
        self.seen().tell_clones(Some(token));
        let course =
            Course { prompt_len: Some(self.prompt_len()), member: state.member, ..self.course };
        self.append(recipe, &[token], course, state.feedback);
    }

    /// The one way that a sequence grows.
    fn append(&mut self, recipe: &Recipe, tokens: &[u32], course: Course, feedback: Feedback) {
        let first = self.tokens.len();
        self.tokens.extend_from_slice(tokens);
        self.change(first, course, feedback);
        self.arrive(recipe);
    }

    /// Sets the course and the feedback, and journals their old values under the token at `place`. If that
    /// token has not come yet, they are journalled under the latest one, so that undoing only later tokens
    /// keeps the change.
    pub(super) fn change(&mut self, place: usize, course: Course, feedback: Feedback) {
        let place = self.tokens.len().checked_sub(1).map(|last| last.min(place));
        if let Some(place) = place.filter(|&place| place >= self.settled) {
            let is_lost = (course != self.course && self.courses.note(place, self.course).is_err())
                || (feedback != self.feedback
                    && self.feedbacks.note(place, self.feedback).is_err());
            // The caller's outputs are already written, so without memory it is a later undo that fails.
            if is_lost {
                self.settle();
            }
        }
        (self.course, self.feedback) = (course, feedback);
    }

    /// After the length has changed, forgets the rows solved at the old place and updates the penalties'
    /// counts.
    pub(super) fn arrive(&mut self, recipe: &Recipe) {
        *self.seen() = Seen::default();
        self.count_tokens(recipe);
    }

    pub(super) fn count_tokens(&mut self, recipe: &Recipe) {
        recipe
            .config
            .settings
            .penalties
            .follow(history_of(&self.tokens, &self.course), &mut self.tally);
    }

    /// Drops the journals, so that no token so far can be undone.
    pub(super) fn settle(&mut self) {
        (self.courses, self.feedbacks, self.settled) =
            (Journal::EMPTY, Journal::EMPTY, self.tokens.len());
    }

    pub(super) fn seen(&mut self) -> &mut Seen {
        self.preview.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

fn history_of<'a>(tokens: &'a [u32], course: &Course) -> History<'a> {
    History {
        earlier: tokens,
        later: &[],
        prompt_len: course.prompt_len.or(Some(tokens.len())),
        forgotten: course.forgotten,
        forgotten_output: course.forgotten_output,
    }
}

pub(super) fn require_tokens(tokens: &[u32]) -> Result<(), Fault> {
    if tokens.iter().any(|&token| token as usize >= MAX_VOCAB) {
        return Err(Fault::Argument("an accepted token must be from 0 to 16777215"));
    }
    Ok(())
}
