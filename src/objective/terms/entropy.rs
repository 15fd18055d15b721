//! Ω = Σ q ln q, which alone gives ordinary sampling.

use super::super::term::{ClosedForm, Logarithmic, TermType};
use crate::text::{self, Entries, Section};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entropy;

impl TermType for Entropy {
    const NAMES: &'static [&'static str] = &["entropy"];
    const KEYS: &'static [&'static str] = &[];
    const CLOSED_FORM: Option<ClosedForm> = Some(ClosedForm::Softmax);

    fn read(_: &Section, _: u32) -> text::Result<Self> {
        Ok(Self)
    }

    fn write(&self) -> Entries {
        Entries::new()
    }
}

impl Logarithmic for Entropy {
    const FROM_REFERENCE: bool = false;
}
