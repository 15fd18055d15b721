//! Support rules, as a `support` list or as flat top-level keys.

use crate::rules::{Rule, RuleKind};
use crate::text::{Entries, Field, Range, Result, Section, Value};

const MAX_RULES: usize = 16;

/// In the order they apply, whatever the order they are written in.
pub(super) fn flat_keys() -> impl Iterator<Item = &'static str> {
    RuleKind::ALL.iter().map(|kind| kind.facts().flat_key)
}

/// The config's rules, or `inherited` if it names none.
pub(super) fn rules(top: &Section, temperature: f64, inherited: &[Rule]) -> Result<Vec<Rule>> {
    let first_flat = flat_keys().find_map(|key| top.get(key));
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
    for &kind in RuleKind::ALL {
        let Some(field) = top.get(kind.facts().flat_key) else { continue };
        let value = field.number(kind.facts().range)?;
        // At temperature 0 there is no distribution for a rule to cut.
        if temperature > 0.0 {
            rules.extend(Rule::new(kind, value, temperature));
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

/// `None` if it keeps every token.
fn rule(field: &Field) -> Result<Option<Rule>> {
    let section = Section::open(field, "type")?;
    let named = RuleKind::ALL
        .iter()
        .flat_map(|&kind| kind.facts().names.iter().map(move |&name| (name, Some(kind))));
    let kind = section.required_type(&Vec::from_iter([("full", None)].into_iter().chain(named)))?;
    let keys = kind.map_or(&[][..], |kind| kind.facts().keys);
    section.check_keys(&[&["type"], keys, &["temperature"]].concat())?;
    let temperature = section.number_or("temperature", 1.0, Range::POSITIVE)?;
    let Some(kind) = kind else { return Ok(None) };
    let given = section.get_any(keys)?.map(|field| field.number(kind.facts().range));
    Ok(Rule::new(kind, given.unwrap_or(Ok(kind.facts().default))?, temperature))
}

pub(super) fn write(rules: &[Rule], entries: &mut Entries) {
    entries.push(("support", Value::List(rules.iter().map(write_rule).collect())));
}

fn write_rule(rule: &Rule) -> Value {
    let facts = rule.kind.facts();
    let mut entries =
        vec![("type", Value::text(facts.names[0])), (facts.keys[0], Value::Number(rule.value))];
    entries
        .extend(facts.has_temperature.then_some(("temperature", Value::Number(rule.temperature))));
    Value::map(entries)
}
