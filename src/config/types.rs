//! A config after parsing: every default filled in and every value in range.

use super::running::Running;
use super::stage::Stage;
use crate::adjust::{
    AllowedTokens, Dry, LogitBias, MinTokens, NoRepeatNgram, Penalties, SequenceBias,
};
use crate::objective::{BaseRow, DynamicTemperature, Guidance, Term};
use crate::output::Chooser;
use crate::rules::MinKeep;
use crate::solver::Method;
use crate::stateful::Stateful;
use crate::text::{Entries, Result, Section, Setting};

/// Everything that decides a decoder's behaviour.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Config {
    pub temperature: f64,
    /// Applied in order. Empty keeps every unmasked token.
    pub support: Vec<Stage>,
    pub base_row: BaseRow,
    pub base_temperature: f64,
    pub lambda: f64,
    /// Only terms with a positive weight, each kind (or custom name) at most once.
    pub terms: Vec<Term>,
    /// Custom terms with a weight of 0. They do nothing, but stay in the long form, so that a host can tell a
    /// regulariser that is switched off from one that the config forgot.
    pub idle_terms: Vec<Term>,
    pub method: Method,
    pub settings: Settings,
}

macro_rules! settings {
    ($($field:ident: $type:ty,)*) => {
        /// The keys that can be read without the others.
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) struct Settings {
            $(pub $field: $type,)*
        }

        impl Settings {
            pub(super) const KEYS: &[&[&str]] = &[$(<$type>::KEYS),*];

            pub(super) fn read(top: &Section) -> Result<Self> {
                Ok(Self { $($field: <$type>::read(top)?,)* })
            }

            pub(super) fn write(&self, entries: &mut Entries) {
                $(self.$field.write(entries);)*
            }

            pub(super) fn values_written(&self) -> usize {
                0 $(+ self.$field.values_written())*
            }
        }
    };
}

// In the order of the long form.
settings! {
    guidance: Guidance,
    chooser: Chooser,
    running: Running,
    logit_bias: LogitBias,
    penalties: Penalties,
    sequences: SequenceBias,
    allowed_tokens: Option<AllowedTokens>,
    min_tokens: MinTokens,
    no_repeat_ngram: Option<NoRepeatNgram>,
    dry: Option<Dry>,
    min_keep: MinKeep,
    dynamic_temperature: Option<DynamicTemperature>,
    stateful: Option<Stateful>,
}

impl Settings {
    /// The highest temperature that a row's score can get.
    pub(crate) fn hottest(&self, temperature: f64) -> f64 {
        self.dynamic_temperature.map_or(temperature, |dynamic| dynamic.highest(temperature))
    }
}
