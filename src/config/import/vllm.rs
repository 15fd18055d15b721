//! An OpenAI-style request, with vLLM's extra fields.

use super::translation::{Dialect, Translation};
use crate::adjust::read_ids;
use crate::text::{Range, Result, Section, Value};

pub(super) const DIALECT: Dialect = Dialect {
    name: "vllm",
    reads: "temperature top_k top_p min_p repetition_penalty frequency_penalty presence_penalty \
            logit_bias min_tokens allowed_token_ids",
    // Here `ignore_eos` only keeps the request running.
    passes_over: "model messages prompt stream n seed stop max_tokens max_completion_tokens logprobs \
                  top_logprobs user tools stop_token_ids skip_special_tokens ignore_eos input \
                  max_output_tokens extra_body prompt_embeds",
    consults: "stop_token_ids",
    unwrap: |settings| settings,
    translate,
};

/// vLLM raises a lower temperature to this, unless it is 0.
const LOWEST_TEMPERATURE: f64 = 0.01;

/// vLLM cuts each bias to this size.
const LARGEST_BIAS: f64 = 100.0;

fn translate(settings: &Section) -> Result<Translation> {
    let number = |key, default, range| settings.number_or(key, default, range);
    let temperature = number("temperature", 1.0, Range::NON_NEGATIVE)?;
    let numbers = [
        ("temperature", if temperature > 0.0 { temperature.max(LOWEST_TEMPERATURE) } else { 0.0 }),
        ("min_p", number("min_p", 0.0, Range::PROBABILITY)?),
        ("top_k", number("top_k", 0.0, Range::INTEGER)?),
        ("top_p", number("top_p", 1.0, Range::PROBABILITY)?),
        ("repetition_penalty", number("repetition_penalty", 1.0, Range::POSITIVE)?),
        ("frequency_penalty", number("frequency_penalty", 0.0, Range::FINITE)?),
        ("presence_penalty", number("presence_penalty", 0.0, Range::FINITE)?),
        ("penalty_window", -1.0),
    ];
    let mut translation = Translation::new(&numbers, &["temperature", "min_p", "top_k", "top_p"]);
    let skipping = ["presence", "frequency"].map(|penalty| Value::Text(penalty.to_owned()));
    translation.keys.set("penalties_skip_prompt", Value::List(skipping.into()));
    if let Some(field) = settings.get("logit_bias") {
        let mut biases = field.value.clone();
        // The config's reader judges the rest.
        if let Value::Map(entries) = &mut biases {
            for (_, bias) in entries {
                if let Some(number) = bias.as_number() {
                    *bias = Value::Number(number.clamp(-LARGEST_BIAS, LARGEST_BIAS));
                }
            }
        }
        translation.keys.set("logit_bias", biases);
    }
    if let Some(field) = settings.get("allowed_token_ids") {
        let ids = read_ids(&field)?;
        if !ids.is_empty() {
            translation.keys.set("allowed_token_ids", field.value.clone());
        }
    }
    let min_tokens = number("min_tokens", 0.0, Range::INTEGER)?;
    translation.keys.set("min_tokens", Value::Number(min_tokens.max(0.0)));
    translation.stop_tokens = match settings.read_or("stop_token_ids", Vec::new(), read_ids) {
        // Unless the overrides bring a minimum, they are only the host's concern.
        Err(_) if min_tokens <= 0.0 => Vec::new(),
        tokens => tokens?,
    };
    Ok(translation)
}
