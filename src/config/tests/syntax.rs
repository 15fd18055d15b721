use proptest::prelude::*;
use proptest::sample::select;

use super::super::Config;
use super::{assert_refusal_has, assert_refusals, load, refusal, seeded};
use crate::text::MAX_TEXT_BYTES;

#[test]
fn every_way_of_typing_gives_one_config() {
    let expected = load(r#"{"temperature": 0.5, "top_k": 10, "eta_cutoff": 0.0005}"#);
    for text in [
        "{temperature: 0.5, top_k: 10, eta_cutoff: 5e-4}",
        "Temperature: '0.5'  # sharper\nTOP-K: 10.0\neta-cutoff: \"5e-4\"",
        "\u{feff}temperature: .5\r\ntop_k: '10'\r\neta_cutoff: 5E-4\r\n",
        "\u{feff}{\"temperature\": 0.5,\r\n\t\"top_k\": 1e1, \"eta_cutoff\": 5e-4}",
        "{\"temperature\": 0.5, # sharper\n \"top_k\": 10, \"eta_cutoff\": 5e-4,}",
        "---\ntemperature: 0.5\ntop_k: 10\neta_cutoff: 0.0005\n...\n",
    ] {
        assert_eq!(load(text), expected, "for {text}");
    }
}

#[test]
fn merge_keys_yield_to_own_keys_and_to_earlier_sources() {
    let text = "
first: &first {Temperature: 0.1, top_k: 2}
second: &second {<<: {lambda: 3}, top_k: 9}
sampler: {<<: [*first, *second], temperature: 0.7}
";
    assert_eq!(load(text), load("{temperature: 0.7, top_k: 2, lambda: 3}"));
    assert_eq!(refusal("<<: {K: 1, K: 2}"), "K is given twice");
    assert_refusal_has("<<: 3", "unknown key \"<<\"");
}

#[test]
fn an_empty_text_is_refused() {
    for text in ["", " \n", "\u{feff}", "# nothing\n", "---\n", "null"] {
        assert_eq!(refusal(text), "the config is empty; write {} for the defaults");
    }
}

#[test]
fn syntax_errors_give_their_line() {
    for (text, start) in [
        ("{\"K\": 1,\n\"top_k\": 2\n\"lambda\": 3}", "line 3, column 1: invalid JSON: "),
        ("{\"K\": 1", "line 1, column 7: invalid JSON: "),
        ("{K: 1,\n support: [full}", "line 2, column 11: invalid YAML: "),
        ("K: 1\n  lambda: 2\ntop_k: 3", "line 2, column 9: invalid YAML: "),
        ("K: 1\nlambda: *nowhere", "line 2, column 9: invalid YAML: "),
    ] {
        assert_refusal_has(text, start);
    }
    assert_refusals(&[(
        "K: 1\n---\nK: 2",
        "line 3, column 1: the config must be a single YAML document",
    )]);
}

#[test]
fn the_text_may_be_one_mebibyte() {
    let text = "{}".to_owned() + &" ".repeat(MAX_TEXT_BYTES - 2);
    assert_eq!(load(&text), load("{}"));
    assert_eq!(
        refusal(&(text + " ")),
        "the config is 1048577 bytes long; the limit is 1048576 (1 MiB)"
    );
}

#[test]
fn nesting_stops_at_32_levels() {
    for (head, open, close, tail) in [
        ("{\"sampler\": {}, \"x\": ", "[", "]", "}"),
        ("{\"sampler\": {}, \"x\": ", "{\"a\": ", "}", "}"),
        ("sampler: {}\nx: ", "[", "]", ""),
        ("sampler: {}\nx: ", "{<<: ", "}", ""),
        ("sampler: {}\nx:\n", "- ", "", ""),
    ] {
        let nested = |levels: usize| {
            [head, &open.repeat(levels - 1), "1", &close.repeat(levels - 1), tail].concat()
        };
        load(&nested(32));
        assert_refusal_has(&nested(33), "the config nests deeper than 32 levels");
        assert_refusal_has(&nested(100_000), "the config nests deeper than 32 levels");
    }
}

/// Anchors that each hold `copies` aliases of the one before.
fn alias_chain(length: usize, copies: usize) -> String {
    let link = |i: usize| format!("a{i}: &a{i} [{}]\n", format!("*a{} ,", i - 1).repeat(copies));
    "sampler: {}\na0: &a0 1\n".to_owned() + &(1..=length).map(link).collect::<String>()
}

#[test]
fn alias_expansion_is_bounded() {
    load(&alias_chain(1, 5000));
    assert_refusal_has(&alias_chain(12, 9), "anchors and aliases expand too far");
    assert_refusal_has(&alias_chain(100, 1), "nests deeper than 32 levels");
    let long_scalar = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a ,".repeat(1000));
    assert_refusal_has(&long_scalar, "anchors and aliases expand too far");
    assert_refusal_has("a: &a [*a]", "line 1");
    assert_refusal_has("{{{a: 1}: 2}: 3}", "a mapping cannot be a key");
}

const FRAGMENTS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ": ",
    ", ",
    "\n",
    "\r",
    "  ",
    "\t",
    "- ",
    "? ",
    "\"",
    "'",
    "\\",
    "#",
    "|",
    ">",
    "&a ",
    "*a ",
    "<<",
    "!!int ",
    "!",
    "%",
    "---",
    "...",
    "\0",
    "\u{feff}",
    "é",
    "~",
    "0",
    "-1",
    "1e999",
    ".nan",
    "sampler",
    "preset",
    "greedy",
    "support",
    "type",
    "topp",
    "regularizers",
    "kl",
    "alpha",
    "logit_bias",
    "K",
];

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_text_loads_or_gets_a_short_message(parts in prop::collection::vec(select(FRAGMENTS), 0..16)) {
        let text = parts.concat();
        if Config::parse(&text).is_err() {
            refusal(&text);
        }
    }
}
