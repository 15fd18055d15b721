//! Whose key is whose: what an import refuses, and what a config's unknown keys were meant to be.
//! Each list of keys is separated by spaces.

use super::translation::Dialect;
use super::{llama_cpp, transformers, vllm};
use crate::text::{
    MAX_MESSAGE_BYTES, Result, Section, UnknownKey, Value, nearest, quoted, same_name, suggestion,
};

const DIALECTS: [&Dialect; 3] = [&transformers::DIALECT, &llama_cpp::DIALECT, &vllm::DIALECT];

/// Each key is compared with every list here.
const MAX_KEYS: usize = 1024;

/// Programs that have no dialect, and keys that only their files hold.
const OTHER_PROGRAMS: [(&str, &str); 2] = [
    (
        "SillyTavern",
        "rep_pen rep_pen_range temperature_last sampler_order sampler_priority freq_pen presence_pen",
    ),
    ("Ollama", "num_predict num_keep num_ctx penalize_newline keep_alive options"),
];

/// The value with which a setting does nothing, besides null and an empty string or list.
#[derive(Clone, Copy)]
enum Neutral {
    /// Or true.
    One,
    /// Or less, or false, or an empty mapping.
    Zero,
    Negative,
    /// What asks for unconstrained text.
    FreeText,
}

/// Settings that shape a distribution. A dialect refuses those that it does not list.
const SHAPING: [(Neutral, &str); 4] = [
    (
        Neutral::One,
        "temp tfs tfs_z typical_p typ_p repeat_penalty repetition_penalty do_sample num_beams \
         best_of guidance_scale encoder_repetition_penalty",
    ),
    (
        Neutral::Zero,
        "top_a top_h top_n_sigma nsigma epsilon_cutoff eta_cutoff min_keep dynatemp_range \
         xtc_probability dry_multiplier mirostat mirostat_mode smoothing_factor logit_bias \
         sequence_bias no_repeat_ngram_size encoder_no_repeat_ngram_size min_length min_new_tokens \
         min_tokens ignore_eos remove_invalid_values force_bos_token_to_be_generated watermarking \
         use_beam_search structured_outputs extra_body sampling_params generation_config \
         default_generation_settings",
    ),
    (
        Neutral::Negative,
        "samplers repeat_last_n adaptive_target bad_words bad_words_ids suppress_tokens \
         begin_suppress_tokens forced_bos_token_id forced_eos_token_id forced_decoder_ids \
         force_words_ids constraints dola_layers exponential_decay_length_penalty \
         watermarking_config allowed_token_ids trace_decode_token_ids logits_processors grammar \
         json_schema structural_tag guided_json guided_regex guided_choice guided_grammar \
         thinking_token_budget thinking_budget_tokens reasoning_budget_tokens \
         preset support regularizers lambda",
    ),
    (Neutral::FreeText, "response_format text tool_choice"),
];

/// Our keys, each followed by other tools' names for it.
const OUR_NAMES: [&str; 22] = [
    "temperature temp",
    "typical_p typ_p",
    "top_n_sigma nsigma",
    "support samplers sampler_order sampler_priority",
    "min_keep min_tokens_to_keep",
    "repetition_penalty repeat_penalty rep_pen",
    "frequency_penalty freq_pen",
    "presence_penalty presence_pen",
    "penalty_window repeat_last_n penalty_last_n rep_pen_range repetition_penalty_range",
    "no_repeat_ngram no_repeat_ngram_size",
    "banned_sequences bad_words_ids bad_words suppress_tokens",
    "dynamic_temperature dynatemp_range dynatemp_exponent",
    "xtc xtc_probability xtc_threshold",
    "dry dry_multiplier dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers",
    "mirostat mirostat_mode mirostat_tau mirostat_eta",
    "adaptive_p adaptive_target adaptive_decay",
    "window penalty_last_n last_n",
    "breakers sequence_breakers",
    "version mode",
    "lr learning_rate",
    "tol tolerance",
    "threads n_threads num_thread",
];

fn lists(keys: &str, key: &str) -> bool {
    keys.split(' ').any(|listed| same_name(listed, key))
}

fn knows(dialect: &Dialect, key: &str) -> bool {
    lists(dialect.reads, key) || lists(dialect.passes_over, key)
}

fn neutral_of(key: &str) -> Option<Neutral> {
    SHAPING.iter().find(|(_, keys)| lists(keys, key)).map(|(neutral, _)| *neutral)
}

fn is_a_tools_key(key: &str) -> bool {
    neutral_of(key).is_some() || DIALECTS.iter().any(|dialect| knows(dialect, key))
}

fn is_neutral(value: &Value, neutral: Neutral) -> bool {
    match (value, neutral) {
        (Value::Null, _) => true,
        (Value::List(items), _) => items.is_empty(),
        (Value::Text(text), _) if text.is_empty() => true,
        (Value::Text(word), Neutral::FreeText) => lists("text none auto", word),
        (Value::Map(entries), Neutral::FreeText) => entries
            .iter()
            .all(|(key, value)| !lists("type format", key) || is_neutral(value, neutral)),
        (Value::Map(entries), Neutral::Zero) => entries.is_empty(),
        (Value::Bool(flag), _) => *flag == matches!(neutral, Neutral::One),
        (_, Neutral::One) => value.as_number() == Some(1.0),
        (_, Neutral::Zero) => value.as_number().is_some_and(|number| number <= 0.0),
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

fn other_program(key: &str) -> Option<String> {
    let (program, _) = OTHER_PROGRAMS.iter().find(|(_, keys)| lists(keys, key))?;
    Some(format!(
        "These look like {program}'s settings, which cannot be imported: the dialects are \
         transformers, llama.cpp and vllm. Write the values as a config (docs/config.md)"
    ))
}

/// Refuses, in one message, every setting that would otherwise be lost.
pub(super) fn check(dialect: &Dialect, settings: &Section) -> Result<()> {
    const REMEDY: &str = ": remove them here, and apply them in the host or the overrides";
    let count = settings.entries().len();
    if count > MAX_KEYS {
        return Err(format!("the settings have {count} keys; the limit is {MAX_KEYS}"));
    }
    let reads = Vec::from_iter(dialect.reads.split(' '));
    let (mut refused, mut left_off) = (String::new(), 0);
    for &(key, value) in settings.entries() {
        if let Value::Slip(slip) = value {
            return Err(slip.to_string());
        }
        if let Some(message) = other_program(key) {
            return Err(format!("found the key {}. {message}", quoted(key)));
        }
        if lists(dialect.reads, key) {
            settings.check_not_repeated(key)?;
        }
        let note = match neutral_of(key) {
            _ if knows(dialect, key) => continue,
            Some(neutral) if is_neutral(value, neutral) => continue,
            Some(_) => {
                let reader = DIALECTS.iter().find(|other| lists(other.reads, key));
                reader
                    .map(|other| format!(" (a key of the dialect {})", other.name))
                    .unwrap_or_default()
            }
            // The tool would pass over a misspelt setting, but its author meant something by it.
            None => match nearest(key, &reads) {
                Some(meant) if !is_a_tools_key(key) => format!(" (did you mean \"{meant}\"?)"),
                _ => continue,
            },
        };
        let item = format!(", {}{note}", quoted(key));
        if refused.len() + item.len() + REMEDY.len() + 64 <= MAX_MESSAGE_BYTES {
            refused += &item;
        } else {
            left_off += 1;
        }
    }
    let Some(refused) = refused.strip_prefix(", ") else { return Ok(()) };
    let more = if left_off > 0 { format!(" and {left_off} more") } else { String::new() };
    Err(format!("the dialect {} cannot honour the settings {refused}{more}{REMEDY}", dialect.name))
}

/// Suggests our name for another tool's key, and nothing for one that is merely spelt like ours.
pub(super) fn suggest_our_names(unknown: &mut [UnknownKey]) -> Option<String> {
    for unknown in unknown {
        let names = OUR_NAMES.iter().filter_map(|names| names.split_once(' '));
        let mut ours = names.filter(|(_, theirs)| lists(theirs, &unknown.key));
        if let Some((ours, _)) =
            ours.find(|(ours, _)| unknown.allowed.iter().any(|key| key == ours))
        {
            unknown.meant = Some(ours.to_owned());
        } else if unknown.path.is_empty() && is_a_tools_key(&unknown.key) {
            unknown.meant = None;
        }
    }
    None
}

/// As [`suggest_our_names`], and says whose settings a config with these keys seems to be.
pub(crate) fn advise(unknown: &mut [UnknownKey]) -> Option<String> {
    suggest_our_names(unknown);
    let top =
        || unknown.iter().filter(|unknown| unknown.path.is_empty()).map(|unknown| &unknown.key);
    if let Some(message) = top().find_map(|key| other_program(key)) {
        return Some(message);
    }
    if top().all(|key| same_name(key, "seed")) {
        return top().next().map(|_| "A seed is given to each call, or to a sampler".to_owned());
    }
    let scores = DIALECTS.map(|dialect| top().filter(|key| knows(dialect, key)).count());
    let best = scores.into_iter().max().filter(|&best| best > 0)?;
    let likeliest = DIALECTS.iter().zip(scores).filter(|(_, score)| *score == best);
    let names = Vec::from_iter(likeliest.map(|(dialect, _)| dialect.name)).join(" or ");
    Some(format!(
        "If these are settings for {names}, import them (csx_decoder_import, docs/import.md)"
    ))
}
