//! Other tools' settings, translated to a config of ours.
//!
//! `document` reads what can matter of the text, and `refusals` stops the settings that cannot be honoured.
//! A dialect's file writes the rest as a `Translation`: our flat keys, and the order in which the tool
//! runs them. `overrides` changes those keys, and only then does the order become a `support` list.

mod advice;
mod biases;
mod breaker_set;
mod document;
mod handover;
mod host;
mod keys;
mod llama_cpp;
mod llama_sources;
mod mapping;
mod overrides;
mod refusals;
mod text_finder;
mod transformers;
mod translation;
mod vllm;
mod vocabulary;

pub(super) use advice::advise;
pub(crate) use document::MAX_SETTINGS_BYTES;
pub(super) use handover::Handover;
pub(crate) use host::{Host, Served};
pub use vocabulary::Vocabulary;
pub(crate) use vocabulary::{MAX_TEXTS as MAX_BREAKER_TEXTS, sequences_value};

use crate::config::resolve;
use crate::config::types::Config;
use crate::error::Fault;
use crate::host::headroom;
use crate::text::{self, Result, Section, Value, read_document};
use advice::suggest_our_names;
use document::Document;
use keys::lists;
use mapping::Mapping;
use translation::{Dialect, Translation};

pub(crate) fn import<'a>(
    dialect: &str,
    settings: &'a str,
    overrides: Option<&'a str>,
    host: &Host<'a>,
) -> std::result::Result<Served, Fault> {
    headroom::require(Document::memory_to_open(settings))?;
    let dialect = keys::dialect(dialect).map_err(Fault::Config)?;
    let mut handover = Handover::new(host.keys);
    let settings = Document::open(dialect, settings, &mut handover).map_err(Fault::Config)?;
    let overrides = overrides.unwrap_or("{}");
    (host.check_length("the settings, less their prompts and other bulk, are", settings.len()))
        .and(host.check_length("the config is", overrides.len()))
        .map_err(Fault::Config)?;
    // Each text's tree is in memory together with two copies of its translation.
    let for_texts = 2 * (settings.memory_to_parse() + Config::memory_to_parse(overrides));
    headroom::require(for_texts)?;

    let mut translation = translate(dialect, settings, &mut handover).map_err(Fault::Config)?;
    biases::write(&translation.biases, host, &mut translation.keys)?;
    lay_over(&mut translation, overrides, &mut handover)
        .map_err(|message| Fault::Config(format!("overrides: {message}")))?;
    translation.make_breakers(host.vocabulary, for_texts)?;
    let config = resolve(translation, host.end_tokens).map_err(Fault::Config)?;
    Ok(Served { config, host_settings: handover.into_json()? })
}

fn translate(
    dialect: &Dialect,
    settings: Document,
    handover: &mut Handover,
) -> Result<Translation> {
    let settings = match settings.parse()? {
        Value::Map(entries) => {
            let Mapping(mut entries) = (dialect.unwrap)(Mapping(entries));
            handover.keep_values(&entries)?;
            // A key that the dialect only looks at stays, as `stop_token_ids` must for `min_tokens`.
            for (key, value) in &mut entries {
                if handover.wants(key) && !lists(dialect.consults, key) {
                    *value = Value::Null;
                }
            }
            Value::Map(entries)
        }
        Value::Null => return Err("the settings are empty; write {} for the defaults".to_owned()),
        other => other,
    };
    read_document("the settings", &settings, suggest_our_names, |settings| {
        if !matches!(settings.value, Value::Map(_)) {
            return Err(settings.refusal("a JSON object"));
        }
        let settings = Section::open(settings, "")?.at_top_level();
        refusals::check(dialect, &settings, handover)?;
        (dialect.translate)(&settings)
    })
}

fn lay_over<'a>(
    translation: &mut Translation,
    overrides: &'a str,
    handover: &mut Handover<'a>,
) -> Result<()> {
    let mut document = text::parse(overrides)?;
    handover.take_from_config(overrides, &mut document)?;
    read_document("the config", &document, suggest_our_names, |overrides| {
        overrides::apply(&resolve::top_level(overrides)?, translation)
    })
}

fn resolve(mut translation: Translation, end_tokens: &[u32]) -> Result<Config> {
    let read = |config: Value| {
        read_document("the config", &config, suggest_our_names, |top| {
            resolve::config(top, end_tokens)
        })
    };
    translation.check_end_tokens(end_tokens)?;
    // While the keys are flat, a message names a bad one as it was written.
    read(translation.keys.clone().into())?;
    let stop_tokens = std::mem::take(&mut translation.stop_tokens);
    let mut config = read(translation.into_config())?;
    config.settings.min_tokens.add_end_tokens(&stop_tokens);
    Ok(config)
}
