//! `no_repeat_ngram`: bans each token that would complete an n-gram for the second time.

use super::change::{Adjustment, Buffers, Change, Effort, Past};
use super::repeats::{effort_to_find, find_repeats, listed, load_window};
use crate::error::{Fault, reset};
use crate::text::{self, Feature, Field, Section, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NoRepeatNgram {
    size: usize,
    /// The earlier n-gram lies wholly within this many of the latest tokens.
    window: usize,
}

impl Feature for NoRepeatNgram {
    const KEY: &'static str = "no_repeat_ngram";
    const KEYS: &'static [&'static str] = &["size", "window"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let size = section.read_or("size", 3, |field| field.integer_from(0))?.min(i32::MAX.into())
            as usize;
        let window = section.read_or("window", usize::MAX, Field::window)?;
        Ok((size > 0 && window > 0).then_some(Self { size, window }))
    }

    fn write(&self) -> Vec<Value> {
        vec![Value::Number(self.size as f64), Value::window(self.window)]
    }
}

impl Adjustment for NoRepeatNgram {
    fn key(&self) -> &'static str {
        Self::KEY
    }

    fn is_on(&self) -> bool {
        true
    }

    fn window(&self) -> usize {
        self.window
    }

    fn can_raise(&self) -> bool {
        false
    }

    fn effort(&self, history: usize) -> Effort {
        effort_to_find(self.size - 1, self.window.min(history))
    }

    fn name_tokens(&self, _: &mut dyn FnMut(u32)) {}

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        load_window(past.history, self.window, vocab, buffers)?;
        // `find_repeats` lists only tokens that follow another. At size 1 the oldest token must be banned too,
        // so a token that matches nothing is put before it.
        buffers.tokens.try_reserve(1)?;
        buffers.tokens.push(u32::MAX);
        find_repeats(self.size - 1, buffers)?;
        reset(&mut buffers.changes, buffers.repeats.len())?;
        buffers.changes.extend(
            listed(&buffers.repeats).map(|(token, _)| Change::shift(token, f32::NEG_INFINITY)),
        );
        Ok(())
    }
}
