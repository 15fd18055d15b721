//! The paths that keep the worst rows and histories quick give the answers of the plain ones.

use composimplex::{Form, Logits, Role, Sampler};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::common::*;
use crate::large_supports::assert_optimal;
use crate::problems::{objectives, seeded};

#[test]
fn a_reference_that_is_all_on_one_token_still_has_its_optimum() {
    for (lambda, cold) in [(1e5, 1e-30), (3.0, 1e-30), (1e3, 1e-7), (1e5, 1e-3)] {
        for other in ["quadratic", "diversity_gap"] {
            let config = json!({
                "lambda": lambda,
                "regularizers": [{"type": "js_to_base"}, {"type": other}],
                "base_distribution": {"temperature": cold},
            });
            assert_optimal(&recorded_row(1)[..20_000], &config);
        }
    }
}

#[test]
fn a_breaker_counts_for_as_long_as_the_penalty_still_grows() {
    // The penalty is 1e-27 · 1e9^(length − 2), and stops growing at a length of 6.
    let penalty = |after_breaker: u32| {
        let breaker = [9 - after_breaker, 10 - after_breaker];
        let dry = json!({"multiplier": 1e-27, "base": 1e9, "breakers": [breaker]});
        let history = Vec::from_iter((0..=11).chain(0..=10));
        let mut row = [0.0f32; 12];
        let decoder = decoder(json!({"dry": dry}));
        decoder.request(Logits::in_place(&mut row, Form::LogProb)).history(&history).run().unwrap();
        row[0] - row[11]
    };
    for (after_breaker, expected) in [(4, 0.0), (5, 1.0), (6, 1e9), (9, 1e9)] {
        assert_near(penalty(after_breaker), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: seeded().cases / 8, ..seeded() })]

    /// No grid suits these rows, or one lists nearly half of their tokens.
    #[test]
    fn the_exact_solver_is_optimal_with_a_lump(
        (index, len) in (0..8usize, 17_000..21_000usize),
        shape in 0..4,
        mut config in objectives(&[1e-3, 1.0, 1e4], &[1]),
        (logarithmic, share) in (select(vec!["kl_to_base", "entropy"]), select(vec![1e-4, 0.5])),
        (draws, top_m) in (select(vec![1, 16, 4096]), select(vec![1, 8, 500])),
    ) {
        config["regularizers"] = json!([
            {"type": logarithmic, "alpha": share},
            {"type": "coverage", "alpha": 1.0 - share, "K": draws, "top_m": top_m},
        ]);
        let logit = |(id, &logit): (usize, &f32)| match shape {
            0 => 0.0,
            1 => logit + if id % 30 == 0 { 1e3 } else { 0.0 },
            2 => logit - if id % 5 < 2 { 1e3 } else { 0.0 },
            _ => if id % 7 == 0 { NEVER } else { id as f32 * 1e-4 },
        };
        assert_optimal(&Vec::from_iter(recorded_row(index)[..len].iter().enumerate().map(logit)), &config);
    }

    /// A history of low ids is counted in a table, and the same one with its ids spread out is sorted.
    #[test]
    fn a_long_history_gives_the_same_q_counted_or_sorted(
        config in select(vec![
            "frequency_penalty: 0.01, repetition_penalty: 1.2, penalty_window: 2500, penalties_skip_prompt: [frequency]",
            "presence_penalty: 1, penalty_window: -1, support: [{type: top_k, value: 20}, penalties]",
            "dry: {window: -1, allowed_length: 0, base: 1.1}",
            "no_repeat_ngram: 1",
        ]),
        pieces in prop::collection::vec(prop::collection::vec(prop_oneof![0..3u32, 0..600u32], 1100..1500), 3),
    ) {
        const SPREAD: u32 = 97;
        let (decoder, logits) = (decoder(format!("{{{config}}}")), &recorded_row(0)[..601]);
        let [counted, sorted] = [1, SPREAD].map(|spread| {
            let ids = Vec::from_iter((0..601).map(|id| id * spread));
            let histories = pieces.iter().map(|piece| Vec::from_iter(piece.iter().map(|id| id * spread)));
            let mut sampler = Sampler::new(&decoder, 0);
            for (tokens, role) in histories.zip([Role::Prompt, Role::Output, Role::Output]) {
                sampler.extend(&tokens, role).unwrap();
            }
            let afresh = |row| decoder.request(row).history(sampler.accepted()).prompt_length(pieces[0].len());
            let (mut kept, mut given) = (logits.to_vec(), logits.to_vec());
            let vocab = 601 * spread as usize;
            sampler.request(Logits::in_place(&mut kept, Form::Prob).candidates(&ids, vocab)).run().unwrap();
            afresh(Logits::in_place(&mut given, Form::Prob).candidates(&ids, vocab)).run().unwrap();
            assert_eq!(kept, given);
            Vec::from_iter(kept.into_iter().map(f64::from))
        });
        assert_close(&counted, &sorted);
    }
}
