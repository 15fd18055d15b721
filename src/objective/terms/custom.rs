//! A user's own regulariser.

use std::sync::Arc;

use super::super::term::{ClosedForm, TermType};
use crate::error::Fault;
use crate::text::{self, Entries, Section, Value};

/// A regulariser Ω, given by its gradient. Mirror ascent subtracts λ·α·Ω from the objective.
///
/// Name it in the config with `{type: custom, name: NAME}`, and pass it to
/// [`Decoder::with_regularizers`](crate::Decoder::with_regularizers). It is called once a step for
/// each row, possibly from several threads at once.
pub trait Regularizer: Send + Sync {
    /// Writes ∂Ω/∂q for each token of the support. `gradient` starts as zeros.
    ///
    /// An error, or a gradient that is not finite, fails the row with
    /// [`ErrorKind::RegularizerFailed`](crate::ErrorKind::RegularizerFailed).
    fn gradient(
        &self,
        at: &Iterate<'_>,
        gradient: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>;
}

/// Where mirror ascent stands. Each slice has an entry for each token of the support.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iterate<'a> {
    /// The token ids, ascending.
    pub ids: &'a [u32],
    /// The logits, after the bias and the penalties, before any temperature.
    pub logits: &'a [f32],
    /// The reference distribution. A tiny probability may have rounded to 0.
    pub p: &'a [f32],
    /// The current distribution. A tiny probability may have rounded to 0.
    pub q: &'a [f32],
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
}

impl Bound {
    pub fn new(
        name: &str,
        alpha: f64,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mut matches = regularizers.iter().filter(|(given, _)| *given == name);
        match (matches.next(), matches.next()) {
            (Some((_, regularizer)), None) => {
                Ok(Self { name: name.into(), alpha, regularizer: Arc::clone(regularizer) })
            }
            (Some(_), Some(_)) => {
                Err(Fault::Argument("two custom regularisers have the same name"))
            }
            (None, _) => Err(Fault::Config(format!(
                "regularizers: no custom regulariser named {name:?} was given to the decoder"
            ))),
        }
    }
}
