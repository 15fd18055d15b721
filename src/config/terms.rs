//! The `regularizers` list.

use std::collections::HashSet;

use crate::objective::{Shape, Term, TermKind};
use crate::text::{Field, Range, Result, Section, Value, quoted, rounded};

/// 1e-6, and room for rounding, so that three alphas of 0.333333 pass.
const ALPHA_SUM_TOLERANCE: f64 = 1e-6 + 1e-12;

pub(super) fn list(field: &Field, default_draws: u32) -> Result<Vec<Term>> {
    let items = field.items().ok_or_else(|| field.refusal("a list, such as [kl, coverage]"))?;
    let mut seen = HashSet::new();
    let (mut kinds, mut alphas) = (Vec::new(), Vec::new());
    for item in items {
        let (kind, alpha) = term(&item, default_draws)?;
        let custom_name = match kind.shape() {
            Shape::Custom(name) => Some(name.to_owned()),
            _ => None,
        };
        if !seen.insert((kind.name(), custom_name.clone())) {
            let name = quoted(custom_name.as_deref().unwrap_or(kind.name()));
            return Err(format!("{} repeats {name}; give each regularizer once", item.path));
        }
        kinds.push(kind);
        alphas.push(alpha);
    }
    let terms = weights(&alphas)?.into_iter().zip(kinds).map(|(alpha, kind)| Term { alpha, kind });
    Ok(terms.collect())
}

/// Separates the terms with a weight from the custom ones without. The rest are dropped.
pub(super) fn split(terms: Vec<Term>) -> (Vec<Term>, Vec<Term>) {
    let is_kept = |term: &Term| term.alpha > 0.0 || matches!(term.kind.shape(), Shape::Custom(_));
    terms.into_iter().filter(is_kept).partition(|term| term.alpha > 0.0)
}

fn term(field: &Field, default_draws: u32) -> Result<(TermKind, Option<f64>)> {
    let section = Section::open(field, "type")?;
    let types = TermKind::SYNTAX
        .iter()
        .flat_map(|syntax| syntax.names.iter().map(move |&name| (name, syntax)));
    let syntax = section.required_type(&Vec::from_iter(types))?;
    section.check_keys(&[&["type", "alpha"], syntax.keys].concat())?;
    let alpha = section.get("alpha").map(|field| field.number(Range::NON_NEGATIVE)).transpose()?;
    Ok(((syntax.read)(&section, default_draws)?, alpha))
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

pub(super) fn write(term: &Term) -> Value {
    let common = [("type", Value::text(term.kind.name())), ("alpha", Value::Number(term.alpha))];
    Value::map(common.into_iter().chain(term.kind.write()))
}
