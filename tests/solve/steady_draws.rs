//! `chooser: gumbel`.

use std::collections::BTreeMap;

use composimplex::{Decoder, ErrorKind, Form, Logits, Sampler};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::common::*;
use crate::problems::*;
use crate::reference::gumbel_draw;
use crate::reference::noise::noise;
use crate::small_model::{self, assert_follows};

fn steady(keys: &str) -> Decoder {
    decoder(format!("{{chooser: gumbel, {keys}}}"))
}

/// The token is the reference's for the library's own q, unless two are within rounding of a tie.
#[track_caller]
fn assert_wins(token: u32, q: &[f64], seed: u64, step: u64) {
    let (expected, lead) = gumbel_draw(q, seed, step);
    assert!(
        token as usize == expected || lead < 1.0001,
        "{token} is not {expected}, at step {step}"
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_decoder_gives_the_reference_s_token_dense_or_listed(
        entries in rows(700),
        mut config in configs(),
        has_xtc in any::<bool>(),
        gap in select(vec![1, 1, 3, 40, 300]),
        (seed, step) in any::<(u64, u64)>(),
    ) {
        config["chooser"] = json!("gumbel");
        config["xtc"] = json!(has_xtc.then_some(0.5));
        let step = step / 2;
        let ids = Vec::from_iter((0..entries.len() as u32).map(|index| 7 + index * gap));
        let mut row = vec![NEVER; ids[ids.len() - 1] as usize + 3];
        ids.iter().zip(&entries).for_each(|(&id, &logit)| row[id as usize] = logit);

        let decoder = decoder(&config);
        let token = decoder.sample(&row, seed, step).unwrap();
        assert_wins(token, &q(&config, &row), seed, step);
        for logits in [Logits::new(&row), Logits::new(&entries).candidates(&ids, row.len())] {
            let outcome = decoder.request(logits).token(seed, step).metrics().run().unwrap();
            prop_assert_eq!(outcome.token, Some(token));
        }
    }
}

#[test]
fn real_rows_give_the_reference_s_token_at_any_temperature() {
    let exact = "regularizers: [js, coverage]";
    for (index, keys) in
        ["", "temperature: 0.3", "temperature: 3", "temperature: 1e300", "top_p: 0.999", exact]
            .into_iter()
            .enumerate()
    {
        let (row, decoder) = (recorded_row(index), steady(keys));
        let q = q(decoder.config_json(), &row);
        (0..12).for_each(|step| assert_wins(decoder.sample(&row, 9, step).unwrap(), &q, 9, step));
    }
    let extreme = [f32::MAX, -9e29, f32::MAX, 0.0];
    for keys in ["temperature: 1e-300", "temperature: 1e38", "temperature: 1e300"] {
        let q = q(steady(keys).config_json(), &extreme);
        (0..40).for_each(|step| {
            assert_wins(steady(keys).sample(&extreme, 9, step).unwrap(), &q, 9, step)
        });
    }
}

#[test]
fn tokens_that_share_a_block_follow_q() {
    // Two blocks hold several tokens each, at their ends and side by side, and a third holds one.
    let law = BTreeMap::from([
        (0, 0.3),
        (1, 0.2),
        (17, 0.05),
        (255, 0.15),
        (256, 0.1),
        (300, 0.01),
        (900, 0.19),
    ]);
    let mut row = vec![NEVER; 1000];
    law.iter().for_each(|(&id, &p): (&u32, &f64)| row[id as usize] = p.ln() as f32);
    let decoder = steady("");
    let draws = |place: fn(u64) -> (u64, u64)| {
        Vec::from_iter(
            (0..60_000).map(place).map(|(seed, step)| decoder.sample(&row, seed, step).unwrap()),
        )
    };
    let by_step = draws(|index| (1, index));
    assert_follows(&by_step, &law);
    assert_follows(&draws(|index| (index, 0)), &law);

    // One step says nothing about the next.
    let pairs = law.iter().flat_map(|(&a, p)| law.iter().map(move |(&b, q)| ([a, b], p * q)));
    assert_follows(by_step.as_chunks::<2>().0, &pairs.collect());
}

#[test]
fn a_full_block_of_equal_tokens_follows_q() {
    let (row, decoder) = ([0.0f32; 256], steady(""));
    let seen = Vec::from_iter((0..25_600).map(|step| decoder.sample(&row, 2, step).unwrap()));
    assert_follows(&seen, &(0..256).map(|id| (id, 1.0 / 256.0)).collect());
}

#[test]
fn a_far_tail_gets_its_mass() {
    // Each token of the tail is 13 or 15 nats behind, so it wins only by a tiny E. Together they have 2.5%.
    let mut row = Vec::from_iter((0..20_000).map(|id| if id % 2 == 0 { -13.0 } else { -15.0f32 }));
    row[10_100] = 0.0;
    let class = |id: usize| (id / 5000, row[id] as i32);
    let mut law = BTreeMap::new();
    (q("{}", &row).iter().enumerate())
        .for_each(|(id, p)| *law.entry(class(id)).or_insert(0.0) += p);
    let decoder = steady("");
    let seen = Vec::from_iter(
        (0..80_000).map(|step| class(decoder.sample(&row, 3, step).unwrap() as usize)),
    );
    assert_follows(&seen, &law);
}

#[test]
fn sequences_follow_their_law_with_xtc_mirostat_and_adaptive_p() {
    for keys in ["xtc: 0.5, top_k: 3", "mirostat: {tau: 1.2, eta: 1}", "adaptive_p: 0.3"] {
        let decoder = steady(keys);
        let seen = Vec::from_iter(
            (0..2000).map(|seed| small_model::generate(Sampler::new(&decoder, seed))),
        );
        assert_follows(&seen, &small_model::law(&Sampler::new(&decoder, 0)));

        let (mut sampler, row) = (Sampler::new(&decoder, 4), &recorded_row(0)[..600]);
        for step in 0..20 {
            let (mut q, looked) = (row.to_vec(), sampler.sample(row).unwrap());
            sampler.advance(Logits::in_place(&mut q, Form::Prob)).run().unwrap();
            assert_eq!(sampler.accepted().last(), Some(&looked));
            assert_wins(looked, &Vec::from_iter(q.into_iter().map(f64::from)), 4, step);
        }
    }
}

#[test]
fn noise_on_the_logits_changes_far_fewer_draws() {
    let changed = |decoder: Decoder| {
        let of_row = |index| {
            let row = recorded_row(index);
            let nudge =
                |id: usize| if noise(index as u64, 0, id) < 2f64.ln() { 0.02 } else { -0.02 };
            let nudged = Vec::from_iter(row.iter().enumerate().map(|(id, z)| z + nudge(id)));
            (0..300)
                .filter(|&step| decoder.sample(&row, 7, step) != decoder.sample(&nudged, 7, step))
                .count()
        };
        (0..8).map(of_row).sum::<usize>()
    };
    let (steady, ordinary) = (changed(steady("")), changed(decoder("{}")));
    assert!(3 * steady < ordinary, "{steady} against {ordinary}");
}

/// These are released.
#[test]
fn a_seed_keeps_its_tokens() {
    let (decoder, flat) = (steady(""), vec![0.0f32; 70_000]);
    let tokens = [(0, 0), (42, 0), (42, 1), (u64::MAX, 1 << 40)]
        .map(|(seed, step)| decoder.sample(&flat, seed, step).unwrap());
    assert_eq!(tokens, [34_202, 27_093, 5908, 52_831]);
    let tokens = [0, 1, 2, 3, 4, 5].map(|step| decoder.sample(&flat[..5], 42, step).unwrap());
    assert_eq!(tokens, [4, 2, 4, 2, 2, 3]);
}

#[test]
fn hosts_must_take_its_token_and_what_needs_the_ordinary_draw_refuses_it() {
    let decoder = steady("");
    let needs = decoder.needs(10).unwrap();
    assert!(needs.choice && needs.seed && !steady("temperature: 0").needs(10).unwrap().seed);

    let (row, d) = (|| Logits::new(&[0.0f32, 1.0]), [Logits::new(&[0.5f32, 0.5])]);
    let mut member = Sampler::spread(&crate::common::decoder("{}"), 1, 0, 4).unwrap();
    let mut sampler = Sampler::new(&decoder, 1);
    for (error, feature) in [
        (Sampler::spread(&decoder, 1, 0, 4).unwrap_err(), "spread"),
        (member.set_decoder(&decoder).unwrap_err(), "spread"),
        (Sampler::load(&decoder, &member.save()).unwrap_err(), "spread"),
        (
            sampler.verify_by_rejection(&[0], [row(), row()], d, Form::Prob).unwrap_err(),
            "by rejection",
        ),
    ] {
        let message = error.to_string();
        assert!(message.contains("chooser: gumbel") && message.contains(feature), "{message}");
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }

    let text = [0, 1, 2].map(|step| decoder.sample(&[0.0f32, 1.0], 1, step).unwrap());
    let verdict = sampler.verify_by_match(&text[..2], [row(), row(), row()]).unwrap();
    assert_eq!((verdict.accepted, verdict.token), (2, text[2]));
}
