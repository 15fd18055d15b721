//! Draft verification. The drafter always shares the verifier's seed.

use composimplex::half::bf16;
use composimplex::{Batch, Decoder, ErrorKind, Form, Logits, Role, Sampler};

use crate::common::*;
use crate::small_model::*;

const DRAFTERS: [&str; 4] = ["{}", "temperature: 3", "top_k: 2", "greedy"];
const STATEFUL: [&str; 2] = ["mirostat: {tau: 1.2, eta: 1}", "adaptive_p: 0.3"];

/// Up to `most` tokens after `prefix`, and the distribution of each.
fn draft(drafter: &Decoder, seed: u64, prefix: &[u32], most: usize) -> (Vec<u32>, Vec<[f32; 4]>) {
    let (mut text, mut distributions) = (prefix.to_vec(), Vec::new());
    while distributions.len() < most {
        let (mut d, last) = ([0.0; 4], text.last().map_or(0, |&token| token as usize));
        // It knows nothing of the target's mask.
        let row = Logits::with_destination(&TABLE[last], &mut d, Form::Prob);
        text.push(
            drafter.request(row).token(seed, text.len() as u64).run().unwrap().token.unwrap(),
        );
        distributions.push(d);
    }
    (text[prefix.len()..].to_vec(), distributions)
}

/// The text, cut where it ends.
fn speculate(mut sampler: Sampler, drafter: &Decoder, seed: u64, by_rejection: bool) -> Vec<u32> {
    while sampler.accepted().len() < LENGTH {
        let before = sampler.accepted().len();
        let (tokens, d) = draft(drafter, seed, sampler.accepted(), (seed % 3) as usize);
        let text = [sampler.accepted(), &tokens].concat();
        let rows = (before..text.len() + 1).map(|len| logits(&text[..len]));
        let verdict = match by_rejection {
            true => sampler.verify_by_rejection(
                &tokens,
                rows,
                d.iter().map(|d| Logits::new(d)),
                Form::Prob,
            ),
            false => sampler.verify_by_match(&tokens, rows),
        }
        .unwrap();
        assert_eq!(
            sampler.accepted(),
            [&text[..before + verdict.accepted], &[verdict.token]].concat()
        );
    }
    let text = sampler.accepted();
    text[..(1..).find(|&len| is_over(&text[..len])).unwrap()].to_vec()
}

#[test]
fn by_match_the_text_is_that_of_no_drafter() {
    for (config, drafter) in CONFIGS.into_iter().chain(STATEFUL).zip(DRAFTERS.into_iter().cycle()) {
        let (target, drafter) = (decoder(config), decoder(drafter));
        for seed in 0..60 {
            for sampler in
                [Sampler::new(&target, seed), Sampler::spread(&target, seed, 3, 50).unwrap()]
            {
                assert_eq!(speculate(sampler.clone(), &drafter, seed, false), generate(sampler));
            }
        }
    }
}

#[test]
fn by_rejection_the_text_follows_q() {
    let targets = CONFIGS.into_iter().chain(STATEFUL).chain(["temperature: 0.5"]);
    for (config, drafter) in targets.zip(DRAFTERS.into_iter().cycle().skip(1)) {
        let (target, drafter) = (decoder(config), decoder(drafter));
        let texts =
            (0..3000).map(|seed| speculate(Sampler::new(&target, seed), &drafter, seed, true));
        assert_follows(&Vec::from_iter(texts), &law(&Sampler::new(&target, 0)));
    }
}

#[test]
fn the_mode_is_taken_whatever_was_drafted() {
    for config in ["greedy", "chooser: argmax"] {
        let (target, drafter) = (decoder(config), decoder("{}"));
        for seed in 0..30 {
            let sampler = Sampler::new(&target, seed);
            assert_eq!(speculate(sampler.clone(), &drafter, seed, true), generate(sampler));
        }
    }
}

/// The accepted count and the token, for one drafted token and the same row twice.
fn one(
    target: &Decoder,
    seed: u64,
    token: u32,
    row: &[f32],
    d: Logits,
    form: Form,
) -> (usize, u32) {
    let rows = [Logits::new(row), Logits::new(row)];
    let verdict =
        Sampler::new(target, seed).verify_by_rejection(&[token], rows, [d], form).unwrap();
    (verdict.accepted, verdict.token)
}

#[test]
fn a_token_stands_with_probability_q_over_d() {
    let (target, row, d) = (decoder("{}"), logs(&[0.2, 0.5, 0.3]), [0.8f32, 0.2, 0.0]);
    let seen =
        (0..3000).map(|seed| match one(&target, seed, 0, &row, Logits::new(&d), Form::Prob) {
            (0, token) => token,
            _ => 0,
        });
    assert_follows(&Vec::from_iter(seen), &[(0, 0.25), (1, 0.375), (2, 0.375)].into());
}

#[test]
fn every_form_of_a_real_distribution_gives_the_same_verdict() {
    let (row, drafter) = (recorded_row(3), decoder("{temperature: 1.6, top_k: 30}"));
    let ln_d = ln_q("{temperature: 1.6, top_k: 30}", &row);
    let d = Vec::from_iter(ln_d.iter().map(|u| u.exp()));
    let ids = Vec::from_iter((0..row.len() as u32).rev().filter(|&id| d[id as usize] > 0.0));
    let listed = Vec::from_iter(ids.iter().map(|&id| d[id as usize]));
    for config in ["{}", "best_of_k", "top_p: 0.9"] {
        let (target, q, mut rejections) = (decoder(config), q(config, &row), 0);
        for seed in 0..40 {
            let token = drafter.sample(&row, seed, 0).unwrap();
            let verdict = |d, form| one(&target, seed, token, &row, d, form);
            let (accepted, next) = verdict(Logits::new(&ln_d), Form::LogProb);
            assert_eq!(verdict(Logits::new(&d), Form::Prob), (accepted, next));
            assert_eq!(
                verdict(Logits::new(&listed).candidates(&ids, row.len()), Form::Prob),
                (accepted, next)
            );
            assert!(accepted == 1 || q[next as usize] > f64::from(d[next as usize]));
            rejections += 1 - accepted;
        }
        assert!((1..40).contains(&rejections), "{config}");
    }
    let rounded = Vec::from_iter(ln_d.iter().map(|&u| bf16::from_f32(u)));
    one(&drafter, 0, ids[0], &row, Logits::new(&rounded), Form::LogProb);
}

#[test]
fn a_failure_takes_back_every_token() {
    let target = decoder("{temperature: 0, frequency_penalty: 0.01, penalty_window: -1}");
    let (mut sampler, good, bad) = (Sampler::new(&target, 0), [9.0f32, 0.0], [f32::NAN; 2]);
    sampler.extend(&[1, 1], Role::Prompt).unwrap();
    let saved = sampler.save();
    let rows = (0..41).map(|index| Logits::new(if index < 40 { &good } else { &bad }));
    let error = sampler.verify_by_match(&[0; 40], rows).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::InvalidLogits, Some(40)));
    assert_eq!(sampler.save(), saved);

    // The zeros that were taken back must not be penalised.
    sampler.extend(&[1; 40], Role::Output).unwrap();
    assert_eq!(sampler.sample(&[0.0f32, 0.3]).unwrap(), 0);
    // A row after the first mismatch is not read.
    assert_eq!(
        sampler.verify_by_match(&[1], [&good, &bad].map(|row| Logits::new(row))).unwrap().accepted,
        0
    );
}

#[test]
fn bad_drafts_are_refused_by_name() {
    let (target, row) = (decoder("{}"), [0.0f32; 3]);
    let rows = |count: usize| (0..count).map(|_| Logits::new(&row));
    let mut sampler = Sampler::new(&target, 0);
    for (draft, count, cause) in
        [(&[0; 1025][..], 1026, "1024"), (&[0], 1, "needs 2"), (&[0, 3], 3, "token 3")]
    {
        assert!(
            sampler.verify_by_match(draft, rows(count)).unwrap_err().to_string().contains(cause)
        );
    }
    for (d, form, cause) in [
        (&[0.5f32, 0.25, 0.25][..], Form::LogProb, "adds up to 4.217"),
        (&[0.5, 0.25, 0.0], Form::Prob, "adds up to 0.750"),
        (&[0.5, 0.75, -0.25], Form::Prob, "token 2 a probability that is negative"),
        (&[0.0, f32::NAN, NEVER], Form::LogProb, "token 1 a probability that is negative or NaN"),
        (&[NEVER, 0.0, NEVER], Form::LogProb, "its own token, 0, no probability"),
        (&[0.5, 0.5], Form::Prob, "vocabulary"),
    ] {
        let error = sampler.verify_by_rejection(&[0], rows(2), [Logits::new(d)], form).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(sampler.accepted().is_empty());
    let mut member = Sampler::spread(&target, 0, 0, 2).unwrap();
    let error = member.verify_by_rejection(&[], rows(1), rows(0), Form::Prob).unwrap_err();
    assert!(error.to_string().contains("verify by match"));
}

#[test]
fn a_batch_gives_each_sequence_what_plain_draws_would() {
    const ENDS: [u32; 1] = [2];
    let (row, allows) =
        ([0.0f32, 2.0, 1.0, 1.5], |place: usize, token: u32| token as usize != (place + 3) % 4);
    let decoders = CONFIGS.into_iter().chain(STATEFUL).map(decoder).cycle();
    let mut samplers =
        Vec::from_iter(decoders.zip(0..60).map(|(decoder, seed)| Sampler::new(&decoder, seed)));
    let plain_draws = |mut sampler: Sampler| {
        Vec::from_iter((0..5).map(|place| {
            let mask = mask_of(4, |token| allows(place, token as u32));
            let outcome =
                sampler.advance(Logits::new(&row).mask(&mask)).raw_log_prob().run().unwrap();
            (outcome, sampler.save())
        }))
    };
    let plain = Vec::from_iter(samplers.iter().cloned().map(plain_draws));
    // Draft i goes wrong at place i % 5, and so one in five is right throughout.
    let drafts = Vec::from_iter(plain.iter().enumerate().map(|(index, draws)| {
        Vec::from_iter(
            (0..4).map(|place| draws[place].0.token.unwrap() ^ u32::from(place == index % 5)),
        )
    }));

    let mut outcomes = vec![Vec::new(); samplers.len()];
    let mut tests = [|place: usize, tokens: &[u32], allowed: &mut [bool]| {
        tokens.iter().zip(allowed).for_each(|(&token, flag)| *flag = allows(place, token));
        Ok(())
    }; 60];
    let parts = samplers.iter_mut().zip(&drafts).zip(&mut outcomes).zip(&mut tests);
    let verdicts = Batch::new().verify(parts.map(|(((sampler, draft), outcomes), test)| {
        let verification = sampler.verification(draft, (0..5).map(|_| Logits::new(&row)));
        verification.end_tokens(&ENDS).grammar(test).outcomes(outcomes).raw_log_probs()
    }));
    let mut cut_short = 0;
    for (index, (verdict, draws)) in verdicts.into_iter().zip(&plain).enumerate() {
        let end =
            draws[..=index % 5].iter().position(|(outcome, _)| outcome.token == Some(ENDS[0]));
        let (verdict, last) = (verdict.unwrap(), end.unwrap_or(index % 5));
        assert_eq!(
            (verdict.accepted, Some(verdict.token), verdict.has_ended),
            (last, draws[last].0.token, end.is_some())
        );
        assert_eq!(
            outcomes[index],
            Vec::from_iter(draws[..=last].iter().map(|(outcome, _)| *outcome))
        );
        assert_eq!(samplers[index].save(), draws[last].1);
        cut_short += usize::from(last < index % 5);
    }
    assert!(cut_short > 5);
}

#[test]
fn a_sequence_that_fails_leaves_the_others_to_go_on() {
    let (good, bad, d) = ([9.0f32, 0.0], [f32::NAN; 2], [1.0f32, 0.0]);
    let mut samplers = [0; 3].map(|seed| Sampler::new(&decoder("greedy"), seed));
    let [first, second, third] = &mut samplers;
    let verdicts = Batch::new().verify([
        first.verification(&[0], [&good, &bad].map(|row| Logits::new(row))),
        second.verification(&[0], [Logits::new(&good)]),
        third
            .verification(&[0], [&good; 2].map(|row| Logits::new(row)))
            .by_rejection([Logits::new(&d)], Form::Prob),
    ]);
    let kinds = Vec::from_iter(
        verdicts.iter().map(|verdict| verdict.as_ref().err().map(|error| error.kind())),
    );
    assert_eq!(kinds, [Some(ErrorKind::InvalidLogits), Some(ErrorKind::InvalidArgument), None]);
    assert_eq!(samplers.each_ref().map(|sampler| sampler.accepted().len()), [0, 0, 2]);
}
