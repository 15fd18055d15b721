//! A custom term sees its row, the step and the history.

use std::sync::{Arc, Mutex};

use composimplex::ndarray::Array2;
use composimplex::{Batch, BeamOptions, BeamSearch, Decoder, ErrorKind, Logits, Role, Sampler};

use crate::common::*;
use crate::custom::Term;

/// The row, the step, the history and the prompt's length.
type Seen = (usize, Option<u64>, Vec<u32>, Option<usize>);

const ROW: [f32; 4] = [0.0, 1.0, 2.0, 3.0];

/// A decoder whose term reads `history` tokens, and a function that takes what it has seen since the last time.
fn watching(history: usize, settings: &str) -> (Decoder, impl Fn() -> Vec<Seen>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let term = Term::new(move |at, _| {
        log.lock().unwrap().push((at.row, at.step, at.history.to_vec(), at.prompt_length));
    });
    let decoder =
        Term { history, ..term }.in_config(&format!("{{regularizers: [kl, custom], {settings}}}"));
    (decoder, move || {
        let mut seen = std::mem::take(&mut *seen.lock().unwrap());
        seen.sort();
        seen.dedup();
        seen
    })
}

#[test]
fn a_reward_differs_from_row_to_row_in_one_call() {
    for is_sum in [false, true] {
        let reward =
            Term::of_tokens(
                |at, v| if at.ids[v] as usize == at.row % 4 { -(3f32.ln()) } else { 0.0 },
            );
        let decoder =
            Term { is_sum, ..reward }.in_config("{lambda: 2, regularizers: [entropy, custom]}");
        let mut rows = Array2::<f32>::zeros((300, 4));
        decoder.solve_batch(rows.view_mut()).unwrap();
        for ((row, token), ln_q) in rows.indexed_iter() {
            assert_near(ln_q.exp(), if token == row % 4 { 0.5 } else { 1.0 / 6.0 });
        }
    }
}

#[test]
fn a_call_tells_what_it_knows_under_every_solver() {
    for settings in ["solver: exact", "optimizer: {steps: 2}"] {
        let (decoder, seen) = watching(3, settings);
        let request = || decoder.request(Logits::new(&ROW)).gap();
        let requests = [
            request().history(&[]),
            request().history(&[0, 1, 2, 3, 0]).prompt_length(3).token(1, 7),
            request().history(&[1, 2, 3, 0]).prompt_length(0).step(9).row_label(40),
        ];
        assert!(Batch::new().run(requests).iter().all(Result::is_ok));
        let expected = [
            (0, None, vec![], None),
            (1, Some(7), vec![2, 3, 0], Some(1)),
            (40, Some(9), vec![2, 3, 0], Some(0)),
        ];
        assert_eq!(seen(), expected);
    }
}

#[test]
fn it_is_shown_only_the_history_that_it_declares_and_a_call_without_one_is_refused() {
    let (blind, seen) = watching(0, "presence_penalty: 0.1");
    blind.request(Logits::new(&ROW)).history(&[1, 2]).run().unwrap();
    assert_eq!(seen(), [(0, None, vec![], None)]);
    assert!(!blind.needs(4).unwrap().prompt_length);

    for history in [2, usize::MAX] {
        let (decoder, _) = watching(history, "");
        let needs = decoder.needs(4).unwrap();
        assert_eq!((needs.history, needs.prompt_length), (history, true));
        let error = decoder.sample(&ROW, 0, 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().starts_with("a custom regulariser reads the tokens so far"));
    }
}

#[test]
fn a_sampler_gives_its_own_also_while_verifying() {
    let (decoder, seen) = watching(usize::MAX, "chooser: argmax");
    let mut sampler = Sampler::new(&decoder, 0);
    sampler.extend(&[1, 2], Role::Prompt).unwrap();
    sampler.accept(sampler.sample(&ROW).unwrap()).unwrap();
    assert_eq!(seen(), [(0, Some(2), vec![1, 2], Some(2))]);
    sampler.verify_by_match(&[3], [Logits::new(&ROW), Logits::new(&ROW)]).unwrap();
    assert_eq!(
        seen(),
        [(0, Some(3), vec![1, 2, 3], Some(2)), (0, Some(4), vec![1, 2, 3, 3], Some(2))]
    );
}

#[test]
fn a_beam_gives_the_prompt_and_its_own_tokens_as_one_history() {
    let (decoder, seen) = watching(2, "");
    let mut options = BeamOptions::new(2, 3);
    (options.prompt, options.decoder) = (vec![0, 1], Some(decoder));
    let mut search = BeamSearch::new(options).unwrap();
    search.step([Logits::new(&ROW)]).unwrap();
    assert_eq!(seen(), [(0, Some(2), vec![0, 1], Some(2))]);
    search.step([Logits::new(&ROW), Logits::new(&ROW)]).unwrap();
    assert_eq!(seen(), [(0, Some(3), vec![1, 3], Some(1)), (1, Some(3), vec![1, 2], Some(1))]);
}

/// A reward can lift any token, however low its logit.
#[test]
fn a_lazy_mask_leaves_out_no_token_that_the_term_could_lift() {
    let reward =
        Term { is_sum: true, ..Term::of_tokens(|at, v| if at.ids[v] == 999 { -9e3 } else { 0.0 }) };
    let sampler = Sampler::new(&reward.in_config("regularizers: [entropy, custom]"), 0);
    let (row, mut mask) = (Vec::from_iter((0..1000).map(|id| -(id as f32))), [0; 32]);
    let allow_all = |_: &[u32], flags: &mut [bool]| {
        flags.fill(true);
        Ok(())
    };
    sampler.find_mask(Logits::new(&row), &mut mask, allow_all).unwrap();
    assert_eq!(sampler.request(Logits::new(&row).mask(&mask)).run().unwrap().token, Some(999));
}
