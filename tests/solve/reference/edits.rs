//! The adjustments, each by its definition, token by token.

use serde_json::Value;

use super::number;

fn ids(list: &Value) -> Vec<usize> {
    list.as_array().into_iter().flatten().map(|id| id.as_u64().unwrap() as usize).collect()
}

fn latest<'a>(history: &'a [usize], window: &Value, default: i64) -> &'a [usize] {
    let window = usize::try_from(window.as_i64().unwrap_or(default)).unwrap_or(usize::MAX);
    &history[history.len().saturating_sub(window)..]
}

/// `logit_bias`, the sequences and the n-grams.
pub fn bias_and_ban(row: &mut [f32], config: &Value, history: &[usize]) {
    for (id, logit) in row.iter_mut().enumerate() {
        let completes = |sequence: &[usize]| [history, &[id]].concat().ends_with(sequence);
        *logit += number(&config["logit_bias"], &id.to_string(), 0.0) as f32;
        for biased in config["sequence_bias"].as_array().into_iter().flatten() {
            if completes(&ids(&biased["tokens"])) {
                *logit += number(biased, "bias", 0.0) as f32;
            }
        }
        let mut banned = config["banned_sequences"].as_array().into_iter().flatten();
        let ngram = &config["no_repeat_ngram"];
        let repeats =
            |size: u64| latest(history, &ngram["window"], -1).windows(size as usize).any(completes);
        if banned.any(|sequence| completes(&ids(sequence)))
            || ngram["size"].as_u64().is_some_and(repeats)
        {
            *logit = f32::NEG_INFINITY;
        }
    }
}

/// `allowed_token_ids`, and the ban on ending too soon.
pub fn restrict(row: &mut [f32], config: &Value, history: &[usize], prompt_len: usize) {
    let is_short = ((history.len() - prompt_len) as f64) < number(config, "min_tokens", 0.0)
        || (history.len() as f64) < number(config, "min_length", 0.0);
    let (allowed, ends) = (ids(&config["allowed_token_ids"]), ids(&config["end_tokens"]));
    for (id, logit) in row.iter_mut().enumerate() {
        if (!allowed.is_empty() && !allowed.contains(&id)) || (is_short && ends.contains(&id)) {
            *logit = f32::NEG_INFINITY;
        }
    }
}

pub fn penalise(row: &mut [f32], config: &Value, history: &[usize], prompt_len: usize) {
    let skipping = config["penalties_skip_prompt"].as_array().cloned().unwrap_or_default();
    for (id, logit) in row.iter_mut().enumerate() {
        let count = |kind: &str| {
            let seen =
                if skipping.contains(&kind.into()) { &history[prompt_len..] } else { history };
            latest(seen, &config["penalty_window"], 64).iter().filter(|&&token| token == id).count()
        };
        let penalty =
            |kind: &str, default| number(config, &format!("{kind}_penalty"), default) as f32;
        if count("repetition") > 0 {
            let factor = penalty("repetition", 1.0);
            *logit = if *logit > 0.0 { *logit / factor } else { *logit * factor };
        }
        *logit -= count("frequency") as f32 * penalty("frequency", 0.0);
        *logit -= count("presence").min(1) as f32 * penalty("presence", 0.0);
    }
}

pub fn dry(row: &mut [f32], dry: &Value, history: &[usize]) {
    if dry.is_null() {
        return;
    }
    let text = latest(history, &dry["window"], 64);
    let breakers = Vec::from_iter(dry["breakers"].as_array().into_iter().flatten().map(ids));
    let after_breaker = (0..text.len()).rev().find_map(|start| {
        let found = breakers.iter().filter(|breaker| text[start..].starts_with(breaker));
        found.map(|breaker| text.len() - start - breaker.len()).min()
    });
    let allowed = number(dry, "allowed_length", 2.0) as usize;
    for (id, logit) in row.iter_mut().enumerate() {
        let repeat_before = |place: usize| {
            (0..=place).rfind(|&length| text.ends_with(&text[place - length..place]))
        };
        let longest =
            (1..text.len()).filter(|&place| text[place] == id).filter_map(repeat_before).max();
        let length = longest.map(|length| length.min(after_breaker.unwrap_or(usize::MAX)));
        if let Some(length) =
            length.filter(|&length| length >= allowed && !breakers.contains(&vec![id]))
        {
            *logit -= (number(dry, "multiplier", 0.8)
                * number(dry, "base", 1.75).powi((length - allowed) as i32))
                as f32;
        }
    }
}
