//! A request to llama.cpp's server. Where the server clamps a number, so does this.

use std::collections::HashMap;

use super::mapping::Mapping;
use super::translation::{Dialect, Translation};
use super::vocabulary::Vocabulary;
use crate::text::{Field, Names, Range, Result, Section, Value, quoted};

pub(super) const DIALECT: Dialect = Dialect {
    name: "llama.cpp",
    reads: "temperature top_k top_p min_p typical_p top_n_sigma min_keep samplers logit_bias \
            repeat_penalty repeat_last_n frequency_penalty presence_penalty dynatemp_range \
            dynatemp_exponent xtc_probability xtc_threshold dry_multiplier dry_base \
            dry_allowed_length dry_penalty_last_n dry_sequence_breakers mirostat mirostat_tau \
            mirostat_eta adaptive_target adaptive_decay",
    passes_over: "model messages prompt stream n seed stop max_tokens max_completion_tokens logprobs \
                  tools n_predict n_keep n_probs cache_prompt id_slot slot_id image_data",
    translate,
};

const DEFAULT_ORDER: &str = "edskypmxt";
const DEFAULT_BREAKERS: [&str; 4] = ["\n", ":", "\"", "*"];

/// As many as a `support` list can hold.
const MAX_SAMPLERS: usize = 16;

/// The stage for each letter of `samplers` as a string.
const LETTERS: [(char, &str); 11] = [
    ('e', "penalties"),
    ('d', "dry"),
    ('s', "top_n_sigma"),
    ('k', "top_k"),
    ('y', "typical_p"),
    ('p', "top_p"),
    ('m', "min_p"),
    ('x', "xtc"),
    ('t', "temperature"),
    ('a', "adaptive_p"),
    ('i', "infill"),
];

/// The letter of a sampler that llama.cpp once had, and now skips.
const RETIRED: char = 'f';

/// The letter for each name of `samplers` as a list.
const NAMES: &Names<char> = &[
    ("penalties", 'e'),
    ("dry", 'd'),
    ("top_n_sigma", 's'),
    ("topnsigma", 's'),
    ("top_k", 'k'),
    ("topk", 'k'),
    ("typ_p", 'y'),
    ("typp", 'y'),
    ("typ", 'y'),
    ("top_p", 'p'),
    ("topp", 'p'),
    ("nucleus", 'p'),
    ("min_p", 'm'),
    ("minp", 'm'),
    ("xtc", 'x'),
    ("temperature", 't'),
    ("temp", 't'),
    ("adaptive_p", 'a'),
    ("adaptivep", 'a'),
    ("infill", 'i'),
    ("tfs_z", RETIRED),
    ("typical_p", RETIRED),
];

fn translate(settings: &Section, vocabulary: Option<&Vocabulary>) -> Result<Translation> {
    let number = |key, default| settings.number_or(key, default, Range::FINITE);
    let temperature = number("temperature", 0.8)?.max(0.0);
    let version = number("mirostat", 0.0)?.clamp(0.0, 2.0).trunc();
    let mut translation = Translation::new(&[("temperature", temperature)], &["temperature"]);
    if version > 0.0 {
        // Mirostat takes the place of every stage but the bias and the temperature.
        let (tau, eta) = (number("mirostat_tau", 5.0)?, number("mirostat_eta", 0.1)?);
        let mirostat = Mapping::of_numbers(&[("version", version), ("tau", tau), ("eta", eta)]);
        translation.keys.set("mirostat", mirostat.into());
    } else {
        chain(settings, &mut translation)?;
    }
    if let Some(field) = settings.get("logit_bias") {
        translation.keys.set("logit_bias", logit_bias(&field, vocabulary)?);
    }
    Ok(translation)
}

/// Translates the stages that `samplers` names. The settings of any other do nothing.
fn chain(settings: &Section, translation: &mut Translation) -> Result<()> {
    let order = order(settings)?;
    for &stage in &order {
        stage_keys(stage, settings, translation)?;
    }
    let min_keep = settings.read_or("min_keep", 0, |field| field.integer_from(0))?;
    if min_keep > 1 {
        translation.keys.set("min_keep", Value::Number(min_keep as f64));
    }
    // Adaptive-p runs last, wherever it is named.
    translation.order = order.into_iter().filter(|&stage| stage != "adaptive_p").collect();
    if !translation.order.contains(&"temperature") {
        translation.keys.set("temperature", Value::Number(1.0));
        translation.order.push("temperature");
    }
    for (index, &stage) in translation.order.iter().enumerate() {
        let earlier = &translation.order[..index];
        if !translation.is_on(stage) {
            continue;
        }
        if earlier.contains(&stage) && ["temperature", "penalties", "dry", "xtc"].contains(&stage) {
            return Err(format!("cannot honour samplers: it has {stage} twice"));
        }
        if earlier.contains(&"temperature") && translation.keys.get("dynamic_temperature").is_some()
        {
            return Err(format!(
                "cannot honour dynatemp_range while samplers has {stage} after the temperature; \
                 put the temperature last"
            ));
        }
    }
    Ok(())
}

fn order(settings: &Section) -> Result<Vec<&'static str>> {
    let mut letters = DEFAULT_ORDER.to_owned();
    if let Some(field) = settings.get("samplers") {
        letters = match (field.value, field.items()) {
            (Value::Text(letters), _) => letters.clone(),
            (_, Some(names)) => names.map(|name| name.choice(NAMES)).collect::<Result<_>>()?,
            _ => return Err(field.refusal("a list of names, or a string of their letters")),
        };
    }
    if letters.len() > MAX_SAMPLERS {
        return Err(format!("samplers has {} entries; the limit is {MAX_SAMPLERS}", letters.len()));
    }
    let stage = |letter| match LETTERS.iter().find(|(known, _)| *known == letter) {
        Some((_, stage)) => Ok(*stage),
        None => Err(format!("samplers {} must use the letters {DEFAULT_ORDER}a", quoted(&letters))),
    };
    letters.chars().filter(|&letter| letter != RETIRED).map(stage).collect()
}

fn stage_keys(stage: &str, settings: &Section, translation: &mut Translation) -> Result<()> {
    let number = |key, default| settings.number_or(key, default, Range::FINITE);
    let share = |key, default| number(key, default).map(|share| share.clamp(0.0, 1.0));
    // The server has stopped taking -1 for the whole context, but saved requests hold it.
    let window = |key| settings.read_or(key, 64, |field| field.integer_from(-1)).map(|n| n as f64);
    let keys = &mut translation.keys;
    let mut set_if = |is_on, key, numbers: &[(&str, f64)]| {
        if is_on {
            keys.set(key, Mapping::of_numbers(numbers).into());
        }
    };
    match stage {
        "top_n_sigma" => keys.set(stage, Value::Number(number(stage, -1.0)?)),
        "top_k" => keys.set(stage, Value::Number(number(stage, 40.0)?.trunc())),
        "typical_p" => keys.set(stage, Value::Number(share(stage, 1.0)?)),
        "top_p" => keys.set(stage, Value::Number(share(stage, 0.95)?)),
        "min_p" => keys.set(stage, Value::Number(share(stage, 0.05)?)),
        "penalties" => {
            let repetition = settings.number_or("repeat_penalty", 1.0, Range::POSITIVE)?;
            keys.set("repetition_penalty", Value::Number(repetition));
            keys.set("penalty_window", Value::Number(window("repeat_last_n")?));
            for key in ["frequency_penalty", "presence_penalty"] {
                keys.set(key, Value::Number(number(key, 0.0)?));
            }
        }
        "dry" => {
            let (multiplier, base) = (number("dry_multiplier", 0.0)?, number("dry_base", 1.75)?);
            let allowed =
                settings.read_or("dry_allowed_length", 2, |field| field.integer_from(0))?;
            let window = window("dry_penalty_last_n")?;
            let dry = [
                ("multiplier", multiplier),
                ("base", if base < 1.0 { 1.75 } else { base }),
                ("allowed_length", allowed as f64),
                ("window", window),
            ];
            if multiplier != 0.0 && window != 0.0 {
                set_if(true, stage, &dry);
                let default = DEFAULT_BREAKERS.map(str::to_owned).into();
                translation.breaker_texts =
                    settings.read_or("dry_sequence_breakers", default, texts)?;
            }
        }
        "xtc" => {
            let (chance, threshold) =
                (share("xtc_probability", 0.0)?, share("xtc_threshold", 0.1)?);
            let is_on = chance > 0.0 && threshold <= 0.5;
            set_if(is_on, stage, &[("probability", chance), ("threshold", threshold)]);
        }
        "temperature" => {
            let (range, exponent) =
                (number("dynatemp_range", 0.0)?, number("dynatemp_exponent", 1.0)?);
            set_if(range > 0.0, "dynamic_temperature", &[("range", range), ("exponent", exponent)]);
        }
        "adaptive_p" => {
            let (target, decay) = (number("adaptive_target", -1.0)?, share("adaptive_decay", 0.9)?);
            set_if(
                target >= 0.0,
                stage,
                &[("target", target.min(1.0)), ("decay", decay.min(0.99))],
            );
        }
        _ => {
            return Err(format!(
                "cannot honour {stage} in samplers: remove it here, and apply it in the host"
            ));
        }
    }
    Ok(())
}

fn texts(field: &Field) -> Result<Vec<String>> {
    let text = |item: Field| match item.value {
        Value::Text(text) => Ok(text.clone()),
        _ => Err(item.refusal("a string")),
    };
    field.items().ok_or_else(|| field.refusal("a list of strings"))?.map(text).collect()
}

/// Reads `[[id, bias]]` or `{"id": bias}`. A bias of `false` is a ban, the biases of one id add up,
/// and an id outside the vocabulary is skipped.
fn logit_bias(field: &Field, vocabulary: Option<&Vocabulary>) -> Result<Value> {
    let mut sums = HashMap::new();
    let mut add = |id: Option<i64>, token: &str, bias: &Field| {
        let id = id.ok_or_else(|| {
            format!("cannot honour logit_bias for {token}: give a token id, not text")
        })?;
        let is_ban = *bias.value == Value::Bool(false)
            || bias.unchecked_number().is_some_and(|bias| bias as f32 == f32::NEG_INFINITY);
        let bias = if is_ban { f64::NEG_INFINITY } else { bias.number(Range::FINITE)? };
        if id >= 0 && vocabulary.is_none_or(|vocabulary| id < vocabulary.len() as i64) {
            *sums.entry(id).or_insert(0.0) += bias;
        }
        Result::Ok(())
    };
    if let Value::Map(entries) = field.value {
        for (key, bias) in entries.iter().filter(|(_, bias)| *bias != Value::Null) {
            let token = quoted(key);
            add(
                key.trim().parse().ok(),
                &token,
                &field.child(format!("logit_bias[{token}]"), bias),
            )?;
        }
    } else {
        for item in field.items().ok_or_else(|| field.refusal("a list of pairs, or a mapping"))? {
            let [token, bias] = item.pair().ok_or_else(|| item.refusal("[token id, bias]"))?;
            let id = match token.value {
                Value::Text(_) => None,
                _ => Some(token.number(Range::INTEGER)? as i64),
            };
            add(id, &token.value.to_string(), &bias)?;
        }
    }
    Ok(Value::Map(sums.into_iter().map(|(id, sum)| (id.to_string(), Value::Number(sum))).collect()))
}
