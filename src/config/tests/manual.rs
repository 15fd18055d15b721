use super::{load, refusal};

const MANUAL: &str =
    concat!(include_str!("../../../docs/config.md"), include_str!("../../../docs/samplers.md"));

#[test]
fn every_example_loads() {
    let blocks = MANUAL.split("```yaml").skip(1);
    let examples: Vec<_> = blocks.map(|rest| load(rest.split_once("```").unwrap().0)).collect();
    assert!(examples.len() >= 7);
    assert!(examples.contains(&load("best_of_k")), "the preset is not as shown");
}

#[test]
fn every_top_level_key_is_described() {
    for key in super::super::resolve::keys() {
        assert!(MANUAL.contains(&format!("`{key}`")), "{key} is missing");
    }
}

#[test]
fn the_messages_shown_are_real() {
    for text in [
        "support: [full, {type: topp, top_p: 1.5}]",
        "optimizer: {step: 3}",
        "{temprature: 1, colour: red}",
        "repeat_last_n: 64",
        "logit_bias: {13: -2,5}",
        "optimizer:\n\u{a0}\u{a0}lr: 1",
        "{\"K\": 1,\n\"lambda\" 1}",
    ] {
        let message = refusal(text);
        assert!(MANUAL.contains(&message), "{message}");
    }
}
