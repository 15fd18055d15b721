//! `min_tokens` and `min_length`: a ban on the end tokens while the text is too short.

use super::change::{Adjustment, Buffers, Change, Effort, Past};
use super::token_lists::{read_ids, write_sequence};
use super::unknown_tokens::UnknownTokens;
use crate::error::{Fault, reset};
use crate::text::{self, Entries, Field, Section, Setting, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MinTokens {
    /// The fewest tokens of output.
    output: usize,
    /// The fewest tokens of prompt and output together.
    total: usize,
    /// Ascending, and empty unless it is on.
    end_tokens: Vec<u32>,
    unknown: UnknownTokens,
}

impl Setting for MinTokens {
    const KEYS: &'static [&'static str] = &["min_tokens", "min_length", "end_tokens"];

    fn read(top: &Section) -> text::Result<Self> {
        let count = |field: &Field| Ok(field.integer_from(0)?.min(i32::MAX.into()) as usize);
        let mut read = Self {
            output: top.read_or("min_tokens", 0, count)?,
            total: top.read_or("min_length", 0, count)?,
            end_tokens: Vec::new(),
            unknown: UnknownTokens::read(top)?,
        };
        read.add_end_tokens(&top.read_or("end_tokens", Vec::new(), read_ids)?);
        Ok(read)
    }

    fn write(&self, entries: &mut Entries) {
        let counts = [("min_tokens", self.output), ("min_length", self.total)];
        let given = counts.into_iter().filter(|&(_, count)| count > 0);
        entries.extend(given.map(|(key, count)| (key, Value::Number(count as f64))));
        entries.extend(self.is_on().then(|| ("end_tokens", write_sequence(&self.end_tokens))));
    }

    fn values_written(&self) -> usize {
        self.end_tokens.len()
    }
}

impl MinTokens {
    /// Takes the model's end tokens, if the config has named none. Without any, the minimum would be lost.
    pub fn complete(&mut self, models_end_tokens: &[u32]) -> text::Result<()> {
        if self.end_tokens.is_empty() {
            self.add_end_tokens(models_end_tokens);
        }
        if self.is_on() && self.end_tokens.is_empty() {
            return Err(format!("{} needs the model's end tokens, as end_tokens", self.key()));
        }
        Ok(())
    }

    pub fn add_end_tokens(&mut self, tokens: &[u32]) {
        if self.is_on() {
            self.end_tokens.extend(tokens);
            self.end_tokens.sort_unstable();
            self.end_tokens.dedup();
        }
    }

    /// Whether the result depends on where the prompt ends.
    pub fn needs_prompt_len(&self) -> bool {
        self.output > 0
    }
}

impl Adjustment for MinTokens {
    fn key(&self) -> &'static str {
        if self.output > 0 { "min_tokens" } else { "min_length" }
    }

    fn is_on(&self) -> bool {
        self.window() > 0
    }

    /// This adjustment only counts tokens. A history that is cut to this many still shows whether there are
    /// enough.
    fn window(&self) -> usize {
        self.output.max(self.total)
    }

    fn can_raise(&self) -> bool {
        false
    }

    fn effort(&self, _: usize) -> Effort {
        Effort::default()
    }

    fn name_tokens(&self, visit: &mut dyn FnMut(u32)) {
        self.end_tokens.iter().copied().for_each(visit);
    }

    fn highest_token(&self) -> Option<(&'static str, u32)> {
        self.end_tokens.last().map(|&token| ("end_tokens", token))
    }

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        if self.needs_prompt_len() && past.history.prompt_len.is_none() && past.history.len() > 0 {
            return Err(Fault::Argument(
                "min_tokens needs the prompt's length beside the history, or a sampler",
            ));
        }
        let ends = self.unknown.within("end_tokens", &self.end_tokens, |&token| token, vocab)?;
        reset(&mut buffers.changes, ends.len())?;
        if past.output_len() < self.output || past.total_len() < self.total {
            buffers.changes.extend(ends.iter().map(|&end| Change::shift(end, f32::NEG_INFINITY)));
        }
        Ok(())
    }
}
