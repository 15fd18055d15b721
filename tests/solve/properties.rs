//! What must hold for any row and config.

use composimplex::Logits;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference::{self, Objective};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_answer_is_a_distribution(row in rows(600), config in configs()) {
        assert_valid(&config, &row);
    }

    #[test]
    fn extreme_settings_and_logits_still_give_a_distribution(
        row in prop_oneof![
            rows(40),
            prop::collection::vec(any::<u32>().prop_map(f32::from_bits).prop_filter("NaN", |z| !z.is_nan()), 1..40),
        ],
        mut config in objectives(&[5e-324, 1e-40, 1e-8, 1.0, 1e8, 1e40, 1.7e308], &[1, 2, 16, 4096]),
        rule in prop::option::of(rules()),
        lr in prop::option::of(select(vec![1e-300, 1e-3, 1.0, 1e5, 1e300])),
    ) {
        prop_assume!(row.iter().any(|&logit| logit > -1e30));
        if let Some(mut rule) = rule {
            rule["temperature"] = config["base_distribution"]["temperature"].clone();
            config["support"] = rule;
        }
        if let Some(lr) = lr.map(|lr| allowed_lr(&config, lr)) {
            config = with_mirror_ascent(config, 20, lr, 1e-5);
        }
        assert_valid(&config, &row);
    }

    #[test]
    fn a_shift_of_every_logit_changes_nothing(row in rows(300), config in configs(), shift in -4000..4000) {
        // On a grid of 1/1024 the shift is exact.
        let row: Vec<f32> = row.iter().map(|logit| (logit * 1024.0).round() / 1024.0).collect();
        let shifted: Vec<f32> = row.iter().map(|logit| logit + shift as f32).collect();
        assert_close(&q(&config, &shifted), &q(&config, &row));
    }

    #[test]
    fn masked_tokens_have_no_effect(
        row in rows(300),
        config in configs(),
        mask in select(vec![NEVER, -1e30, f32::MIN]),
        gap in 1..20usize,
    ) {
        let spaced: Vec<f32> = row.iter().flat_map(|&logit| [logit].into_iter().chain(vec![mask; gap])).collect();
        let found: Vec<f64> = q(&config, &spaced).into_iter().step_by(gap + 1).collect();
        assert_close(&found, &q(&config, &row));
    }

    #[test]
    fn the_exact_solver_meets_the_optimality_conditions(row in rows(300), config in ordinary_objectives()) {
        let ids = reference::support(&row, &Value::Null, 0.0);
        let (objective, solved) = (Objective::new(&row, &ids, &config), ln_q(&config, &row));
        // Every token with mass must have the highest gradient, give or take 1e-5 of its mass.
        let gradient = |v: usize, nudge: f64| {
            let u = f64::from(solved[ids[v]]);
            objective.gradient(v, (u + nudge * (1.0 + u.abs().min(1e9))).clamp(-1e9, 0.0))
        };
        let highest = (0..ids.len()).map(|v| gradient(v, 1e-5)).fold(f64::MIN, f64::max);
        for v in (0..ids.len()).filter(|&v| solved[ids[v]] > NEVER) {
            prop_assert!(gradient(v, -1e-5) >= highest - 1e-6, "token {}", ids[v]);
        }
    }

    #[test]
    fn mirror_ascent_matches_the_reference(
        row in rows(300),
        config in ordinary_objectives(),
        (steps, tol) in select(vec![(1, 0.0), (10, 0.0), (50, 1e-5), (60, 1e-2), (400, 0.0)]),
    ) {
        // Steps this short are stable on every utility here.
        let config = with_mirror_ascent(config, steps, 0.02, tol);
        assert_close(&q(&config, &row), &reference::solve(&row, &config));
    }

    #[test]
    fn the_gap_bounds_the_distance_to_the_optimum(row in rows(20), config in ordinary_objectives(), steps in 1..30u32) {
        let ids = reference::support(&row, &Value::Null, 0.0);
        let objective = Objective::new(&row, &ids, &config);
        let value = |q: Vec<f64>| objective.value(&ids.iter().map(|&id| q[id]).collect::<Vec<_>>());
        let gap = |config: &Value| decoder(config).request(Logits::new(&row)).gap().run().unwrap().gap.unwrap();

        let iterated = with_mirror_ascent(config.clone(), steps, 0.1, 0.0);
        let shortfall = value(reference::solve(&row, &config)) - value(q(&iterated, &row));
        prop_assert!(shortfall <= f64::from(gap(&iterated)) + 1e-4, "shortfall {shortfall}");
        prop_assert!(gap(&config) <= 1e-4, "the exact solver's gap is {}", gap(&config));
    }

    #[test]
    fn the_resolved_config_solves_alike(row in rows(100), config in configs()) {
        prop_assert_eq!(bits(&ln_q(decoder(&config).config_json(), &row)), bits(&ln_q(&config, &row)));
    }
}

#[test]
fn ten_thousand_tiny_steps_are_not_lost_to_rounding() {
    let terms = json!([{"type": "kl_to_base"}, {"type": "coverage"}]);
    let config =
        with_mirror_ascent(json!({"temperature": 0.5, "regularizers": terms}), 10_000, 1e-7, 0.0);
    let row = &recorded_row(0)[..64];
    assert_close(&q(&config, row), &reference::solve(row, &config));
}
