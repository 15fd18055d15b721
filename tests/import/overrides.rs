use crate::common::*;
use crate::llama_cpp::DEFAULT_RULES;
use crate::vllm::WINDOWS;

const MODEL: &str = r#"{"do_sample": true, "temperature": 0.7, "top_k": 20, "top_p": 0.8}"#;

#[track_caller]
fn assert_model_with(settings: &str, overrides: &str, expected: &str) {
    let decoder = import("transformers", settings, Some(overrides));
    assert_config(&decoder, &format!("penalty_window: -1, {expected}"));
}

#[test]
fn a_preset_brings_what_the_settings_do_not_say() {
    let own = "temperature: 0.7, top_k: 20, top_p: 0.8";
    for overrides in ["best_of_k", "preset: best_of_k", "sampler: {preset: best_of_k}"] {
        assert_model_with(MODEL, overrides, &format!("preset: best_of_k, {own}"));
    }
    let uncut = r#"{"do_sample": true, "top_k": 0}"#;
    assert_model_with(uncut, "best_of_k", "preset: best_of_k, temperature: 1, support: full");
    let objective = "regularizers: [kl, coverage], K: 4, solver: mirror_ascent";
    assert_model_with(MODEL, &format!("{{{objective}}}"), &format!("{own}, {objective}"));
    assert_model_with(MODEL, "solver: softmax", &format!("{own}, solver: softmax"));
}

#[test]
fn a_presets_temperature_holds_if_either_is_greedy() {
    assert_model_with(MODEL, "greedy", "temperature: 0");
    assert_model_with("{}", "best_of_k", "preset: best_of_k, top_k: 50");
    assert_model_with(
        "{}",
        "{preset: best_of_k, temperature: 2}",
        "preset: best_of_k, top_k: 50, temperature: 2",
    );
}

#[test]
fn a_temperature_or_a_flat_rule_takes_its_place_in_the_tools_order() {
    assert_model_with(MODEL, "Temperature: '2'", "temperature: 2, top_k: 20, top_p: 0.8");
    assert_model_with(
        MODEL,
        "{top-k: 0, min_p: 0.1, top_p: null}",
        "temperature: 0.7, top_p: 0.8, min_p: 0.1",
    );
    assert_model_with(r#"{"top_p": 0.5}"#, "temperature: 1", "top_k: 50, top_p: 0.5");
    assert_config(
        &import("llama.cpp", "{}", Some("temperature: 2")),
        &format!("temperature: 2, {DEFAULT_RULES}"),
    );
    assert_config(
        &import("llama.cpp", "{}", Some("{top_k: 5, top_p: 1, eta_cutoff: 0.1}")),
        "temperature: 0.8, support: [{type: top_k, value: 5}, min_p, {type: eta, value: 0.1}]",
    );
}

#[test]
fn support_and_logit_bias_replace_the_whole() {
    assert_model_with(MODEL, "support: min_p", "temperature: 0.7, support: min_p");
    let decoder = import("vllm", r#"{"logit_bias": {"1": 1}}"#, Some("logit_bias: {2: -inf}"));
    assert_config(&decoder, &format!("logit_bias: {{2: -inf}}, {WINDOWS}"));
}

#[test]
fn a_fault_is_named_as_it_was_written() {
    for (overrides, part) in [
        ("top_p: 2", "top_p must be a number from 0 to 1, but is 2"),
        (
            "repeat_penalty: 2",
            "overrides: unknown key \"repeat_penalty\"; did you mean \"repetition_penalty\"?",
        ),
        ("{K: 1, K: 2}", "overrides: K is given twice"),
        ("{support: full, top_k: 2}", "top_k cannot stand beside support"),
        ("{", "overrides: line 1"),
        ("", "overrides: the config is empty"),
    ] {
        assert_refused("transformers", MODEL, Some(overrides), part);
    }
}

#[test]
fn a_samplers_mapping_changes_key_by_key() {
    let xtc =
        r#"{"samplers": "xt", "xtc_probability": 1, "xtc_threshold": 0.2, "dynatemp_range": 0.5}"#;
    let dry = r#"{"samplers": "d", "dry_multiplier": 2, "dry_allowed_length": 5}"#;
    for (settings, overrides, expected) in [
        (
            xtc,
            "{xtc: 0.3, dynamic_temperature: 0}",
            "temperature: 0.8, xtc: {probability: 0.3, threshold: 0.2}",
        ),
        (
            xtc,
            "{xtc: {Threshold: 0.4, probability: null}, dynamic_temperature: {exponent: 2}}",
            "temperature: 0.8, xtc: {probability: 1, threshold: 0.4}, dynamic_temperature: {exponent: 2}",
        ),
        (xtc, "greedy", "temperature: 0"),
        (dry, "dry: {breakers: [7]}", "dry: {multiplier: 2, allowed_length: 5, breakers: [7]}"),
        (dry, "dry: 0", ""),
        (r#"{"samplers": "d"}"#, "dry: {breakers: [7]}", ""),
        (r#"{"samplers": "d"}"#, "dry: {window: 9}", "dry: {window: 9}"),
        (r#"{"mirostat": 2}"#, "temperature: 0", "temperature: 0"),
    ] {
        assert_config(&import("llama.cpp", settings, Some(overrides)), expected);
    }
}

#[test]
fn a_sampler_that_the_overrides_turn_on_keeps_the_tools_settings() {
    let settings = r#"{"samplers": "d", "dry_base": 3, "dry_penalty_last_n": 0, "dry_sequence_breakers": ["\n"],
        "xtc_threshold": 0.2, "mirostat_tau": 2, "dynatemp_exponent": 4, "adaptive_decay": 0.5}"#;
    let pieces: [&[u8]; 2] = [b"a", b"\n"];
    let vocabulary = composimplex::Vocabulary::new(&pieces);
    for (overrides, expected) in [
        ("{}", ""),
        ("dry: {multiplier: 0.5}", "dry: {multiplier: 0.5, base: 3, breakers: [1]}"),
        ("dry: {breakers: [0]}", ""),
        ("xtc: 1", "xtc: {probability: 1, threshold: 0.2}"),
        ("mirostat: 1", "mirostat: {version: 1, tau: 2}"),
        ("dynamic_temperature: 1", "dynamic_temperature: {range: 1, exponent: 4}"),
        ("adaptive_p: {}", "adaptive_p: {decay: 0.5}"),
    ] {
        let decoder = composimplex::Decoder::import_with_vocabulary(
            "llama.cpp",
            settings,
            Some(overrides),
            &vocabulary,
        );
        assert_config(&decoder.unwrap(), expected);
    }
    assert_refused("llama.cpp", settings, Some("dry: 1"), "without the vocabulary");
}
