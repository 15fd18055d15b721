//! Tokens, log-probabilities, lists, metrics and the report.

use composimplex::{Alternative, Backend, Form, Logits, RankBy, Solver, TokenProb};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference::{self, Objective};

#[test]
fn a_token_has_a_log_probability_under_q_and_under_the_raw_model() {
    let decoder = decoder("{temperature: 0.5, chooser: argmax}");
    let outcome =
        decoder.request(Logits::new(&[0.0, 1.0])).token(0, 0).raw_log_prob().run().unwrap();
    assert_eq!(outcome.token, Some(1));
    assert_near(outcome.log_prob.unwrap(), -0.1269);
    assert_near(outcome.raw_log_prob.unwrap(), -0.3133);
}

#[test]
fn the_raw_model_is_before_the_mask_the_bias_and_the_penalties() {
    let mut row = logs(&[0.5, 0.3, 0.2, 1.0]);
    row[3] = f32::NAN;
    let decoder = decoder("{temperature: 0, logit_bias: {2: 9}, presence_penalty: 1}");
    let mut best = [Alternative::default(); 5];
    let request = decoder.request(Logits::new(&row).mask(&[0b0110])).history(&[2]).token(0, 0);
    let outcome = request.raw_log_prob().alternatives(&mut best, RankBy::RawModel).run().unwrap();
    assert_eq!((outcome.token, outcome.alternative_count), (Some(2), Some(3)));
    assert_near(outcome.raw_log_prob.unwrap().exp(), 0.2);
    assert_eq!(
        best.map(|entry| (entry.id, entry.log_prob))[..3],
        [(0, NEVER), (1, NEVER), (2, 0.0)]
    );
    assert_near(best[0].raw_log_prob.exp(), 0.5);
}

#[test]
fn sparse_output_gives_the_true_count_when_the_buffer_is_small() {
    let row = logs(&[0.1, 0.3, 0.0, 0.3, 0.3, 1e-44]);
    for room in [0, 2, 4, 9] {
        let mut out = vec![TokenProb::default(); room];
        let outcome = decoder("{}").request(Logits::new(&row)).sparse(&mut out).run().unwrap();
        assert_eq!(outcome.sparse_count, Some(4));
        for (entry, (id, prob)) in
            out.iter().zip([(1, 0.3), (3, 0.3), (4, 0.3), (0, 0.1), (0, 0.0)])
        {
            assert_eq!(entry.id, id);
            assert_near(entry.prob, prob);
        }
    }
}

#[test]
fn the_report_says_how_the_row_was_solved() {
    let report = |config: &str| {
        let outcome = decoder(config).request(Logits::new(&recorded_row(0))).gap().run().unwrap();
        assert_eq!((outcome.backend, outcome.token, outcome.metrics), (Backend::Cpu, None, None));
        (outcome.solver, outcome.iterations, outcome.gap.unwrap())
    };
    assert_eq!(report("greedy"), (Solver::Greedy, 0, 0.0));
    assert_eq!(report("top_p: 0.9"), (Solver::ClosedForm, 0, 0.0));
    assert!(matches!(report("best_of_k"), (Solver::MirrorAscent, 10, 1e-3..1.0)));
    let early = report("{preset: best_of_k, optimizer: {steps: 5000, tol: 1e-3}}");
    assert!(matches!(early, (Solver::MirrorAscent, 20..500, ..1e-3)), "{early:?}");
    assert!(matches!(report("{preset: best_of_k, solver: exact}"), (Solver::Exact, 1..12, ..1e-6)));
}

#[test]
fn draws_follow_q() {
    const DRAWS: u64 = 40_000;
    // The tokens lie in different blocks, vectors and lanes.
    let ids = [0, 1, 17, 255, 256, 700];
    let mut row = vec![NEVER; 701];
    ids.iter().zip([1.0, 0.5, 0.0, 1.5, -1.0, 0.7]).for_each(|(&id, logit)| row[id] = logit);
    for config in ["{}", "best_of_k"] {
        let (decoder, q) = (decoder(config), q(config, &row));
        for by_step in [false, true] {
            let mut counts = vec![0.0; row.len()];
            for index in 0..DRAWS {
                let (seed, step) = if by_step { (5, index) } else { (index, 5) };
                counts[decoder.sample(&row, seed, step).unwrap() as usize] += 1.0;
            }
            for (count, q) in counts.iter().zip(&q) {
                let expected = q * DRAWS as f64;
                assert!(
                    (count - expected).abs() <= 4.0 * expected.sqrt(),
                    "{count} against {expected}"
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lists_are_q_best_first_and_no_output_changes_another(row in rows(700), config in configs(), room in 1..800usize) {
        let (decoder, mut solved) = (decoder(&config), row.clone());
        let (mut sparse, mut best) = (vec![TokenProb::default(); room], vec![Alternative::default(); room]);
        let request = decoder.request(Logits::in_place(&mut solved, Form::LogProb)).token(3, 4).raw_log_prob();
        let request = request.sparse(&mut sparse).alternatives(&mut best, RankBy::Decoder);
        let outcome = request.metrics().gap().run().unwrap();
        prop_assert_eq!(outcome.token, decoder.sample(&row, 3, 4).ok());
        prop_assert_eq!(bits(&solved), bits(&ln_q(&config, &row)));

        let mut descending: Vec<f32> = solved.iter().copied().filter(|&u| u > NEVER).collect();
        descending.sort_by(|a, b| b.total_cmp(a));
        prop_assert_eq!(outcome.alternative_count, Some(descending.len().min(room)));
        prop_assert_eq!(outcome.sparse_count, Some(descending.partition_point(|&u| u >= -86.0)));
        let raw = reference::log_softmax(&row.iter().map(|&z| f64::from(z)).collect::<Vec<_>>());
        for (entry, &expected) in best.iter().zip(&descending) {
            prop_assert_eq!((entry.log_prob, solved[entry.id as usize]), (expected, expected));
            assert_near(entry.raw_log_prob, raw[entry.id as usize]);
        }
        for (entry, other) in sparse.iter().zip(&best).take(outcome.sparse_count.unwrap()) {
            prop_assert_eq!((entry.id, entry.prob), (other.id, f64::from(other.log_prob).exp() as f32));
        }
    }

    #[test]
    fn metrics_match_their_definitions(row in rows(300), mut config in configs(), greedy in prop::bool::weighted(0.1)) {
        if greedy {
            config["temperature"] = 0.into();
        }
        assert_metrics(&row, &config);
    }
}

fn assert_metrics(row: &[f32], config: &Value) {
    let kept = ln_q(json!({"support": config["support"]}), row);
    let mut ids = reference::support(row, &json!([]), 0.0);
    ids.retain(|&id| kept[id] > NEVER);
    let (objective, solved) = (Objective::new(row, &ids, config), q(config, row));
    let solved: Vec<f64> = ids.iter().map(|&id| solved[id]).collect();
    let term = |kind: &str| objective.regularizer(&json!({"type": kind}), &solved);

    let metrics =
        decoder(config).request(Logits::new(row)).metrics().run().unwrap().metrics.unwrap();
    assert_eq!(metrics.support_size, ids.len());
    assert_near(metrics.kl_q_p, term("kl_to_base"));
    assert_near(metrics.js_q_p, term("js_to_base"));
    assert_near(metrics.entropy, -term("entropy"));
    assert_near(metrics.effective_choices, (-term("entropy")).exp());
    assert_near(metrics.topm_coverage, -term("coverage"));
    assert_near(metrics.diversity_gap, -term("diversity_gap"));
    let drawn: f64 = solved.iter().map(|q| 1.0 - (1.0 - q).powi(16)).sum();
    assert_near(metrics.unique_token_coverage, drawn / 16.0);
}

#[test]
fn metrics_match_their_definitions_on_a_whole_vocabulary_and_at_extreme_scales() {
    let far_apart = [vec![0.0, -200.0, NEVER, -201.0], vec![0.0, -800.0], vec![3.0, 3.0, -1e30]];
    for row in far_apart.into_iter().chain([recorded_row(1)]) {
        for (temperature, base) in [(1.0, 1.0), (0.7, 1.0), (3.0, 3.0), (1e4, 1e-4), (1e-4, 1e60)] {
            let base = json!({"temperature": base});
            let config =
                json!({"support": [], "temperature": temperature, "base_distribution": base});
            assert_metrics(&row, &config);
        }
    }
}
