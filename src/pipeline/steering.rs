//! Changes a sequence between tokens: its random numbers, its step and its decoder.

use super::preview::Draw;
use super::recipe::Recipe;
use super::sequence::{Course, SequenceState};
use crate::adjust::Tally;
use crate::output::{Member, Stream};

impl SequenceState {
    pub fn set_seed(&mut self, seed: u64) {
        self.set_key(seed, seed);
    }

    /// The new key comes from the old one and the step, so no two ways of redrawing meet the same numbers.
    pub fn redraw(&mut self) {
        self.seen().latest = None;
        self.set_key(self.course.seed, Stream::redrawn_seed(self.course.key, self.step()));
    }

    fn set_key(&mut self, seed: u64, key: u64) {
        let is_new = key != self.course.key;
        let rekeyed =
            |member: Option<Member>| member.map(|it| if is_new { it.with_seed(key) } else { it });
        if let Some(Draw { state, .. }) = &mut self.seen().latest {
            state.member = rekeyed(state.member);
        }
        self.steer(Course { seed, key, member: rekeyed(self.course.member), ..self.course });
    }

    pub fn set_step(&mut self, step: u64) {
        self.steer(Course {
            step_offset: step.wrapping_sub(self.tokens.len() as u64),
            ..self.course
        });
    }

    fn steer(&mut self, course: Course) {
        self.change(self.tokens.len(), course, self.feedback);
    }

    /// What a stateful sampler has learnt carries over only to the same settings.
    pub fn change_decoder(&mut self, old: &Recipe, new: &Recipe) {
        if old.config.settings.stateful != new.config.settings.stateful {
            self.feedback = new.first_feedback();
        }
        self.seen().latest = None;
        self.settle();
        self.tally = Tally::default();
        self.count_tokens(new);
    }

    pub fn reset(&mut self, recipe: &Recipe) {
        let place = self.course.member.map(|member| (member.index, member.count));
        self.tokens.clear();
        *self = Self {
            tokens: std::mem::take(&mut self.tokens),
            ..Self::new(recipe, self.seed(), place)
        };
    }
}
