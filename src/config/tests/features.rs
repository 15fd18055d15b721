use super::{assert_refusal_has, load};

#[test]
fn a_number_stands_for_the_first_key_and_the_rest_have_defaults() {
    for (short, long) in [
        (
            "dry: 2",
            r#""dry":{"multiplier":2,"base":1.75,"allowed_length":2,"window":64,"breakers":[]}"#,
        ),
        ("xtc: 1", r#""xtc":{"probability":1,"threshold":0.1,"temperature":1}"#),
        ("mirostat: '1'", r#""mirostat":{"version":1,"tau":5,"eta":0.1}"#),
        ("adaptive_p: 0.5", r#""adaptive_p":{"target":0.5,"decay":0.9}"#),
        ("dynamic_temperature: 1", r#""dynamic_temperature":{"range":1,"exponent":1}"#),
        ("no_repeat_ngram: 2", r#""no_repeat_ngram":{"size":2,"window":-1}"#),
        ("banned_sequences: [[7], [5, 6]]", r#""banned_sequences":[[5,6],[7]]"#),
        ("sequence_bias: [{tokens: 7, bias: -.inf}]", r#""banned_sequences":[[7]]"#),
        (
            "{dry: 1, support: [xtc, dry]}",
            r#"[{"type":"xtc","probability":0.5,"threshold":0.1,"temperature":1},{"type":"dry"}]"#,
        ),
    ] {
        let json = load(short).to_json();
        assert!(json.contains(long), "{json}");
        assert_eq!(load(&json), load(short));
    }
}

#[test]
fn a_setting_that_is_off_leaves_no_trace() {
    let off = "{dry: 0, xtc: {threshold: 0.6}, mirostat: 0, dynamic_temperature: 0, no_repeat_ngram: 0, min_keep: 1,
        sequence_bias: [], banned_sequences: [], penalties_skip_prompt: [], support: [penalties, dry]}";
    assert_eq!(load(off), load("{}"));
}

#[test]
fn flat_rules_hold_at_temperature_zero_if_the_best_token_can_be_passed_over() {
    for key in ["xtc", "dynamic_temperature"] {
        assert_eq!(
            load(&format!("{{temperature: 0, {key}: 1, min_p: 0.05}}")),
            load(&format!("{{temperature: 0, {key}: 1, support: min_p}}"))
        );
    }
}

#[test]
fn bad_settings_and_meaningless_combinations_say_why() {
    for (text, part) in [
        ("dry: yes", "dry must be a mapping, or a number for its multiplier"),
        ("dry: {base: 0.5}", "dry.base must be a finite 32-bit float, at least 1"),
        (
            "dry: {breakers: ['1']}",
            "dry.breakers[0] must be a token id: text has to be tokenised first",
        ),
        ("banned_sequences: [7, 8, 9]", "banned_sequences[0] must be a list of token ids"),
        ("banned_sequences: [[]]", "banned_sequences[0] must have 1 to 256 tokens, but has 0"),
        ("banned_sequences: [[1, -2]]", "banned_sequences[0][1] must be a token id from 0"),
        (
            "sequence_bias: [{tokens: [1]}]",
            "sequence_bias[0] must be a mapping with both tokens and bias",
        ),
        ("penalties_skip_prompt: [presense]", "presence"),
        ("mirostat: 3", "mirostat.version must be 1 or 2"),
        ("support: [xtc, xtc]", "support[1] repeats xtc"),
        ("{support: xtc, xtc: 1}", "xtc is given twice"),
        ("{mirostat: 2, adaptive_p: 0.3}", "each would undo"),
        ("{mirostat: 2, temperature: 0}", "mirostat cannot stand beside a greedy decoder"),
        ("{adaptive_p: 0.3, chooser: argmax}", "adaptive_p cannot stand beside chooser: argmax"),
        ("{adaptive_p: 0.3, xtc: 0.5}", "whether XTC fired"),
        (
            "{mirostat: 1, dynamic_temperature: 0.5}",
            "mirostat cannot stand beside dynamic_temperature",
        ),
    ] {
        assert_refusal_has(text, part);
    }
}
