//! The sequence sampler and the penalties.

use composimplex::{ErrorKind, Form, Logits, Sampler};

use crate::common::*;

fn generate(sampler: &mut Sampler, count: usize) -> Vec<u32> {
    let row = recorded_row(0);
    let mut next = || {
        let token = sampler.sample(&row).unwrap();
        sampler.accept(token).unwrap();
        token
    };
    (0..count).map(|_| next()).collect()
}

#[test]
fn the_step_is_the_number_of_accepted_tokens() {
    let (decoder, row) = (decoder("{}"), recorded_row(0));
    let mut sampler = Sampler::new(&decoder, 11);
    for step in 0..10 {
        let unaccepted = sampler.sample(&recorded_row(1)).unwrap();
        assert_eq!(sampler.sample(&recorded_row(1)), Ok(unaccepted));
        assert_eq!(generate(&mut sampler, 1), [decoder.sample(&row, 11, step).unwrap()]);
    }
}

#[test]
fn a_clone_is_independent_and_a_reset_starts_again() {
    let mut sampler = Sampler::new(&decoder("presence_penalty: 2"), 1);
    let start = generate(&mut sampler, 5);
    let (mut twin, mut reseeded) = (sampler.clone(), sampler.clone());
    let rest = generate(&mut sampler, 10);
    assert_eq!((twin.accepted(), generate(&mut twin.clone(), 10)), (&start[..], rest.clone()));
    reseeded.set_seed(2);
    assert_ne!(generate(&mut reseeded, 10), rest);
    twin.reset();
    assert_eq!(generate(&mut twin, 5), start);
}

fn penalised(config: &str, row: &[f32], history: &[u32]) -> Vec<f32> {
    let mut row = row.to_vec();
    decoder(config)
        .request(Logits::in_place(&mut row, Form::LogProb))
        .history(history)
        .run()
        .unwrap();
    row
}

#[test]
fn penalties_scale_once_and_subtract_by_count() {
    let config = "{repetition_penalty: 2, frequency_penalty: 0.25, presence_penalty: 0.5}";
    let row = [4.0, -1.0, 3.0, NEVER];
    let expected = [4.0 / 2.0 - 3.0 * 0.25 - 0.5, -2.0 - 0.25 - 0.5, 3.0, NEVER];
    assert_eq!(penalised(config, &row, &[0, 1, 0, 3, 0]), ln_q("{}", &expected));
    assert_eq!(penalised(config, &row, &[]), ln_q("{}", &row));
}

#[test]
fn the_bias_comes_before_the_penalties() {
    let config = "{logit_bias: {0: 3}, repetition_penalty: 2}";
    assert_eq!(penalised(config, &[-1.0, 0.0], &[0]), ln_q("{}", &[1.0, 0.0]));
}

#[test]
fn only_the_window_counts() {
    let history: Vec<u32> = [0].into_iter().chain([1; 64]).collect();
    for (window, counts) in
        [("0", [0.0, 0.0]), ("2", [0.0, 2.0]), ("null", [0.0, 64.0]), ("-1", [1.0, 64.0])]
    {
        let config = format!("{{frequency_penalty: 1, penalty_window: {window}}}");
        assert_eq!(
            penalised(&config, &[0.0; 3], &history),
            ln_q("{}", &[-counts[0], -counts[1], 0.0])
        );
    }
}

#[test]
fn a_sampler_penalises_what_it_accepted() {
    let mut sampler = Sampler::new(&decoder("{temperature: 0, presence_penalty: 100}"), 0);
    let (tokens, row) = (generate(&mut sampler, 20), recorded_row(0));
    let best_first = crate::reference::support(&row, &serde_json::Value::Null, 0.0);
    assert!(tokens.iter().zip(best_first).all(|(&token, id)| token as usize == id));
}

#[test]
fn a_history_from_another_vocabulary_is_an_error() {
    let mut sampler = Sampler::new(&decoder("repetition_penalty: 1.1"), 0);
    assert_eq!(sampler.accept(u32::MAX).unwrap_err().kind(), ErrorKind::InvalidArgument);
    sampler.accept(3).unwrap();
    let message = sampler.sample(&[0.0; 3]).unwrap_err().to_string();
    assert_eq!(message, "the history names token 3, outside the vocabulary of 3");
}
