//! A request to llama.cpp's server. Where the server clamps a number, so does this.

use super::mapping::Mapping;
use super::translation::{Dialect, Translation};
use super::{biases, llama_sources};
use crate::text::{Field, Names, Range, Result, Section, Value, quoted};

pub(super) const DIALECT: Dialect = Dialect {
    name: "llama.cpp",
    reads: "temperature top_k top_p min_p typical_p top_n_sigma min_keep samplers logit_bias \
            repeat_penalty repeat_last_n frequency_penalty presence_penalty dynatemp_range \
            dynatemp_exponent xtc_probability xtc_threshold dry_multiplier dry_base \
            dry_allowed_length dry_penalty_last_n dry_sequence_breakers mirostat mirostat_tau \
            mirostat_eta adaptive_target adaptive_decay",
    passes_over: "model messages prompt stream n seed stop max_tokens max_completion_tokens logprobs \
                  tools n_predict n_keep n_probs cache_prompt id_slot slot_id image_data n_ctx lora \
                  input_prefix input_suffix input_extra general.architecture",
    consults: llama_sources::WRAPPERS,
    unwrap: llama_sources::as_request,
    translate,
};

const DEFAULT_ORDER: &str = "edskypmxt";
const DEFAULT_BREAKERS: [&str; 4] = ["\n", ":", "\"", "*"];

/// The most entries in `samplers`, which is as many as a `support` list can hold.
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

fn translate(settings: &Section) -> Result<Translation> {
    let temperature = settings.number_or("temperature", 0.8, Range::FINITE)?.max(0.0);
    let mut translation = Translation::new(&[("temperature", temperature)], &["temperature"]);
    // Mirostat takes the place of every stage but the bias and the temperature.
    if !add_sampler("mirostat", settings, &mut translation)? {
        chain(settings, &mut translation)?;
    }
    for key in ["dry", "xtc", "dynamic_temperature", "mirostat", "adaptive_p"] {
        // The server does not mind a bad setting of a sampler that is off.
        if let Ok((usable, _)) = sampler(key, settings) {
            translation.dormant.set(key, usable.into());
        }
    }
    let has_dry = translation.is_on("dry");
    let default = if has_dry { DEFAULT_BREAKERS.map(str::to_owned).into() } else { Vec::new() };
    translation.breaker_texts = match settings.read_or("dry_sequence_breakers", default, texts) {
        Err(_) if !has_dry => Vec::new(),
        texts => texts?,
    };
    translation.biases = settings.read_or("logit_bias", Vec::new(), biases::read)?;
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
    let keys = &mut translation.keys;
    match stage {
        "top_n_sigma" => keys.set(stage, Value::Number(number(stage, -1.0)?)),
        "top_k" => keys.set(stage, Value::Number(number(stage, 40.0)?.trunc())),
        "typical_p" => keys.set(stage, Value::Number(share(stage, 1.0)?)),
        "top_p" => keys.set(stage, Value::Number(share(stage, 0.95)?)),
        "min_p" => keys.set(stage, Value::Number(share(stage, 0.05)?)),
        "penalties" => {
            let repetition = settings.number_or("repeat_penalty", 1.0, Range::POSITIVE)?;
            keys.set("repetition_penalty", Value::Number(repetition));
            keys.set("penalty_window", Value::Number(window(settings, "repeat_last_n")?));
            for key in ["frequency_penalty", "presence_penalty"] {
                keys.set(key, Value::Number(number(key, 0.0)?));
            }
        }
        "dry" | "xtc" | "adaptive_p" => _ = add_sampler(stage, settings, translation)?,
        "temperature" => _ = add_sampler("dynamic_temperature", settings, translation)?,
        _ => {
            return Err(format!(
                "cannot honour {stage} in samplers: remove it here, and apply it in the host"
            ));
        }
    }
    Ok(())
}

/// Sets our `key` if the settings turn that sampler on, and says whether they do.
fn add_sampler(key: &str, settings: &Section, translation: &mut Translation) -> Result<bool> {
    let (mapping, is_on) = sampler(key, settings)?;
    if is_on {
        translation.keys.set(key, mapping.into());
    }
    Ok(is_on)
}

/// Our mapping for the sampler `key`, and whether that sampler is on. A setting whose value turns it off is
/// left out of the mapping.
fn sampler(key: &str, settings: &Section) -> Result<(Mapping, bool)> {
    let number = |key, default| settings.number_or(key, default, Range::FINITE);
    let share = |key, default| number(key, default).map(|share| share.clamp(0.0, 1.0));
    let above_0 = |number: f64| (number > 0.0).then_some(number);
    let entries: &[(&str, Option<f64>)] = match key {
        "dry" => {
            let allowed =
                settings.read_or("dry_allowed_length", 2, |field| field.integer_from(0))?;
            let base = number("dry_base", 1.75)?;
            &[
                (
                    "multiplier",
                    Some(number("dry_multiplier", 0.0)?).filter(|&factor| factor != 0.0),
                ),
                ("base", Some(if base < 1.0 { 1.75 } else { base })),
                ("allowed_length", Some(allowed as f64)),
                (
                    "window",
                    Some(window(settings, "dry_penalty_last_n")?).filter(|&tokens| tokens != 0.0),
                ),
            ]
        }
        "xtc" => &[
            ("probability", above_0(share("xtc_probability", 0.0)?)),
            ("threshold", Some(share("xtc_threshold", 0.1)?).filter(|&threshold| threshold <= 0.5)),
        ],
        "dynamic_temperature" => &[
            ("range", above_0(number("dynatemp_range", 0.0)?)),
            ("exponent", Some(number("dynatemp_exponent", 1.0)?)),
        ],
        "mirostat" => &[
            ("version", above_0(number("mirostat", 0.0)?.min(2.0).trunc())),
            ("tau", Some(number("mirostat_tau", 5.0)?)),
            ("eta", Some(number("mirostat_eta", 0.1)?)),
        ],
        _ => &[
            (
                "target",
                Some(number("adaptive_target", -1.0)?.min(1.0)).filter(|&target| target >= 0.0),
            ),
            ("decay", Some(share("adaptive_decay", 0.9)?.min(0.99))),
        ],
    };
    let usable = Vec::from_iter(entries.iter().filter_map(|&(name, number)| Some((name, number?))));
    Ok((Mapping::of_numbers(&usable), usable.len() == entries.len()))
}

/// Reads a window's length. The server no longer takes -1 for the whole context, but saved requests hold it.
fn window(settings: &Section, key: &str) -> Result<f64> {
    settings.read_or(key, 64, |field| field.integer_from(-1)).map(|tokens| tokens as f64)
}

fn texts(field: &Field) -> Result<Vec<String>> {
    let text = |item: Field| match item.value {
        Value::Text(text) => Ok(text.clone()),
        _ => Err(item.refusal("a string")),
    };
    field.items().ok_or_else(|| field.refusal("a list of strings"))?.map(text).collect()
}
