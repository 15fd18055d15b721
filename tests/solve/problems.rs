//! Seeded generators of rows and configs. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen a run.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::common::NEVER;

pub fn seeded() -> Config {
    let config = Config { failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    match config.rng_seed {
        RngSeed::Random => Config { rng_seed: RngSeed::Fixed(2026), ..config },
        RngSeed::Fixed(_) => config,
    }
}

/// Rows of any spread, some with many ties and some with masked tokens. The first is unmasked.
pub fn rows(longest: usize) -> impl Strategy<Value = Vec<f32>> {
    let entries = prop::collection::vec((-1f32..1.0, 0f32..1.0), 1..=longest);
    let shape =
        (select(vec![0.01, 1.0, 5.0, 30.0]), any::<bool>(), select(vec![0.0, 0.0, 0.2, 0.9]));
    (entries, shape).prop_map(|(entries, (spread, tied, masked))| {
        let logit = |(id, (value, luck)): (usize, (f32, f32))| match id > 0 && luck < masked {
            true => NEVER,
            false if tied => (value * 4.0).round() / 4.0 * spread,
            false => value * spread,
        };
        entries.into_iter().enumerate().map(logit).collect()
    })
}

pub fn rules() -> impl Strategy<Value = Value> {
    let of = |kind: &'static str, values: Vec<f64>| {
        (select(values), select(vec![0.05, 0.5, 1.0, 3.0])).prop_map(
            move |(value, heat)| json!({"type": kind, "value": value, "temperature": heat}),
        )
    };
    prop_oneof![
        of("topm", vec![1.0, 2.0, 7.0, 16.0, 40.0, 200.0, 1000.0]),
        of("topp", vec![0.0, 0.3, 0.9, 0.999]),
        of("minp", vec![1e-4, 0.05, 0.5, 1.0]),
        of("eta", vec![5e-4, 0.02, 1.0]),
        of("epsilon", vec![3e-4, 0.02, 1.0]),
        of("typical", vec![0.0, 0.3, 0.95, 0.999]),
        of("top_n_sigma", vec![0.3, 1.0, 3.0]),
    ]
}

fn terms(draws: Vec<u32>) -> impl Strategy<Value = Value> {
    let kinds =
        vec!["entropy", "kl_to_base", "js_to_base", "quadratic", "coverage", "diversity_gap"];
    let kinds = prop_oneof![4 => subsequence(kinds.clone(), 1..=3), 1 => subsequence(kinds, 4..=6)];
    let shares = prop::collection::vec((select(vec![0.002, 0.3, 1.0, 1.0]), select(draws)), 6);
    let coverage =
        (select(vec!["reference", "topm", "topm_l2", "topm_uniform"]), select(vec![1, 3, 8, 500]));
    let gap = (select(vec![0.2, 1.0, 10.0]), any::<bool>());
    (kinds, shares, coverage, gap).prop_map(|(kinds, shares, (mode, top_m), (tau, normalize))| {
        let total: f64 = shares[..kinds.len()].iter().map(|(share, _)| share).sum();
        let term = |(kind, (share, k)): (&str, (f64, u32))| match (kind, share / total) {
            ("coverage", alpha) => json!({"type": kind, "alpha": alpha, "K": k, "weight_mode": mode, "top_m": top_m}),
            ("diversity_gap", alpha) => {
                json!({"type": kind, "alpha": alpha, "K": k, "gap_tau": tau, "normalize": normalize})
            }
            (_, alpha) => json!({"type": kind, "alpha": alpha}),
        };
        kinds.into_iter().zip(shares).map(term).collect()
    })
}

/// Configs with no support rule and no optimizer, whose three scales each come from `scales`.
pub fn objectives(scales: &[f64], draws: &[u32]) -> impl Strategy<Value = Value> + use<> {
    let scale = || select(scales.to_vec());
    (scale(), scale(), scale(), terms(draws.to_vec())).prop_map(
        |(temperature, lambda, base, terms)| {
            json!({
                "temperature": temperature,
                "lambda": lambda,
                "base_distribution": {"temperature": base},
                "regularizers": terms,
            })
        },
    )
}

pub fn ordinary_objectives() -> impl Strategy<Value = Value> {
    objectives(&[0.5, 1.0, 2.0], &[1, 2, 4, 16])
}

pub fn wide_objectives() -> impl Strategy<Value = Value> {
    objectives(&[1e-4, 1e-2, 0.5, 1.0, 3.0, 1e2, 1e4], &[1, 2, 3, 16, 256, 4096])
}

/// A step on which mirror ascent is allowed to run.
pub fn allowed_lr(config: &Value, lr: f64) -> f64 {
    lr.min(1.9 / config["lambda"].as_f64().unwrap())
}

pub fn with_mirror_ascent(mut config: Value, steps: u32, lr: f64, tol: f64) -> Value {
    config["solver"] = json!("mirror_ascent");
    config["optimizer"] = json!({"steps": steps, "lr": lr, "tol": tol});
    config
}

/// Ordinary objectives on any chain of rules, under every solver.
pub fn configs() -> impl Strategy<Value = Value> {
    (ordinary_objectives(), prop::collection::vec(rules(), 0..3), 0..3).prop_map(
        |(mut config, rules, solver)| {
            config["support"] = json!(rules);
            match solver {
                0 => with_mirror_ascent(config, 10, 0.05, 0.0),
                1 => json!({"support": rules, "temperature": config["temperature"]}),
                _ => config,
            }
        },
    )
}
