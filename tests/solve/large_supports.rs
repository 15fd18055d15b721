//! The short cuts that only a large support takes.

use composimplex::{Logits, Sampler};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference;

#[test]
fn mirror_ascent_matches_the_reference_on_a_whole_vocabulary() {
    for (k, lr) in [(16, 0.1), (4096, 1e-3)] {
        let terms =
            json!([{"type": "js_to_base"}, {"type": "diversity_gap", "K": k, "gap_tau": 4}]);
        let config =
            with_mirror_ascent(json!({"temperature": 1.5, "regularizers": terms}), 10, lr, 0.0);
        assert_close(&q(&config, &recorded_row(0)), &reference::solve(&recorded_row(0), &config));
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Under these terms only the few best tokens are iterated, or else from 2,048 tokens a grid.
    #[test]
    fn mirror_ascent_matches_the_reference_on_a_long_tail(
        (index, len, stretch) in (0..8usize, 1030..3000usize, select(vec![0.3f32, 1.0, 3.0])),
        mut config in objectives(&[0.3, 1.0, 3.0], &[1, 2, 16]),
        (steps, lr) in select(vec![(1, 0.3), (2, 0.1), (10, 0.02), (40, 0.02)]),
    ) {
        let terms = config["regularizers"].as_array_mut().unwrap();
        terms.retain(|term| term["type"] != "js_to_base" && term["type"] != "quadratic");
        terms.iter_mut().for_each(|term| drop(term.as_object_mut().unwrap().remove("alpha")));
        prop_assume!(!terms.is_empty());
        let row = Vec::from_iter(recorded_row(index)[..len].iter().map(|logit| logit * stretch));
        let config = with_mirror_ascent(config, steps, lr, 0.0);
        assert_close(&q(&config, &row), &reference::solve(&row, &config));
    }
}

/// Real rows, at several scales, that are long enough for a grid. Some have masked tokens and outliers,
/// and some are rounded until whole crowds of tokens tie.
fn long_rows() -> impl Strategy<Value = Vec<f32>> {
    let shape = (select(vec![0.01f32, 0.3, 1.0, 1.0, 3.0]), select(vec![0.0f32, 0.0, 0.37, 3.1]));
    (0..8usize, prop_oneof![2_100..9_000usize, 20_000..21_000usize], shape, any::<bool>()).prop_map(
        |(index, len, shape, holed)| {
            let (stretch, step) = shape;
            let logit = |(id, &logit): (usize, &f32)| match id % 997 {
                5..40 if holed => NEVER,
                40 if holed => -1e4,
                _ if step > 0.0 && id > 300 => (logit / step).floor() * step * stretch,
                _ => logit * stretch,
            };
            recorded_row(index)[..len].iter().enumerate().map(logit).collect()
        },
    )
}

/// The reference's own search is too slow for a long row. If one level lies between every token's
/// gradients at slightly less and slightly more than its mass, then q is within L1 4·`SLACK` of the optimum.
pub fn assert_optimal(row: &[f32], config: &Value) {
    const SLACK: f64 = 2.5e-5;
    let ids = reference::support(row, &json!([]), 0.0);
    let (objective, q) = (reference::Objective::new(row, &ids, config), q(config, row));
    let (mut above, mut below) = (f64::INFINITY, f64::NEG_INFINITY);
    for (v, &id) in ids.iter().enumerate() {
        let slack = SLACK * (q[id] + 1.0 / ids.len() as f64);
        if q[id] > slack {
            above = above.min(objective.gradient(v, (q[id] - slack).ln()));
        }
        if q[id] + slack < 1.0 {
            below = below.max(objective.gradient(v, (q[id] + slack).ln()));
        }
    }
    assert!(below <= above, "no level is both over {below} and under {above}");
    assert!(row.iter().zip(&q).all(|(&logit, &q)| logit > NEVER || q == 0.0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: seeded().cases / 8, ..seeded() })]

    #[test]
    fn the_exact_solver_is_optimal_on_a_grid(
        row in long_rows(),
        config in objectives(&[0.1, 1.0, 3.0, 30.0], &[1, 2, 16, 256]),
    ) {
        assert_optimal(&row, &config);
    }

    #[test]
    fn mirror_ascent_matches_the_reference_on_a_grid(
        row in long_rows(),
        config in objectives(&[0.3, 1.0, 3.0], &[1, 2, 16]),
        (steps, lr) in select(vec![(1, 0.3), (10, 0.02)]),
    ) {
        let config = with_mirror_ascent(config, steps, lr, 0.0);
        assert_close(&q(&config, &row), &reference::solve(&row, &config));
    }
}

/// A step more or less would move q by far more than the test allows, but under the smallest `tol`.
#[test]
fn mirror_ascent_stops_on_a_grid_where_the_reference_does() {
    let mixes = [["kl_to_base", "entropy"], ["js_to_base", "entropy"], ["kl_to_base", "quadratic"]];
    for (index, tol) in [1e-5, 1e-3, 0.02, 0.1, 0.3, 1.0, 3.0, 10.0].into_iter().enumerate() {
        let row = &recorded_row(index)[..20_000];
        for (mix, temperature) in mixes.into_iter().zip([1.0, 1.5, 3.0]) {
            let terms = mix.map(|name| json!({"type": name}));
            let config = json!({"temperature": temperature, "regularizers": terms});
            let config = with_mirror_ascent(config, 40, 0.5, tol);
            assert_close(&q(&config, row), &reference::solve(row, &config));
            let outcome = decoder(&config).request(Logits::new(row)).run().unwrap();
            assert!(tol < 0.01 || outcome.iterations < 40, "{config} did not stop");
        }
    }
}

/// The crowd holds most of the mass, and lies mid-way along a cell in which ln q turns sharply: it is just
/// where the quadratic term's masses reach 0.
#[test]
fn a_grid_that_is_too_coarse_is_given_up() {
    let logit = |id: usize| if id < 300 { id as f32 * -0.005 } else { -2.0004 };
    let row = Vec::from_iter((0..40_000).map(logit));
    for lambda in [380.0, 400.0, 500.0] {
        let terms =
            json!([{"type": "quadratic", "alpha": 0.99999999}, {"type": "entropy", "alpha": 1e-8}]);
        assert_optimal(&row, &json!({"lambda": lambda, "regularizers": terms}));
    }
}

#[test]
fn best_of_k_matches_the_reference_on_a_whole_vocabulary() {
    for (index, utility) in ["coverage", "diversity_gap"].into_iter().cycle().take(8).enumerate() {
        let terms = json!([{"type": "kl_to_base"}, {"type": utility}]);
        let config =
            with_mirror_ascent(json!({"temperature": 0.5, "regularizers": terms}), 10, 0.1, 0.0);
        for row in [&recorded_row(index)[..], &recorded_row(index)[..32_000]] {
            let error = distance(&q(&config, row), &reference::solve(row, &config));
            assert!(error < 5e-6, "L1 {error:e} on row {index}");
        }
    }
}

/// The boundary is first guessed from every 64th vector, which the second row misleads.
#[test]
fn a_boundary_among_many_tokens_is_exact_whether_or_not_it_is_guessed() {
    let even = |id: usize| (id * 7919 % 131_072) as f32 * 1e-6;
    let misleading = |id: usize| even(id) + if (id / 16).is_multiple_of(64) { 0.5 } else { 0.0 };
    for logit in [&even as &dyn Fn(usize) -> f32, &misleading] {
        let row = Vec::from_iter((0..131_072).map(logit));
        for (kind, share) in [("topp", 0.01), ("topp", 0.5), ("typical", 0.5), ("typical", 0.99)] {
            let rules = json!([{"type": kind, "value": share}]);
            let solved = ln_q(json!({"support": rules}), &row);
            let kept = |ids: Vec<usize>| ids.iter().filter(|&&id| solved[id] > NEVER).count();
            let [least, most] = [-1.0, 1.0].map(|leeway| reference::support(&row, &rules, leeway));
            assert_eq!(least.len(), kept(least), "{kind} {share}");
            assert_eq!(kept(most), kept((0..row.len()).collect()), "{kind} {share}");
        }
    }
}

/// A call that wants only the token may find it without weighing the row.
#[test]
fn a_token_is_the_same_whatever_else_is_asked_for() {
    let plain = decoder("{temperature: 0.8, repetition_penalty: 1.3}");
    let greedy = decoder("{temperature: 0, repetition_penalty: 1.3}");
    let greedy_on_a_list = decoder("{temperature: 0, repetition_penalty: 1.3, typical_p: 0.5}");
    let cases = (0..8).map(|index| (&plain, index)).chain([(&greedy, 0), (&greedy_on_a_list, 1)]);
    for (decoder, index) in cases {
        let row = recorded_row(index);
        let start = || [Sampler::new(decoder, 5), Sampler::spread(decoder, 5, 2, 4).unwrap()];
        for (mut bare, mut full) in start().into_iter().zip(start()) {
            for _ in 0..40 {
                let expected = full.advance(Logits::new(&row)).run().unwrap().token.unwrap();
                assert_eq!(bare.sample(&row).unwrap(), expected);
                assert_eq!(bare.next(&row).unwrap(), expected);
            }
        }
    }
}

/// Greedy has a scan of its own, which masked entries and a short last block each send another way.
#[test]
fn greedy_finds_the_first_best_token_and_every_nan_on_a_long_row() {
    let (greedy, len) = (decoder("greedy"), 2_500);
    let token = |row: &[f32]| greedy.sample(row, 0, 0);
    for masked in [None, Some(NEVER), Some(f32::MIN)] {
        let logit = |id: usize| {
            masked.filter(|_| id > 700 && id.is_multiple_of(3)).unwrap_or(id as f32 % 7.0 - 3.0)
        };
        for id in (0..len).step_by(17).chain(len - 300..len) {
            let mut row = Vec::from_iter((0..len).map(logit));
            for best in [4.0, f32::INFINITY] {
                (row[id], row[(id + 256).min(len - 1)]) = (best, best);
                assert_eq!(token(&row).unwrap(), id as u32);
            }
            let mut row = Vec::from_iter((0..len).map(logit));
            row[id] = f32::NAN;
            assert!(token(&row).unwrap_err().to_string().contains(&format!("token {id}")));
        }
    }
    assert!(token(&vec![-1e30; len]).is_err());
    let halves = vec![composimplex::half::f16::MIN; len];
    assert!(greedy.sample(&halves, 0, 0).is_err());
}
