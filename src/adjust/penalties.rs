//! The repetition, frequency and presence penalties.

use super::change::{Adjustment, Buffers, Change, Past};
use super::history::{History, require_known};
use super::tally::{Count, Tally, Window};
use crate::error::{Fault, reset};
use crate::text::{self, Entries, Field, Names, Range, Section, Setting, Value};

const DEFAULT_WINDOW: usize = 64;

const REPETITION: Range = Range {
    allowed: "a finite 32-bit float above 0",
    contains: |x| (x as f32).is_finite() && x as f32 > 0.0,
};

/// Each penalty's place in [`Penalties::skips_prompt`].
const KINDS: &Names<usize> = &[("repetition", 0), ("frequency", 1), ("presence", 2)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Penalties {
    pub repetition: f32,
    pub frequency: f32,
    pub presence: f32,
    /// How many of the latest tokens count; `usize::MAX` is the whole history.
    pub window: usize,
    /// For each of the three, whether it leaves the prompt's tokens out.
    pub skips_prompt: [bool; 3],
}

impl Setting for Penalties {
    const KEYS: &'static [&'static str] = &[
        "repetition_penalty",
        "frequency_penalty",
        "presence_penalty",
        "penalty_window",
        "penalties_skip_prompt",
    ];

    fn read(top: &Section) -> text::Result<Self> {
        let number = |key, default, range| top.read_or(key, default, |field| field.single(range));
        Ok(Self {
            repetition: number("repetition_penalty", 1.0, REPETITION)?,
            frequency: number("frequency_penalty", 0.0, Range::SINGLE)?,
            presence: number("presence_penalty", 0.0, Range::SINGLE)?,
            window: top.read_or("penalty_window", DEFAULT_WINDOW, Field::window)?,
            skips_prompt: top.read_or("penalties_skip_prompt", [false; 3], read_kinds)?,
        })
    }

    fn write(&self, entries: &mut Entries) {
        entries.extend([
            ("repetition_penalty", Value::single(self.repetition)),
            ("frequency_penalty", Value::single(self.frequency)),
            ("presence_penalty", Value::single(self.presence)),
            ("penalty_window", Value::window(self.window)),
        ]);
        if self.skips_prompt.contains(&true) {
            let kinds = KINDS.iter().filter(|&&(_, index)| self.skips_prompt[index]);
            let kinds = kinds.map(|(name, _)| Value::text(name));
            entries.push(("penalties_skip_prompt", Value::List(kinds.collect())));
        }
    }
}

fn read_kinds(field: &Field) -> text::Result<[bool; 3]> {
    let mut listed = [false; 3];
    for item in
        field.items().ok_or_else(|| field.refusal("a list, such as [presence, frequency]"))?
    {
        listed[item.choice(KINDS)?] = true;
    }
    Ok(listed)
}

impl Adjustment for Penalties {
    fn key(&self) -> &'static str {
        Self::KEYS[self.each_is_on().iter().position(|&is_on| is_on).unwrap_or(0)]
    }

    fn is_on(&self) -> bool {
        self.window > 0 && self.each_is_on().contains(&true)
    }

    fn window(&self) -> usize {
        self.window
    }

    fn can_raise(&self) -> bool {
        self.repetition < 1.0 || self.frequency < 0.0 || self.presence < 0.0
    }

    fn name_tokens(&self, _: &mut dyn FnMut(u32)) {}

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        if self.needs_prompt_len() && past.history.prompt_len.is_none() && past.history.len() > 0 {
            return Err(Fault::Argument(
                "penalties_skip_prompt needs the prompt's length beside the history, or a sampler",
            ));
        }
        let (window, tally) = (self.window_of(past.history), past.tally.unwrap_or(Tally::EMPTY));
        require_known("the history", tally.highest_new(&window), vocab)?;
        let Buffers { changes, tokens, .. } = buffers;
        reset(changes, tally.most_tokens(&window))?;
        tally.for_each(&window, tokens, |count| changes.push(self.change(count)))?;
        require_known("the history", changes.last().map(|change| change.token), vocab)
    }
}

impl Penalties {
    /// Whether the result depends on where the prompt ends.
    pub fn needs_prompt_len(&self) -> bool {
        self.window > 0
            && self.each_is_on().iter().zip(self.skips_prompt).any(|(&on, skips)| on && skips)
    }

    /// Keeps `tally` near a history that has grown. Without the memory for that, it stays as it is,
    /// and later rows only cost more.
    pub fn follow(&self, history: History<'_>, tally: &mut Tally) {
        if self.is_on() {
            let _only_slower = tally.follow(&self.window_of(history));
        }
    }

    fn each_is_on(&self) -> [bool; 3] {
        [self.repetition != 1.0, self.frequency != 0.0, self.presence != 0.0]
    }

    fn window_of<'a>(&self, history: History<'a>) -> Window<'a> {
        let prompt_end = history.prompt_len.filter(|_| self.needs_prompt_len()).unwrap_or(0);
        Window { history, places: history.latest(self.window), prompt_end }
    }

    #[inline]
    fn change(&self, count: Count) -> Change {
        let [repeated, frequent, present] = self
            .skips_prompt
            .map(|skips| count.in_output + if skips { 0 } else { count.in_prompt });
        let cost = frequent as f32 * self.frequency + if present > 0 { self.presence } else { 0.0 };
        Change {
            token: count.token,
            damping: if repeated > 0 { self.repetition } else { 1.0 },
            // However large, a penalty is no ban: it leaves a forced token alone.
            shift: -cost.min(f32::MAX),
        }
    }
}
