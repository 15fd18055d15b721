//! A user's own regulariser.

use std::sync::Arc;

use super::super::term::{ClosedForm, TermType};
use crate::error::Fault;
use crate::text::{self, Entries, Section, Value};

/// A convex regulariser Ω, given by its gradient. λ·α·Ω is subtracted from the objective.
///
/// Name it in the config with `{type: custom, name: NAME}`, and pass it to
/// [`Decoder::with_regularizers`](crate::Decoder::with_regularizers). A row then gets the optimum, or fails.
/// A config with an `optimizer` gets that many steps of mirror ascent instead.
pub trait Regularizer: Send + Sync {
    /// Writes ∂Ω/∂q for each token of the support. `gradient` starts as zeros. It is called many times for
    /// each row, possibly from several threads at once, and must depend on `at` alone.
    ///
    /// An error, a NaN or an infinity fails the row with
    /// [`ErrorKind::RegularizerFailed`](crate::ErrorKind::RegularizerFailed). A formula may overflow, though,
    /// where q is far from p or close to 0.
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;

    /// Whether each token's gradient depends on no other token's q. Such a term is solved in far fewer calls,
    /// with exact zeros, and need not be smooth. The q that it is shown need not sum to 1.
    fn is_sum_over_tokens(&self) -> bool {
        false
    }

    /// How many of the latest tokens it reads; `usize::MAX` is all. Above 0, a call that gives no history is
    /// refused.
    fn history(&self) -> usize {
        0
    }
}

/// Where a gradient is wanted. The first four slices have an entry for each token of the support.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iterate<'a> {
    /// The token ids, ascending.
    pub ids: &'a [u32],
    /// The logits, after the bias and the penalties, before any temperature.
    pub logits: &'a [f32],
    /// The reference distribution. No entry is below `f32::MIN_POSITIVE`.
    pub p: &'a [f32],
    /// The distribution that is being tried. No entry is 0.
    pub q: &'a [f32],
    /// The row's index in its batch, or its [label](crate::Request::row_label). It is 0 for a single row.
    pub row: usize,
    /// The sampler's step, or the call's if it gives one.
    pub step: Option<u64>,
    /// The latest tokens, oldest first: at most [`Regularizer::history`] of them.
    pub history: &'a [u32],
    /// How many of the first tokens of `history` are the prompt, unless the call does not say.
    pub prompt_length: Option<usize>,
}

/// Where a row stands in its batch and its sequence. The fields are those of [`Iterate`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position<'a> {
    pub row: usize,
    pub step: Option<u64>,
    pub history: &'a [u32],
    pub prompt_length: Option<usize>,
}

impl Position<'_> {
    /// For an objective that belongs to no row.
    pub const NOWHERE: Self = Self { row: 0, step: None, history: &[], prompt_length: None };

    /// The same, with only the latest `count` tokens.
    pub fn latest(self, count: usize) -> Self {
        let dropped = self.history.len().saturating_sub(count);
        let prompt_length = self.prompt_length.map(|length| length.saturating_sub(dropped));
        Self { history: &self.history[dropped..], prompt_length, ..self }
    }
}

/// The term that stands for a [`Regularizer`] in a config.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Custom {
    pub name: String,
}

impl TermType for Custom {
    const NAMES: &'static [&'static str] = &["custom"];
    const KEYS: &'static [&'static str] = &["name"];
    const CLOSED_FORM: Option<ClosedForm> = None;

    fn read(section: &Section, _: u32) -> text::Result<Self> {
        let name = section.read_or("name", "custom", |field| match field.value {
            Value::Text(name) if !name.is_empty() => Ok(name),
            _ => Err(field.refusal("a string that is not empty")),
        })?;
        Ok(Self { name: name.to_owned() })
    }

    fn write(&self) -> Entries {
        vec![("name", Value::text(&self.name))]
    }
}

/// A custom term, with the regulariser of its name.
pub(crate) struct Bound {
    pub name: Arc<str>,
    pub alpha: f64,
    pub regularizer: Arc<dyn Regularizer>,
    /// What the regulariser declares is read once, so that a decoder's needs cannot change.
    pub is_sum_over_tokens: bool,
    pub history: usize,
}

impl Bound {
    pub fn new(
        name: &str,
        alpha: f64,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mut matches = regularizers.iter().filter(|(given, _)| *given == name);
        match (matches.next(), matches.next()) {
            (Some((_, regularizer)), None) => Ok(Self {
                name: name.into(),
                alpha,
                regularizer: Arc::clone(regularizer),
                is_sum_over_tokens: regularizer.is_sum_over_tokens(),
                history: regularizer.history(),
            }),
            (Some(_), Some(_)) => {
                Err(Fault::Argument("two custom regularisers have the same name"))
            }
            (None, _) => Err(Fault::Config(format!(
                "regularizers: no custom regulariser named {name:?} was given to the decoder"
            ))),
        }
    }
}
