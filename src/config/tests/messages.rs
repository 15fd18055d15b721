use super::{assert_refusal_has, assert_refusals, load, refusal};

#[test]
fn unknown_keys_are_reported_together_at_any_depth() {
    assert_refusals(&[(
        "{temprature: 1, colour: red, optimizer: {step: 3}, regularizers: [{type: kl, alhpa: 1}]}",
        "unknown keys \"temprature\" (did you mean \"temperature\"?), \"colour\", \"alhpa\" in \
         regularizers[0] (did you mean \"alpha\"?), \"step\" in optimizer (did you mean \"steps\"?)",
    )]);
    assert_refusal_has("{lambda: -1, colour: red}", "unknown key \"colour\"");
}

#[test]
fn any_number_of_unknown_keys_leaves_room_for_the_advice() {
    for count in [2, 30, 64, 65, 5000] {
        for stem in ["k", "temperature_", &"é".repeat(30)] {
            let keys: String = (1..count).map(|index| format!("{stem}{index}: 1\n")).collect();
            let message = refusal(&format!("rep_pen: 1\n{keys}"));
            assert!(message.ends_with("(docs/config.md)"), "{message}");
            let more =
                message.split_once(" more.").map(|(start, _)| start.rsplit(' ').next().unwrap());
            let named = message.matches("\", \"").count() + message.matches("?), \"").count() + 1;
            assert_eq!(named + more.map_or(0, |more| more.parse().unwrap()), count, "{message}");
        }
    }
}

#[test]
fn only_a_near_key_or_another_tools_name_is_suggested() {
    for text in ["seed: 1", "top_a: 1", "n: 2", "max_tokens: 9", "colour: 1", "solver: newton"] {
        let message = refusal(text);
        assert!(!message.contains("did you mean"), "{message}");
    }
    for (key, ours) in [
        ("repeat_last_n", "penalty_window"),
        ("rep_pen_range", "penalty_window"),
        ("Repeat-Penalty", "repetition_penalty"),
        ("temp", "temperature"),
        ("repetition", "repetition_penalty"),
        ("lamdba", "lambda"),
    ] {
        assert_refusal_has(&format!("{key}: 1"), &format!("did you mean \"{ours}\"?"));
    }
    assert!(!refusal("optimizer: {repeat_last_n: 1}").contains("penalty_window"));
}

#[test]
fn another_tools_keys_say_whose_they_are() {
    for (text, advice) in [
        ("{do_sample: true, eos_token_id: 2, top_k: 5}", "settings for transformers, import them"),
        ("{n_predict: 9, stream: true, logit_bias: []}", "settings for llama.cpp, import them"),
        ("{model: m, stop_token_ids: [1]}", "settings for vllm, import them"),
        ("{seed: 1, top_k: 5}", "unknown key \"seed\". A seed is given to each call"),
        ("{messages: []}", "settings for llama.cpp or vllm, import them"),
        ("{num_ctx: 9, repeat_penalty: 1}", "Ollama's settings, which cannot be imported"),
        ("{temp: 1, rep_pen: 1}", "SillyTavern's settings, which cannot be imported"),
    ] {
        assert_refusal_has(text, advice);
    }
    assert!(!refusal("colour: red").contains("import"));
}

#[test]
fn a_key_with_no_colon_is_not_a_null() {
    for (text, place) in [
        ("logit_bias: {13: -2,5}", "line 1, column 21"),
        ("logit_bias: {13: -2,05, 14: 1}", "line 1, column 21"),
        ("K: 2\r\nlogit_bias: {13}", "line 2, column 14"),
        ("logit_bias: {7: 1,\n  '13' # ban\n}", "line 2, column 3"),
        ("{\"logit_bias\": {\"13\"}}", "line 1, column 17"),
        ("{temperature: 0,5}", "line 1, column 17"),
        ("{support: [{type: top_k}], lambda}", "line 1, column 28"),
        ("# \u{e9}\u{1f600}\nlogit_bias: {13: -2,5, 15: 1}", "line 2, column 21"),
        ("logit_bias: {5: -1,5}", "line 1, column 20"),
        ("optimizer: {lr}", "line 1, column 13"),
        ("shared: &bias {13}\nsampler: {logit_bias: *bias}", "line 1, column 16"),
    ] {
        assert_refusal_has(text, &format!("{place}: a key with no value"));
    }
    assert_refusal_has("temperature: 0,5", "but is \"0,5\"; write a decimal point");
    for text in [
        "logit_bias: {13: null, 14: ~,}",
        "logit_bias:\n  13:\n",
        "{logit_bias: {}, K: }",
        "\u{feff}# \u{e9}\r\n'K' :\r\n\"lambda\": null",
        "a: &a {&k K: ~}\nsampler: {<<: *a, *k : ~}",
        "? K\n: null",
        "!!str K:",
        "{logit_bias: {5: null}, end_tokens: [1,5,7]}",
    ] {
        assert_eq!(load(text), load("{}"), "for {text}");
    }
}

#[test]
fn a_comment_of_another_language_is_named() {
    for (text, place) in [
        ("{\n\"K\": 1, // draws\n\"lambda\": 2\n}", "Line 2"),
        ("{\n\"K\": 1,\n\"lambda\": 2 // weight\n}", "\"2 // weight\", which"),
        ("{\n\"K\": 1,\n// \"top_k\": 4,\n\"lambda\": 2\n}", "Line 3"),
        ("{\"K\": 1,\n\"preset\": \"greedy\" // it's fast\n}", "Line 2"),
        ("// mine\n{\"K\": 1}", "Line 1"),
        ("{\"K\": 1}\n// mine\n", "Line 2"),
        ("{\"K\": /* draws */ 1}", "\"/* draws */ 1\", which"),
        ("# a // b\nK: 1\nlambda: 2 // weight", "\"2 // weight\", which"),
        ("{\"url\": \"a\", // c\n\"sampler\": {}}", "Line 1"),
    ] {
        assert_refusal_has(text, &format!("{place} has a // or /* comment"));
    }
}

#[test]
fn a_character_that_passes_for_ascii_is_named() {
    for (text, part) in [
        ("K:\u{a0}1", "which has a no-break space (U+00A0)"),
        ("K: 1\nlambda:\u{a0}2\ntop_k: 3", "Line 2 has a no-break space"),
        ("# a\u{a0} b\noptimizer:\n\u{a0}\u{a0}lr: 1", "line 3 has a no-break space"),
        ("{\n\u{a0} \"K\": 1\n}", "Line 2 has a no-break space"),
        ("{K:\u{a0}1}", "line 1 has a no-break space"),
        ("K: 1\npreset: greedy\u{a0}", "which has a no-break space"),
        ("sampler:\n  K: 1\n\u{a0}\u{a0}lambda: 2", "line 3 has a no-break space"),
        ("K: 1\r\nlambda:\u{3000}2", "Line 2 has an unusual space (U+3000)"),
        ("K\u{200b}: 1", "line 1 has an invisible character"),
        ("{\u{201c}K\u{201d}: 1}", "line 1 has a curly quote"),
        ("preset: \u{2018}greedy\u{2019}", "which has a curly quote"),
        ("presence_penalty: \u{2212}1", "which has a typographic dash"),
        ("{\"K\u{a0}\": 1}", "unknown key \"K\\u{a0}\""),
    ] {
        assert_refusal_has(text, part);
    }
}

#[test]
fn what_only_looks_like_a_slip_still_loads() {
    let text = "
prompt: |
  Solve {question} \u{2014} it\u{2019}s \u{201c}easy\u{201d}.
  // a comment in code
tags: {a, b}
\"\u{2014} // quoted\": 1
url: https://example.org/a/*.json
sampler: {temperature: 0.5\u{a0}, max_new_tokens: 9 // unused
}
";
    assert_eq!(load(text), load("temperature: 0.5"));
}
