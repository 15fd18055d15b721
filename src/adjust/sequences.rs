//! `sequence_bias` and `banned_sequences`: a bias on a sequence's last token, when the history ends in
//! the rest of it.

use super::bias::{read_bias, write_bias};
use super::change::{Adjustment, Buffers, Change, Effort, Past};
use super::token_lists::{read_sequence, read_sequences, write_sequence};
use super::unknown_tokens::UnknownTokens;
use crate::error::{Fault, reset};
use crate::heapsort::heapsort_by;
use crate::text::{self, Entries, Field, Section, Setting, Value};

const IN_MESSAGES: &str = "a banned or biased sequence";

/// Sorted by last token, and then by the others. A ban is a bias of −inf.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SequenceBias(Vec<Biased>, UnknownTokens);

#[derive(Clone, Debug, PartialEq)]
struct Biased {
    last: u32,
    before: Vec<u32>,
    bias: f32,
}

impl Biased {
    fn new(mut tokens: Vec<u32>, bias: f32) -> Self {
        Self { last: tokens.pop().expect("a sequence has a token"), before: tokens, bias }
    }

    fn read(field: &Field) -> text::Result<Self> {
        let is_mapping = matches!(field.value, Value::Map(_));
        let shape = || field.refusal("a mapping with both tokens and bias");
        let section =
            Section::open(field, "tokens").ok().filter(|_| is_mapping).ok_or_else(shape)?;
        section.check_keys(&["tokens", "bias"])?;
        let (tokens, bias) = section.get("tokens").zip(section.get("bias")).ok_or_else(shape)?;
        Ok(Self::new(read_sequence(&tokens)?, read_bias(&bias)?))
    }

    fn tokens(&self) -> Value {
        write_sequence(&[&self.before[..], &[self.last]].concat())
    }
}

/// A bare id is refused, since [7, 8, 9] might be meant as three bans or as one.
fn read_bans(field: &Field) -> text::Result<Vec<Vec<u32>>> {
    match field.items().into_iter().flatten().find(|item| item.items().is_none()) {
        Some(bare) => Err(bare.refusal("a list of token ids, such as [7] or [7, 8, 9]")),
        None => read_sequences(field),
    }
}

impl Setting for SequenceBias {
    const KEYS: &'static [&'static str] = &["sequence_bias", "banned_sequences"];

    fn read(top: &Section) -> text::Result<Self> {
        let mut all = top.read_or("sequence_bias", Vec::new(), |field| {
            let items = field
                .items()
                .ok_or_else(|| field.refusal("a list, such as [{tokens: [5, 6], bias: -2}]"))?;
            items.map(|item| Biased::read(&item)).collect()
        })?;
        let banned = top.read_or("banned_sequences", Vec::new(), read_bans)?;
        all.extend(banned.into_iter().map(|tokens| Biased::new(tokens, f32::NEG_INFINITY)));
        heapsort_by(&mut all, |a, b| {
            (a.last, &a.before).cmp(&(b.last, &b.before)).then(a.bias.total_cmp(&b.bias))
        });
        Ok(Self(all, UnknownTokens::read(top)?))
    }

    fn write(&self, entries: &mut Entries) {
        let (mut biased, mut banned) = (Vec::new(), Vec::new());
        for each in &self.0 {
            if each.bias == f32::NEG_INFINITY {
                banned.push(each.tokens());
            } else {
                biased
                    .push(Value::map([("tokens", each.tokens()), ("bias", write_bias(each.bias))]));
            }
        }
        let lists =
            Self::KEYS.iter().copied().zip([biased, banned]).filter(|(_, list)| !list.is_empty());
        entries.extend(lists.map(|(key, list)| (key, Value::List(list))));
    }

    fn values_written(&self) -> usize {
        self.0.iter().map(|each| each.before.len() + 4).sum()
    }
}

impl Adjustment for SequenceBias {
    fn key(&self) -> &'static str {
        let longest = self.0.iter().max_by_key(|each| each.before.len());
        let is_ban = longest.is_some_and(|each| each.bias == f32::NEG_INFINITY);
        if is_ban { "banned_sequences" } else { "sequence_bias" }
    }

    fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    fn window(&self) -> usize {
        self.0.iter().map(|each| each.before.len()).max().unwrap_or(0)
    }

    fn can_raise(&self) -> bool {
        self.0.iter().any(|each| each.bias > 0.0)
    }

    fn effort(&self, _: usize) -> Effort {
        Effort { compared: self.values_written() as u64, ..Effort::default() }
    }

    fn name_tokens(&self, visit: &mut dyn FnMut(u32)) {
        self.0.iter().for_each(|each| visit(each.last));
    }

    fn highest_token(&self) -> Option<(&'static str, u32)> {
        let tokens = self.0.iter().flat_map(|each| each.before.iter().chain([&each.last]));
        tokens.max().map(|&token| (IN_MESSAGES, token))
    }

    fn list_changes(
        &self,
        past: Past<'_>,
        vocab: usize,
        buffers: &mut Buffers,
    ) -> Result<(), Fault> {
        let known = self.1.within(IN_MESSAGES, &self.0, |each| each.last, vocab)?;
        reset(&mut buffers.changes, known.len())?;
        let history = past.history;
        let applies = |each: &&Biased| {
            history.span(history.latest(each.before.len())).eq(each.before.iter().copied())
        };
        for each in known.iter().filter(applies) {
            match buffers.changes.last_mut().filter(|change| change.token == each.last) {
                // Finite biases add up to a finite one.
                Some(change) if change.shift.min(each.bias) > f32::NEG_INFINITY => {
                    change.shift = (change.shift + each.bias).clamp(f32::MIN, f32::MAX);
                }
                Some(change) => change.shift = f32::NEG_INFINITY,
                None => buffers.changes.push(Change::shift(each.last, each.bias)),
            }
        }
        Ok(())
    }
}
