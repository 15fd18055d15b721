//! Whose key is whose, and which of them shape a distribution. Each list of keys is separated by spaces.

use std::collections::HashSet;

use super::llama_sources::GGUF_PREFIX;
use super::translation::Dialect;
use super::{llama_cpp, transformers, vllm};
use crate::text::{Result, Value, find_key, quoted, same_name, suggestion};

pub(super) const DIALECTS: [&Dialect; 3] =
    [&transformers::DIALECT, &llama_cpp::DIALECT, &vllm::DIALECT];

/// The most top-level keys in a tool's settings. It bounds the time taken, since each is compared with every
/// list here.
pub(super) const MAX_KEYS: usize = 1024;

/// Programs that have no dialect. Each has its name, the keys that only its own files hold, and keys that give
/// it away only outside a request, since SillyTavern also sends those to llama.cpp.
const OTHER_PROGRAMS: [(&str, &str, &str); 2] = [
    (
        "SillyTavern",
        "temperature_last sampler_order sampler_priority freq_pen presence_pen",
        "rep_pen rep_pen_range",
    ),
    ("Ollama", "num_keep penalize_newline keep_alive options", "num_predict num_ctx"),
];

/// The value with which a setting does nothing, besides null and an empty string or list.
#[derive(Clone, Copy)]
pub(super) enum Neutral {
    /// 1, or true.
    One,
    /// 0, false or an empty mapping.
    Zero,
    /// A number of at most 0, false or an empty mapping.
    NotAbove0,
    Negative,
    /// True or false, which says only whether the settings beside it are in use.
    Switch,
    /// A value that asks for unconstrained text.
    FreeText,
}

/// Settings that shape a distribution, ours among them. A dialect refuses those that it does not list.
const SHAPING: [(Neutral, &str); 6] = [
    (
        Neutral::One,
        "temp tfs tfs_z typical typical_p typ_p repeat_penalty repetition_penalty rep_pen do_sample \
         num_beams best_of guidance_scale encoder_repetition_penalty",
    ),
    (
        Neutral::Zero,
        "rep_pen_range repetition_penalty_range penalty_window dry xtc no_repeat_ngram",
    ),
    (
        Neutral::NotAbove0,
        "top_a top_h top_n_sigma nsigma epsilon_cutoff eta_cutoff min_keep dynatemp_range \
         xtc_probability dry_multiplier mirostat mirostat_mode smoothing_factor logit_bias \
         sequence_bias no_repeat_ngram_size encoder_no_repeat_ngram_size min_length min_new_tokens \
         min_tokens ignore_eos remove_invalid_values force_bos_token_to_be_generated watermarking \
         use_beam_search structured_outputs vllm_xargs extra_args",
    ),
    (
        Neutral::Negative,
        "samplers repeat_last_n adaptive_target bad_words bad_words_ids suppress_tokens \
         begin_suppress_tokens forced_bos_token_id forced_eos_token_id forced_decoder_ids \
         force_words_ids constraints dola_layers exponential_decay_length_penalty \
         watermarking_config allowed_token_ids trace_decode_token_ids logits_processors grammar \
         json_schema structural_tag guided_json guided_regex guided_choice guided_grammar \
         thinking_token_budget thinking_budget_tokens reasoning_budget_tokens \
         composimplex preset support regularizers lambda base_distribution solver chooser \
         banned_sequences adaptive_p",
    ),
    (Neutral::Switch, "dynamic_temperature"),
    (Neutral::FreeText, "response_format text tool_choice"),
];

/// The names that one setting has in different tools, and on llama.cpp's command line.
const SYNONYMS: [&str; 8] = [
    "temperature temp",
    "typical_p typ_p typical",
    "top_n_sigma nsigma",
    "repetition_penalty repeat_penalty rep_pen",
    "repeat_last_n rep_pen_range repetition_penalty_range",
    "mirostat mirostat_mode",
    "mirostat_eta mirostat_lr",
    "mirostat_tau mirostat_ent",
];

/// A list under one of these is the conversation or its tools, and may hold anything.
const CONTENT: &str = "messages input prompt system documents tools functions";

/// No server samples by an object under one of these: a request's own tags, its chat template's variables, and
/// what llama.cpp's `/props` holds for its web page.
const UNREAD_OBJECTS: &str = "metadata chat_template_kwargs webui_settings ui_settings";

pub(super) fn lists(keys: &str, key: &str) -> bool {
    !key.is_empty() && keys.split(' ').any(|listed| same_name(listed, key))
}

pub(super) fn knows(dialect: &Dialect, key: &str) -> bool {
    lists(dialect.reads, key) || lists(dialect.passes_over, key)
}

pub(super) fn neutral_of(key: &str) -> Option<Neutral> {
    let listed = SHAPING.iter().find(|(_, keys)| lists(keys, key)).map(|(neutral, _)| *neutral);
    listed.or(key.starts_with(GGUF_PREFIX).then_some(Neutral::Negative))
}

pub(super) fn is_a_tools_key(key: &str) -> bool {
    neutral_of(key).is_some() || DIALECTS.iter().any(|dialect| knows(dialect, key))
}

/// The key that the dialect reads for the same setting.
pub(super) fn synonym(dialect: &Dialect, key: &str) -> Option<&'static str> {
    let names = SYNONYMS.iter().find(|names| lists(names, key))?;
    names.split(' ').find(|name| lists(dialect.reads, name))
}

pub(super) fn is_neutral(value: &Value, neutral: Neutral) -> bool {
    match (value, neutral) {
        (Value::Null, _) => true,
        (Value::List(items), _) => items.is_empty(),
        (Value::Text(text), _) if text.is_empty() => true,
        (Value::Text(word), Neutral::FreeText) => lists("text none auto", word),
        (Value::Map(entries), Neutral::FreeText) => entries
            .iter()
            .all(|(key, value)| !lists("type format", key) || is_neutral(value, neutral)),
        (Value::Map(entries), Neutral::Zero | Neutral::NotAbove0) => entries.is_empty(),
        (Value::Bool(_), Neutral::Switch) => true,
        (Value::Bool(flag), _) => *flag == matches!(neutral, Neutral::One),
        (_, Neutral::One) => value.as_number() == Some(1.0),
        (_, Neutral::Zero | Neutral::Switch) => value.as_number() == Some(0.0),
        (_, Neutral::NotAbove0) => value.as_number().is_some_and(|number| number <= 0.0),
        _ => value.as_number().is_some_and(|number| number < 0.0),
    }
}

pub(super) fn dialect(name: &str) -> Result<&'static Dialect> {
    let name = if same_name(name, "openai") { "vllm" } else { name };
    DIALECTS.into_iter().find(|dialect| same_name(dialect.name, name)).ok_or_else(|| {
        let advice = suggestion(name, &["transformers", "llama.cpp", "vllm", "openai"]);
        format!("unknown dialect {}{advice}", quoted(name))
    })
}

/// The message for a key that gives away a program with no dialect.
pub(super) fn other_program(key: &str, is_in_a_request: bool) -> Option<String> {
    let mut programs = OTHER_PROGRAMS.iter();
    let (program, ..) = programs
        .find(|(_, own, sent)| lists(own, key) || (!is_in_a_request && lists(sent, key)))?;
    Some(format!(
        "These look like {program}'s settings, which cannot be imported: the dialects are \
         transformers, llama.cpp and vllm. Write the values as a config (docs/config.md)"
    ))
}

/// What follows a key's last dot, as `temperature` does in `llm.prediction.temperature`.
pub(super) fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

/// Every tool's keys that shape a distribution, in any style: `top_k`, `topK` or `sampling.top-k`.
pub(super) struct SamplingKeys(HashSet<[u8; Self::LONGEST]>);

impl SamplingKeys {
    const LONGEST: usize = 40;

    pub fn new() -> Self {
        // `text` is too common a word to mean anything out of its place.
        let shaping = SHAPING.iter().filter(|(neutral, _)| !matches!(neutral, Neutral::FreeText));
        let lists = shaping.map(|(_, keys)| *keys).chain(DIALECTS.map(|dialect| dialect.reads));
        Self(
            lists
                .chain(SYNONYMS)
                .flat_map(|keys| keys.split(' '))
                .filter_map(Self::letters)
                .collect(),
        )
    }

    pub fn contains(&self, key: &str) -> bool {
        Self::letters(last_part(key)).is_some_and(|letters| self.0.contains(&letters))
    }

    /// The first sampling key within `json`, which is the value of `key`.
    pub fn find_under<'j>(&self, key: &str, json: &'j str) -> Option<&'j str> {
        let is_free = |key: &str, json: &str| {
            lists(if json.starts_with('[') { CONTENT } else { UNREAD_OBJECTS }, key)
        };
        if is_free(key, json) { None } else { find_key(json, |key| self.contains(key), is_free) }
    }

    /// The key in lower case, with no separators, and padded with zeros.
    fn letters(key: &str) -> Option<[u8; Self::LONGEST]> {
        let mut letters = [0; Self::LONGEST];
        let kept = key.bytes().filter(|byte| !matches!(byte, b'_' | b'-'));
        letters.iter_mut().zip(kept).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
        (key.len() <= Self::LONGEST).then_some(letters)
    }
}
