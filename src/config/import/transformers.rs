//! A `generation_config.json` of Transformers.

use std::collections::HashSet;

use super::mapping::Mapping;
use super::translation::{Dialect, Translation};
use super::vocabulary::sequences_value;
use crate::adjust::read_ids;
use crate::limits::MAX_VOCAB;
use crate::text::{Field, Range, Result, Section, Value, quoted};

pub(super) const DIALECT: Dialect = Dialect {
    name: "transformers",
    reads: "do_sample temperature top_h top_k top_p min_p typical_p epsilon_cutoff eta_cutoff \
            repetition_penalty no_repeat_ngram_size sequence_bias bad_words_ids suppress_tokens \
            penalty_alpha min_new_tokens min_length",
    // Some models' files hold the last two for vLLM's sake. Transformers does not read them.
    passes_over: "bos_token_id eos_token_id pad_token_id transformers_version _from_model_config \
                  max_length use_cache cache_implementation num_return_sequences length_penalty \
                  max_new_tokens decoder_start_token_id renormalize_logits presence_penalty \
                  frequency_penalty stop_strings max_time cache_config compile_config early_stopping \
                  output_scores return_dict_in_generate",
    consults: "eos_token_id",
    unwrap: |settings| settings,
    translate,
};

const ORDER: [&str; 8] = [
    "temperature",
    "top_h",
    "top_k",
    "top_p",
    "min_p",
    "typical_p",
    "epsilon_cutoff",
    "eta_cutoff",
];

fn translate(settings: &Section) -> Result<Translation> {
    let number = |key, default, range| settings.number_or(key, default, range);
    let mass = |key| number(key, 1.0, Range::NON_NEGATIVE).map(|mass| mass.min(1.0));
    let cutoff =
        |key| number(key, 0.0, Range::FINITE).map(|x| if x < 1.0 { x.max(0.0) } else { 0.0 });
    let samples = settings.read_or("do_sample", false, Field::flag)?;
    let top_k = number("top_k", 50.0, Range::INTEGER)?;
    if !samples && top_k > 1.0 && number("penalty_alpha", 0.0, Range::FINITE)? > 0.0 {
        return Err(
            "cannot honour penalty_alpha: contrastive search needs the model's hidden states"
                .to_owned(),
        );
    }
    // The rules are kept when it is greedy, for overrides that bring a temperature.
    let numbers = [
        (
            "temperature",
            if samples { number("temperature", 1.0, Range::NON_NEGATIVE)? } else { 0.0 },
        ),
        ("top_k", top_k),
        ("top_p", mass("top_p")?),
        ("min_p", number("min_p", 0.0, Range::PROBABILITY)?),
        ("typical_p", mass("typical_p")?),
        ("epsilon_cutoff", cutoff("epsilon_cutoff")?),
        ("eta_cutoff", cutoff("eta_cutoff")?),
        ("repetition_penalty", number("repetition_penalty", 1.0, Range::POSITIVE)?),
        ("penalty_window", -1.0),
    ];
    let mut translation = Translation::new(&numbers, &ORDER);
    let keys = &mut translation.keys;
    if let Some(top_h) = settings.get("top_h") {
        keys.set("top_h", top_h.value.clone());
    }
    let size = number("no_repeat_ngram_size", 0.0, Range::INTEGER)?;
    if size > 0.0 {
        keys.set(
            "no_repeat_ngram",
            Mapping::of_numbers(&[("size", size), ("window", -1.0)]).into(),
        );
    }
    let biases = settings.read_or("sequence_bias", Vec::new(), sequence_bias)?;
    if !biases.is_empty() {
        keys.set("sequence_bias", Value::List(biases));
    }
    let mut banned = bad_words(settings)?;
    let suppressed = settings.read_or("suppress_tokens", Vec::new(), suppressed_tokens)?;
    // Transformers skips a suppressed token that the row lacks.
    keys.set("skip_unknown_tokens", Value::Bool(!suppressed.is_empty()));
    banned.extend(suppressed.into_iter().map(|token| vec![token]));
    if !banned.is_empty() {
        keys.set("banned_sequences", sequences_value(&banned));
    }
    minimum(settings, &mut translation)?;
    Ok(translation)
}

/// `min_new_tokens` takes the place of `min_length`, even if it is 0.
fn minimum(settings: &Section, translation: &mut Translation) -> Result<()> {
    let (theirs, ours) = match settings.get("min_new_tokens") {
        Some(_) => ("min_new_tokens", "min_tokens"),
        None => ("min_length", "min_length"),
    };
    let count = settings.number_or(theirs, 0.0, Range::INTEGER)?.max(0.0);
    translation.keys.set(ours, Value::Number(count));
    translation.min_tokens_key = (count > 0.0).then_some(theirs);
    let Some(ends) = settings.get("eos_token_id") else { return Ok(()) };
    match read_ids(&ends) {
        Ok(ids) if !ids.is_empty() => translation.keys.set("end_tokens", ends.value.clone()),
        Err(message) if count > 0.0 => return Err(message),
        // Some files say that they have no end token with an id of -1.
        _ => {}
    }
    Ok(())
}

/// Of two biases for one sequence, the later holds.
fn sequence_bias(field: &Field) -> Result<Vec<Value>> {
    const PAIR: &str = "[[token ids], bias]";
    if let Value::Map(entries) = field.value {
        return sequence_bias(&field.child(field.path.clone(), &as_pairs(entries)?));
    }
    let (mut seen, mut biases) = (HashSet::new(), Vec::new());
    for pair in field.items().ok_or_else(|| field.refusal(&format!("a list of {PAIR}")))?.rev() {
        let [tokens, bias] = pair.pair().ok_or_else(|| pair.refusal(PAIR))?;
        let mut entry = Mapping::default();
        entry.set("tokens", tokens.value.clone());
        let is_ban = bias.unchecked_number() == Some(f64::NEG_INFINITY);
        let bias = if is_ban { f64::NEG_INFINITY } else { bias.number(Range::FINITE)? };
        entry.set("bias", Value::Number(bias));
        if seen.insert(token_ids(&tokens)?) {
            biases.push(entry.into());
        }
    }
    biases.reverse();
    Ok(biases)
}

/// Transformers also takes a dict whose keys are tuples, and saves each of those as text, such as "(1, 2)".
fn as_pairs(entries: &[(String, Value)]) -> Result<Value> {
    let pair = |(key, bias): &(String, Value)| {
        let ids = key.strip_prefix('(').and_then(|ids| ids.strip_suffix(')')).ok_or_else(|| {
            format!("a key of sequence_bias must be a tuple of token ids, but is {}", quoted(key))
        })?;
        let id = |id: &str| id.trim().parse().map_or_else(|_| Value::text(id), Value::Number);
        Ok(Value::List(vec![
            Value::List(ids.split_terminator(',').map(id).collect()),
            bias.clone(),
        ]))
    };
    entries.iter().map(pair).collect::<Result<_>>().map(Value::List)
}

fn bad_words(settings: &Section) -> Result<Vec<Vec<u32>>> {
    let mut banned = Vec::new();
    if let Some(words) = settings.get("bad_words_ids") {
        // Transformers never bans an end token that stands alone.
        let ends = settings.read_or("eos_token_id", Vec::new(), |field| match field.value {
            Value::List(_) => token_ids(field),
            _ => Ok(vec![token_id(field)?]),
        })?;
        let ends: HashSet<_> = ends.into_iter().map(|end| vec![end]).collect();
        for word in words.items().ok_or_else(|| words.refusal("a list of lists of token ids"))? {
            banned.extend(Some(token_ids(&word)?).filter(|word| !ends.contains(word)));
        }
    }
    Ok(banned)
}

/// The ids of `suppress_tokens` that a vocabulary can have. Whisper's files list -1, for one.
fn suppressed_tokens(field: &Field) -> Result<Vec<u32>> {
    let items = field.items().ok_or_else(|| field.refusal("a list of token ids"))?;
    let ids: Vec<f64> = items.map(|item| item.number(Range::INTEGER)).collect::<Result<_>>()?;
    Ok(ids
        .into_iter()
        .filter(|id| (0.0..MAX_VOCAB as f64).contains(id))
        .map(|id| id as u32)
        .collect())
}

fn token_ids(field: &Field) -> Result<Vec<u32>> {
    let items = field.items().ok_or_else(|| field.refusal("a list of token ids"))?;
    items.map(|item| token_id(&item)).collect()
}

fn token_id(field: &Field) -> Result<u32> {
    let contains = |id: f64| id.fract() == 0.0 && (0.0..MAX_VOCAB as f64).contains(&id);
    Ok(field.number(Range { allowed: "a token id from 0 to 16777215", contains })? as u32)
}
