//! `guidance` and `base_distribution: second_row`.

use std::sync::{Arc, Mutex};

use composimplex::half::{bf16, f16};
use composimplex::{
    Batch, BeamOptions, BeamSearch, Decoder, Error, ErrorKind, Form, GpuOptions, GpuPlan, Iterate,
    Logits, Regularizer, Sampler,
};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference::{self, Objective, Sequence, with_second_row};

fn solved(decoder: &Decoder, row: &[f32], second: &[f32]) -> Result<Vec<f32>, Error> {
    let mut ln_q = row.to_vec();
    let logits = Logits::in_place(&mut ln_q, Form::LogProb).second_row(second);
    decoder.request(logits).history(&[]).run()?;
    Ok(ln_q)
}

fn q_with(config: impl ToString, row: &[f32], second: &[f32]) -> Vec<f64> {
    let ln_q = solved(&decoder(config), row, second).unwrap();
    ln_q.into_iter().map(|u| f64::from(u).exp()).collect()
}

/// A row, and a second one of the same length with no masked token. It is either unrelated, or near the first.
fn pairs(longest: usize) -> impl Strategy<Value = (Vec<f32>, Vec<f32>)> {
    let noise = prop::collection::vec(-1f32..1.0, longest);
    (rows(longest), noise, select(vec![0.1, 2.0, 40.0]), select(vec![0.0, 1.0])).prop_map(
        |(row, noise, spread, kept)| {
            let second =
                row.iter().zip(noise).map(|(z, noise)| kept * z.max(-99.0) + spread * noise);
            let second = second.collect();
            (row, second)
        },
    )
}

/// `configs`, with guidance, a second row as the reference, or both.
fn reading(configs: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let parts = [-1.0, -0.4, 0.5, 4.0].map(|guidance| [(guidance, false), (guidance, true)]);
    let parts = [parts.as_flattened(), &[(0.0, true); 3]].concat();
    (configs, select(parts)).prop_map(|(mut config, (guidance, is_base))| {
        config["guidance"] = json!(guidance);
        config["base_distribution"]["type"] = json!(if is_base { "second_row" } else { "softmax" });
        config
    })
}

/// Best-of-K with coverage, which has a path of its own on a short support.
fn best_of_k() -> impl Strategy<Value = Value> {
    select(vec![0.25, 0.5, 2.0]).prop_map(|temperature| {
        let terms = json!([{"type": "kl_to_base"}, {"type": "coverage", "weight_mode": "topm_l2"}]);
        with_mirror_ascent(json!({"temperature": temperature, "regularizers": terms}), 10, 0.1, 0.0)
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_optimum_meets_its_conditions((row, second) in pairs(300), config in reading(ordinary_objectives())) {
        let ids = reference::support(&row, &Value::Null, 0.0);
        let objective = Objective::new(&row, &ids, &with_second_row(&config, &second));
        let ln_q = solved(&decoder(&config), &row, &second).unwrap();
        let gradient = |v: usize, nudge: f64| {
            let u = f64::from(ln_q[ids[v]]);
            objective.gradient(v, (u + nudge * (1.0 + u.abs().min(1e9))).clamp(-1e9, 0.0))
        };
        let highest = (0..ids.len()).map(|v| gradient(v, 1e-5)).fold(f64::MIN, f64::max);
        for v in (0..ids.len()).filter(|&v| ln_q[ids[v]] > NEVER) {
            prop_assert!(gradient(v, -1e-5) >= highest - 1e-6, "token {}", ids[v]);
        }
        let outcome = decoder(&config).request(Logits::new(&row).second_row(&second)).gap().run().unwrap();
        prop_assert!(outcome.gap.unwrap() <= 1e-4, "{outcome:?}");
    }

    #[test]
    fn mirror_ascent_matches_the_reference(
        (row, second) in pairs(1100),
        config in reading(prop_oneof![
            best_of_k(),
            (ordinary_objectives(), select(vec![(1, 0.0), (10, 0.0), (50, 1e-5), (60, 1e-2)]))
                .prop_map(|(config, (steps, tol))| with_mirror_ascent(config, steps, 0.02, tol)),
        ]),
    ) {
        assert_close(&q_with(&config, &row, &second), &reference::solve(&row, &with_second_row(&config, &second)));
    }

    #[test]
    fn the_metrics_and_the_gap_measure_from_the_right_rows((row, second) in pairs(20), config in reading(ordinary_objectives())) {
        let (config, ids) = (with_mirror_ascent(config, 3, 0.1, 0.0), reference::support(&row, &Value::Null, 0.0));
        let mut both = with_second_row(&config, &second);
        both.as_object_mut().unwrap().remove("optimizer");
        let on_support = |q: Vec<f64>| Vec::from_iter(ids.iter().map(|&id| q[id]));
        let (objective, q) = (Objective::new(&row, &ids, &both), on_support(q_with(&config, &row, &second)));
        let outcome = decoder(&config).request(Logits::new(&row).second_row(&second)).metrics().gap().run().unwrap();
        let (metrics, term) = (outcome.metrics.unwrap(), |kind: &str| objective.regularizer(&json!({"type": kind}), &q));
        assert_near(metrics.kl_q_p, term("kl_to_base"));
        assert_near(metrics.js_q_p, term("js_to_base"));
        assert_near(metrics.topm_coverage, -term("coverage"));
        assert_near(metrics.diversity_gap, -term("diversity_gap"));
        let shortfall = objective.value(&on_support(reference::solve(&row, &both))) - objective.value(&q);
        prop_assert!(shortfall <= f64::from(outcome.gap.unwrap()) * 1.00001 + 1e-4, "shortfall {shortfall}");
    }

    #[test]
    fn only_the_support_is_read_and_every_form_gives_the_same_bits((row, second) in pairs(700), config in reading(configs())) {
        let decoder = decoder(&config);
        let expected = solved(&decoder, &row, &second).unwrap();
        let kept = ln_q(json!({"support": config["support"]}), &row);
        let ids = Vec::from_iter((0..row.len() as u32).rev().filter(|&id| kept[id as usize] > NEVER));
        let spoilt = Vec::from_iter(second.iter().zip(&kept).map(|(&r, &u)| if u > NEVER { r } else { f32::NAN }));
        prop_assert_eq!(bits(&solved(&decoder, &row, &spoilt).unwrap()), bits(&expected));

        let (listed, all) = (Vec::from_iter(ids.iter().map(|&id| second[id as usize])), Vec::from_iter(0..row.len() as u32));
        let mut found = row.clone();
        let logits = Logits::in_place(&mut found, Form::LogProb).candidates(&all, row.len());
        let token = decoder.request(logits.second_candidates(&ids, &listed)).token(3, 0).run().unwrap().token;
        prop_assert_eq!(bits(&found), bits(&expected));
        // Verification asks for the token alone, which must not take a shortcut that forgets the second row.
        let verdict = Sampler::new(&decoder, 3).verify_by_match(&[], [Logits::new(&row).second_row(&second)]);
        prop_assert_eq!(Some(verdict.unwrap().token), token);
    }

    #[test]
    fn extreme_settings_and_logits_still_give_a_distribution(
        entries in prop::collection::vec(any::<[u32; 2]>().prop_map(|bits| bits.map(f32::from_bits)), 1..40),
        mut config in reading(objectives(&[5e-324, 1e-8, 1.0, 1e8, 1.7e308], &[1, 16, 4096])),
        scale in select(vec![1e-300, 1.0, 1.0, 1e37]),
        lr in prop::option::of(select(vec![1e-300, 1e-3, 1.0, 1e300])),
    ) {
        let finite = |logit: f32| if logit > -1e30 && logit.is_finite() { logit } else { 0.0 };
        let (row, second): (Vec<_>, Vec<_>) = entries.iter().map(|&[z, r]| (finite(z), finite(r))).unzip();
        config["guidance"] = json!(config["guidance"].as_f64().unwrap() * scale);
        if let Some(lr) = lr.map(|lr| allowed_lr(&config, lr)) {
            config = with_mirror_ascent(config, 20, lr, 1e-5);
        }
        let total: f64 = q_with(&config, &row, &second).iter().sum();
        prop_assert!((total - 1.0).abs() < 1e-5, "total {total}");
        let outcome = decoder(&config).request(Logits::new(&row).second_row(&second)).metrics().gap().run().unwrap();
        prop_assert!(outcome.gap.unwrap() >= 0.0 && outcome.metrics.unwrap().js_q_p <= 0.6932, "{outcome:?}");
    }

    #[test]
    fn a_lazy_mask_gives_the_whole_mask_s_q(
        (row, mut second) in pairs(1500),
        config in reading(prop_oneof![configs(), Just(json!({"temperature": 0})), Just(json!({"temperature": 0.05}))]),
        (every, hides) in (1..9usize, any::<bool>()),
    ) {
        let is_allowed = |id: usize| id.is_multiple_of(every);
        // The second row need not have a token that the grammar forbids.
        (0..row.len()).filter(|&id| hides && !is_allowed(id)).for_each(|id| second[id] = NEVER);
        let (sampler, mut lazy) = (Sampler::new(&decoder(&config), 0), mask_of(row.len(), |_| false));
        sampler.find_mask(Logits::new(&row).second_row(&second), &mut lazy, |tokens, flags| {
            tokens.iter().zip(flags).for_each(|(&id, flag)| *flag = is_allowed(id as usize));
            Ok(())
        }).unwrap();
        let [lazy, whole] = [lazy, mask_of(row.len(), is_allowed)].map(|mask| {
            let mut q = row.clone();
            sampler.request(Logits::in_place(&mut q, Form::Prob).mask(&mask).second_row(&second)).run().unwrap();
            Vec::from_iter(q.into_iter().map(f64::from))
        });
        assert_close(&lazy, &whole);
    }
}

#[test]
fn closed_forms_have_their_known_answers() {
    let (row, second) = (logs(&[0.5, 0.3, 0.2]), logs(&[0.8, 0.1, 0.1]));
    let normalised = |weights: [f64; 3]| weights.map(|each| each / weights.iter().sum::<f64>());
    let contrast = [0.25 / 0.8, 0.09 / 0.1, 0.04 / 0.1];
    for (config, weights) in [
        ("guidance: 1", contrast),
        ("{guidance: 1, solver: softmax, lambda: 9, temperature: 0.5}", contrast.map(|x| x * x)),
        ("guidance: -1", [0.8, 0.1, 0.1]),
        ("guidance: -0.5", [0.4, 0.03, 0.02].map(f64::sqrt)),
        ("{base_distribution: second_row, regularizers: [kl]}", [0.4, 0.03, 0.02]),
        (
            "{guidance: 1, regularizers: [kl]}",
            [contrast[0] * 0.5, contrast[1] * 0.3, contrast[2] * 0.2],
        ),
        ("base_distribution: second_row", [0.5, 0.3, 0.2]),
        ("{guidance: 1, temperature: 0}", [0.0, 1.0, 0.0]),
        ("{base_distribution: second_row, temperature: 0}", [1.0, 0.0, 0.0]),
    ] {
        assert_close(&q_with(config, &row, &second), &normalised(weights));
    }
    let sparse =
        q_with("{guidance: 1, regularizers: [sparsemax]}", &[1.0, 1.0, 1.0], &[2.0, 0.0, 0.5]);
    assert_close(&sparse, &[0.0, 0.75, 0.25]);
    // Forced tokens have equal logits, so the second row decides among them.
    let forced = q_with("guidance: 1", &[f32::INFINITY, 9.0, f32::INFINITY], &second);
    assert_close(&forced, &normalised([1.0, 0.0, 8.0]));
    assert_eq!(q_with("{guidance: 1, temperature: 0}", &[0.0, 1.0], &[-2.0, 0.0]), [1.0, 0.0]);
}

#[test]
fn greedy_contrastive_decoding_keeps_its_rule() {
    let (row, second) = (logs(&[0.6, 0.39, 0.01]), logs(&[0.8, 0.2, 1e-9]));
    let overridden =
        Decoder::import("vllm", r#"{"temperature": 0, "min_p": 0.1}"#, Some("guidance: 1"));
    for decoder in [decoder("{preset: greedy, min_p: 0.1, guidance: 1}"), overridden.unwrap()] {
        assert_eq!(solved(&decoder, &row, &second).unwrap(), [NEVER, 0.0, NEVER]);
    }
    assert_eq!(q_with("{preset: greedy, guidance: 1}", &row, &second), [0.0, 0.0, 1.0]);
}

#[test]
fn a_token_far_behind_in_both_rows_keeps_its_digits() {
    let (row, second) = ([0.0, -3000.3, -3000.7], [0.0, -6100.1, -6101.2]);
    let (kl, js) = (json!({"type": "kl_to_base"}), json!({"type": "js_to_base"}));
    let mixed = json!({"guidance": 1, "regularizers": [{"type": "entropy"}, {"type": "coverage"}]});
    for config in [
        json!({"guidance": 1}),
        with_mirror_ascent(mixed.clone(), 20, 0.9, 0.0),
        mixed,
        json!({"guidance": 3, "regularizers": [kl, js]}),
    ] {
        let expected = reference::solve(&row, &with_second_row(&config, &second));
        assert_close(&q_with(&config, &row, &second), &expected);
    }
}

#[test]
fn a_whole_real_row_is_solved_token_by_token() {
    let (row, second) = (recorded_row(1), recorded_row(2));
    for terms in
        [json!([{"type": "kl_to_base"}, {"type": "coverage"}]), json!([{"type": "js_to_base"}])]
    {
        let config =
            with_mirror_ascent(json!({"guidance": 0.5, "regularizers": terms}), 10, 0.1, 0.0);
        let expected = reference::solve(&row, &with_second_row(&config, &second));
        assert_close(&q_with(&config, &row, &second), &expected);
    }
    let exact = decoder("{base_distribution: second_row, regularizers: [js, diversity]}");
    let outcome = exact.request(Logits::new(&row).second_row(&second)).gap().run().unwrap();
    assert!(outcome.gap.unwrap() < 1e-4, "{outcome:?}");
}

#[test]
fn it_composes_with_penalties_xtc_and_the_samplers_that_keep_state() {
    let (row, second) = (&recorded_row(3)[..40], &recorded_row(4)[..40]);
    let terms = json!([{"type": "kl_to_base"}, {"type": "coverage"}]);
    for mut config in [
        json!({"xtc": {"threshold": 0.02}, "frequency_penalty": 0.5}),
        json!({"xtc": {"threshold": 0.02}, "regularizers": terms, "base_distribution": {"type": "second_row"}}),
        json!({"mirostat": {"version": 2, "tau": 3}}),
        json!({"adaptive_p": {"target": 0.2}}),
        json!({"dynamic_temperature": {"range": 0.5}}),
    ] {
        config["guidance"] = json!(0.7);
        let both = with_second_row(&config, second);
        let (mut sampler, mut sequence) =
            (Sampler::new(&decoder(&config), 5), Sequence::new(&both, &[]));
        for _ in 0..4 {
            let mut q = row.to_vec();
            let logits = Logits::in_place(&mut q, Form::Prob).second_row(second);
            let token = sampler.advance(logits).metrics().run().unwrap().token.unwrap();
            assert_close(&Vec::from_iter(q.into_iter().map(f64::from)), &sequence.q(row));
            sequence.advance(row, token as usize);
        }
    }
}

#[test]
fn under_xtc_the_metrics_reference_is_over_all_that_reached_it() {
    let (row, second) = (logs(&[0.5, 0.3, 0.2]), logs(&[0.1, 0.2, 0.7]));
    let decoder = decoder("{base_distribution: second_row, xtc: {threshold: 0.25}}");
    let outcome = decoder.request(Logits::new(&row).second_row(&second)).metrics().run().unwrap();
    let kl = [(0.25, 0.1), (0.45, 0.2), (0.3, 0.7)].map(|(q, p): (f64, f64)| q * (q / p).ln());
    assert_near(outcome.metrics.unwrap().kl_q_p, kl.iter().sum());
}

#[test]
fn a_custom_term_sees_the_second_row_as_p() {
    struct Spy(Mutex<Vec<f32>>);
    impl Regularizer for Spy {
        fn gradient(
            &self,
            at: &Iterate<'_>,
            _: &mut [f32],
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
            *self.0.lock().unwrap() = at.p.to_vec();
            Ok(())
        }
    }
    let (row, second) = (logs(&[0.5, 0.3, 0.2]), logs(&[0.1, 0.2, 0.7]));
    let spy = Arc::new(Spy(Mutex::default()));
    // The term is 0, so with these weights q is that of KL alone at lambda 1.
    let keys = "base_distribution: second_row, guidance: 0.5";
    let config = format!("{{{keys}, lambda: 2, regularizers: [kl, custom]}}");
    let decoder = Decoder::with_regularizers(&config, &[("custom", spy.clone())]).unwrap();
    let ln_q = solved(&decoder, &row, &second).unwrap();
    let expected = q_with(format!("{{{keys}, regularizers: [kl]}}"), &row, &second);
    assert_close(&Vec::from_iter(ln_q.iter().map(|&u| f64::from(u).exp())), &expected);
    assert_close(
        &Vec::from_iter(spy.0.lock().unwrap().iter().map(|&p| p.into())),
        &[0.1, 0.2, 0.7],
    );
}

#[test]
fn each_row_of_a_batch_has_its_own_type_and_need() {
    let (row, second) = ([1.0f32, 0.5, -1.0], [2.0f32, -0.5, 0.25]);
    let (halves, brains) = (second.map(f16::from_f32), second.map(bf16::from_f32));
    let (guided, plain, own) = (decoder("guidance: 2"), decoder("{}"), || Logits::new(&row));
    let requests = [
        guided.request(own().second_row(&second)),
        guided.request(own().second_row(&halves)),
        guided.request(own().second_candidates(&[0, 1, 2], &brains)),
        guided.request(own()),
        plain.request(own().second_row(&[f32::NAN; 3])),
        plain.request(own()),
    ];
    let results = Batch::new().run(requests.map(|request| request.given_token(0)));
    assert_near(
        results[0].as_ref().unwrap().log_prob.unwrap(),
        -1.0 - [-1.0, 2.5, -3.5].map(f64::exp).iter().sum::<f64>().ln(),
    );
    assert!(results[1] == results[0] && results[2] == results[0] && results[4] == results[5]);
    assert_eq!(results[3].as_ref().unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn beams_and_drafts_follow_the_guided_distribution() {
    let (row, second) = (logs(&[0.5, 0.3, 0.2]), logs(&[0.8, 0.1, 0.1]));
    let logits = || Logits::new(&row).second_row(&second);
    let mut options = BeamOptions::new(2, 1);
    options.decoder = Some(decoder("guidance: 1"));
    let mut search = BeamSearch::new(options).unwrap();
    assert!(search.step([Logits::new(&row)]).unwrap_err().to_string().contains("second row"));
    search.step([logits()]).unwrap();
    assert_eq!(Vec::from_iter(search.finished().iter().map(|found| found.tokens[0])), [1, 2]);
    assert_near(search.finished()[0].log_prob, (0.9f64 / 1.6125).ln());

    let mut sampler = Sampler::new(&decoder("{guidance: 1, temperature: 0}"), 0);
    let d = [0, 1].map(|_| Logits::new(&[0.5f32, 0.5, 0.0]));
    let verdict =
        sampler.verify_by_rejection(&[1, 0], [0; 3].map(|_| logits()), d, Form::Prob).unwrap();
    assert_eq!((verdict.accepted, verdict.token), (1, 1));
}

#[test]
fn a_second_row_that_lacks_a_token_of_the_support_fails_the_row_untouched() {
    let decoder = decoder("{top_k: 2, guidance: 1}");
    let fails = |give: &dyn for<'a> Fn(Logits<'a>) -> Logits<'a>, kind, message: &str| {
        let mut row = [1.0f32, 2.0, 3.0];
        let error =
            decoder.request(give(Logits::in_place(&mut row, Form::Prob))).run().unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(message), "{error}");
        assert_eq!(row, [1.0, 2.0, 3.0]);
    };
    let (logits, argument) = (ErrorKind::InvalidLogits, ErrorKind::InvalidArgument);
    let masked = "token 1 is in the support, but in the second row it is masked";
    fails(&|row| row.second_row(&[0.0, NEVER, 0.0]), logits, masked);
    fails(&|row| row.second_row(&[0.0, -1e30f32, 0.0]), logits, masked);
    fails(&|row| row.second_row(&[f16::ZERO, f16::MIN, f16::ZERO]), logits, masked);
    fails(&|row| row.second_candidates(&[2, 0], &[0.0f32; 2]), logits, masked);
    fails(&|row| row.second_candidates::<f32>(&[], &[]), logits, masked);
    fails(
        &|row| row.second_row(&[0.0, 0.0, f32::NAN]),
        logits,
        "token 2 is in the support, but in the second row it is NaN",
    );
    fails(&|row| row.second_row(&[0.0, 0.0, f32::INFINITY]), logits, "it is +inf");
    fails(
        &|row| row.second_candidates(&[2, 1, 2], &[0.0f32; 3]),
        logits,
        "second row's candidate id 2 is listed twice",
    );
    fails(
        &|row| row.second_candidates(&[2, 1], &[0.0f32; 3]),
        argument,
        "the second row's id list",
    );
    fails(&|row| row.second_row(&[0.0f32; 2]), argument, "the second row has length 2");
    fails(&|row| row, argument, "guidance reads a second row");
}

#[test]
fn hosts_are_told_and_a_gpu_plan_refuses_it_by_name() {
    for key in ["guidance: 0.5", "base_distribution: second_row"] {
        let greedy = decoder(format!("{{{key}, temperature: 0}}"));
        let needs = greedy.needs(1000).unwrap();
        assert!(needs.second_row && needs.best_tokens == 1000);
        assert_eq!(decoder(greedy.config_json()).config_json(), greedy.config_json());
        assert!(decoder(greedy.config_json()).needs(1000).unwrap().second_row);

        let listed = decoder(format!("{{{key}, temperature: 0, top_k: 5}}"));
        assert_eq!(listed.needs(1000).unwrap().best_tokens, 5);

        let name = key.trim_end_matches(": 0.5");
        assert!(greedy.sample(&[0.0f32], 0, 0).unwrap_err().to_string().contains(name));
        let short = decoder(format!("{{{key}, preset: best_of_k}}"));
        assert_eq!(short.needs(1000).unwrap().best_tokens, 200);
        let mut options = GpuOptions::new(1, 1000);
        assert!(GpuPlan::new([&short], options).unwrap_err().to_string().contains(name));
        options.candidates = Some(0);
        assert_eq!(GpuPlan::new([&short], options).unwrap().candidates(), 200);
        assert!(GpuPlan::new([&greedy], options).is_err());
    }
    assert!(!decoder("guidance: 0").needs(1000).unwrap().second_row);
}
