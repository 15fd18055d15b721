//! The `regularizers` list.

use std::collections::HashSet;

use super::field::{Field, Names, Range};
use super::message::{quoted, rounded};
use super::section::Section;
use super::value::Value;
use super::{CoverageWeights, MAX_VOCAB, Result, Term, TermKind};

pub(super) const DEFAULT_DRAWS: u32 = 16;
pub(super) const DEFAULT_TOP_M: usize = 8;
pub(super) const DEFAULT_GAP_TAU: f64 = 1.0;
const MAX_DRAWS: u32 = 4096;

/// 1e-6, and room for rounding, so that three alphas of 0.333333 pass.
const ALPHA_SUM_TOLERANCE: f64 = 1e-6 + 1e-12;

/// How one kind of regulariser is written and built.
#[derive(Clone, Copy)]
struct TermType {
    /// Its keys besides `type` and `alpha`.
    keys: &'static [&'static str],
    /// Takes the term's mapping and the config's `K`.
    build: fn(&Section, u32) -> Result<TermKind>,
}

const ENTROPY: TermType = TermType { keys: &[], build: |_, _| Ok(TermKind::Entropy) };
const KL: TermType = TermType { keys: &[], build: |_, _| Ok(TermKind::Kl) };
const JS: TermType = TermType { keys: &[], build: |_, _| Ok(TermKind::Js) };
const QUADRATIC: TermType = TermType { keys: &[], build: |_, _| Ok(TermKind::Quadratic) };
const COVERAGE: TermType = TermType { keys: &["K", "top_m", "weight_mode"], build: coverage };
const DIVERSITY_GAP: TermType =
    TermType { keys: &["K", "gap_tau", "normalize"], build: diversity_gap };
const CUSTOM: TermType = TermType { keys: &["name"], build: |section, _| custom(section) };

const TERM_TYPES: &Names<TermType> = &[
    ("entropy", ENTROPY),
    ("kl_to_base", KL),
    ("kl", KL),
    ("js_to_base", JS),
    ("js", JS),
    ("quadratic", QUADRATIC),
    ("sparsemax", QUADRATIC),
    ("coverage", COVERAGE),
    ("diversity_gap", DIVERSITY_GAP),
    ("diversity", DIVERSITY_GAP),
    ("custom", CUSTOM),
];

pub(super) const WEIGHT_MODES: &Names<CoverageWeights> = &[
    ("reference", CoverageWeights::Reference),
    ("topm", CoverageWeights::TopM),
    ("topm_l2", CoverageWeights::TopML2),
    ("topm_uniform", CoverageWeights::TopMUniform),
];

/// The `type` that the long form gives this kind.
pub(super) fn type_name(kind: &TermKind) -> &'static str {
    match kind {
        TermKind::Entropy => "entropy",
        TermKind::Kl => "kl_to_base",
        TermKind::Js => "js_to_base",
        TermKind::Quadratic => "quadratic",
        TermKind::Coverage { .. } => "coverage",
        TermKind::DiversityGap { .. } => "diversity_gap",
        TermKind::Custom { .. } => "custom",
    }
}

/// The `K` of the config or of one term.
pub(super) fn draws(section: &Section, default: u32) -> Result<u32> {
    section.read_or("K", default, |field| field.count_up_to(MAX_DRAWS))
}

/// Checks every term, and returns those with a positive weight.
pub(super) fn list(field: &Field, default_draws: u32) -> Result<Vec<Term>> {
    let items = field.items().ok_or_else(|| field.refusal("a list, such as [kl, coverage]"))?;
    let mut seen = HashSet::new();
    let (mut kinds, mut alphas) = (Vec::new(), Vec::new());
    for item in items {
        let (kind, alpha) = term(&item, default_draws)?;
        let custom_name = match &kind {
            TermKind::Custom { name } => Some(name.clone()),
            _ => None,
        };
        if !seen.insert((type_name(&kind), custom_name.clone())) {
            let name = quoted(custom_name.as_deref().unwrap_or(type_name(&kind)));
            return Err(format!("{} repeats {name}; give each regularizer once", item.path));
        }
        kinds.push(kind);
        alphas.push(alpha);
    }
    let terms = weights(&alphas)?.into_iter().zip(kinds).map(|(alpha, kind)| Term { alpha, kind });
    Ok(terms.filter(|term| term.alpha > 0.0).collect())
}

fn term(field: &Field, default_draws: u32) -> Result<(TermKind, Option<f64>)> {
    let section = Section::open(field, "type")?;
    let term_type = section.required_type(TERM_TYPES)?;
    section.check_keys(&[&["type", "alpha"], term_type.keys].concat())?;
    let alpha = section.get("alpha").map(|field| field.number(Range::NON_NEGATIVE)).transpose()?;
    Ok(((term_type.build)(&section, default_draws)?, alpha))
}

/// The alphas as written if all are, and equal ones if none is.
fn weights(alphas: &[Option<f64>]) -> Result<Vec<f64>> {
    let given: Vec<f64> = alphas.iter().flatten().copied().collect();
    if given.is_empty() {
        return Ok(vec![1.0 / alphas.len() as f64; alphas.len()]);
    }
    if let Some(index) = alphas.iter().position(Option::is_none) {
        return Err(format!(
            "regularizers[{index}] has no alpha; give every regularizer one, or none for equal weights"
        ));
    }
    let sum: f64 = given.iter().sum();
    if (sum - 1.0).abs() > ALPHA_SUM_TOLERANCE {
        let sum = rounded(sum);
        return Err(format!("the alphas of regularizers must sum to 1, but sum to {sum}"));
    }
    Ok(given)
}

fn coverage(section: &Section, default_draws: u32) -> Result<TermKind> {
    // No support is larger than the vocabulary, so the cap changes no result.
    let top_m = |field: &Field| Ok(field.integer_from(1)?.min(MAX_VOCAB as i64) as usize);
    Ok(TermKind::Coverage {
        draws: draws(section, default_draws)?,
        top_m: section.read_or("top_m", DEFAULT_TOP_M, top_m)?,
        weights: section.choice_or("weight_mode", CoverageWeights::TopMUniform, WEIGHT_MODES)?,
    })
}

fn diversity_gap(section: &Section, default_draws: u32) -> Result<TermKind> {
    Ok(TermKind::DiversityGap {
        draws: draws(section, default_draws)?,
        tau: section.number_or("gap_tau", DEFAULT_GAP_TAU, Range::POSITIVE)?,
        normalize: section.read_or("normalize", true, Field::flag)?,
    })
}

fn custom(section: &Section) -> Result<TermKind> {
    let name = section.read_or("name", "custom", |field| match field.value {
        Value::Text(name) if !name.is_empty() => Ok(name),
        _ => Err(field.refusal("a string that is not empty")),
    })?;
    Ok(TermKind::Custom { name: name.to_owned() })
}
