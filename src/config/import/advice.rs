//! What a config's unknown keys were meant to be, where they are another tool's.

use super::keys::{DIALECTS, is_a_tools_key, knows, lists, other_program};
use crate::text::{UnknownKey, same_name};

/// Our keys, each followed by other tools' names for it.
const OUR_NAMES: [&str; 26] = [
    "temperature temp",
    "typical_p typ_p",
    "top_n_sigma nsigma",
    "support samplers sampler_order sampler_priority",
    "min_keep min_tokens_to_keep",
    "min_tokens min_new_tokens",
    "end_tokens eos_token_id stop_token_ids",
    "repetition_penalty repeat_penalty rep_pen",
    "frequency_penalty freq_pen",
    "presence_penalty presence_pen",
    "penalty_window repeat_last_n penalty_last_n rep_pen_range repetition_penalty_range",
    "no_repeat_ngram no_repeat_ngram_size",
    "banned_sequences bad_words_ids bad_words suppress_tokens",
    "dynamic_temperature dynatemp_range dynatemp_exponent",
    "xtc xtc_probability xtc_threshold",
    "dry dry_multiplier dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers",
    "mirostat mirostat_mode mirostat_tau mirostat_eta mirostat_lr mirostat_ent",
    "adaptive_p adaptive_target adaptive_decay",
    "window penalty_last_n last_n",
    "breakers sequence_breakers",
    "version mode",
    "eta lr learning_rate mirostat_lr",
    "tau ent mirostat_ent",
    "lr learning_rate",
    "tol tolerance",
    "threads n_threads num_thread",
];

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
    if let Some(message) = top().find_map(|key| other_program(key, false)) {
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
