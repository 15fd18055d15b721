use super::{assert_refusal_has, assert_refusals, load, refusal};
use crate::rules::Rule;
use crate::rules::RuleKind::{self, *};

fn of(kind: RuleKind, value: f64, temperature: f64) -> Rule {
    Rule { kind, value, temperature }
}

fn rules_of(text: &str) -> Vec<Rule> {
    load(text).support.iter().map(|stage| *stage.rule().unwrap()).collect()
}

fn rules(support: &str) -> Vec<Rule> {
    rules_of(&format!("temperature: 0.5\nsupport: {support}"))
}

#[test]
fn bare_names_and_aliases_take_the_defaults() {
    let temperature = 1.0;
    for (names, rule) in [
        ("topm top_k topk Top-K", of(TopK, 200.0, 1.0)),
        ("topp top_p", of(TopP, 0.9, temperature)),
        ("minp min_p", of(MinP, 0.05, temperature)),
        ("typical", of(Typical, 0.95, temperature)),
        ("epsilon", of(Epsilon, 3e-4, temperature)),
        ("eta", of(Eta, 5e-4, temperature)),
        ("top_n_sigma", of(TopNSigma, 1.0, 1.0)),
    ] {
        for name in names.split(' ') {
            assert_eq!(rules(name), [rule], "for {name}");
        }
    }
}

#[test]
fn a_parameter_goes_by_its_own_key_or_by_value() {
    let temperature = 2.0;
    for (name, key, rule) in [
        ("topp", "top_p", of(TopP, 0.25, temperature)),
        ("minp", "min_p", of(MinP, 0.25, temperature)),
        ("typical", "typical_p", of(Typical, 0.25, temperature)),
        ("epsilon", "epsilon_cutoff", of(Epsilon, 0.25, temperature)),
        ("eta", "eta_cutoff", of(Eta, 0.25, temperature)),
        ("top_n_sigma", "top_n_sigma", of(TopNSigma, 0.25, 1.0)),
        ("top_n_sigma", "n", of(TopNSigma, 0.25, 1.0)),
    ] {
        for key in [key, "value"] {
            assert_eq!(rules(&format!("{{type: {name}, {key}: 0.25, temperature: 2}}")), [rule]);
        }
        let both = refusal(&format!("support: {{type: {name}, {key}: 0.25, value: 0.25}}"));
        assert_eq!(
            both,
            format!("support.{key} and support.value are the same setting, given twice")
        );
    }
}

#[test]
fn a_list_keeps_its_order_and_its_repeats() {
    let found = rules("[{type: topm, value: 9}, {type: topp, top_p: 0}, {type: topm, value: 1}]");
    assert_eq!(found, [of(TopK, 9.0, 1.0), of(TopP, 0.0, 1.0), of(TopK, 1.0, 1.0)]);
}

#[test]
fn rules_that_keep_everything_are_dropped() {
    let idle =
        "[full, {type: full, temperature: 2}, {type: topm, value: 0}, {type: topm, value: -1},
        {type: topm, value: 1e30}, {type: topp, value: 1}, {type: typical, value: 1},
        {type: minp, value: 0}, {type: eta, value: 0}, {type: epsilon, value: 0},
        {type: top_n_sigma, n: 0}, {type: top_n_sigma, n: -1}]";
    assert_eq!(rules(idle), []);
    assert_eq!(rules("[]"), []);
}

#[test]
fn sixteen_rules_are_the_limit_even_if_idle() {
    assert_eq!(rules(&format!("[{}]", "eta,".repeat(16))).len(), 16);
    let text = format!("support: [{}]", "full,".repeat(17));
    assert_eq!(refusal(&text), "support has 17 rules; the limit is 16");
}

#[test]
fn flat_keys_run_in_a_fixed_order_at_the_configs_temperature() {
    let text = "{eta_cutoff: 0.1, epsilon_cutoff: 0.2, typical_p: 0.3, min_p: 0.4, top_p: 0.5,
        top_k: 6, top_n_sigma: 7, temperature: 0.8}";
    let temperature = 0.8;
    let expected = [
        of(TopNSigma, 7.0, 1.0),
        of(TopK, 6.0, 1.0),
        of(TopP, 0.5, temperature),
        of(MinP, 0.4, temperature),
        of(Typical, 0.3, temperature),
        of(Epsilon, 0.2, temperature),
        of(Eta, 0.1, temperature),
    ];
    assert_eq!(rules_of(text), expected);
}

#[test]
fn flat_keys_replace_a_presets_support() {
    let expected = [of(TopP, 0.7, 0.5)];
    assert_eq!(rules_of("{preset: best_of_k, top_p: 0.7}"), expected);
    assert_eq!(rules_of("{preset: best_of_k, top_k: 0}"), []);
}

#[test]
fn temperature_zero_skips_flat_keys_but_not_listed_rules() {
    assert_eq!(rules_of("{temperature: 0, top_k: 5, typical_p: 0.2}"), []);
    assert_eq!(rules_of("{temperature: 0, support: typical}").len(), 1);
    assert_refusal_has("{temperature: 0, top_p: 2}", "top_p must be");
}

#[test]
fn bad_rules_are_refused() {
    assert_refusals(&[
        ("top_p: 1.5", "top_p must be a number from 0 to 1, but is 1.5"),
        ("top_k: 2.5", "top_k must be an integer, but is 2.5"),
        ("top_n_sigma: .inf", "top_n_sigma must be a finite number, but is inf"),
        (
            "support: {type: eta, temperature: 0}",
            "support.temperature must be a finite number above 0, but is 0",
        ),
        ("support: [full, null]", "support[1] must be a mapping or a name, but is null"),
        ("support: {type: eta, type: full}", "support.type is given twice"),
        (
            "{support: full, min_p: 0.1}",
            "min_p cannot stand beside support; write it as a rule in the support list",
        ),
    ]);
    for key in ["top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"] {
        assert_refusal_has(&format!("{key}: -0.01"), "from 0 to 1");
        assert_refusal_has(&format!("{key}: 1.01"), "from 0 to 1");
    }
    assert_refusal_has("support: {value: 4}", "support needs a type: one of full, top_n_sigma,");
    assert_refusal_has("support: typicl", "did you mean \"typical\"?");
    assert_refusal_has(
        "support: {type: topp, min_p: 0.1}",
        "Allowed: type, top_p, value, temperature",
    );
    assert_refusal_has("support: {type: full, value: 3}", "unknown key \"value\" in support");
}
