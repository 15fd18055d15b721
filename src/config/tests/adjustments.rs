use super::{assert_refusal_has, assert_refusals, load};
use crate::adjust::Penalties;
use crate::text::MAX_TEXT_BYTES;

#[test]
fn biases_are_sorted_by_token() {
    let expected = [(0, 0.0), (7, -1.5), (10, 2.0), (16_777_215, f32::MAX)];
    let yaml = "logit_bias: {16777215: 3.4028235e38, 010: '2', '7': -1.5, 0: 0}";
    let json = r#"{"logit_bias": {"16777215": 3.4028235e38, "10": 2, "7": -1.5, "0": 0}}"#;
    assert_eq!(load(yaml).settings.logit_bias.0, expected);
    assert_eq!(load(json).settings.logit_bias.0, expected);
}

#[test]
fn negative_infinity_bans_a_token() {
    // The last is how Python's json module writes it.
    for ban in ["\"-inf\"", "-inf", "-.inf", "-Infinity"] {
        let text = format!(r#"{{"logit_bias": {{"5": {ban}}}}}"#);
        assert_eq!(load(&text).settings.logit_bias.0, [(5, f32::NEG_INFINITY)]);
    }
}

#[test]
fn bad_biases_are_refused() {
    for bias in ["1e39", "-1e39", ".inf", "inf", ".nan", "ban", "[1]"] {
        let text = format!("logit_bias: {{3: {bias}}}");
        assert_refusal_has(
            &text,
            "logit_bias.3 must be a finite 32-bit float or \"-inf\", but is ",
        );
    }
    for id in ["-1", "16777216", "1.5", "cat", "99999999999"] {
        let message = format!("must be a token id from 0 to 16777215, but is \"{id}\"");
        assert_refusal_has(&format!("logit_bias: {{{id}: 1}}"), &message);
    }
    assert_refusals(&[
        (r#"{"logit_bias": {"7": 1, "8": 1, "07": 1}}"#, "logit_bias.7 is given twice"),
        ("logit_bias: {7: 1, '7': 2}", "logit_bias.7 is given twice"),
        ("logit_bias: [7]", "logit_bias must be a mapping from token id to bias, but is a list"),
    ]);
}

#[test]
fn a_bias_that_fills_the_text_loads() {
    for (head, quote, tail) in [("logit_bias: {", "", "}"), ("{\"logit_bias\": {", "\"", "}}")] {
        let (mut text, mut count) = (head.to_owned(), 0);
        while text.len() < MAX_TEXT_BYTES - 20 {
            text += &format!("{quote}{count}{quote}: 1,");
            count += 1;
        }
        text.pop();
        let biases = load(&(text + tail)).settings.logit_bias.0;
        assert!(biases.into_iter().eq((0..count).map(|id| (id, 1.0))));
    }
}

#[test]
fn penalties_are_read_and_checked() {
    let text = "{repetition_penalty: 1.1, frequency_penalty: -3, presence_penalty: 0.5, penalty_window: 0}";
    let expected = Penalties {
        repetition: 1.1,
        frequency: -3.0,
        presence: 0.5,
        window: 0,
        skips_prompt: [false; 3],
    };
    assert_eq!(load(text).settings.penalties, expected);
    assert_eq!(load("penalty_window: -1").settings.penalties.window, usize::MAX);
    assert_refusals(&[
        (
            "repetition_penalty: 0",
            "repetition_penalty must be a finite 32-bit float above 0, but is 0",
        ),
        (
            "repetition_penalty: 1e-60",
            "repetition_penalty must be a finite 32-bit float above 0, but is 1e-60",
        ),
        ("frequency_penalty: 1e39", "frequency_penalty must be a finite 32-bit float, but is 1e39"),
        ("presence_penalty: -.inf", "presence_penalty must be a finite 32-bit float, but is -inf"),
        ("penalty_window: -2", "penalty_window must be an integer, at least -1, but is -2"),
    ]);
}
