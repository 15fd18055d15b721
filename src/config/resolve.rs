//! The top level of a config.

use super::field::{Field, Names, Range};
use super::method::{self, SOLVERS, Solver};
use super::presets::{NO_PRESET, PRESETS};
use super::section::Section;
use super::value::Value;
use super::{Backend, Chooser, Config, Result, Term, TermKind, adjustments, support, terms};

const KEYS: &[&str] = &[
    "preset",
    "temperature",
    "support",
    "base_distribution",
    "lambda",
    "regularizers",
    "K",
    "solver",
    "optimizer",
    "chooser",
    "backend",
    "threads",
    "top_n_sigma",
    "top_k",
    "top_p",
    "min_p",
    "typical_p",
    "epsilon_cutoff",
    "eta_cutoff",
    "logit_bias",
    "repetition_penalty",
    "frequency_penalty",
    "presence_penalty",
    "penalty_window",
    // Unused: it is for the authors' generation loop.
    "max_new_tokens",
];

pub(super) const CHOOSERS: &Names<Chooser> =
    &[("multinomial", Chooser::Multinomial), ("argmax", Chooser::Argmax)];

pub(super) const BACKENDS: &Names<Backend> =
    &[("auto", Backend::Auto), ("cpu", Backend::Cpu), ("gpu", Backend::Gpu)];

pub(super) fn config(document: &Value) -> Result<Config> {
    let top = top_level(document)?;
    top.check_keys(KEYS)?;

    let preset = top.choice_or("preset", NO_PRESET, PRESETS)?;
    let temperature = top.number_or("temperature", preset.temperature, Range::NON_NEGATIVE)?;
    let lambda = top.number_or("lambda", 1.0, Range::NON_NEGATIVE)?;
    let solver = top.choice_or("solver", Solver::Auto, SOLVERS)?;
    let draws = terms::draws(&top, terms::DEFAULT_DRAWS)?;
    let terms = match (top.get("regularizers"), preset.terms) {
        (Some(field), _) => terms::list(&field, draws)?,
        (None, Some(preset_terms)) => preset_terms(draws),
        (None, None) if solver == Solver::Softmax => Vec::new(),
        (None, None) => vec![Term { alpha: 1.0, kind: TermKind::Entropy }],
    };
    let optimizer = top.read_or("optimizer", preset.optimizer, |field| {
        method::optimizer(field, preset.optimizer).map(Some)
    })?;

    Ok(Config {
        temperature,
        support: support::rules(&top, temperature, preset.support)?,
        base_temperature: top.read_or("base_distribution", 1.0, base_temperature)?,
        lambda,
        method: method::choose(solver, optimizer, temperature, lambda, &terms)?,
        terms,
        chooser: top.read_or("chooser", Chooser::Multinomial, chooser)?,
        backend: top.choice_or("backend", Backend::Auto, BACKENDS)?,
        threads: top.read_or("threads", 0, threads)?,
        logit_bias: top.read_or("logit_bias", Vec::new(), adjustments::logit_bias)?,
        penalties: adjustments::penalties(&top)?,
    })
}

/// The document itself, or its `sampler` if it describes a whole experiment.
fn top_level(document: &Value) -> Result<Section<'_>> {
    let outer = Field { path: "the config".to_owned(), value: document };
    match document {
        Value::Null => return Err("the config is empty; write {} for the defaults".to_owned()),
        // YAML reads `top_k:40` and `top_k=40` as one word, but no preset was meant.
        Value::Text(text) if text.contains([':', '=']) => {
            return Err(outer
                .refusal("a preset's name or \"key: value\" pairs, with a space after the colon"));
        }
        _ => {}
    }
    let outer = Section::open(&outer, "preset")?.at_top_level();
    outer.check_not_repeated("sampler")?;
    match outer.get("sampler") {
        Some(sampler) => Ok(Section::open(&sampler, "preset")?.at_top_level()),
        None => Ok(outer.without("sampler")),
    }
}

fn base_temperature(field: &Field) -> Result<f64> {
    let section = Section::open(field, "type")?;
    section.check_keys(&["type", "temperature"])?;
    section.choice_or("type", (), &[("softmax", ())])?;
    section.number_or("temperature", 1.0, Range::POSITIVE)
}

fn chooser(field: &Field) -> Result<Chooser> {
    let section = Section::open(field, "type")?;
    section.check_keys(&["type"])?;
    section.choice_or("type", Chooser::Multinomial, CHOOSERS)
}

fn threads(field: &Field) -> Result<usize> {
    Ok(usize::try_from(field.integer_from(0)?).unwrap_or(usize::MAX))
}
