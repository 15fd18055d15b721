use super::{assert_refusal_has, assert_refusals, load};
use crate::objective::WeightMode::*;
use crate::objective::{Coverage, DiversityGap, TermKind};

fn kinds(text: &str) -> Vec<TermKind> {
    load(text).terms.into_iter().map(|term| term.kind).collect()
}

fn alphas(list: &str) -> Vec<f64> {
    load(&format!("regularizers: {list}")).terms.iter().map(|term| term.alpha).collect()
}

#[test]
fn bare_names_and_aliases_take_the_defaults() {
    let coverage = TermKind::Coverage(Coverage { draws: 16, top_m: 8, mode: TopMUniform });
    let diversity = TermKind::DiversityGap(DiversityGap { draws: 16, tau: 1.0, normalize: true });
    let names = ["entropy", "kl_to_base", "js_to_base", "quadratic", "coverage", "diversity_gap"];
    let expected = kinds(&format!("regularizers: [{}]", names.join(", ")));
    assert_eq!(Vec::from_iter(expected.iter().map(TermKind::name)), names);
    assert_eq!(expected[4..], [coverage, diversity]);
    assert_eq!(kinds("regularizers: [Entropy, KL, js, sparsemax, coverage, diversity]"), expected);
}

#[test]
fn a_terms_own_k_wins_over_the_configs() {
    let text = "
k: 4096
regularizers:
  - {type: coverage, K: 1, top_m: 3, weight_mode: Reference}
  - {type: diversity, gap_tau: 0.5, normalize: false}
";
    let coverage = TermKind::Coverage(Coverage { draws: 1, top_m: 3, mode: Reference });
    let diversity =
        TermKind::DiversityGap(DiversityGap { draws: 4096, tau: 0.5, normalize: false });
    assert_eq!(kinds(text), [coverage, diversity]);
}

#[test]
fn every_weight_mode_is_read_and_top_m_stops_at_the_vocabulary() {
    for (name, weights) in [("topm", TopM), ("topm_l2", TopML2), ("topm_uniform", TopMUniform)] {
        let text = format!("regularizers: [{{type: coverage, weight_mode: {name}, top_m: 1e30}}]");
        assert_eq!(
            kinds(&text),
            [TermKind::Coverage(Coverage { draws: 16, top_m: 1 << 24, mode: weights })]
        );
    }
}

#[test]
fn normalize_takes_the_words_of_older_yaml() {
    for (words, normalize) in [("true True 'true' yes ON", true), ("false FALSE no off", false)] {
        for word in words.split(' ') {
            let text = format!("regularizers: [{{type: diversity, normalize: {word}}}]");
            assert_eq!(
                kinds(&text),
                [TermKind::DiversityGap(DiversityGap { draws: 16, tau: 1.0, normalize })]
            );
        }
    }
}

#[test]
fn alphas_are_equal_or_as_written() {
    assert_eq!(alphas("[kl, js, entropy, {type: coverage, alpha: null}]"), [0.25; 4]);
    let thirds = "[{type: kl, alpha: 0.333333}, {type: js, alpha: 0.333333}, {type: entropy, alpha: 0.333333}]";
    assert_eq!(alphas(thirds), [0.333333; 3]);
}

#[test]
fn a_term_with_alpha_zero_is_checked_and_dropped() {
    assert_eq!(
        kinds("regularizers: [{type: js, alpha: 0}, {type: kl, alpha: 1}]"),
        kinds("regularizers: [kl]")
    );
    assert_refusal_has(
        "regularizers: [{type: coverage, alpha: 0, K: 0}, {type: kl, alpha: 1}]",
        "K must be",
    );
    assert_refusal_has("regularizers: [{type: kl, alpha: 0}, {type: kl, alpha: 1}]", "repeats");
}

#[test]
fn custom_names_are_kept_as_written() {
    let text =
        "regularizers: [custom, {type: custom, name: My-Term}, {type: custom, name: my_term},
        {type: custom, name: no}, {type: custom, name: kl}, kl]";
    let names = ["custom", "My-Term", "my_term", "no", "kl"];
    for (kind, name) in kinds(text).iter().zip(names) {
        assert_eq!(kind.write(), [("name", crate::text::Value::text(name))]);
    }
}

#[test]
fn bad_terms_are_refused() {
    for (list, message) in [
        ("kl", "regularizers must be a list, such as [kl, coverage], but is \"kl\""),
        ("[kl, KL-to-base]", "regularizers[1] repeats \"kl_to_base\"; give each regularizer once"),
        ("[{type: coverage, K: 2}, coverage]", "regularizers[1] repeats \"coverage\""),
        ("[custom, {type: custom, name: custom}]", "regularizers[1] repeats \"custom\""),
        (
            "[{type: kl, alpha: 0.1}, {type: js, alpha: 0.2}]",
            "alphas of regularizers must sum to 1, but sum to 0.3",
        ),
        ("[{type: kl, alpha: 1.000002}]", "but sum to 1.000002"),
        ("[{type: kl, alpha: 0}]", "but sum to 0"),
        ("[{type: kl, alpha: 1}, js]", "regularizers[1] has no alpha"),
        (
            "[{type: kl, alpha: -1}]",
            "regularizers[0].alpha must be a finite number, at least 0, but is -1",
        ),
        ("[{alpha: 1}]", "regularizers[0] needs a type: one of entropy,"),
        ("[entrpy]", "did you mean \"entropy\"?"),
        ("[{type: kl, K: 4}]", "unknown key \"K\" in regularizers[0]"),
        ("[{type: coverage, top_m: 0}]", "top_m must be an integer, at least 1, but is 0"),
        ("[{type: coverage, weight_mode: topm_l1}]", "did you mean \"topm_l2\"?"),
        ("[{type: diversity, K: 4097}]", "K must be an integer from 1 to 4096, but is 4097"),
        ("[{type: diversity, gap_tau: 0}]", "gap_tau must be a finite number above 0, but is 0"),
        ("[{type: diversity, normalize: 2}]", "normalize must be true or false, but is 2"),
        ("[{type: custom, name: 7}]", "name must be a string that is not empty, but is 7"),
        ("[{type: custom, name: ''}]", "name must be a string that is not empty, but is \"\""),
    ] {
        assert_refusal_has(&format!("regularizers: {list}"), message);
    }
    assert_refusals(&[
        ("K: 0", "K must be an integer from 1 to 4096, but is 0"),
        ("K: 4097", "K must be an integer from 1 to 4096, but is 4097"),
    ]);
}
