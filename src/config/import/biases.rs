//! llama.cpp's `logit_bias`, in each form that its server reads or writes.

use std::collections::HashMap;

use super::host::Host;
use super::mapping::Mapping;
use super::vocabulary::Vocabulary;
use crate::error::Fault;
use crate::limits::MAX_VOCAB;
use crate::text::{Field, Range, Result, Section, Value, quoted};

pub(super) enum Bias {
    OnToken(i64, f64),
    /// Each of the text's tokens gets it.
    OnText(String, f64),
}

/// Reads `[[token, bias]]`, `{"token": bias}` or `[{"token": id, "bias": bias}]`.
pub(super) fn read(field: &Field) -> Result<Vec<Bias>> {
    let Value::Map(entries) = field.value else {
        let items = field.items().ok_or_else(|| field.refusal("a list of pairs, or a mapping"))?;
        return items.map(|item| read_item(&item)).collect();
    };
    let read_entry = |(key, bias): &(String, Value)| {
        let bias = amount(&field.child(format!("logit_bias[{}]", quoted(key)), bias))?;
        Ok(match key.trim_start().parse() {
            Ok(id) => Bias::OnToken(id, bias),
            Err(_) => Bias::OnText(key.clone(), bias),
        })
    };
    entries.iter().filter(|(_, bias)| *bias != Value::Null).map(read_entry).collect()
}

fn read_item(item: &Field) -> Result<Bias> {
    let shape = || item.refusal("[token, bias], or a mapping with a token and a bias");
    let (token, bias) = if let Value::Map(entries) = item.value {
        let echo = Section::open(item, "token")?;
        let token = echo.get("token").filter(|_| entries.iter().any(|(key, _)| key == "bias"));
        // JSON has no infinity, so the server writes a ban as null.
        (token.ok_or_else(shape)?, echo.read_or("bias", f64::NEG_INFINITY, amount)?)
    } else {
        let [token, bias] = item.pair().ok_or_else(shape)?;
        (token, amount(&bias)?)
    };
    Ok(match token.value {
        Value::Text(text) => Bias::OnText(text.clone(), bias),
        _ => Bias::OnToken(token.number(Range::INTEGER)? as i64, bias),
    })
}

/// One bias as a number. `false` is a ban.
fn amount(bias: &Field) -> Result<f64> {
    let is_ban = *bias.value == Value::Bool(false)
        || bias.unchecked_number().is_some_and(|bias| bias as f32 == f32::NEG_INFINITY);
    if is_ban { Ok(f64::NEG_INFINITY) } else { bias.number(Range::FINITE) }
}

/// Writes the biases as our `logit_bias`. The biases of one token add up, and an id outside the vocabulary is
/// skipped.
pub(super) fn write(
    biases: &[Bias],
    host: &Host<'_>,
    keys: &mut Mapping,
) -> std::result::Result<(), Fault> {
    let (vocabulary, mut sums) = (host.vocabulary, HashMap::new());
    let vocab = host.vocab.or(vocabulary.map(Vocabulary::len));
    let mut add = |id: i64, bias: f64| {
        if (0..vocab.unwrap_or(MAX_VOCAB) as i64).contains(&id) {
            *sums.entry(id).or_insert(0.0) += bias;
        }
    };
    let (mut texts, mut amounts) = (Vec::new(), Vec::new());
    for bias in biases {
        match bias {
            Bias::OnToken(id, bias) => add(*id, *bias),
            Bias::OnText(text, _) if text.is_empty() => {}
            Bias::OnText(text, bias) => {
                texts.push(text.as_str());
                amounts.push(*bias);
            }
        }
    }
    if let Some(text) = texts.first() {
        let vocabulary = vocabulary.ok_or_else(|| {
            Fault::Config(format!(
                "cannot honour logit_bias for {} without the vocabulary: import with that, or give a token id",
                quoted(text)
            ))
        })?;
        for (tokens, bias) in vocabulary.spell(&texts)?.into_iter().zip(amounts) {
            tokens.into_iter().for_each(|token| add(token.into(), bias));
        }
    }
    if !sums.is_empty() {
        let sums = sums.into_iter().map(|(id, sum)| (id.to_string(), Value::Number(sum)));
        keys.set("logit_bias", Value::Map(sums.collect()));
        // With no vocabulary, only a row shows which ids lie outside it.
        keys.set("skip_unknown_tokens", Value::Bool(vocab.is_none()));
    }
    Ok(())
}
