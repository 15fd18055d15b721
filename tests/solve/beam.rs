//! Beam search on small models, against exhaustive search and greedy decoding.

use std::hash::{DefaultHasher, Hash, Hasher};

use composimplex::half::f16;
use composimplex::{BeamOptions, BeamSearch, ErrorKind, Extension, Form, Logits, Sequence};
use proptest::prelude::*;

use crate::common::*;
use crate::problems::seeded;
use crate::reference::log_softmax;

const VOCAB: u32 = 4;

/// Arbitrary logits that depend on the whole prefix.
fn model(seed: u64, prefix: &[u32]) -> Vec<f32> {
    let logit = |token| {
        let mut hasher = DefaultHasher::new();
        (seed, prefix, token).hash(&mut hasher);
        (hasher.finish() % 1_000_000) as f32 / 250_000.0
    };
    (0..VOCAB).map(logit).collect()
}

fn search(options: BeamOptions, mask: u32, model: impl Fn(&[u32]) -> Vec<f32>) -> Vec<Sequence> {
    let (mut search, mut prefixes, mask) =
        (BeamSearch::new(options).unwrap(), vec![vec![]], [mask]);
    while search.live() > 0 {
        let rows: Vec<Vec<f32>> = prefixes.iter().map(|prefix| model(prefix)).collect();
        let extensions = search.step(rows.iter().map(|row| Logits::new(row).mask(&mask))).unwrap();
        prefixes = extensions
            .iter()
            .map(|new| [&prefixes[new.parent as usize][..], &[new.token]].concat())
            .collect();
    }
    search.finished().to_vec()
}

/// Every finished sequence that continues `prefix`, with its log-probability.
fn all_sequences(
    options: &BeamOptions,
    prefix: &[u32],
    log_probs: &dyn Fn(&[u32]) -> Vec<f64>,
) -> Vec<(Vec<u32>, f64)> {
    if prefix.len() == options.max_length
        || prefix.last().is_some_and(|last| options.end_tokens.contains(last))
    {
        return vec![(prefix.to_vec(), 0.0)];
    }
    let mut sequences = Vec::new();
    for (token, log_prob) in
        (0..).zip(log_probs(prefix)).filter(|(_, log_prob)| log_prob.is_finite())
    {
        let continued = all_sequences(options, &[prefix, &[token]].concat(), log_probs);
        sequences.extend(continued.into_iter().map(|(tokens, rest)| (tokens, log_prob + rest)));
    }
    sequences
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_wide_enough_search_is_exhaustive(
        seed: u64,
        end_tokens in prop::sample::subsequence(vec![3, 0], 0..=2),
        length_penalty in prop::sample::select(vec![-0.5f32, 0.0, 1.0, 2.0]),
        mask in 1..16u32,
        by_decoder: bool,
    ) {
        let mut options = BeamOptions::new(VOCAB.pow(4) as usize, 4);
        (options.end_tokens, options.length_penalty, options.prompt) = (end_tokens, length_penalty, vec![1, 1]);
        options.decoder = by_decoder.then(|| decoder("{temperature: 0.7, top_k: 3, frequency_penalty: 0.5}"));
        let log_probs = |prefix: &[u32]| -> Vec<f64> {
            let mut row = model(seed, prefix);
            let Some(decoder) = &options.decoder else {
                let raw = log_softmax(&row.iter().map(|&z| z.into()).collect::<Vec<_>>());
                return (0..).zip(raw).map(|(id, u)| if mask >> id & 1 == 1 { u } else { NEVER.into() }).collect();
            };
            let (history, mask) = ([&options.prompt, prefix].concat(), [mask]);
            decoder.request(Logits::in_place(&mut row, Form::LogProb).mask(&mask)).history(&history).run().unwrap();
            row.into_iter().map(f64::from).collect()
        };
        let expected = all_sequences(&options, &[], &log_probs);

        let found = search(options.clone(), mask, |prefix| model(seed, prefix));
        prop_assert_eq!(found.len(), expected.len());
        prop_assert!(found.is_sorted_by(|a, b| a.score >= b.score));
        for (tokens, log_prob) in expected {
            let sequence = found.iter().find(|sequence| sequence.tokens == tokens).unwrap();
            assert_near(sequence.log_prob, log_prob);
            assert_near(sequence.score, log_prob / (tokens.len() as f64).powf(length_penalty.into()));
        }
    }

    /// Rows offer only what can still get on the shortlist. Coarse logits make ties.
    #[test]
    fn a_narrow_search_keeps_the_best_of_all_continuations(seed: u64, width in 1..7usize) {
        let coarse = |prefix: &[u32]| Vec::from_iter(model(seed % 3, &prefix[prefix.len().saturating_sub(1)..]).iter().map(|z| z.floor()));
        let mut beams = vec![(0.0, vec![])];
        for _ in 0..4 {
            beams = Vec::from_iter(beams.iter().flat_map(|(before, prefix): &(f64, Vec<u32>)| {
                (0..).zip(ln_q("{}", &coarse(prefix))).map(move |(token, u)| (before + f64::from(u), [&prefix[..], &[token]].concat()))
            }));
            beams.sort_by(|a, b| b.0.total_cmp(&a.0));
            beams.truncate(width);
        }
        let found = search(BeamOptions::new(width, 4), u32::MAX, coarse);
        prop_assert_eq!(Vec::from_iter(found.into_iter().map(|sequence| (sequence.log_prob, sequence.tokens))), beams);
    }

    #[test]
    fn width_one_is_greedy(seed: u64, length_penalty in -1f32..3.0) {
        let mut expected = Vec::new();
        while expected.len() < 8 && expected.last() != Some(&0) {
            expected.push(decoder("greedy").sample(&model(seed, &expected), 0, 0).unwrap());
        }
        let mut options = BeamOptions::new(1, 8);
        (options.end_tokens, options.length_penalty) = (vec![0], length_penalty);
        let found = search(options, u32::MAX, |prefix| model(seed, prefix));
        prop_assert_eq!(found.into_iter().map(|sequence| sequence.tokens).collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn a_second_beam_finds_a_cat_where_greedy_finds_the_cat() {
    let [the, a, cat] = [0, 1, 2];
    let model = |prefix: &[u32]| match prefix {
        [] => logs(&[0.5, 0.4, 0.05, 0.05]),
        [0] => logs(&[0.15, 0.15, 0.4, 0.3]),
        _ => logs(&[0.02, 0.03, 0.9, 0.05]),
    };
    for (width, tokens, probability) in [(1, [the, cat], 0.20), (2, [a, cat], 0.36)] {
        let found = search(BeamOptions::new(width, 2), u32::MAX, model);
        assert_eq!((found.len(), &found[0].tokens[..]), (width, &tokens[..]));
        assert_near(found[0].log_prob.exp(), probability);
    }
}

#[test]
fn a_masked_token_is_never_proposed_and_hides_no_other() {
    let forced = search(BeamOptions::new(3, 1), 0b110, |_| vec![f32::INFINITY, 1.0, 2.0]);
    assert_eq!(Vec::from_iter(forced.iter().map(|sequence| sequence.tokens[0])), [2, 1]);
    assert_near(forced[0].log_prob.exp(), 0.731059);

    let row = [f16::MIN, f16::ONE];
    let mut search = BeamSearch::new(BeamOptions::new(2, 9)).unwrap();
    assert_eq!(search.step([Logits::new(&row)]).unwrap(), [Extension { parent: 0, token: 1 }]);
}

#[test]
fn a_dead_end_is_dropped_and_an_error_changes_nothing() {
    let (flat, dead, bad) = ([0.0; 2], [NEVER; 2], [f32::NAN; 2]);
    let mut search = BeamSearch::new(BeamOptions::new(2, 9)).unwrap();
    let mut step = |rows: &[&[f32; 2]]| {
        let result = search.step(rows.iter().map(|row| Logits::new(*row)));
        result.map(<[Extension]>::to_vec).map_err(|error| (error.kind(), error.row()))
    };
    let children =
        |parent| Ok(vec![Extension { parent, token: 0 }, Extension { parent, token: 1 }]);
    assert_eq!(step(&[&flat]), children(0));
    assert_eq!(step(&[&flat]), Err((ErrorKind::InvalidArgument, None)));
    assert_eq!(step(&[&dead, &bad]), Err((ErrorKind::InvalidLogits, Some(1))));
    assert_eq!(step(&[&dead, &dead]), Err((ErrorKind::EmptySupport, None)));
    assert_eq!(step(&[&dead, &flat]), children(1));
}

#[test]
fn bad_options_are_refused() {
    for (width, max_length, length_penalty) in
        [(0, 1, 0.0), (4097, 1, 0.0), (1, 0, 0.0), (1, 1, f32::NAN)]
    {
        let mut options = BeamOptions::new(width, max_length);
        options.length_penalty = length_penalty;
        assert_eq!(BeamSearch::new(options).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}

/// A row that only ties with the shortlist's last offers nothing, and one that beats it by a hair does.
#[test]
fn ties_go_to_the_earlier_beam_and_then_the_lower_token() {
    let tokens = |model: &dyn Fn(&[u32]) -> Vec<f32>| {
        let found = search(BeamOptions::new(6, 2), 15, model);
        Vec::from_iter(found.into_iter().map(|sequence| sequence.tokens))
    };
    assert_eq!(tokens(&|_| vec![0.0; 4]), [[0, 0], [0, 1], [0, 2], [0, 3], [1, 0], [1, 1]]);
    let uneven = |prefix: &[u32]| vec![0.0, 0.0, if prefix == [3] { 1e-6 } else { 0.0 }, 0.0];
    assert_eq!(tokens(&uneven), [[3, 2], [0, 0], [0, 1], [0, 2], [0, 3], [1, 0]]);
}
