use crate::common::*;

#[test]
fn it_is_greedy_unless_it_samples_and_then_keeps_50() {
    assert_imports(
        "transformers",
        &[
            (r#"{"temperature": 0.6, "typical_p": 0.2}"#, "temperature: 0, penalty_window: -1"),
            (
                r#"{"do_sample": false, "repetition_penalty": 2}"#,
                "temperature: 0, repetition_penalty: 2, penalty_window: -1",
            ),
            (
                r#"{"do_sample": true, "top_k": null, "eos_token_id": [1, 2]}"#,
                "top_k: 50, penalty_window: -1",
            ),
            (
                r#"{"do_sample": true, "top_k": 0, "top_p": 2, "eta_cutoff": 1, "epsilon_cutoff": -1}"#,
                "penalty_window: -1",
            ),
        ],
    );
}

#[test]
fn the_temperature_comes_before_the_rules() {
    let keys = r#""eta_cutoff": 0.01, "epsilon_cutoff": 0.02, "typical_p": 0.9, "min_p": 0.1,
        "top_p": 0.8, "top_k": 7, "temperature": 0.6"#;
    let decoder = import("transformers", &format!(r#"{{"do_sample": true, {keys}}}"#), None);
    assert_config(&decoder, &format!("{keys}, penalty_window: -1"));
}

#[test]
fn the_repetition_penalty_sees_the_whole_text() {
    let decoder = import("transformers", r#"{"do_sample": true, "repetition_penalty": 2}"#, None);
    let history = [[0].as_slice(), &[2; 64]].concat();
    assert_q(&decoder, &history, &[2.0, 1.0, f32::NEG_INFINITY], &[0.5, 0.5, 0.0]);
}

#[test]
fn sequences_are_biased_and_banned() {
    let settings = r#"{"do_sample": true, "top_k": 0, "top_h": 0.5, "temperature": 2, "no_repeat_ngram_size": 3,
        "sequence_bias": [[[1, 2], 5.0], [[3], -Infinity], [[1, 2], -1.0]], "suppress_tokens": [6],
        "bad_words_ids": [[4], [5], [5, 4]], "eos_token_id": [5]}"#;
    let expected =
        "temperature: 2, top_h: 0.5, penalty_window: -1, no_repeat_ngram: {size: 3, window: -1},
        sequence_bias: [{tokens: [1, 2], bias: -1}], banned_sequences: [[3], [4], [5, 4], [6]],
        skip_unknown_tokens: true";
    assert_imports("transformers", &[(settings, expected)]);
}

#[test]
fn a_suppressed_token_that_the_row_lacks_is_skipped() {
    let decoder =
        import("transformers", r#"{"do_sample": true, "suppress_tokens": [2, 9, -1, 1e9]}"#, None);
    let expected = [1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0].map(|share| share / 7.0);
    assert_q(&decoder, &[], &[0.0; 8], &expected);
    // Transformers raises for this one.
    let decoder = import("transformers", r#"{"bad_words_ids": [[9]]}"#, None);
    assert!(decoder.sample(&[0.0; 8], 0, 0).unwrap_err().to_string().contains("token 9"));
}

#[test]
fn a_dict_of_tuples_is_read_as_transformers_saves_it() {
    let expected = "temperature: 0, penalty_window: -1, sequence_bias: [{tokens: [1, 2], bias: -3}, {tokens: [7], bias: 1}]";
    assert_imports(
        "transformers",
        &[(r#"{"sequence_bias": {"(1, 2)": -3.0, "(7,)": 1}}"#, expected)],
    );
    for key in ["word", "(1, a)", "()"] {
        assert_refused(
            "transformers",
            &format!(r#"{{"sequence_bias": {{"{key}": 1}}}}"#),
            None,
            "sequence_bias",
        );
    }
}
