//! Support rules, as a `support` list or as flat top-level keys.

use super::field::{Field, Names, Range};
use super::section::Section;
use super::{MAX_VOCAB, Result, Rule};

const MAX_RULES: usize = 16;

/// How one kind of rule is written and built.
#[derive(Clone, Copy)]
struct RuleType {
    /// The keys that its parameter goes by.
    keys: &'static [&'static str],
    default: f64,
    range: Range,
    /// Takes the parameter and the rule's temperature. `None` if the rule keeps every token.
    build: fn(f64, f64) -> Option<Rule>,
}

const FULL: RuleType =
    RuleType { keys: &[], default: 0.0, range: Range::FINITE, build: |_, _| None };

const TOP_K: RuleType = RuleType {
    keys: &["value"],
    default: 200.0,
    range: Range::INTEGER,
    build: |k, _| (k > 0.0 && k < MAX_VOCAB as f64).then_some(Rule::TopK { k: k as usize }),
};

const TOP_P: RuleType = RuleType {
    keys: &["top_p", "value"],
    default: 0.9,
    range: Range::PROBABILITY,
    build: |mass, temperature| (mass < 1.0).then_some(Rule::TopP { mass, temperature }),
};

const MIN_P: RuleType = RuleType {
    keys: &["min_p", "value"],
    default: 0.05,
    range: Range::PROBABILITY,
    build: |ratio, temperature| (ratio > 0.0).then_some(Rule::MinP { ratio, temperature }),
};

const TYPICAL: RuleType = RuleType {
    keys: &["typical_p", "value"],
    default: 0.95,
    range: Range::PROBABILITY,
    build: |mass, temperature| (mass < 1.0).then_some(Rule::Typical { mass, temperature }),
};

const EPSILON: RuleType = RuleType {
    keys: &["epsilon_cutoff", "value"],
    default: 3e-4,
    range: Range::PROBABILITY,
    build: |cutoff, temperature| (cutoff > 0.0).then_some(Rule::Epsilon { cutoff, temperature }),
};

const ETA: RuleType = RuleType {
    keys: &["eta_cutoff", "value"],
    default: 5e-4,
    range: Range::PROBABILITY,
    build: |cutoff, temperature| (cutoff > 0.0).then_some(Rule::Eta { cutoff, temperature }),
};

const TOP_N_SIGMA: RuleType = RuleType {
    keys: &["top_n_sigma", "n", "value"],
    default: 1.0,
    range: Range::FINITE,
    build: |n, _| (n > 0.0).then_some(Rule::TopNSigma { n }),
};

const RULE_TYPES: &Names<RuleType> = &[
    ("full", FULL),
    ("topm", TOP_K),
    ("top_k", TOP_K),
    ("topk", TOP_K),
    ("topp", TOP_P),
    ("top_p", TOP_P),
    ("minp", MIN_P),
    ("min_p", MIN_P),
    ("typical", TYPICAL),
    ("epsilon", EPSILON),
    ("eta", ETA),
    ("top_n_sigma", TOP_N_SIGMA),
];

/// In the order they apply, whatever the order they are written in.
const FLAT_KEYS: &Names<RuleType> = &[
    ("top_n_sigma", TOP_N_SIGMA),
    ("top_k", TOP_K),
    ("top_p", TOP_P),
    ("min_p", MIN_P),
    ("typical_p", TYPICAL),
    ("epsilon_cutoff", EPSILON),
    ("eta_cutoff", ETA),
];

/// The config's rules, or `inherited` if it names none.
pub(super) fn rules(top: &Section, temperature: f64, inherited: &[Rule]) -> Result<Vec<Rule>> {
    let first_flat = FLAT_KEYS.iter().find_map(|(key, _)| top.get(key));
    match (top.get("support"), first_flat) {
        (Some(_), Some(flat)) => Err(format!(
            "{} cannot stand beside support; write it as a rule in the support list",
            flat.path
        )),
        (Some(support), None) => listed_rules(&support),
        (None, Some(_)) => flat_rules(top, temperature),
        (None, None) => Ok(inherited.to_vec()),
    }
}

fn flat_rules(top: &Section, temperature: f64) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (key, rule_type) in FLAT_KEYS {
        let Some(field) = top.get(key) else { continue };
        let parameter = field.number(rule_type.range)?;
        // At temperature 0 there is no distribution for a rule to cut.
        if temperature > 0.0 {
            rules.extend((rule_type.build)(parameter, temperature));
        }
    }
    Ok(rules)
}

fn listed_rules(support: &Field) -> Result<Vec<Rule>> {
    let Some(items) = support.items() else {
        return Ok(Vec::from_iter(rule(support)?));
    };
    if items.len() > MAX_RULES {
        return Err(format!("support has {} rules; the limit is {MAX_RULES}", items.len()));
    }
    items.filter_map(|item| rule(&item).transpose()).collect()
}

fn rule(field: &Field) -> Result<Option<Rule>> {
    let section = Section::open(field, "type")?;
    let rule_type = section.required_type(RULE_TYPES)?;
    section.check_keys(&[&["type"], rule_type.keys, &["temperature"]].concat())?;
    let parameter = match section.get_any(rule_type.keys)? {
        Some(field) => field.number(rule_type.range)?,
        None => rule_type.default,
    };
    let temperature = section.number_or("temperature", 1.0, Range::POSITIVE)?;
    Ok((rule_type.build)(parameter, temperature))
}
