//! What a dialect makes of its settings, and how a tool's order of stages is said in a config.

use super::biases::Bias;
use super::mapping::Mapping;
use super::vocabulary::{Vocabulary, sequences_value};
use crate::error::Fault;
use crate::host::headroom;
use crate::text::{Result, Section, Value};

/// One tool's form of settings. Each list of keys is separated by spaces.
pub(super) struct Dialect {
    pub name: &'static str,
    /// The keys that `translate` honours.
    pub reads: &'static str,
    /// Usual keys that leave its distribution alone. They tell its files from others.
    pub passes_over: &'static str,
    /// The other keys whose values `unwrap` or `translate` needs, however long they are.
    pub consults: &'static str,
    /// Brings the settings that the tool itself keeps elsewhere to the top level.
    pub unwrap: fn(Mapping) -> Mapping,
    pub translate: fn(&Section) -> Result<Translation>,
}

/// Each flat rule's key and its `type` in a `support` list, in the order of our own flat keys.
pub(super) const RULES: [(&str, &str); 8] = [
    ("top_n_sigma", "top_n_sigma"),
    ("top_h", "top_h"),
    ("top_k", "top_k"),
    ("top_p", "top_p"),
    ("min_p", "min_p"),
    ("typical_p", "typical"),
    ("epsilon_cutoff", "epsilon"),
    ("eta_cutoff", "eta"),
];

const PENALTIES: [(&str, f64); 3] =
    [("repetition_penalty", 1.0), ("frequency_penalty", 0.0), ("presence_penalty", 0.0)];

#[derive(Default)]
pub(super) struct Translation {
    /// A config of ours with flat rules, which always has `temperature`.
    pub keys: Mapping,
    /// The tool's stages: `temperature`, once, and any of `penalties`, `dry`, `xtc` and the keys of
    /// [`RULES`]. An edit that is not here runs first, and XTC last.
    pub order: Vec<&'static str>,
    /// The texts to make `dry.breakers` from, unless the overrides give those.
    pub breaker_texts: Vec<String>,
    /// The biases, which become `logit_bias` once their texts have been turned into tokens.
    pub biases: Vec<Bias>,
    /// The tool's name for the setting that became `min_tokens`, if that is another.
    pub min_tokens_key: Option<&'static str>,
    /// A request's own stop tokens, which `min_tokens` holds back together with the model's end tokens.
    pub stop_tokens: Vec<u32>,
    /// The settings of each sampler that is off, for overrides that turn it on.
    pub dormant: Mapping,
}

impl Translation {
    pub fn new(numbers: &[(&str, f64)], order: &[&'static str]) -> Translation {
        let keys = Mapping::of_numbers(numbers);
        Translation { keys, order: order.to_vec(), ..Translation::default() }
    }

    /// Whether the stage can change a distribution.
    pub fn is_on(&self, stage: &str) -> bool {
        let number = self.keys.number(stage);
        match stage {
            "temperature" => true,
            "penalties" => {
                PENALTIES.iter().any(|&(key, off)| self.keys.number(key).is_some_and(|x| x != off))
            }
            "dry" | "xtc" | "top_h" => self.keys.get(stage).is_some(),
            "top_p" | "typical_p" => number.is_some_and(|mass| mass < 1.0),
            _ => number.is_some_and(|parameter| parameter > 0.0),
        }
    }

    pub fn turn_off(&mut self, stage: &str) {
        if stage == "penalties" {
            PENALTIES.iter().for_each(|(key, _)| drop(self.keys.take(key)));
        } else {
            self.keys.take(stage);
        }
    }

    /// Makes `breaker_texts` into `dry.breakers`, if DRY is still on and has none. `reserved` is the
    /// memory that the rest of the import may still take.
    pub fn make_breakers(
        &mut self,
        vocabulary: Option<&Vocabulary>,
        reserved: usize,
    ) -> std::result::Result<(), Fault> {
        let Some(mut dry) = self.keys.take_mapping("dry") else { return Ok(()) };
        let is_settled = dry.get("breakers").is_some() || dry.number("multiplier") == Some(0.0);
        if !is_settled && !self.breaker_texts.is_empty() {
            let vocabulary = vocabulary.ok_or_else(|| Fault::Config(
                "cannot honour dry_sequence_breakers without the vocabulary: they are text, and by \
                 default a newline, :, \" and *. Import with the vocabulary, give token ids as \
                 dry.breakers in the overrides, or write \"dry_sequence_breakers\": [] for none".to_owned()))?;
            headroom::require(reserved + vocabulary.memory_for_breakers(&self.breaker_texts))?;
            let texts = Vec::from_iter(self.breaker_texts.iter().map(String::as_str));
            dry.set("breakers", sequences_value(&vocabulary.breakers(&texts)?));
        }
        self.keys.set("dry", dry.into());
        Ok(())
    }

    /// Refuses a minimum, by the tool's name for it, if nothing says which tokens end a text.
    pub fn check_end_tokens(&self, models_end_tokens: &[u32]) -> Result<()> {
        let is_on = |key: &&str| self.keys.number(key).is_some_and(|count| count > 0.0);
        let is_known = !models_end_tokens.is_empty() || self.keys.get("end_tokens").is_some();
        let Some(key) = ["min_tokens", "min_length"].into_iter().find(is_on).filter(|_| !is_known)
        else {
            return Ok(());
        };
        Err(format!(
            "cannot honour {} without the model's end tokens: give them as end_tokens in the overrides",
            self.min_tokens_key.unwrap_or(key)
        ))
    }

    /// The config, with the order as its `support` unless it has one. The keys must be valid.
    pub fn into_config(mut self) -> Value {
        let temperature = self.keys.number("temperature").unwrap_or(1.0);
        let mut stages = std::mem::take(&mut self.order);
        stages.retain(|stage| self.is_on(stage));
        // What the tool has divided the logits by so far. Ours are divided only at the end.
        let mut divisor = 1.0;
        let (mut support, mut dry_has_run) = (Vec::new(), false);
        for (index, &stage) in stages.iter().enumerate() {
            let mut entry = Mapping::default();
            let mut type_name = stage;
            match stage {
                "temperature" => {
                    // With either of these, a temperature of 0 does not leave just the best token.
                    let is_open = self.keys.get("dynamic_temperature").is_some()
                        || self.keys.number("guidance").is_some_and(|guidance| guidance != 0.0);
                    if !is_open || temperature > 0.0 {
                        divisor = temperature;
                    }
                    continue;
                }
                // A temperature of 0 has left one token.
                _ if divisor == 0.0 => {
                    self.turn_off(stage);
                    continue;
                }
                // An edit that comes first needs no entry, and is faster without one.
                "penalties" => {
                    self.keys.scale("frequency_penalty", divisor);
                    self.keys.scale("presence_penalty", divisor);
                    if support.is_empty() && !dry_has_run {
                        continue;
                    }
                }
                "dry" => {
                    if let Some(mut dry) = self.keys.take_mapping("dry") {
                        dry.scale("multiplier", divisor);
                        self.keys.set("dry", dry.into());
                    }
                    dry_has_run = true;
                    if support.is_empty() {
                        continue;
                    }
                }
                "xtc" => {
                    let Some(xtc) = self.keys.take_mapping("xtc") else { continue };
                    entry = xtc;
                    if entry.get("temperature").is_none() {
                        entry.set("temperature", Value::Number(divisor));
                    }
                    if stages[index + 1..].iter().all(|&later| later == "temperature") {
                        self.keys.set("xtc", entry.into());
                        continue;
                    }
                }
                _ => {
                    let parameter = self.keys.number(stage).unwrap_or_default();
                    entry = Mapping::of_numbers(&[("value", parameter), ("temperature", divisor)]);
                    type_name =
                        RULES.iter().find(|rule| rule.0 == stage).map_or(stage, |rule| rule.1);
                }
            }
            entry.set("type", Value::Text(type_name.to_owned()));
            support.push(entry.into());
        }
        RULES.iter().for_each(|(key, _)| self.turn_off(key));
        // Even an empty list is written, or a preset's rules would take its place.
        if self.keys.get("support").is_none() {
            self.keys.set("support", Value::List(support));
        }
        self.keys.into()
    }
}
