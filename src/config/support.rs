//! The support: a `support` list or flat top-level keys, and `xtc`.

use super::stage::{Placed, Stage};
use super::types::Settings;
use crate::adjust::Adjustment;
use crate::objective::BaseRow;
use crate::rules::{Rule, RuleKind, Xtc};
use crate::text::{
    Entries, Feature, Field, Names, Range, Result, Section, Setting, Value, name_of,
};

const MAX_RULES: usize = 16;

/// The `type` of an entry.
#[derive(Clone, Copy, PartialEq)]
enum Type {
    Full,
    Rule(RuleKind),
    Xtc,
    Edit(Placed),
}

/// The types that are no rule, and may come only once.
const OTHER_TYPES: &Names<Type> = &[
    (Xtc::KEY, Type::Xtc),
    ("penalties", Type::Edit(Placed::Penalties)),
    ("dry", Type::Edit(Placed::Dry)),
];

/// The top-level keys that stand for rules, in the order they apply, whatever the order they are written in.
pub(super) fn flat_keys() -> impl Iterator<Item = &'static str> {
    RuleKind::ALL.iter().map(|kind| kind.facts().flat_key)
}

/// The config's stages. It has the `inherited` rules if it names none.
pub(super) fn stages(
    top: &Section,
    temperature: f64,
    inherited: &[Rule],
    settings: &Settings,
    base_row: BaseRow,
) -> Result<Vec<Stage>> {
    let last_xtc = <Option<Xtc> as Setting>::read(top)?;
    // At temperature 0 the best token wins and no rule matters, unless one of these settings can choose another
    // token. The rules also say which tokens a second row must have.
    let is_open = last_xtc.is_some()
        || settings.dynamic_temperature.is_some()
        || settings.guidance.is_on()
        || base_row == BaseRow::Second;
    let flat_temperature = if temperature == 0.0 && is_open { 1.0 } else { temperature };
    let first_flat = flat_keys().find_map(|key| top.get(key));
    let mut stages = match (top.get("support"), first_flat) {
        (Some(_), Some(flat)) => {
            return Err(format!(
                "{} cannot stand beside support; write it as a rule in the support list",
                flat.path
            ));
        }
        (Some(support), None) => listed(&support)?,
        (None, Some(_)) => flat_rules(top, flat_temperature)?,
        (None, None) => inherited.iter().copied().map(Stage::Rule).collect(),
    };
    if top.get(Xtc::KEY).is_some() && stages.iter().find_map(Stage::xtc).is_some() {
        return Err("xtc is given twice: as a key, and in the support list".to_owned());
    }
    stages.extend(last_xtc.map(Stage::Xtc));
    stages.retain(|stage| match stage {
        Stage::Edit(Placed::Penalties) => settings.penalties.is_on(),
        Stage::Edit(Placed::Dry) => settings.dry.is_some(),
        Stage::Rule(_) | Stage::Xtc(_) => true,
    });
    Ok(stages)
}

fn flat_rules(top: &Section, temperature: f64) -> Result<Vec<Stage>> {
    let mut rules = Vec::new();
    for &kind in RuleKind::ALL {
        let Some(field) = top.get(kind.facts().flat_key) else { continue };
        let value = field.number(kind.facts().range)?;
        if temperature > 0.0 {
            rules.extend(Rule::new(kind, value, temperature).map(Stage::Rule));
        }
    }
    Ok(rules)
}

fn listed(support: &Field) -> Result<Vec<Stage>> {
    let Some(items) = support.items() else {
        return Ok(Vec::from_iter(stage(support, &mut Vec::new())?));
    };
    if items.len() > MAX_RULES {
        return Err(format!("support has {} rules; the limit is {MAX_RULES}", items.len()));
    }
    let mut seen = Vec::new();
    items.filter_map(|item| stage(&item, &mut seen).transpose()).collect()
}

/// Reads one entry of the list, or gives `None` if it changes nothing. `seen` has the types of the entries
/// before it.
fn stage(field: &Field, seen: &mut Vec<Type>) -> Result<Option<Stage>> {
    let section = Section::open(field, "type")?;
    let rules = RuleKind::ALL
        .iter()
        .flat_map(|&kind| kind.facts().names.iter().map(move |&name| (name, Type::Rule(kind))));
    let names = [("full", Type::Full)].into_iter().chain(rules).chain(OTHER_TYPES.iter().copied());
    let own = section.required_type(&Vec::from_iter(names))?;
    if let Some((name, _)) =
        OTHER_TYPES.iter().find(|(_, other)| *other == own && seen.contains(&own))
    {
        return Err(format!("{} repeats {name}, which has only one place", field.path));
    }
    seen.push(own);

    let check_keys =
        |keys: &[&str], more: &[&str]| section.check_keys(&[&["type"], keys, more].concat());
    let temperature = || section.number_or("temperature", 1.0, Range::POSITIVE);
    match own {
        Type::Full => check_keys(&[], &["temperature"]).and_then(|()| temperature()).map(|_| None),
        Type::Rule(kind) => {
            let facts = kind.facts();
            check_keys(facts.keys, &["temperature"])?;
            let value = section
                .get_any(facts.keys)?
                .map_or(Ok(facts.default), |field| field.number(facts.range))?;
            Ok(Rule::new(kind, value, temperature()?).map(Stage::Rule))
        }
        Type::Xtc => {
            check_keys(Xtc::KEYS, &[]).and_then(|()| Ok(Xtc::read(&section)?.map(Stage::Xtc)))
        }
        Type::Edit(placed) => check_keys(&[], &[]).map(|()| Some(Stage::Edit(placed))),
    }
}

pub(super) fn write(stages: &[Stage], entries: &mut Entries) {
    let last_xtc = stages.last().and_then(Stage::xtc).copied();
    let listed = &stages[..stages.len() - usize::from(last_xtc.is_some())];
    entries.push(("support", Value::List(listed.iter().map(write_stage).collect())));
    Setting::write(&last_xtc, entries);
}

fn write_stage(stage: &Stage) -> Value {
    let (name, settings) = match *stage {
        Stage::Rule(rule) => {
            let facts = rule.kind.facts();
            let mut settings = vec![(facts.keys[0], Value::Number(rule.value))];
            settings.extend(
                facts.has_temperature.then_some(("temperature", Value::Number(rule.temperature))),
            );
            (facts.names[0], settings)
        }
        Stage::Xtc(xtc) => (Xtc::KEY, xtc.entries()),
        Stage::Edit(placed) => (name_of(OTHER_TYPES, Type::Edit(placed)), Entries::new()),
    };
    Value::map([("type", Value::text(name))].into_iter().chain(settings))
}
