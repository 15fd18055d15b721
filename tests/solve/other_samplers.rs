//! DRY, XTC, Mirostat and the other samplers that people bring from other tools.

use composimplex::{BeamOptions, BeamSearch, Error, ErrorKind, Form, Logits, Role, Sampler};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;
use crate::reference::Sequence;

fn q_of(sampler: &Sampler, row: &[f32]) -> Result<Vec<f64>, Error> {
    let mut out = vec![0.0; row.len()];
    sampler.request(Logits::with_destination(row, &mut out, Form::Prob)).metrics().gap().run()?;
    Ok(out.into_iter().map(f64::from).collect())
}

fn q_after(config: &str, prompt: &[u32], row: &[f32]) -> Vec<f64> {
    let mut sampler = Sampler::new(&decoder(config), 0);
    sampler.extend(prompt, Role::Prompt).unwrap();
    q_of(&sampler, row).unwrap()
}

#[test]
fn dry_takes_1_4_from_the_token_that_would_repeat_three() {
    let penalty = |keys: &str| {
        let q = q_after(
            &format!("dry: {{multiplier: 0.8, base: 1.75, {keys}}}"),
            &[0, 1, 2, 3, 0, 1, 2],
            &[0.0; 5],
        );
        assert!(q[..3].iter().all(|&each| each == q[4]));
        (q[4] / q[3]).ln()
    };
    assert_near(penalty("allowed_length: 2"), 1.4);
    assert_near(penalty("breakers: [0]"), 0.8);
    for spared in ["breakers: [3]", "breakers: [[0, 1]]", "allowed_length: 4", "window: 5"] {
        assert_near(penalty(spared), 0.0);
    }
}

#[test]
fn a_long_repeat_is_penalised_and_never_banned() {
    let only_the_repeat = q_after("dry: {window: -1}", &[1; 5000], &[NEVER, 0.0]);
    assert_eq!(only_the_repeat, [0.0, 1.0]);
}

#[test]
fn xtc_is_the_mixture_of_both_outcomes() {
    let row = logs(&[0.5, 0.3, 0.15, 0.05]);
    assert_close(&q("xtc: {probability: 1, threshold: 0.15}", &row), &[0.0, 0.0, 0.75, 0.25]);
    assert_close(&q("xtc: {probability: 0.5, threshold: 0.15}", &row), &[0.25, 0.15, 0.45, 0.15]);
    assert_close(
        &q("{xtc: {probability: 1, threshold: 0.15}, min_keep: 3}", &row),
        &[0.5, 0.3, 0.15, 0.05],
    );
    let greedy = "{xtc: {probability: 0.25, threshold: 0.15}, temperature: 0}";
    assert_close(&q(greedy, &row), &[0.75, 0.0, 0.25, 0.0]);
    assert!(decoder(greedy).needs(4).unwrap().seed);
}

#[test]
fn a_penalty_that_skips_the_prompt_starts_at_the_first_draw() {
    let decoder = decoder("{presence_penalty: 1.5, penalties_skip_prompt: [presence]}");
    let mut sampler = Sampler::new(&decoder, 0);
    sampler.accept(0).unwrap();
    assert_close(&q_of(&sampler, &[0.0, 0.0]).unwrap(), &[0.5, 0.5]);
    sampler.accept(1).unwrap();
    assert_close(&q_of(&sampler, &[0.0, 1.5]).unwrap(), &[0.5, 0.5]);
    sampler.extend(&[], Role::Prompt).unwrap();
    assert_close(&q_of(&sampler, &[0.0, 0.0]).unwrap(), &[0.5, 0.5]);

    let request = || decoder.request(Logits::new(&[0.0, 1.5])).history(&[0, 1]).given_token(0);
    assert_near(request().prompt_length(1).run().unwrap().log_prob.unwrap().exp(), 0.5);
    assert!(request().run().unwrap_err().to_string().contains("penalties_skip_prompt"));
    let sampler = Sampler::new(&crate::common::decoder("{}"), 0);
    let without_history = sampler.request(Logits::new(&[0.0])).prompt_length(0).run();
    assert_eq!(without_history.unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(request().prompt_length(3).run().unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn what_reads_the_history_is_refused_without_one() {
    for (key, config) in [
        ("repetition_penalty", "repetition_penalty: 1.1"),
        (
            "presence_penalty",
            "{logit_bias: {0: 1}, presence_penalty: 1, support: [top_k, penalties]}",
        ),
        ("dry", "dry: 0.8"),
        ("no_repeat_ngram", "no_repeat_ngram: 1"),
        ("banned_sequences", "banned_sequences: [[0, 1]]"),
        ("sequence_bias", "{banned_sequences: [[0]], sequence_bias: [{tokens: [0, 1], bias: 1}]}"),
    ] {
        let (decoder, mut row) = (decoder(config), [0.0, 1.0]);
        for error in [decoder.sample(&row, 0, 0).unwrap_err(), decoder.solve(&mut row).unwrap_err()]
        {
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
            assert!(error.to_string().starts_with(&format!("{key} reads")), "{error}");
        }
        assert_eq!(row, [0.0, 1.0]);
        decoder.request(Logits::new(&row)).history(&[]).run().unwrap();
    }
    for reads_none in ["banned_sequences: [[0]]", "{presence_penalty: 1, penalty_window: 0}"] {
        decoder(reads_none).sample(&[0.0, 1.0], 0, 0).unwrap();
    }
}

#[test]
fn state_is_never_silently_dropped() {
    let row = recorded_row(1);
    for key in ["mirostat", "adaptive_p"] {
        let decoder = decoder(format!("{{{key}: {{}}, top_k: 50}}"));
        let mut options = BeamOptions::new(2, 2);
        options.decoder = Some(decoder.clone());
        for error in [
            decoder.sample(&row, 0, 0).err(),
            decoder.solve(&mut row.clone()).err(),
            BeamSearch::new(options).err(),
        ] {
            assert!(error.unwrap().to_string().contains(key));
        }

        let (mut by_next, mut by_habit) = (Sampler::new(&decoder, 5), Sampler::new(&decoder, 5));
        for _ in 0..20 {
            let token = by_habit.sample(&row).unwrap();
            assert!(by_habit.accept(token + 1).unwrap_err().to_string().contains(key));
            by_habit = Sampler::load(&decoder, &by_habit.clone().save()).unwrap();
            by_habit.accept(token).unwrap();
            assert_eq!(by_next.next(&row), Ok(token));
        }
        let moved = q_of(&by_habit, &row);
        by_next.extend(&[7, 8], Role::Output).unwrap();
        assert_eq!(q_of(&by_next, &row), moved);
        by_next.reset();
        assert_eq!(q_of(&by_next, &row), q_of(&Sampler::new(&decoder, 5), &row));
        assert_ne!(q_of(&by_next, &row), moved);
        assert!(Sampler::load(&crate::common::decoder("{}"), &by_habit.save()).is_err());
    }
}

#[test]
fn a_decoder_says_what_it_needs() {
    let needs = |config: &str| decoder(config).needs(1000).unwrap();
    for (config, history) in [
        ("{}", 0),
        ("penalty_window: 9", 0),
        ("presence_penalty: 1", 64),
        ("{presence_penalty: 1, dry: {window: 99}}", 99),
        ("banned_sequences: [[1, 2, 3]]", 2),
        ("no_repeat_ngram: 3", usize::MAX),
    ] {
        assert_eq!(needs(config).history, history, "{config}");
    }
    for (config, best) in [
        ("greedy", (1, 1000)),
        ("best_of_k", (200, 200)),
        ("top_k: 5000", (1000, 1000)),
        ("{top_h: 0.4, top_k: 9}", (100, 100)),
        ("{dry: 1, support: [dry, top_k]}", (200, 200)),
        ("support: [top_p, top_k]", (1000, 1000)),
        ("{temperature: 0, xtc: 1}", (1000, 1000)),
        ("{temperature: 0, dynamic_temperature: 1}", (1000, 1000)),
    ] {
        assert_eq!(
            (needs(config).best_tokens, needs(config).best_tokens_for_metrics),
            best,
            "{config}"
        );
    }
    assert!(
        needs("mirostat: 2").sampler && needs("chooser: argmax").choice && !needs("greedy").seed
    );
    let named =
        decoder("{logit_bias: {9: 1, 4: 1}, banned_sequences: [[1, 4], [2]]}").named_tokens();
    assert_eq!(named, Ok(vec![2, 4, 9]));
}

/// Histories are over this many tokens, so that they repeat.
const SEEN: u32 = 5;

fn sequences() -> impl Strategy<Value = Vec<Vec<u32>>> {
    prop::collection::vec(prop::collection::vec(0..SEEN, 1..4), 0..3)
}

fn edits() -> impl Strategy<Value = Vec<(&'static str, Value)>> {
    let windows = || select(vec![-1, 3, 20, 64]);
    let dry = (select(vec![0.8, -0.1]), 0..4, windows(), sequences());
    let skipping = subsequence(vec!["repetition", "frequency", "presence"], 0..=3);
    (dry, (1..5, windows()), sequences(), sequences(), windows(), skipping).prop_flat_map(
        |((multiplier, allowed, window, breakers), ngram, biased, banned, penalty_window, skipping)| {
            let dry = json!({"multiplier": multiplier, "base": 1.1, "allowed_length": allowed, "window": window, "breakers": breakers});
            let biased = Vec::from_iter(biased.iter().map(|tokens| json!({"tokens": tokens, "bias": 1.25})));
            let all = vec![
                ("dry", dry),
                ("no_repeat_ngram", json!({"size": ngram.0, "window": ngram.1})),
                ("sequence_bias", json!(biased)),
                ("banned_sequences", json!(banned)),
                ("logit_bias", json!({"1": -0.5})),
                ("repetition_penalty", json!(1.3)),
                ("frequency_penalty", json!(0.05)),
                ("presence_penalty", json!(0.4)),
                ("penalty_window", json!(penalty_window)),
                ("penalties_skip_prompt", json!(skipping)),
                ("allowed_token_ids", json!(Vec::from_iter((0..130).filter(|id| id % 9 != 2)))),
                ("min_tokens", json!(2)),
                ("min_length", json!(20)),
            ];
            subsequence(all, 0..=13)
        },
    )
}

fn samplers() -> impl Strategy<Value = Value> {
    let xtc = (select(vec![0.3, 1.0]), select(vec![0.02, 0.1]));
    let others = xtc.prop_flat_map(|(probability, threshold)| {
        let xtc = json!({"type": "xtc", "probability": probability, "threshold": threshold, "temperature": 0.8});
        let top_h = json!({"type": "top_h", "value": 0.6, "temperature": 1.5});
        subsequence(vec![xtc, top_h, json!({"type": "penalties"}), json!({"type": "dry"})], 0..=3)
    });
    let support = (prop::collection::vec(rules(), 0..3), others)
        .prop_flat_map(|(rules, others)| Just([rules, others].concat()).prop_shuffle());
    let last = select(vec![
        ("min_keep", json!(6)),
        ("dynamic_temperature", json!({"range": 0.6, "exponent": 1.5})),
        ("mirostat", json!({"version": 1, "tau": 2, "eta": 0.3})),
        ("mirostat", json!({"version": 2, "tau": 2, "eta": 0.3})),
        ("adaptive_p", json!({"target": 0.2, "decay": 0.7})),
    ]);
    (support, edits(), last, select(vec![0, 3]), 0..4).prop_map(
        |(mut support, edits, last, min_keep, objective)| {
            if ["mirostat", "adaptive_p"].contains(&last.0) {
                support.retain(|stage| stage["type"] != "xtc");
            }
            let mut config = json!({"temperature": 0.8, "support": support, "min_keep": min_keep, "end_tokens": [1, 3], "skip_unknown_tokens": true});
            edits.into_iter().chain([last]).for_each(|(key, value)| config[key] = value);
            if objective == 0 {
                config["regularizers"] = json!([{"type": "kl_to_base"}, {"type": "coverage"}]);
                config = with_mirror_ascent(config, 5, 0.1, 0.0);
            }
            config
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_mix_follows_the_reference_from_token_to_token(
        config in samplers(),
        // Even a ban on every repeated token leaves one of these for each step.
        mut row in prop::collection::vec(-3f32..3.0, 12..130),
        prompt in prop::collection::vec(0..SEEN, 0..50),
        seed: u64,
    ) {
        row[..SEEN as usize].iter_mut().for_each(|logit| *logit += 3.0);
        let decoder = crate::common::decoder(decoder(&config).config_json());
        let mut sampler = Sampler::new(&decoder, seed);
        prompt.iter().for_each(|&token| sampler.accept(token).unwrap());
        let mut reference = Sequence::new(&config, &Vec::from_iter(prompt.iter().map(|&token| token as usize)));
        for _ in 0..6 {
            let [inner, outer] = [-1.0, 1.0].map(|leeway| {
                reference.leeway = leeway;
                reference.q(&row)
            });
            if distance(&inner, &outer) > 1e-9 {
                break; // Rounding may move a boundary here.
            }
            assert_close(&q_of(&sampler, &row).unwrap(), &outer);
            reference.advance(&row, sampler.next(&row).unwrap() as usize);
        }
    }

    /// A sampler keeps counts from step to step, and a plain call counts the window afresh.
    #[test]
    fn a_samplers_counts_are_those_of_its_history(
        window in select(vec![-1, 1, 40, 300]),
        pieces in prop::collection::vec((prop::collection::vec(0..700u32, 0..60), 0..6), 1..20),
    ) {
        let decoder = decoder(json!({
            "frequency_penalty": 0.1, "repetition_penalty": 1.2, "penalty_window": window, "penalties_skip_prompt": ["frequency"],
        }));
        let (mut sampler, mut prompt_length, row) = (Sampler::new(&decoder, 0), 0, [1.0f32; 700]);
        for (tokens, role) in pieces {
            sampler.extend(&tokens, if role == 0 { Role::Prompt } else { Role::Output }).unwrap();
            prompt_length = if role == 0 { sampler.accepted().len() } else { prompt_length };
            let mut afresh = row;
            let request = decoder.request(Logits::in_place(&mut afresh, Form::Prob));
            request.history(sampler.accepted()).prompt_length(prompt_length).run().unwrap();
            prop_assert_eq!(q_of(&sampler, &row).unwrap(), afresh.map(f64::from));
        }
    }

    #[test]
    fn the_best_tokens_that_a_decoder_names_give_its_q(config in samplers(), k in 1..30usize, turn in 0..8usize) {
        let mut config = config;
        config["support"].as_array_mut().unwrap().insert(0, json!({"type": "topm", "value": k}));
        let (row, mut sampler) = (&recorded_row(turn)[..9000], Sampler::new(&decoder(&config), 1));
        sampler.extend(&[0, 1, 2, 0, 1], Role::Prompt).unwrap();
        // These cover the history's tokens and the named ones.
        const EDITED: u32 = 130;
        let mut ids = Vec::from_iter(EDITED..9000);
        ids.sort_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]));
        ids.truncate(decoder(&config).needs(row.len()).unwrap().best_tokens);
        ids.extend(0..EDITED);
        let listed = Vec::from_iter(ids.iter().map(|&id| row[id as usize]));
        let outcome = |logits| sampler.request(logits).metrics().run();
        prop_assert_eq!(outcome(Logits::new(&listed).candidates(&ids, row.len())), outcome(Logits::new(row)));
    }
}
