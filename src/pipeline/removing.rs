//! Takes tokens away from a sequence: from its end, as if they had never come, or from its history alone.

use std::ops::Range;
use std::sync::Mutex;

use super::preview::{Preview, Seen};
use super::recipe::Recipe;
use super::sequence::{Course, SequenceState};
use crate::adjust::Tally;
use crate::error::Fault;
use crate::stateful::Feedback;

/// Where a sequence stood, for a call that adds several tokens or none.
pub(crate) struct Mark {
    len: usize,
    course: Course,
    feedback: Feedback,
    seen: Seen,
}

impl SequenceState {
    pub fn undo(&mut self, recipe: &Recipe, count: usize) -> Result<(), Fault> {
        let (len, most) = (self.tokens.len(), self.tokens.len() - self.settled);
        if count > most {
            return Err(Fault::CannotUndo { count, most, is_all: most == len });
        } else if count > 0 {
            self.truncate(len - count);
            self.arrive(recipe);
        }
        Ok(())
    }

    pub fn forget(&mut self, recipe: &Recipe, start: usize, count: usize) -> Result<(), Fault> {
        let places = start..start.saturating_add(count);
        if places.end > self.tokens.len() {
            return Err(Fault::Argument("the tokens to forget reach past the end of the history"));
        } else if count == 0 {
            return Ok(());
        }
        self.tokens.drain(places.clone());
        self.settled = self.settled.max(places.end) - count;
        self.courses.close_gap(places.end, count);
        self.feedbacks.close_gap(places.end, count);
        self.courses.0.iter_mut().for_each(|entry| entry.before.forget(&places));
        self.course.forget(&places);
        self.tally = Tally::default();
        self.count_tokens(recipe);
        Ok(())
    }

    pub fn mark(&self) -> Mark {
        Mark {
            len: self.tokens.len(),
            course: self.course,
            feedback: self.feedback,
            seen: self.preview.seen(),
        }
    }

    /// Takes back the tokens that were added since `mark`. It needs no journal, and so cannot fail.
    pub fn go_back_to(&mut self, mark: &Mark) {
        self.truncate(mark.len);
        (self.course, self.feedback) = (mark.course, mark.feedback);
        self.settled = self.settled.min(mark.len);
        self.preview = Preview(Mutex::new(mark.seen.clone()));
    }

    fn truncate(&mut self, len: usize) {
        self.tally.take_back(&self.tokens, len);
        self.tokens.truncate(len);
        self.courses.rewind(len, &mut self.course);
        self.feedbacks.rewind(len, &mut self.feedback);
        // A prompt that came in one piece may now end earlier.
        self.course.prompt_len = self.course.prompt_len.map(|prompt| prompt.min(len));
    }
}

impl Course {
    fn forget(&mut self, places: &Range<usize>) {
        let output =
            self.prompt_len.map_or(0, |len| places.end.saturating_sub(len).min(places.len()));
        self.prompt_len = self.prompt_len.map(|len| len - (places.len() - output));
        self.forgotten += places.len();
        self.forgotten_output += output;
        self.step_offset = self.step_offset.wrapping_add(places.len() as u64);
    }
}
