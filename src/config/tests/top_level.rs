use super::super::running::Running;
use super::super::types::{Config, Settings};
use super::{assert_refusal_has, assert_refusals, load, refusal};
use crate::adjust::{LogitBias, Penalties, SequenceBias};
use crate::objective::{BaseRow, Entropy, Guidance, Term, TermKind};
use crate::options::Backend;
use crate::output::Chooser;
use crate::rules::MinKeep;
use crate::solver::Method;

const BEST_OF_K: &str = "
temperature: 0.5
support: {type: topm, value: 200}
base_distribution: {type: softmax, temperature: 1.0}
lambda: 1.0
regularizers:
  - {type: kl_to_base, alpha: 0.5}
  - {type: coverage, alpha: 0.5, weight_mode: topm_l2, top_m: 8}
K: 16
solver: auto
optimizer: {name: mirror_ascent, steps: 10, lr: 0.1, tol: 0.0}
chooser: {type: multinomial}
backend: auto
threads: 0
";

#[test]
fn the_defaults_are_ordinary_sampling() {
    let expected = Config {
        temperature: 1.0,
        support: vec![],
        base_row: BaseRow::Own,
        base_temperature: 1.0,
        lambda: 1.0,
        terms: vec![Term { alpha: 1.0, kind: TermKind::Entropy(Entropy) }],
        idle_terms: vec![],
        method: Method::ClosedForm,
        settings: Settings {
            guidance: Guidance(0.0),
            chooser: Chooser::Multinomial,
            running: Running { backend: Backend::Auto, threads: 0 },
            logit_bias: LogitBias::default(),
            penalties: Penalties {
                repetition: 1.0,
                frequency: 0.0,
                presence: 0.0,
                window: 64,
                skips_prompt: [false; 3],
            },
            sequences: SequenceBias::default(),
            allowed_tokens: None,
            min_tokens: Default::default(),
            no_repeat_ngram: None,
            dry: None,
            min_keep: MinKeep(0),
            dynamic_temperature: None,
            stateful: None,
        },
    };
    assert_eq!(load("{}"), expected);
}

#[test]
fn plain_settings_are_read() {
    let config = load(
        "{temperature: 1e-40, lambda: 2.5, base_distribution: {temperature: 0.7},
          chooser: argmax, backend: gpu, threads: 3}",
    );
    let expected = Config {
        temperature: 1e-40,
        lambda: 2.5,
        base_temperature: 0.7,
        settings: Settings {
            chooser: Chooser::Argmax,
            running: Running { backend: Backend::Gpu, threads: 3 },
            ..load("{}").settings
        },
        ..load("{}")
    };
    assert_eq!(config, expected);
    assert!(load("temperature: -0.0").temperature.is_sign_positive());
}

#[test]
fn presets_equal_their_long_forms() {
    let diversity = BEST_OF_K
        .replace("coverage", "diversity_gap")
        .replace(", weight_mode: topm_l2, top_m: 8", "");
    assert_eq!(load("best_of_k_diversity"), load(&diversity));
    assert_eq!(load("greedy"), load("temperature: 0"));
    for text in
        ["best_of_k", " Best-Of-K\n", "\"best_of_k\"", "preset: best_of_k", "sampler: best_of_k"]
    {
        assert_eq!(load(text), load(BEST_OF_K), "for {text}");
    }
}

#[test]
fn keys_override_a_preset() {
    for (key, before, after) in [
        ("optimizer: {steps: 5}", "steps: 10", "steps: 5"),
        ("optimizer: {}", "", ""),
        ("base_distribution: {temperature: 2}", "temperature: 1.0", "temperature: 2"),
        ("chooser: {}", "", ""),
        ("K: 4", "K: 16", "K: 4"),
        ("solver: exact", "solver: auto", "solver: exact"),
        ("support: minp", "{type: topm, value: 200}", "minp"),
        ("regularizers: [kl, coverage]", "topm_l2", "topm_uniform"),
    ] {
        let expected = load(&BEST_OF_K.replace(before, after));
        assert_eq!(load(&format!("{key}\npreset: best_of_k")), expected, "for {key}");
    }
    assert_eq!(load("{preset: greedy, temperature: 1}"), load("{}"));
}

#[test]
fn a_config_key_beside_sampler_is_refused() {
    for beside in ["temperature: 0.2", "Top-P: 0.5", "preset: greedy", "dry: {}", "threads: 1"] {
        let key = beside.split(':').next().unwrap();
        let text = format!("{{sampler: {{top_k: 3}}, {beside}}}");
        assert_refusal_has(&text, &format!("{key} stands beside sampler"));
    }
}

#[test]
fn the_other_siblings_of_sampler_are_ignored() {
    let text = "
temperature: null
max_new_tokens: 9
run: {seed: .nan, seed: 1e999, [1, 2]: !!python/tuple [3], <<: 4, day: 2020-01-01}
run: !include other.yaml
Sampler: {temperature: 0.5, max_new_tokens: 3072}
";
    assert_eq!(load(text), load("temperature: 0.5"));
    assert_eq!(load(r#"{"x": [NaN, 1e999], "sampler": {"top_k": 2}}"#), load("top_k: 2"));
    assert_eq!(refusal("{sampler: {}, SAMPLER: {}}"), "SAMPLER is given twice");
    assert_eq!(refusal("sampler: 3"), "sampler must be a mapping or a name, but is 3");
    assert_refusal_has("sampler: {sampler: {}}", "unknown key \"sampler\"");
}

#[test]
fn eps_is_unused_at_any_depth() {
    let text = "
eps: 1e-8
support: {type: topp, eps: 1e-8}
base_distribution: {eps: 1e-8}
regularizers: [{type: js, eps: 1e-8}]
optimizer: {eps: 1e-8}
chooser: {EPS: 1e-8}
";
    assert_eq!(load(text), load("{support: topp, regularizers: [js], optimizer: {}}"));
}

#[test]
fn null_leaves_a_key_out() {
    let text = r#"{"sampler": null, "preset": "best_of_k", "temperature": null, "support": null,
        "top_p": null, "regularizers": null, "optimizer": {"lr": null}, "logit_bias": {"7": null}}"#;
    assert_eq!(load(text), load("best_of_k"));
    assert_eq!(load("regularizers: [js]\noptimizer:\n").method, Method::Exact);
}

#[test]
fn a_missing_space_is_not_taken_for_a_null_or_a_preset() {
    assert_refusal_has("{top_k:40}", "unknown key \"top_k:40\"; did you mean \"top_k\"?");
    assert_refusal_has("top_k:40", "with a space after the colon, but is \"top_k:40\"");
}

#[test]
fn bad_values_name_the_key_the_value_and_the_range() {
    assert_refusals(&[
        ("temperature: -1", "temperature must be a finite number, at least 0, but is -1"),
        ("temperature: .nan", "temperature must be a finite number, at least 0, but is NaN"),
        ("temperature: .inf", "temperature must be a finite number, at least 0, but is inf"),
        ("temperature: 'inf'", "temperature must be a finite number, at least 0, but is \"inf\""),
        ("temperature: true", "temperature must be a finite number, at least 0, but is true"),
        ("lambda: -1e300", "lambda must be a finite number, at least 0, but is -1e300"),
        ("lambda: [1]", "lambda must be a finite number, at least 0, but is a list"),
        ("threads: -1", "threads must be an integer, at least 0, but is -1"),
        ("threads: 1.5", "threads must be an integer, at least 0, but is 1.5"),
        ("backend: 1", "backend must be one of auto, cpu, gpu, but is 1"),
        (
            "base_distribution: {temperature: 0}",
            "base_distribution.temperature must be a finite number above 0, but is 0",
        ),
        ("[]", "the config must be a mapping or a name, but is a list"),
    ]);
}

#[test]
fn unknown_keys_and_names_suggest_the_nearest() {
    for (text, advice) in [
        (
            "temprature: 1",
            "unknown key \"temprature\"; did you mean \"temperature\"? See docs/config.md",
        ),
        ("Regularisers: []", "did you mean \"regularizers\"?"),
        ("topk: 4", "did you mean \"top_k\"?"),
        ("gredy", "unknown preset \"gredy\"; did you mean \"greedy\"?"),
        ("chooser: arg_max", "unknown chooser.type \"arg_max\"; did you mean \"argmax\"?"),
        ("chooser: {typ: argmax}", "unknown key \"typ\" in chooser; did you mean \"type\"?"),
        ("base_distribution: uniform", "Allowed: softmax"),
    ] {
        assert_refusal_has(text, advice);
    }
}

#[test]
fn a_key_may_not_be_repeated_in_any_spelling() {
    assert_refusals(&[
        ("K: 1\nK: 2", "K is given twice"),
        (r#"{"top_p": 0.5, "Top-P": 0.5}"#, "Top-P is given twice"),
        ("optimizer: {lr: 1, lr: null}", "optimizer.lr is given twice"),
    ]);
}

#[test]
fn echoes_are_clipped_and_escaped() {
    let long = "é".repeat(400);
    assert_refusal_has(&format!("{long}: 1"), &format!("\"{}...\"", "é".repeat(20)));
    assert_refusal_has(&format!("lambda: {long}"), "é...\"");
    assert_refusal_has(r#"{"a\u0000\n": 1}"#, r#""a\0\n""#);
}
