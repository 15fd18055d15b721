//! Solved distributions on a recorded row. Each is checked against the reference first, so a
//! snapshot can only ever hold a right answer.

use serde_json::{Value, json};

use crate::common::*;
use crate::problems::with_mirror_ascent;
use crate::reference;

fn line(name: &str, config: &Value) -> String {
    let row = recorded_row(2);
    let found = q(config, &row);
    assert_close(&found, &reference::solve(&row, config));
    let mut ids: Vec<usize> = (0..row.len()).filter(|&id| found[id] >= 1e-3).collect();
    ids.sort_by(|&a, &b| found[b].total_cmp(&found[a]));
    let best: Vec<String> =
        ids.iter().take(6).map(|&id| format!("{id}={:.3}", found[id])).collect();
    format!("{name:<26} {:>3} above 0.001: {}\n", ids.len(), best.join(" "))
}

#[test]
fn rules() {
    let rules = [
        ("topm", 20.0),
        ("topp", 0.6),
        ("minp", 0.05),
        ("eta", 0.01),
        ("epsilon", 0.01),
        ("typical", 0.3),
        ("top_n_sigma", 1.0),
    ];
    let lines = rules.map(|(kind, value)| {
        line(&format!("{kind} {value}"), &json!({"support": [{"type": kind, "value": value}]}))
    });
    insta::assert_snapshot!(lines.concat());
}

fn each_objective(adapt: fn(Value) -> Value) -> String {
    let mixes: [&[&str]; 9] = [
        &["entropy"],
        &["kl_to_base"],
        &["js_to_base"],
        &["quadratic"],
        &["coverage"],
        &["diversity_gap"],
        &["kl_to_base", "coverage"],
        &["kl_to_base", "diversity_gap"],
        &["entropy", "quadratic"],
    ];
    let lines = mixes.map(|mix| {
        let terms: Value = mix.iter().map(|kind| json!({"type": kind})).collect();
        let config =
            json!({"lambda": 2, "support": [{"type": "topm", "value": 40}], "regularizers": terms});
        line(&mix.join(" + "), &adapt(config))
    });
    lines.concat()
}

#[test]
fn optima() {
    insta::assert_snapshot!(each_objective(|config| config));
}

#[test]
fn ten_steps_of_mirror_ascent() {
    insta::assert_snapshot!(each_objective(|config| with_mirror_ascent(config, 10, 0.1, 0.0)));
}
