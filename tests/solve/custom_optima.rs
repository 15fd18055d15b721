//! With no `optimizer`, a custom term gets its optimum, or the row fails.

use std::sync::Arc;

use composimplex::{Decoder, Error, ErrorKind, Form, Iterate, Logits, Outcome, Solver};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;
use crate::custom::Term;
use crate::problems::seeded;
use crate::reference::{self, custom::*};

const SMOOTH: [&str; 5] = ["chi_square", "reverse_kl", "entmax", "hellinger", "triangular"];

fn try_solve(decoder: &Decoder, row: &[f32]) -> Result<(Vec<f64>, Outcome), Error> {
    let mut row = row.to_vec();
    let outcome = decoder.request(Logits::in_place(&mut row, Form::LogProb)).gap().run()?;
    Ok((row.into_iter().map(|u| f64::from(u).exp()).collect(), outcome))
}

/// Every one of the reference's formulas is at hand, declared a sum over tokens or not.
fn with_formulas(config: &Value, is_sum: bool) -> Decoder {
    let terms = FORMULAS.map(|(name, formula)| {
        let slope = move |at: &Iterate<'_>, v: usize| {
            (formula.slope)(at.q[v].into(), at.p[v].into()) as f32
        };
        (name, Arc::new(Term { is_sum, ..Term::of_tokens(slope) }) as _)
    });
    Decoder::with_regularizers(&config.to_string(), &terms).unwrap()
}

fn solved(config: &Value, is_sum: bool, row: &[f32]) -> (Vec<f64>, Outcome) {
    try_solve(&with_formulas(config, is_sum), row)
        .unwrap_or_else(|error| panic!("{config}, {is_sum}: {error}"))
}

fn config(name: &str, beside: &[&str], lambda: f64, top: usize) -> Value {
    let terms = [json!({"type": "custom", "name": name})].into_iter();
    let terms = Vec::from_iter(terms.chain(beside.iter().map(|kind| json!({"type": kind}))));
    json!({"lambda": lambda, "regularizers": terms, "support": [{"type": "topm", "value": top}]})
}

/// The masses at the level where they sum to 1, for a term whose gradient has an inverse.
fn by_inverse(row: &[f32], mass: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let ln_p = reference::log_softmax(&Vec::from_iter(row.iter().map(|&z| f64::from(z))));
    let tokens = Vec::from_iter(ln_p.iter().map(|&ln_p| (ln_p, ln_p.exp())));
    let masses =
        |level: f64| Vec::from_iter(tokens.iter().map(|&(score, p)| mass(level - score, p)));
    let (mut low, mut high) = (-100.0, 100.0);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        *if masses(middle).iter().sum::<f64>() > 1.0 { &mut low } else { &mut high } = middle;
    }
    masses(high)
}

#[test]
fn chi_square_on_two_tokens() {
    for is_sum in [false, true] {
        let (q, outcome) = solved(&config("chi_square", &[], 4.0, 2), is_sum, &[1.0, 0.0]);
        let p = 1.0 / (1.0 + (-1f64).exp());
        let first = p + p * (1.0 - p) / 8.0;
        assert_close(&q, &[first, 1.0 - first]);
        assert!(outcome.solver == Solver::Exact && outcome.gap.unwrap() < 1e-4, "{outcome:?}");
    }
}

#[test]
fn on_the_top_200_alone_and_beside_built_in_terms() {
    let mixes: [&[&str]; 4] =
        [&[], &["kl_to_base", "coverage"], &["js_to_base"], &["quadratic", "diversity_gap"]];
    for (index, name) in SMOOTH.into_iter().enumerate() {
        for (other, beside) in mixes.into_iter().enumerate() {
            let config = config(name, beside, [4.0, 1.0, 20.0][(index + other) % 3], 200);
            let row = recorded_row((index + 2 * other) % 8);
            let expected = reference::solve(&row, &config);
            for is_sum in [false, true] {
                let (q, outcome) = solved(&config, is_sum, &row);
                assert_close(&q, &expected);
                assert!(
                    outcome.iterations <= if is_sum { 40 } else { 300 },
                    "{config}: {outcome:?}"
                );
            }
        }
    }
}

#[test]
fn on_the_full_support_where_p_is_tiny() {
    type Inverse = fn(f64, f64) -> f64;
    let inverses: [(&str, Inverse); 3] = [
        ("chi_square", |depth, p| p * (1.0 - depth / 8.0).max(0.0)),
        ("reverse_kl", |depth, p| 4.0 * p / depth.max(1e-300)),
        ("entmax", |depth, _| (-depth / 8.0).max(0.0).powi(2)),
    ];
    // Tripling the logits takes much of p below what an f32 holds.
    let row = Vec::from_iter(recorded_row(1).iter().step_by(4).map(|z| 3.0 * z));
    for (name, inverse) in inverses {
        let expected = by_inverse(&row, inverse);
        for is_sum in [false, true] {
            let (q, outcome) = solved(&config(name, &[], 4.0, 0), is_sum, &row);
            assert_close(&q, &expected);
            assert!(outcome.gap.unwrap() < 1e-2, "{name}: {outcome:?}");
        }
    }
}

#[test]
fn a_sum_over_tokens_has_exact_zeros_and_takes_few_gradients() {
    for index in 0..8 {
        let row = recorded_row(index);
        let (q, outcome) = solved(&config("entmax", &[], 2.0, 200), true, &row);
        let expected = by_inverse(&row, |depth, _| (-depth / 4.0).max(0.0).powi(2));
        assert_close(&q, &expected);
        assert!(q.iter().zip(&expected).all(|(q, expected)| (*q == 0.0) == (*expected == 0.0)));
        assert!(outcome.iterations <= 10, "{outcome:?}");
    }
}

#[test]
fn a_built_in_barrier_keeps_the_log_probabilities_of_the_far_tail() {
    let reward = Term { is_sum: true, ..Term::of_tokens(|at, v| -(at.ids[v] as f32)) };
    let decoder = reward.in_config("{lambda: 2, regularizers: [entropy, custom]}");
    let mut row = [0.0, -101.0, -1002.0];
    decoder.solve(&mut row).unwrap();
    row.into_iter()
        .zip([0.0, -100.0, -1000.0])
        .for_each(|(found, expected)| assert_near(found, expected));
}

#[test]
fn a_sum_over_tokens_may_jump_or_be_flat() {
    let row = &recorded_row(2)[..300];
    for beside in [&[][..], &["entropy"]] {
        let config = config("variation", beside, 2.0, 40);
        assert_close(&solved(&config, true, row).0, &reference::solve(row, &config));
    }
    for is_sum in [false, true] {
        let reward =
            Term { is_sum, ..Term::of_tokens(|at, v| if at.ids[v] == 2 { -30.5 } else { 0.0 }) };
        let (q, _) =
            try_solve(&reward.in_config("regularizers: [custom]"), &[0.0, -1.0, -30.0]).unwrap();
        assert_close(&q, &[0.0, 0.0, 1.0]);
    }
}

/// Ω = 20·(q·r − 0.3)², where r is a number for each token. Its optimum beside entropy is a softmax, tilted by the
/// multiple of r at which that agrees with Ω's gradient.
#[test]
fn a_term_that_couples_all_tokens() {
    let trait_of = |id: u32| f64::from(id * 37 % 101) / 100.0;
    let penalty = move |at: &Iterate<'_>, out: &mut [f32]| {
        let mean: f64 = at.ids.iter().zip(at.q).map(|(&id, &q)| trait_of(id) * f64::from(q)).sum();
        assert!((at.q.iter().map(|&q| f64::from(q)).sum::<f64>() - 1.0).abs() < 1e-6);
        out.iter_mut()
            .zip(at.ids)
            .for_each(|(out, &id)| *out = (40.0 * (mean - 0.3) * trait_of(id)) as f32);
    };
    let decoder = Term::new(penalty).in_config("{lambda: 2, regularizers: [entropy, custom]}");
    for index in 0..4 {
        let row = &recorded_row(index)[..3000];
        let tilted = |by: f64| {
            let scores =
                Vec::from_iter((0..).zip(row).map(|(id, &z)| f64::from(z) - by * trait_of(id)));
            Vec::from_iter(reference::log_softmax(&scores).into_iter().map(f64::exp))
        };
        let (mut low, mut high) = (-40.0, 40.0);
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            let mean: f64 = (0..).zip(tilted(middle)).map(|(id, q)| q * trait_of(id)).sum();
            *if 40.0 * (mean - 0.3) > middle { &mut low } else { &mut high } = middle;
        }
        assert_close(&try_solve(&decoder, row).unwrap().0, &tilted(low));
    }
}

/// Ω = ‖q‖ has the gradient of the quadratic term at λ/‖q‖, whose optimum is a sparsemax.
#[test]
fn a_term_that_couples_all_tokens_and_empties_most() {
    let norm = |q: &[f64]| q.iter().map(|q| q * q).sum::<f64>().sqrt();
    let gradient = |at: &Iterate<'_>, out: &mut [f32]| {
        let norm = at.q.iter().map(|q| q * q).sum::<f32>().sqrt();
        out.iter_mut().zip(at.q).for_each(|(out, q)| *out = q / norm);
    };
    let decoder = Term::new(gradient).in_config("{top_k: 200, lambda: 8, regularizers: [custom]}");
    for row in (0..4).map(recorded_row) {
        let sparsemax = |norm: f64| {
            q(json!({"top_k": 200, "lambda": 8.0 / norm, "regularizers": ["quadratic"]}), &row)
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..24 {
            let middle = (low + high) / 2.0;
            *if norm(&sparsemax(middle)) > middle { &mut low } else { &mut high } = middle;
        }
        assert_close(&try_solve(&decoder, &row).unwrap().0, &sparsemax(high));
    }
}

#[test]
fn a_row_whose_optimum_is_not_reached_fails_with_the_gap() {
    let row = &recorded_row(2)[..40];
    let undeclared_kink = with_formulas(&config("variation", &[], 9.0, 0), false);
    let coupled =
        |at: &Iterate<'_>, v: usize| 9.0 * at.q[v] / at.q.iter().fold(0.0, |most, q| q.max(most));
    let false_sum =
        Term { is_sum: true, ..Term::of_tokens(coupled) }.in_config("regularizers: [custom]");
    for (decoder, least_gap) in [(undeclared_kink, 1e-2), (false_sum, 0.0)] {
        let error = try_solve(&decoder, row).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RegularizerFailed);
        let message = error.to_string();
        let gap =
            message.split_once("the gap is still ").and_then(|(_, rest)| rest.split_once(". "));
        assert!(gap.expect(&message).0.parse::<f64>().unwrap() > least_gap, "{message}");
    }
}

#[test]
fn an_optimum_that_rests_on_a_p_below_f32_is_refused() {
    let config = "{lambda: 100, base_distribution: {temperature: 0.001},
        regularizers: [{type: entropy, alpha: 0.99}, {type: custom, alpha: 0.01}]}";
    for is_sum in [false, true] {
        let kl = Term { is_sum, ..Term::of_tokens(|at, v| at.q[v].ln() - at.p[v].ln()) };
        let error = try_solve(&kl.in_config(config), &[0.0, -1.0]).unwrap_err();
        assert!(error.to_string().contains("a p below 1e-38"), "{error}");
        let blind_to_p = Term { is_sum, ..Term::of_tokens(|at, v| at.q[v].ln()) };
        assert_close(
            &try_solve(&blind_to_p.in_config(config), &[0.0, -1.0]).unwrap().0,
            &q("lambda: 100", &[0.0, -1.0]),
        );
    }
}

#[test]
fn an_optimizer_still_gives_its_iterate() {
    let row = recorded_row(0);
    for is_sum in [false, true] {
        let mut config = config("chi_square", &["kl_to_base"], 1.0, 50);
        config["optimizer"] = json!({"steps": 3, "lr": 0.1, "tol": 0});
        let (q, outcome) = solved(&config, is_sum, &row);
        assert_close(&q, &reference::solve(&row, &config));
        assert_eq!((outcome.solver, outcome.iterations), (Solver::MirrorAscent, 3));
    }
    // These steps are too long, and take q below what an f32 holds. That is no fault of the gradient.
    let mut config = config("reverse_kl", &[], 1.0, 200);
    config["solver"] = json!("mirror_ascent");
    assert_near(solved(&config, false, &row).0.iter().sum::<f64>(), 1.0);
}

#[test]
fn xtc_and_a_dynamic_temperature_treat_it_as_a_built_in_term() {
    for setting in ["xtc: {probability: 0.4, threshold: 0.05}", "dynamic_temperature: {range: 0.6}"]
    {
        let config =
            |term| format!("{{top_k: 30, {setting}, lambda: 3, regularizers: [js, {term}]}}");
        for (index, is_sum) in [false, true, false, true].into_iter().enumerate() {
            let own =
                Term { is_sum, ..Term::of_tokens(|at, v| at.q[v]) }.in_config(&config("custom"));
            let (found, outcome) = try_solve(&own, &recorded_row(index)).unwrap();
            assert_close(&found, &q(config("quadratic"), &recorded_row(index)));
            assert!(outcome.gap.unwrap() < 1e-3);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn random_problems_get_their_optimum(
        row in prop::collection::vec(-12f32..12.0, 1..10),
        name in prop::sample::select(&SMOOTH[..]),
        beside in prop::sample::subsequence(&["entropy", "kl_to_base", "js_to_base", "quadratic", "coverage", "diversity_gap"], 0..3),
        (ln_lambda, ln_temperature) in (-4f64..5.0, -1.5f64..1.5),
    ) {
        let mut config = config(name, &beside, ln_lambda.exp(), 99);
        config["temperature"] = json!(ln_temperature.exp());
        let expected = reference::solve(&row, &config);
        for is_sum in [false, true] {
            let distance = distance(&solved(&config, is_sum, &row).0, &expected);
            prop_assert!(distance <= 1e-4, "{config}, {is_sum}: {distance:e}");
        }
    }

    /// Here f32 may be too coarse for an answer, but the term is never shown nonsense, and never blamed.
    #[test]
    fn extreme_settings_give_a_distribution_or_the_gap(
        row in prop::collection::vec(prop_oneof![-9f32..9.0, -1e29f32..1e29, Just(0.0)], 2..12),
        name in prop::sample::select(&SMOOTH[..]),
        powers in [-40f64..40.0, -40f64..40.0, -3f64..3.0],
        is_sum: bool,
    ) {
        let [lambda, temperature, base] = powers.map(|power| 10f64.powf(power));
        let config = json!({"lambda": lambda, "temperature": temperature, "base_distribution": {"temperature": base}, "regularizers": ["custom"]});
        let slope = move |at: &Iterate<'_>, v: usize| {
            assert!(at.q[v] > 0.0 && at.q[v] <= 1.0 && at.p[v] > 0.0);
            (formula(name).slope)(at.q[v].into(), at.p[v].into()) as f32
        };
        match try_solve(&Term { is_sum, ..Term::of_tokens(slope) }.in_config(&config.to_string()), &row) {
            Ok((q, outcome)) => prop_assert!((q.iter().sum::<f64>() - 1.0).abs() < 1e-5 && outcome.gap.unwrap() >= 0.0),
            Err(error) => prop_assert!(error.to_string().starts_with("the optimum under"), "{error}"),
        }
    }
}
