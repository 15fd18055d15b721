//! Undoing, forgetting and steering a sequence, and the habits of accepting.

use composimplex::{Form, Logits, Role, Sampler};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::*;
use crate::reference::Sequence;
use crate::small_model::assert_follows;
use serde_json::json;

const ROW: [f32; 8] = [2.0, 1.5, 1.0, 0.5, 0.0, 0.25, 1.25, -1.0];
const MIROSTAT: &str = "mirostat: {tau: 1.5, eta: 0.7}";
const SKIPPING: &str = "{frequency_penalty: 0.5, penalties_skip_prompt: [frequency]}";

fn take(sampler: &mut Sampler, count: usize) -> Vec<u32> {
    Vec::from_iter((0..count).map(|_| sampler.next(&ROW).unwrap()))
}

fn solved(sampler: &Sampler, history: Option<(&[u32], usize)>) -> Vec<u32> {
    let mut row = ROW;
    let mut request = sampler.request(Logits::in_place(&mut row, Form::LogProb));
    if let Some((tokens, prompt)) = history {
        request = request.history(tokens).prompt_length(prompt);
    }
    request.run().unwrap();
    bits(&row)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, composimplex::Error>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

    /// The counts that a sampler keeps are compared with those of its history, given afresh.
    #[test]
    fn undoing_gives_back_the_same_bytes_and_the_same_q(
        extra in prop::sample::select(&["", "mirostat: 2", "adaptive_p: 0.3", "penalties_skip_prompt: [frequency]"][..]),
        window in prop::sample::select(&[-1, 5, 40][..]),
        is_member: bool,
        moves in prop::collection::vec((0..10, 0usize..70), 1..40),
    ) {
        let decoder = decoder(format!("{{frequency_penalty: 0.05, penalty_window: {window}, {extra}}}"));
        let mut sampler = if is_member { Sampler::spread(&decoder, 5, 9, 4096).unwrap() } else { Sampler::new(&decoder, 5) };
        // The bytes just before each call that added tokens, and the length then.
        let (mut earlier, mut settled) = (Vec::<(usize, Option<Vec<u8>>)>::new(), 0);
        for (kind, size) in moves {
            let len = sampler.accepted().len();
            match kind {
                0..=2 => for len in len..len + size {
                    earlier.push((len, Some(sampler.save())));
                    if kind == 0 {
                        sampler.accept(sampler.sample(&ROW).unwrap()).unwrap();
                    } else {
                        sampler.next(&ROW).unwrap();
                    }
                },
                3 => {
                    earlier.push((len, Some(sampler.save())));
                    let role = if size % 3 == 0 { Role::Prompt } else { Role::Output };
                    sampler.extend(&Vec::from_iter((0..=size as u32).map(|at| at * at % 8)), role).unwrap();
                }
                4 | 5 => {
                    let before = sampler.save();
                    assert!(sampler.undo(len - settled + 1).is_err() && sampler.save() == before);
                    let kept = len - size.min(len - settled);
                    sampler.undo(len - kept).unwrap();
                    while let Some((at, bytes)) = earlier.pop_if(|(at, _)| *at >= kept) {
                        assert!(at > kept || bytes.is_none_or(|bytes| bytes == sampler.save()));
                    }
                }
                6 if len > 0 => {
                    let (start, step) = (size % len, sampler.step());
                    let count = (len - start).min(1 + size / 4);
                    sampler.forget(start, count).unwrap();
                    (settled, earlier) = (settled.max(start + count) - count, Vec::new());
                    assert_eq!(sampler.step(), step);
                }
                7 => sampler.redraw(),
                8 => if size % 2 == 0 { sampler.set_seed(size as u64) } else { sampler.set_step(size as u64) },
                _ => sampler = Sampler::load(&decoder, &sampler.save()).unwrap(),
            }
            if !sampler.accepted().is_empty() {
                let copy = Sampler::load(&decoder, &sampler.save()).unwrap();
                let given = solved(&copy, Some((sampler.accepted(), sampler.prompt_length())));
                assert_eq!(solved(&sampler.clone(), None), given);
            }
        }
    }
}

#[test]
fn a_context_shift_uses_no_random_number_twice() {
    let (decoder, flat) = (decoder("{}"), [0.0f32; 1000]);
    let mut sampler = Sampler::new(&decoder, 1);
    sampler.extend(&[0; 8], Role::Prompt).unwrap();
    for step in 8..12 {
        assert_eq!(sampler.next(&flat), decoder.sample(&flat, 1, step));
        sampler.forget(2, 1).unwrap();
    }
    assert_eq!((sampler.accepted().len(), sampler.prompt_length(), sampler.step()), (8, 4, 12));
    assert_refused(sampler.forget(7, 2), "past the end");
    assert_refused(sampler.forget(usize::MAX, 2), "past the end");
}

#[test]
fn undoing_after_a_shift_is_as_shifting_after_the_undo() {
    for config in [MIROSTAT, SKIPPING] {
        let mut early = Sampler::new(&decoder(config), 3);
        early.extend(&[1, 2, 3], Role::Prompt).unwrap();
        take(&mut early, 6);
        let mut late = early.clone();
        early.forget(1, 4).unwrap();
        take(&mut late, 5);
        late.forget(1, 4).unwrap();
        late.undo(5).unwrap();
        assert_eq!(late.save(), early.save());
        assert_refused(late.undo(5), "only 4: undoing stops at a forgotten token");
    }
}

#[test]
fn a_redraw_is_independent_of_the_draws_that_the_host_has_seen() {
    let (decoder, row) = (decoder("{}"), [0.0f32; 2]);
    for is_member in [false, true] {
        let seen = (0..4000).map(|seed| {
            let mut sampler = if is_member {
                Sampler::spread(&decoder, seed, 1, 64).unwrap()
            } else {
                Sampler::new(&decoder, seed)
            };
            [0; 3].map(|_| {
                let pair = [0; 2].map(|_| sampler.next(&row).unwrap());
                sampler.undo(2).unwrap();
                sampler.redraw();
                assert_eq!((sampler.seed(), sampler.step()), (seed, 0));
                2 * pair[0] + pair[1]
            })
        });
        let law = (0..64).map(|index| ([index / 16, index / 4 % 4, index % 4], 1.0 / 64.0));
        assert_follows(&Vec::from_iter(seen), &law.collect());
    }
}

#[test]
fn a_new_decoder_keeps_the_tokens_and_only_its_own_kind_of_state() {
    let mut sampler = Sampler::new(&decoder(MIROSTAT), 2);
    take(&mut sampler, 40);
    let (mut same, mut other) = (sampler.clone(), sampler.clone());
    same.set_decoder(&decoder(format!("{{{MIROSTAT}, threads: 1}}"))).unwrap();
    assert_eq!(take(&mut same, 30), take(&mut sampler, 30));
    same.undo(30).unwrap();
    assert_refused(same.undo(1), "change of decoder");

    let later = decoder("{adaptive_p: 0.2, frequency_penalty: 0.1}");
    let mut fresh = Sampler::new(&later, 2);
    fresh.extend(other.accepted(), Role::Output).unwrap();
    other.set_decoder(&later).unwrap();
    assert_eq!(take(&mut other, 30), take(&mut fresh, 30));
}

#[test]
fn looking_at_q_keeps_the_draw_and_is_no_draw_itself() {
    let look = |sampler: &Sampler| {
        let mut row = ROW;
        sampler.request(Logits::in_place(&mut row, Form::LogProb)).without_token().run().unwrap();
    };
    let mut habit = Sampler::new(&decoder(MIROSTAT), 4);
    let mut plain = Sampler::new(&decoder(MIROSTAT), 4);
    for _ in 0..10 {
        look(&habit);
        assert_refused(habit.accept(0), "latest draw");
        let token = habit.sample(&ROW).unwrap();
        look(&habit);
        habit.accept(token).unwrap();
        plain.next(&ROW).unwrap();
        assert_eq!(habit.save(), plain.save());
    }
}

#[test]
fn a_clones_draw_is_refused_where_taking_it_would_be_wrong() {
    for (config, cause) in [(MIROSTAT, "a clone has solved"), (SKIPPING, "prompt or output")] {
        for advances in [false, true] {
            let mut original = Sampler::new(&decoder(config), 1);
            original.accept_all(&[1, 2]).unwrap();
            let mut clone = original.clone();
            let token = if advances { clone.next(&ROW) } else { clone.sample(&ROW) }.unwrap();
            assert_refused(original.accept(token), cause);
            // Another request may go on from the same prefix with more of its prompt.
            original.clone().accept_all(&[token + 1, token]).unwrap();
            original.extend(&[token], Role::Output).unwrap();
            original.accept(token).unwrap();
        }
    }
    // A clone that moves on before it draws, as one of a shared prefix does, is no concern of the others.
    let base = Sampler::new(&decoder(MIROSTAT), 1);
    for _ in 0..2 {
        let mut request = base.clone();
        request.accept_all(&[5, 6]).unwrap();
        take(&mut request, 1);
        assert_eq!(request.prompt_length(), 2);
    }
}

#[test]
fn a_list_is_accepted_whole_or_not_at_all() {
    let mut sampler = Sampler::new(&decoder(MIROSTAT), 1);
    let token = sampler.sample(&ROW).unwrap();
    let before = sampler.save();
    assert_refused(sampler.accept_all(&[token, 1, u32::MAX]), "accepted token");
    assert_eq!(sampler.save(), before);
    sampler.accept_all(&[token, 1]).unwrap();
    assert_eq!(sampler.accepted(), [token, 1]);
}

#[test]
fn a_shift_and_a_new_decoder_give_the_references_q() {
    let configs = [
        json!({"mirostat": {"version": 2, "tau": 2, "eta": 0.5}, "presence_penalty": 0.5}),
        json!({"frequency_penalty": 0.5, "penalties_skip_prompt": ["frequency"], "dry": {"multiplier": 0.8}}),
    ];
    let (mut sampler, mut expected) =
        (Sampler::new(&decoder(&configs[0]), 8), Sequence::new(&configs[0], &[0, 1, 0, 6]));
    sampler.extend(&[0, 1, 0, 6], Role::Prompt).unwrap();
    for round in 0..24 {
        if round % 5 == 4 {
            sampler.forget(2, 3).unwrap();
            expected.forget(2..5);
        } else if round == 7 {
            sampler.set_decoder(&decoder(&configs[1])).unwrap();
            expected = expected.under(&configs[1]);
        }
        let q =
            solved(&sampler, None).into_iter().map(|bits| f64::from(f32::from_bits(bits)).exp());
        assert_close(&Vec::from_iter(q), &expected.q(&ROW));
        expected.advance(&ROW, sampler.next(&ROW).unwrap() as usize);
    }
}

#[test]
fn forgotten_tokens_still_count_toward_a_minimum() {
    for minimum in ["min_tokens: 6", "min_length: 9"] {
        let mut sampler =
            Sampler::new(&decoder(format!("{{{minimum}, end_tokens: [0], temperature: 0}}")), 0);
        sampler.extend(&[3, 3, 3], Role::Prompt).unwrap();
        take(&mut sampler, 4);
        sampler.forget(1, 4).unwrap();
        assert_eq!(take(&mut sampler, 3), [1, 1, 0]);
    }
}
