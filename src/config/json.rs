//! A [`Config`] written out in the long form.

use super::field::Names;
use super::resolve::{BACKENDS, CHOOSERS};
use super::terms::{WEIGHT_MODES, type_name};
use super::value::Value::{self, Bool, List, Map, Number};
use super::{Config, Method, Optimizer, Rule, Term, TermKind};

pub(super) fn write(config: &Config) -> String {
    let base = [("type", text("softmax")), ("temperature", Number(config.base_temperature))];
    let mut entries = vec![
        ("temperature", Number(config.temperature)),
        ("support", List(config.support.iter().map(rule).collect())),
        ("base_distribution", map(base)),
        ("lambda", Number(config.lambda)),
        ("regularizers", List(config.terms.iter().map(term).collect())),
        ("solver", text(solver(config.method))),
    ];
    if let Method::MirrorAscent(settings) = config.method {
        entries.push(("optimizer", optimizer(settings)));
    }
    let penalties = config.penalties;
    let window = if penalties.window == usize::MAX { -1.0 } else { penalties.window as f64 };
    entries.extend([
        ("chooser", map([("type", name(CHOOSERS, config.chooser))])),
        ("backend", name(BACKENDS, config.backend)),
        ("threads", Number(config.threads as f64)),
        ("logit_bias", Map(config.logit_bias.iter().map(bias).collect())),
        ("repetition_penalty", single(penalties.repetition)),
        ("frequency_penalty", single(penalties.frequency)),
        ("presence_penalty", single(penalties.presence)),
        ("penalty_window", Number(window)),
    ]);
    serde_json::to_string(&map(entries)).expect("a tree with string keys always serialises")
}

fn rule(rule: &Rule) -> Value {
    let (type_name, key, parameter, temperature) = match *rule {
        Rule::TopK { k } => ("topm", "value", k as f64, None),
        Rule::TopP { mass, temperature } => ("topp", "top_p", mass, Some(temperature)),
        Rule::MinP { ratio, temperature } => ("minp", "min_p", ratio, Some(temperature)),
        Rule::Eta { cutoff, temperature } => ("eta", "eta_cutoff", cutoff, Some(temperature)),
        Rule::Epsilon { cutoff, temperature } => {
            ("epsilon", "epsilon_cutoff", cutoff, Some(temperature))
        }
        Rule::Typical { mass, temperature } => ("typical", "typical_p", mass, Some(temperature)),
        Rule::TopNSigma { n } => ("top_n_sigma", "top_n_sigma", n, None),
    };
    let mut entries = vec![("type", text(type_name)), (key, Number(parameter))];
    entries.extend(temperature.map(|temperature| ("temperature", Number(temperature))));
    map(entries)
}

fn term(term: &Term) -> Value {
    let mut entries = vec![("type", text(type_name(&term.kind))), ("alpha", Number(term.alpha))];
    match term.kind {
        TermKind::Entropy | TermKind::Kl | TermKind::Js | TermKind::Quadratic => {}
        TermKind::Coverage { draws, top_m, weights } => entries.extend([
            ("K", Number(draws.into())),
            ("top_m", Number(top_m as f64)),
            ("weight_mode", name(WEIGHT_MODES, weights)),
        ]),
        TermKind::DiversityGap { draws, tau, normalize } => entries.extend([
            ("K", Number(draws.into())),
            ("gap_tau", Number(tau)),
            ("normalize", Bool(normalize)),
        ]),
        TermKind::Custom { ref name } => entries.push(("name", text(name))),
    }
    map(entries)
}

fn solver(method: Method) -> &'static str {
    match method {
        // Greedy is the closed form of its objective, and has no solver of its own.
        Method::Greedy | Method::ClosedForm => "closed_form",
        Method::ScoreSoftmax => "softmax",
        Method::MirrorAscent(_) => "mirror_ascent",
        Method::Exact => "exact",
    }
}

fn optimizer(settings: Optimizer) -> Value {
    map([
        ("name", text("mirror_ascent")),
        ("steps", Number(settings.steps.into())),
        ("lr", Number(settings.lr)),
        ("tol", Number(settings.tol)),
    ])
}

fn bias(&(id, bias): &(u32, f32)) -> (String, Value) {
    (id.to_string(), if bias == f32::NEG_INFINITY { text("-inf") } else { single(bias) })
}

/// Writes 1.1, not 1.100000023841858, unless reading that through an `f64` would round it to a
/// neighbour.
fn single(number: f32) -> Value {
    let short = number.to_string().parse::<f64>().ok();
    Number(short.filter(|&short| short as f32 == number).unwrap_or(number.into()))
}

fn name<T: PartialEq>(names: &Names<T>, meaning: T) -> Value {
    let entry = names.iter().find(|(_, candidate)| *candidate == meaning);
    text(entry.expect("every choice has a name").0)
}

fn text(text: &str) -> Value {
    Value::Text(text.to_owned())
}

fn map(entries: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    Map(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}
