//! The top level of a config.

use super::method::{self, SOLVERS, SolverKey};
use super::presets::{NO_PRESET, PRESETS};
use super::types::{Config, Settings};
use super::{combinations, support, terms};
use crate::objective::{BASE_ROWS, BaseRow, DEFAULT_DRAWS, Entropy, Term, TermKind, read_draws};
use crate::text::{Field, MAX_TEXT_BYTES, Range, Result, Section, Value};

/// A key in the files of the paper's authors, for their generation loop. It is accepted and ignored.
const UNUSED_KEY: &str = "max_new_tokens";

/// Every top-level key.
pub(super) fn keys() -> Vec<&'static str> {
    let own = [
        "preset",
        "temperature",
        "support",
        "base_distribution",
        "lambda",
        "regularizers",
        "K",
        "solver",
        "optimizer",
    ];
    own.into_iter()
        .chain(support::flat_keys())
        .chain(["xtc"])
        .chain(Settings::KEYS.concat())
        .chain([UNUSED_KEY])
        .collect()
}

/// Reads a whole config. `end_tokens` are the model's, for a `min_tokens` or `min_length` that names none.
pub(super) fn config(document: &Field, end_tokens: &[u32]) -> Result<Config> {
    let top = top_level(document)?;
    top.check_keys(&keys())?;

    let preset = top.choice_or("preset", NO_PRESET, PRESETS)?;
    let temperature = top.number_or("temperature", preset.temperature, Range::NON_NEGATIVE)?;
    let lambda = top.number_or("lambda", 1.0, Range::NON_NEGATIVE)?;
    let solver = top.choice_or("solver", SolverKey::Auto, SOLVERS)?;
    let draws = read_draws(&top, DEFAULT_DRAWS)?;
    let terms = match (top.get("regularizers"), preset.terms) {
        (Some(field), _) => terms::list(&field, draws)?,
        (None, Some(preset_terms)) => preset_terms(draws),
        (None, None) if solver == SolverKey::Softmax => Vec::new(),
        (None, None) => vec![Term { alpha: 1.0, kind: TermKind::Entropy(Entropy) }],
    };
    let (terms, idle_terms) = terms::split(terms);
    let optimizer = top.read_or("optimizer", preset.optimizer, |field| {
        method::optimizer(field, preset.optimizer).map(Some)
    })?;

    let mut settings = Settings::read(&top)?;
    settings.min_tokens.complete(end_tokens)?;
    let (base_row, base_temperature) =
        top.read_or("base_distribution", (BaseRow::Own, 1.0), base)?;
    let config = Config {
        temperature,
        support: support::stages(&top, temperature, preset.support, &settings, base_row)?,
        base_row,
        base_temperature,
        lambda,
        method: method::choose(solver, optimizer, settings.hottest(temperature), lambda, &terms)?,
        terms,
        idle_terms,
        settings,
    };
    combinations::check(&config)?;
    Ok(config)
}

impl Config {
    /// The most memory that parsing `text` can take.
    pub(crate) fn memory_to_parse(text: &str) -> usize {
        const FOR_ALIASES: usize = 32 << 20;
        if text.len() > MAX_TEXT_BYTES {
            return Self::memory_to_parse_json(0);
        }
        Self::memory_to_parse_json(text.len()) + if text.contains('*') { FOR_ALIASES } else { 0 }
    }

    /// As [`Self::memory_to_parse`], for this many bytes with no YAML alias among them.
    pub(super) fn memory_to_parse_json(bytes: usize) -> usize {
        const FIXED: usize = 64 << 10;
        const FOR_EACH_BYTE: usize = 256;
        FIXED + FOR_EACH_BYTE * bytes
    }
}

/// The document itself, or its `sampler` if it describes a whole experiment.
pub(super) fn top_level<'a>(outer: &Field<'a>) -> Result<Section<'a>> {
    match outer.value {
        Value::Null => return Err("the config is empty; write {} for the defaults".to_owned()),
        // YAML reads `top_k:40` and `top_k=40` as one word, but no preset was meant.
        Value::Text(text) if text.contains([':', '=']) => {
            return Err(outer
                .refusal("a preset's name or \"key: value\" pairs, with a space after the colon"));
        }
        _ => {}
    }
    let outer = Section::open(outer, "preset")?.at_top_level();
    outer.check_not_repeated("sampler")?;
    let Some(sampler) = outer.get("sampler") else { return Ok(outer.without("sampler")) };
    let mut used_keys = keys().into_iter().filter(|&key| key != UNUSED_KEY);
    match used_keys.find_map(|key| outer.get(key)) {
        Some(beside) => Err(format!(
            "{} stands beside sampler, where it would have no effect; move it into sampler",
            beside.path
        )),
        None => Ok(Section::open(&sampler, "preset")?.at_top_level()),
    }
}

fn base(field: &Field) -> Result<(BaseRow, f64)> {
    let section = Section::open(field, "type")?;
    section.check_keys(&["type", "temperature"])?;
    let row = section.choice_or("type", BaseRow::Own, BASE_ROWS)?;
    Ok((row, section.number_or("temperature", 1.0, Range::POSITIVE)?))
}
