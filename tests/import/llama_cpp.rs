use composimplex::{Decoder, Vocabulary};

use crate::common::*;

pub const DEFAULT_RULES: &str =
    "support: [{type: top_k, value: 40}, {type: top_p, value: 0.95}, {type: min_p, value: 0.05}]";

#[test]
fn the_defaults_are_the_servers_and_the_temperature_is_last() {
    assert_imports(
        "llama.cpp",
        &[
            (r#"{"prompt": "x", "tfs_z": 1, "grammar": ""}"#, &format!("temperature: 0.8, {DEFAULT_RULES}")),
            (r#"{"temperature": -1}"#, &format!("temperature: 0, {DEFAULT_RULES}")),
            (
                r#"{"top_k": -5, "top_p": 1.5, "min_p": -1, "typical_p": 0.5, "top_n_sigma": 2, "repeat_penalty": 1.2,
                    "repeat_last_n": -1, "presence_penalty": 3, "xtc_probability": 1, "xtc_threshold": 0.6,
                    "dry_multiplier": 1, "dry_penalty_last_n": 0, "adaptive_target": 0.5}"#,
                "temperature: 0.8, repetition_penalty: 1.2, penalty_window: -1, presence_penalty: 3,
                 support: [{type: top_n_sigma, n: 2}, {type: typical, value: 0.5}]",
            ),
        ],
    );
}

#[test]
fn samplers_gives_the_stages_and_their_order() {
    let after = "temperature: 0.8, support: [{type: top_p, value: 0.95}, {type: min_p, value: 0.05, temperature: 0.8}]";
    assert_imports(
        "llama.cpp",
        &[
            (r#"{"samplers": ["Nucleus", "tfs_z", "temp", "min-p"], "repeat_penalty": 2}"#, after),
            (r#"{"samplers": "pftm"}"#, after),
            (r#"{"samplers": [], "temperature": 0, "dynatemp_range": 1}"#, ""),
            (
                r#"{"samplers": "tye", "temperature": 0, "typical_p": 0.1, "repeat_penalty": 2}"#,
                "temperature: 0",
            ),
            (
                r#"{"samplers": "te", "temperature": 2, "presence_penalty": 1, "frequency_penalty": 3, "repeat_penalty": 1.5}"#,
                "temperature: 2, presence_penalty: 2, frequency_penalty: 6, repetition_penalty: 1.5",
            ),
        ],
    );
}

#[test]
fn every_form_of_bias_by_id_is_read() {
    let expected = "logit_bias: {1: 1.5, 2: -inf, 3: -inf}, skip_unknown_tokens: true";
    assert_imports(
        "llama.cpp",
        &[
            (
                r#"{"samplers": "", "logit_bias": [[1, 1], [2, false], [1, 0.5], [3, -1e39], [2, 9], [-1, 1]]}"#,
                expected,
            ),
            (
                r#"{"samplers": "", "logit_bias": {"1": 1.5, "2": false, "3": -Infinity, "4": null}}"#,
                expected,
            ),
            (
                r#"{"samplers": "", "logit_bias": [{"bias": 1.5, "token": 1}, {"bias": null, "token": 2},
                    {"token": 3, "bias": null}]}"#,
                expected,
            ),
            (r#"{"samplers": "", "logit_bias": []}"#, ""),
        ],
    );
    assert_refused("llama.cpp", r#"{"logit_bias": [{"token": 1}]}"#, None, "logit_bias[0] must be");
    let beyond = import(
        "llama.cpp",
        r#"{"samplers": "", "logit_bias": [[0, false], [3, 9], [1e9, 9]]}"#,
        None,
    );
    assert_q(&beyond, &[], &[0.0; 3], &[0.0, 0.5, 0.5]);
}

#[test]
fn a_bias_on_text_goes_to_each_of_its_tokens() {
    let pieces: [&[u8]; 4] = [b"a", b"b", b"ab", b"7"];
    let by_byte = |text: &[u8]| Ok(text.iter().map(|&byte| u32::from(byte - b'a')).collect());
    let (plain, tokenizing) =
        (Vocabulary::new(&pieces), Vocabulary::new(&pieces).tokenizer(&by_byte));
    let import = |biases: &str, vocabulary| {
        let settings = format!(r#"{{"samplers": "", "logit_bias": {biases}}}"#);
        Decoder::import_with_vocabulary("llama.cpp", &settings, None, vocabulary)
    };
    for (biases, vocabulary, expected) in [
        (r#"[["aba", 1], [1, 0.5], [4, 1]]"#, &tokenizing, "{0: 2, 1: 1.5}"),
        (r#"{"b": false, "3": 1}"#, &tokenizing, "{1: -inf, 3: 1}"),
        (r#"[["ab", 1], ["7", 2], ["", 3]]"#, &plain, "{2: 1, 3: 2}"),
    ] {
        assert_config(&import(biases, vocabulary).unwrap(), &format!("logit_bias: {expected}"));
    }
    assert!(import(r#"[["aba", 1]]"#, &plain).unwrap_err().to_string().contains("its tokenizer"));
    let error = import(r#"[["z", 1]]"#, &tokenizing).unwrap_err();
    assert_eq!(error.kind(), composimplex::ErrorKind::CallbackFailed);
}

#[test]
fn dry_takes_its_penalty_from_the_token_that_would_repeat() {
    let settings = r#"{"temperature": 1, "dry_multiplier": 0.8, "dry_base": 1.75, "dry_allowed_length": 2,
        "dry_sequence_breakers": []}"#;
    let decoder = import("llama.cpp", settings, None);
    assert_q(&decoder, &[0, 1, 2, 3, 0, 1, 2], &[0.0, 0.0, 0.0, 1.4], &[0.25; 4]);
}

#[test]
fn text_breakers_need_the_vocabulary_or_the_overrides() {
    let pieces: [&[u8]; 4] = [b"a", b"\n", b"**", b"b"];
    for (more, overrides, breakers) in [
        ("", None, "[1, 2]"),
        (r#", "dry_sequence_breakers": ["ab"]"#, None, "[[0, 3]]"),
        ("", Some("dry: {breakers: [3]}"), "[3]"),
    ] {
        let settings = format!(r#"{{"samplers": "d", "dry_multiplier": 2, "dry_base": 0{more}}}"#);
        let decoder = Decoder::import_with_vocabulary(
            "llama.cpp",
            &settings,
            overrides,
            &Vocabulary::new(&pieces),
        );
        assert_config(
            &decoder.unwrap(),
            &format!("dry: {{multiplier: 2, base: 1.75, breakers: {breakers}}}"),
        );
    }
}

#[test]
fn edits_and_xtc_keep_their_places() {
    let keys = r#""temperature": 2, "presence_penalty": 1, "dry_multiplier": 3, "dry_sequence_breakers": [],
        "xtc_probability": 0.5, "min_keep": 2"#;
    for (samplers, expected) in [
        ("edmxt", "presence_penalty: 1, dry: 3, support: min_p, xtc: 0.5"),
        ("det", "presence_penalty: 1, dry: 3, support: penalties"),
        ("xmet", "presence_penalty: 1, support: [xtc, min_p, penalties]"),
        ("emtdx", "presence_penalty: 1, dry: 6, support: [min_p, dry], xtc: {temperature: 2}"),
    ] {
        let decoder =
            import("llama.cpp", &format!(r#"{{"samplers": "{samplers}", {keys}}}"#), None);
        assert_config(&decoder, &format!("temperature: 2, min_keep: 2, {expected}"));
    }
}

#[test]
fn the_last_stages_are_read() {
    assert_imports(
        "llama.cpp",
        &[
            (
                r#"{"mirostat": 1, "mirostat_tau": 3, "repeat_penalty": 2, "dynatemp_range": 1, "logit_bias": [[1, 1]]}"#,
                "temperature: 0.8, mirostat: {version: 1, tau: 3}, logit_bias: {1: 1}, skip_unknown_tokens: true",
            ),
            (r#"{"mirostat": 2, "temperature": 0}"#, "temperature: 0"),
            (r#"{"samplers": "am", "adaptive_target": 2}"#, "support: min_p, adaptive_p: 1"),
            (r#"{"samplers": "ta", "adaptive_target": 0.5, "temperature": 0}"#, "temperature: 0"),
            (
                r#"{"temperature": 0, "dynatemp_range": 1, "dynatemp_exponent": 2}"#,
                &format!(
                    "temperature: 0, dynamic_temperature: {{range: 1, exponent: 2}}, {DEFAULT_RULES}"
                ),
            ),
        ],
    );
}
