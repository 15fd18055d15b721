//! A model small enough to enumerate.

use std::collections::BTreeMap;

use composimplex::{Logits, Sampler};

pub const LENGTH: usize = 3;
pub const END: u32 = 0;
/// Token 3 is masked after token 1.
pub const TABLE: [[f32; 4]; 4] =
    [[0.0, 1.0, 0.5, -1.0], [0.3, -0.5, 2.0, 0.0], [1.0, 0.0, -0.2, 0.4], [-1.0, 0.2, 0.1, 0.0]];
pub const CONFIGS: [&str; 3] =
    ["{}", "{preset: best_of_k, presence_penalty: 0.7}", "{xtc: 0.5, top_k: 3}"];

pub fn logits<'a>(prefix: &[u32]) -> Logits<'a> {
    let last = prefix.last().map_or(0, |&token| token as usize);
    Logits::new(&TABLE[last]).mask(if last == 1 { &[0b0111] } else { &[0b1111] })
}

pub fn is_over(tokens: &[u32]) -> bool {
    tokens.len() == LENGTH || tokens.last() == Some(&END)
}

/// Every sequence that continues `sampler`, with its probability.
pub fn law(sampler: &Sampler) -> BTreeMap<Vec<u32>, f64> {
    if is_over(sampler.accepted()) {
        return [(sampler.accepted().to_vec(), 1.0)].into();
    }
    let continued = (0..4).flat_map(|token| {
        let mut next = sampler.clone();
        let outcome = next.advance(logits(sampler.accepted())).given_token(token).run().unwrap();
        let p = f64::from(outcome.log_prob.unwrap()).exp();
        law(&next).into_iter().map(move |(tokens, rest)| (tokens, p * rest))
    });
    continued.filter(|&(_, p)| p > 0.0).collect()
}

pub fn generate(mut sampler: Sampler) -> Vec<u32> {
    while !is_over(sampler.accepted()) {
        let row = logits(sampler.accepted());
        sampler.advance(row).run().unwrap();
    }
    sampler.accepted().to_vec()
}

/// Each outcome's count is within 4.5 standard deviations of its mean, and there is no other outcome.
#[track_caller]
pub fn assert_follows<T: Ord + std::fmt::Debug>(seen: &[T], law: &BTreeMap<T, f64>) {
    assert!(seen.iter().all(|outcome| law.contains_key(outcome)));
    for (outcome, p) in law {
        let (count, mean) =
            (seen.iter().filter(|&other| other == outcome).count() as f64, seen.len() as f64 * p);
        assert!(
            (count - mean).abs() <= 4.5 * (mean * (1.0 - p)).sqrt() + 2.0,
            "{outcome:?}: {count}, not {mean}"
        );
    }
}
