//! The support rules against the reference, on rows of every length and shape.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference;

#[track_caller]
fn assert_support(row: &[f32], rules: &Value) {
    let solved = ln_q(json!({"support": rules}), row);
    let found: BTreeSet<usize> = (0..row.len()).filter(|&id| solved[id] > NEVER).collect();
    let [a, b, c] =
        [-1.0, 0.0, 1.0].map(|leeway| BTreeSet::from_iter(reference::support(row, rules, leeway)));
    let (surely, at_most) = (&(&a & &b) & &c, &(&a | &b) | &c);
    assert!(
        surely.is_subset(&found) && found.is_subset(&at_most),
        "{rules} on {} tokens kept {}, not {}",
        row.len(),
        found.len(),
        b.len()
    );
}

fn one_of_each_rule() -> Vec<Value> {
    let rules = [
        ("topm", 5.0),
        ("topm", 200.0),
        ("topm", 5000.0),
        ("topp", 0.9),
        ("minp", 0.05),
        ("eta", 5e-4),
        ("epsilon", 3e-4),
        ("typical", 0.95),
        ("typical", 0.2),
        ("top_n_sigma", 1.5),
    ];
    rules.map(|(kind, value)| json!([{"type": kind, "value": value}])).into()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_chain_of_rules(row in rows(1500), rules in prop::collection::vec(rules(), 1..4)) {
        assert_support(&row, &json!(rules));
    }
}

#[test]
fn recorded_rows() {
    for index in 0..8 {
        for rules in one_of_each_rule() {
            assert_support(&recorded_row(index), &rules);
        }
    }
}

#[test]
fn rows_of_awkward_shapes() {
    const LEN: usize = 20_011;
    let shapes: [fn(usize) -> f32; 9] = [
        |_| 3.0,
        |id| id as f32 * 1e-3,
        |id| id as f32 * -1e-3,
        |id| (id * 7 % 5) as f32,
        |id| if id % 16 == 3 { 9.0 + id as f32 * 1e-5 } else { 0.0 },
        |id| (id % 256) as f32 * 0.1,
        |id| if id % 997 == 0 { (id % 13) as f32 } else { NEVER },
        |id| if id % 2 == 0 { 0.0 } else { -0.0 },
        |id| -(1.01f32.powi(id as i32 % 6000)),
    ];
    for shape in shapes {
        let row: Vec<f32> = (0..LEN).map(shape).collect();
        for rules in one_of_each_rule() {
            assert_support(&row, &rules);
        }
    }
}

/// Lengths up to just past two blocks, each at an offset of its own, with a logit at the very end
/// that matters and a NaN just past it that must not.
#[test]
fn every_tail_length() {
    let mixed = json!({"regularizers": [{"type": "js_to_base"}, {"type": "quadratic"}, {"type": "diversity_gap"}]});
    let iterated = with_mirror_ascent(mixed.clone(), 5, 0.1, 0.0);
    let sparsemax = json!({"regularizers": [{"type": "quadratic"}]});
    let source = recorded_row(2);
    for len in 1..=530 {
        let mut memory = source[200..][..len + len % 16 + 1].to_vec();
        let (row, after) = memory[len % 16..].split_at_mut(len);
        row[len - 1] = row.iter().copied().fold(f32::MIN, f32::max) - 0.25;
        after.fill(f32::NAN);
        for rules in one_of_each_rule() {
            assert_support(row, &rules);
        }
        assert_close(&q(&iterated, row), &reference::solve(row, &iterated));
        if len <= 33 {
            assert_close(&q(&mixed, row), &reference::solve(row, &mixed));
            assert_close(&q(&sparsemax, row), &reference::solve(row, &sparsemax));
        }

        let expected =
            reference::log_softmax(&row.iter().map(|&z| f64::from(z)).collect::<Vec<_>>());
        decoder("{}").solve(row).unwrap();
        row.iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected));

        row[len - 1] = f32::NAN;
        let message = decoder("best_of_k").solve(row).unwrap_err().to_string();
        assert_eq!(message, format!("the logit of token {} is NaN", len - 1));
        assert!(after[0].is_nan());
    }
}
