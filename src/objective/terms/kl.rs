//! Ω = KL(q‖p).

use super::super::term::{ClosedForm, Logarithmic, TermType};
use crate::text::{self, Entries, Section};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Kl;

impl TermType for Kl {
    const NAMES: &'static [&'static str] = &["kl_to_base", "kl"];
    const KEYS: &'static [&'static str] = &[];
    const CLOSED_FORM: Option<ClosedForm> = Some(ClosedForm::TiltedReference);

    fn read(_: &Section, _: u32) -> text::Result<Self> {
        Ok(Self)
    }

    fn write(&self) -> Entries {
        Entries::new()
    }
}

impl Logarithmic for Kl {
    const FROM_REFERENCE: bool = true;
}
