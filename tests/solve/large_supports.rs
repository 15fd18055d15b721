//! The short cuts that only a large support takes.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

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

    /// These are the terms under which most tokens follow a closed form.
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

#[test]
fn best_of_k_matches_the_reference_on_a_whole_vocabulary() {
    for (index, utility) in ["coverage", "diversity_gap"].into_iter().cycle().take(8).enumerate() {
        let terms = json!([{"type": "kl_to_base"}, {"type": utility}]);
        let config =
            with_mirror_ascent(json!({"temperature": 0.5, "regularizers": terms}), 10, 0.1, 0.0);
        let row = recorded_row(index);
        let error = distance(&q(&config, &row), &reference::solve(&row, &config));
        assert!(error < 5e-6, "L1 {error:e} on row {index}");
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
