use std::collections::HashSet;
use std::mem::discriminant;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use super::super::Config;
use super::{load, seeded};

#[track_caller]
fn assert_round_trip(config: &Config) {
    let json = config.to_json();
    let again = load(&json);
    assert_eq!(again, *config, "through {json}");
    assert_eq!(again.to_json(), json);
}

#[test]
fn the_long_form_spells_out_every_default() {
    let config =
        load("{preset: best_of_k, repetition_penalty: 1.1, logit_bias: {10: -.inf, 9: 0.1}}");
    let expected = concat!(
        r#"{"temperature":0.5,"support":[{"type":"topm","value":200}],"#,
        r#""base_distribution":{"type":"softmax","temperature":1},"lambda":1,"#,
        r#""regularizers":[{"type":"kl_to_base","alpha":0.5},"#,
        r#"{"type":"coverage","alpha":0.5,"K":16,"top_m":8,"weight_mode":"topm_l2"}],"#,
        r#""solver":"mirror_ascent","#,
        r#""optimizer":{"name":"mirror_ascent","steps":10,"lr":0.1,"tol":0},"#,
        r#""chooser":{"type":"multinomial"},"backend":"auto","threads":0,"#,
        r#""logit_bias":{"9":0.1,"10":"-inf"},"repetition_penalty":1.1,"#,
        r#""frequency_penalty":0,"presence_penalty":0,"penalty_window":64}"#,
    );
    assert_eq!(config.to_json(), expected);
}

#[test]
fn extreme_values_survive() {
    for text in [
        "{threads: 1e30, penalty_window: 1e30, temperature: 5e-324, lambda: 1.7976931348623157e308}",
        "{guidance: -3.4028235e38, base_distribution: {type: second_row, temperature: 5e-324}}",
        // Both neighbours of a decimal that rounds differently through an f64.
        "logit_bias: {1: 7.0385306e-26, 2: 7.0385313e-26, 3: -1e-60, 4: -3.4028235e38}",
        r#"regularizers: [{type: custom, name: "\"é\n\0"}, {type: custom, name: "7"}]"#,
    ] {
        assert_round_trip(&load(text));
    }
}

fn positive() -> impl Strategy<Value = f64> {
    prop_oneof![4 => 0.01..2.0, 1 => prop::num::f64::POSITIVE | prop::num::f64::NORMAL]
}

fn non_negative() -> impl Strategy<Value = f64> {
    prop_oneof![1 => Just(0.0), 6 => positive()]
}

fn rule() -> impl Strategy<Value = Json> {
    let names = select(&["topp", "minp", "typical", "epsilon", "eta", "top_n_sigma"][..]);
    let parameter = prop_oneof![Just(0.0), Just(1.0), 0.0..1.0];
    prop_oneof![
        1 => Just(json!("full")),
        1 => (-1..500).prop_map(|k| json!({"type": "topm", "value": k})),
        6 => (names, parameter, positive())
            .prop_map(|(name, value, heat)| json!({"type": name, "value": value, "temperature": heat})),
    ]
}

fn terms() -> impl Strategy<Value = Vec<Json>> {
    let modes = select(&["reference", "topm", "topm_l2", "topm_uniform"][..]);
    let chosen = (1..=4096, 1..100, modes, positive(), any::<bool>()).prop_flat_map(
        |(draws, top_m, mode, tau, normalize)| {
            let mut all = ["entropy", "kl", "js", "quadratic", "custom"]
                .map(|name| json!({"type": name}))
                .to_vec();
            all.push(json!({"type": "custom", "name": "Mine"}));
            all.push(json!({"type": "coverage", "K": draws, "top_m": top_m, "weight_mode": mode}));
            all.push(json!({"type": "diversity", "gap_tau": tau, "normalize": normalize}));
            subsequence(all, 0..=3).prop_shuffle()
        },
    );
    (chosen, vec(0..7, 3)).prop_map(|(mut terms, shares)| {
        let total: i32 = shares[..terms.len()].iter().sum();
        for (term, share) in terms.iter_mut().zip(shares) {
            term["alpha"] = json!((total > 0).then(|| f64::from(share) / f64::from(total)));
        }
        terms
    })
}

fn objective() -> impl Strategy<Value = Json> {
    let solver = select(&["auto", "closed_form", "mirror_ascent", "exact", "softmax"][..]);
    let optimizer = (1..=10_000, 0.001..1.0, non_negative())
        .prop_map(|(steps, lr, tol)| json!({"steps": steps, "lr": lr, "tol": tol}));
    let support = vec(rule(), 0..4);
    (
        non_negative(),
        support,
        positive(),
        non_negative(),
        terms(),
        solver,
        prop::option::of(optimizer),
    )
        .prop_map(|(temperature, support, base, lambda, terms, solver, optimizer)| {
            json!({
                "temperature": temperature, "support": support, "lambda": lambda,
                "base_distribution": {"temperature": base}, "regularizers": terms,
                "solver": solver, "optimizer": optimizer,
            })
        })
}

fn config_text() -> impl Strategy<Value = String> {
    let bias = prop_oneof![Just(json!("-inf")), any::<f32>().prop_map(|bias| json!(bias))];
    let biases = btree_map(0..1 << 24, bias, 0..4);
    let penalties = (0.1f32..3.0, any::<f32>(), any::<f32>(), -1..4);
    let running = (
        select(&["multinomial", "argmax", "gumbel"][..]),
        select(&["auto", "cpu", "gpu"][..]),
        0..9,
    );
    (objective(), biases, penalties, running).prop_map(
        |(mut config, biases, penalties, running)| {
            config["logit_bias"] = json!(biases);
            config["repetition_penalty"] = json!(penalties.0);
            config["frequency_penalty"] = json!(penalties.1);
            config["presence_penalty"] = json!(penalties.2);
            config["penalty_window"] = json!(penalties.3);
            config["chooser"] = json!(running.0);
            config["backend"] = json!(running.1);
            config["threads"] = json!(running.2);
            config.to_string()
        },
    )
}

#[test]
fn random_configs_survive_under_every_method() {
    let (mut runner, texts) = (TestRunner::new(seeded(1)), config_text());
    let (mut loaded, mut methods) = (0, HashSet::new());
    for _ in 0..1000 {
        // Some solvers refuse some objectives; the count below keeps that from hiding a fault.
        if let Ok(config) = Config::parse(&texts.new_tree(&mut runner).unwrap().current()) {
            assert_round_trip(&config);
            methods.insert(discriminant(&config.method));
            loaded += 1;
        }
    }
    assert!(loaded > 600, "only {loaded} loaded");
    assert_eq!(methods.len(), 5);
}
