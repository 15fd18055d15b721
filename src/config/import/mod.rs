//! Other tools' settings, translated to a config of ours.
//!
//! `document` reads what can matter of the text, and `refusals` stops the settings that cannot be honoured.
//! A dialect's file writes the rest as a `Translation`: our flat keys, and the order in which the tool
//! runs them. `overrides` changes those keys, and only then does the order become a `support` list.

mod advice;
mod biases;
mod breaker_set;
mod document;
mod keys;
mod llama_cpp;
mod llama_sources;
mod mapping;
mod overrides;
mod refusals;
mod transformers;
mod translation;
mod vllm;
mod vocabulary;

pub(super) use advice::advise;
pub(crate) use document::MAX_SETTINGS_BYTES;
pub use vocabulary::Vocabulary;
pub(crate) use vocabulary::{MAX_TEXTS as MAX_BREAKER_TEXTS, sequences_value};

use crate::config::resolve;
use crate::config::types::Config;
use crate::error::Fault;
use crate::host::headroom;
use crate::text::{self, Result, Section, Value, read_document};
use advice::suggest_our_names;
use document::Document;
use mapping::Mapping;
use translation::{Dialect, Translation};

pub(crate) fn import(
    dialect: &str,
    settings: &str,
    overrides: Option<&str>,
    vocabulary: Option<&Vocabulary>,
) -> std::result::Result<Config, Fault> {
    headroom::require(Document::memory_to_open(settings))?;
    let dialect = keys::dialect(dialect).map_err(Fault::Config)?;
    let settings = Document::open(dialect, settings).map_err(Fault::Config)?;
    let overrides = overrides.unwrap_or("{}");
    // Beside the tree of each text stand two copies of its translation.
    let for_texts = 2 * (settings.memory_to_parse() + Config::memory_to_parse(overrides));
    headroom::require(for_texts)?;

    let mut translation = translate(dialect, settings).map_err(Fault::Config)?;
    biases::write(&translation.biases, vocabulary, &mut translation.keys)?;
    lay_over(&mut translation, overrides)
        .map_err(|message| Fault::Config(format!("overrides: {message}")))?;
    translation.make_breakers(vocabulary, for_texts)?;
    // While the keys are flat, a message names a bad one as it was written.
    resolve(translation.keys.clone().into()).map_err(Fault::Config)?;
    resolve(translation.into_config()).map_err(Fault::Config)
}

fn translate(dialect: &Dialect, settings: Document) -> Result<Translation> {
    let settings = match settings.parse()? {
        Value::Map(entries) => (dialect.unwrap)(Mapping(entries)).into(),
        Value::Null => return Err("the settings are empty; write {} for the defaults".to_owned()),
        other => other,
    };
    read_document("the settings", &settings, suggest_our_names, |settings| {
        if !matches!(settings.value, Value::Map(_)) {
            return Err(settings.refusal("a JSON object"));
        }
        let settings = Section::open(settings, "")?.at_top_level();
        refusals::check(dialect, &settings)?;
        (dialect.translate)(&settings)
    })
}

fn lay_over(translation: &mut Translation, overrides: &str) -> Result<()> {
    read_document("the config", &text::parse(overrides)?, suggest_our_names, |overrides| {
        overrides::apply(&resolve::top_level(overrides)?, translation)
    })
}

fn resolve(config: Value) -> Result<Config> {
    read_document("the config", &config, suggest_our_names, resolve::config)
}
