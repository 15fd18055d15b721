//! DRY ("don't repeat yourself"): a penalty on the token that would continue a repeat, which grows
//! exponentially with the repeat's length.

use super::breakers::Breakers;
use super::change::{Adjustment, Buffers, Change, Effort, Past};
use super::repeats::{effort_to_find, find_repeats, listed, load_window};
use crate::error::{Fault, reset};
use crate::text::{self, Feature, Field, Range, Section, Value};

/// A larger penalty would read as a mask, and fail a row whose grammar allows only the repeat.
const LARGEST_PENALTY: f64 = 1e29;

/// ln of the largest f32.
const LARGEST_POWER: f64 = 88.7228;

const BASE: Range = Range {
    allowed: "a finite 32-bit float, at least 1",
    contains: |x| x >= 1.0 && (x as f32).is_finite(),
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dry {
    multiplier: f32,
    base: f32,
    allowed_length: usize,
    /// The penalty stops growing once a repeat is this much longer than is allowed.
    largest_excess: usize,
    window: usize,
    /// A repeat is counted only from the end of the latest of these in the history.
    breakers: Breakers,
}

impl Feature for Dry {
    const KEY: &'static str = "dry";
    const KEYS: &'static [&'static str] =
        &["multiplier", "base", "allowed_length", "window", "breakers"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let length = |field: &Field| Ok(field.integer_from(0)?.min(i32::MAX.into()) as usize);
        let multiplier = section.read_or("multiplier", 0.8, |field| field.single(Range::SINGLE))?;
        let base = section.read_or("base", 1.75, |field| field.single(BASE))?;
        let largest_excess = if base > 1.0 { LARGEST_POWER / libm::log(base.into()) } else { 0.0 };
        let dry = Self {
            multiplier,
            base,
            largest_excess: largest_excess as usize,
            allowed_length: section.read_or("allowed_length", 2, length)?,
            window: section.read_or("window", 64, Field::window)?,
            breakers: section.read_or("breakers", Breakers::default(), Breakers::read)?,
        };
        Ok(Some(dry).filter(|dry| dry.multiplier != 0.0 && dry.window > 0))
    }

    fn write(&self) -> Vec<Value> {
        vec![
            Value::single(self.multiplier),
            Value::single(self.base),
            Value::Number(self.allowed_length as f64),
            Value::window(self.window),
            self.breakers.write(),
        ]
    }

    fn values_written(&self) -> usize {
        self.breakers.values_written()
    }
}

impl Adjustment for Dry {
    fn key(&self) -> &'static str {
        Self::KEY
    }

    fn is_on(&self) -> bool {
        true
    }

    fn window(&self) -> usize {
        self.window
    }

    fn effort(&self, history: usize) -> Effort {
        let window = self.window.min(history);
        let mut effort = effort_to_find(self.allowed_length, window);
        effort.compared += window.min(self.reach(window)) as u64 * self.breakers.most_compared();
        effort
    }

    fn can_raise(&self) -> bool {
        self.multiplier < 0.0
    }

    fn name_tokens(&self, _: &mut dyn FnMut(u32)) {}

    fn highest_token(&self) -> Option<(&'static str, u32)> {
        self.breakers.highest_token().map(|token| ("dry.breakers", token))
    }

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        load_window(past.history, self.window, vocab, buffers)?;
        find_repeats(self.allowed_length, buffers)?;
        let Buffers { changes, tokens, repeats, .. } = buffers;
        reset(changes, repeats.len())?;
        let Some(longest) = listed(repeats).map(|(_, length)| length).max() else {
            return Ok(());
        };
        let limit = self.tokens_after_breaker(&tokens[..tokens.len().min(self.reach(longest))]);
        if limit < self.allowed_length {
            return Ok(());
        }
        // A long window has a repeat for nearly every token, and nearly all of those are short.
        let mut short = [None; 32];
        let mut spared = &self.breakers.single_tokens[..];
        for (token, length) in listed(repeats) {
            if spared.first().is_some_and(|&first| first < token) {
                spared = &spared[spared.partition_point(|&other| other < token)..];
            }
            if spared.first() != Some(&token) {
                let excess = limit.min(length) - self.allowed_length;
                let penalty = match short.get_mut(excess) {
                    Some(known) => *known.get_or_insert_with(|| self.penalty(excess)),
                    None => self.penalty(excess),
                };
                changes.push(Change::shift(token, -penalty));
            }
        }
        Ok(())
    }
}

impl Dry {
    /// How far back a breaker can start, and still lower the penalty of a repeat of this length.
    fn reach(&self, length: usize) -> usize {
        let at_its_largest = self.allowed_length.saturating_add(self.largest_excess);
        length.min(at_its_largest).saturating_add(self.breakers.longest)
    }

    /// How many tokens follow the latest breaker, or `usize::MAX` if there is none. Of breakers that start at
    /// the same token, the longest counts. `tokens` is newest first.
    fn tokens_after_breaker(&self, tokens: &[u32]) -> usize {
        (0..tokens.len())
            .find_map(|start| {
                Some(start + 1 - self.breakers.longest_at(tokens[..=start].iter().rev())?)
            })
            .unwrap_or(usize::MAX)
    }

    /// The penalty for a repeat that is `excess` tokens longer than is allowed.
    fn penalty(&self, excess: usize) -> f32 {
        let exponent = excess.min(self.largest_excess) as f64;
        (f64::from(self.multiplier) * libm::pow(self.base.into(), exponent))
            .clamp(-LARGEST_PENALTY, LARGEST_PENALTY) as f32
    }
}
