//! Other tools' settings, translated to a config of ours.
//!
//! `keys` refuses the settings that cannot be honoured, and a dialect's file writes the rest as a
//! `Translation`: our flat keys, and the order in which the tool runs them. `overrides` changes
//! those keys, and only then does the order become a `support` list.

mod keys;
mod llama_cpp;
mod mapping;
mod overrides;
mod transformers;
mod translation;
mod vllm;
mod vocabulary;

pub(super) use keys::advise;
pub use vocabulary::Vocabulary;
pub(crate) use vocabulary::{MAX_TEXTS as MAX_BREAKER_TEXTS, sequences_value};

use crate::config::resolve;
use crate::config::types::Config;
use crate::error::Fault;
use crate::host::headroom;
use crate::text::{self, Result, Section, Value, read_document};
use translation::Translation;

pub(crate) fn import(
    dialect: &str,
    settings: &str,
    overrides: Option<&str>,
    vocabulary: Option<&Vocabulary>,
) -> std::result::Result<Config, Fault> {
    // Beside the tree of each text stand two copies of its translation.
    let for_texts = [settings, overrides.unwrap_or_default()].map(Config::memory_to_parse);
    let for_texts = 2 * (for_texts[0] + for_texts[1]);
    headroom::require(for_texts)?;
    let translation = translate(dialect, settings, vocabulary).map_err(Fault::Config)?;
    if let Some(vocabulary) = vocabulary.filter(|_| !translation.breaker_texts.is_empty()) {
        headroom::require(for_texts + vocabulary.memory_for_breakers(&translation.breaker_texts))?;
    }
    config(translation, overrides, vocabulary)
}

fn config(
    mut translation: Translation,
    overrides: Option<&str>,
    vocabulary: Option<&Vocabulary>,
) -> std::result::Result<Config, Fault> {
    let in_overrides = |message| Fault::Config(format!("overrides: {message}"));
    let overrides = text::parse(overrides.unwrap_or("{}")).map_err(in_overrides)?;
    read_document("the config", &overrides, keys::suggest_our_names, |overrides| {
        overrides::apply(&resolve::top_level(overrides)?, &mut translation)
    })
    .map_err(in_overrides)?;
    translation.make_breakers(vocabulary)?;
    // While the keys are flat, a message names a bad one as it was written.
    resolve(translation.keys.clone().into()).map_err(Fault::Config)?;
    resolve(translation.into_config()).map_err(Fault::Config)
}

fn translate(
    dialect: &str,
    settings: &str,
    vocabulary: Option<&Vocabulary>,
) -> Result<Translation> {
    let dialect = keys::dialect(dialect)?;
    let settings = text::parse(settings)?;
    read_document("the settings", &settings, keys::suggest_our_names, |settings| {
        match settings.value {
            Value::Map(_) => {}
            Value::Null => {
                return Err("the settings are empty; write {} for the defaults".to_owned());
            }
            _ => return Err(settings.refusal("a JSON object")),
        }
        let settings = Section::open(settings, "")?.at_top_level();
        keys::check(dialect, &settings)?;
        (dialect.translate)(&settings, vocabulary)
    })
}

fn resolve(config: Value) -> Result<Config> {
    read_document("the config", &config, keys::suggest_our_names, resolve::config)
}
