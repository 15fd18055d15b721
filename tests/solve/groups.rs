//! Spread draws and distinct samples, on models small enough to enumerate.

use std::collections::{BTreeMap, HashSet};

use composimplex::{
    Batch, BeamOptions, BeamSearch, Decoder, ErrorKind, Logits, Role, Sampler, Sequence,
};

use crate::common::*;
use crate::small_model::*;

fn member(decoder: &Decoder, seed: u64, index: usize, count: usize) -> Sampler {
    Sampler::spread(decoder, seed, index, count).unwrap()
}

#[test]
fn four_members_draw_0_0_1_2_in_some_order() {
    let (decoder, row) = (decoder("{}"), logs(&[0.5, 0.25, 0.25]));
    for seed in 0..200 {
        let mut group = Vec::from_iter((0..4).map(|index| member(&decoder, seed, index, 4)));
        let results =
            Batch::new().run(group.iter_mut().map(|sampler| sampler.advance(Logits::new(&row))));
        let mut tokens =
            Vec::from_iter(results.into_iter().map(|result| result.unwrap().token.unwrap()));
        assert!(group.iter().zip(&tokens).all(|(sampler, &token)| sampler.accepted() == [token]));
        tokens.sort();
        assert_eq!(tokens, [0, 0, 1, 2]);
    }
}

#[test]
fn a_sequence_appears_the_floor_or_the_ceiling_of_its_share() {
    for config in CONFIGS.into_iter().chain(["mirostat: {tau: 1.2, eta: 1}", "adaptive_p: 0.3"]) {
        let (decoder, law) = (decoder(config), law(&Sampler::new(&decoder(config), 0)));
        // The first few members of a group whose size is a power of two are a group too.
        for (seed, (count, used)) in
            (0..).zip([(1, 1), (5, 5), (16, 16), (16, 4), (100, 100)].repeat(8))
        {
            let group = Vec::from_iter(
                (0..used).map(|index| generate(member(&decoder, seed, index, count))),
            );
            for (tokens, p) in &law {
                let seen = group.iter().filter(|&other| other == tokens).count();
                assert!(
                    (seen as f64 - used as f64 * p).abs() < 1.0 + 1e-4,
                    "{config}: {tokens:?} {seen} times in {used}"
                );
            }
        }
    }
}

#[test]
fn each_member_alone_follows_q() {
    for (config, index) in CONFIGS.into_iter().zip([0, 2, 5]) {
        let decoder = decoder(config);
        let seen = Vec::from_iter((0..2000).map(|seed| generate(member(&decoder, seed, index, 6))));
        assert_follows(&seen, &law(&Sampler::new(&decoder, 0)));
    }
}

#[test]
fn coins_are_fair_and_members_unrelated_at_token_150() {
    let decoder = decoder("{}");
    let tosses = |seed| {
        [0, 1].map(|index| {
            let mut sampler = member(&decoder, seed, index, 16);
            (0..150)
                .map(|_| sampler.next(&[0.0f32; 2]).unwrap())
                .fold(0, |last, toss| (2 * last + toss) % 4)
        })
    };
    let law = (0..16).map(|pair| ([pair / 4, pair % 4], 1.0 / 16.0)).collect();
    assert_follows(&Vec::from_iter((0..240).map(tosses)), &law);
}

#[test]
fn a_members_state_follows_only_its_own_accepted_draws() {
    let (decoder, row) = (decoder("{}"), logs(&[0.9, 0.1]));
    let run = |mut sampler: Sampler| Vec::from_iter((0..12).map(|_| sampler.next(&row).unwrap()));
    for seed in 0..20 {
        let (mut habit, mut tokens) = (member(&decoder, seed, 3, 64), Vec::new());
        let expected = run(habit.clone());
        while tokens.len() < expected.len() {
            assert!(habit.next(&[f32::NAN]).is_err());
            habit.sample(&[0.0, 5.0]).unwrap();
            let token = habit.sample(&row).unwrap();
            assert!(habit.accept(1 - token).unwrap_err().to_string().contains("Spread draws"));
            habit = Sampler::load(&decoder, &habit.save()).unwrap();
            habit.accept(token).unwrap();
            tokens.push(token);
        }
        assert_eq!(tokens, expected);
        habit.reset();
        assert_eq!(run(habit), expected);

        let mut prompted = member(&decoder, seed + 1, 3, 64);
        prompted.accept(1).unwrap();
        prompted.extend(&[0, 1], Role::Prompt).unwrap();
        prompted.set_seed(seed);
        assert_eq!(run(prompted)[..2], expected[..2]);
    }
    for (index, count) in [(0, 0), (4, 4), (0, 4097)] {
        assert_eq!(
            Sampler::spread(&decoder, 0, index, count).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
}

#[test]
fn a_new_seed_holds_whether_it_comes_before_or_after_the_accept() {
    let (row, mut before) = ([0.0f32; 2], member(&decoder("{}"), 0, 0, 4096));
    let token = before.sample(&row).unwrap();
    let mut after = before.clone();
    before.set_seed(9);
    before.accept(token).unwrap();
    after.accept(token).unwrap();
    after.set_seed(9);
    let rest = |mut sampler: Sampler| Vec::from_iter((0..40).map(|_| sampler.next(&row).unwrap()));
    assert_eq!(rest(before), rest(after));
}

fn distinct(decoder: Option<&Decoder>, width: usize, seed: u64) -> Vec<Sequence> {
    let mut options = BeamOptions::new(width, LENGTH);
    (options.decoder, options.end_tokens, options.seed) = (decoder.cloned(), vec![END], Some(seed));
    let (mut search, mut prefixes) = (BeamSearch::new(options).unwrap(), vec![vec![]]);
    while search.live() > 0 {
        let extensions = search.step(prefixes.iter().map(|prefix| logits(prefix))).unwrap();
        prefixes = extensions
            .iter()
            .map(|new| [&prefixes[new.parent as usize][..], &[new.token]].concat())
            .collect();
    }
    search.finished().to_vec()
}

#[test]
fn distinct_samples_are_drawn_without_replacement() {
    for config in CONFIGS {
        let (decoder, law) = (decoder(config), law(&Sampler::new(&decoder(config), 0)));
        let used = Some(&decoder).filter(|_| config != "{}");
        let mut pairs = BTreeMap::new();
        for (first, p) in &law {
            let others = law.iter().filter(|(second, _)| *second != first);
            pairs.extend(
                others.map(|(second, r)| (vec![first.clone(), second.clone()], p * r / (1.0 - p))),
            );
        }
        let tokens = |seed| {
            Vec::from_iter(distinct(used, 2, seed).into_iter().map(|sequence| sequence.tokens))
        };
        assert_follows(&Vec::from_iter((0..3000).map(tokens)), &pairs);

        for seed in 0..20 {
            let all = distinct(used, 100, seed);
            assert_eq!(
                all.iter().map(|sequence| &sequence.tokens).collect::<HashSet<_>>().len(),
                law.len()
            );
            all.iter()
                .for_each(|sequence| assert_near(sequence.log_prob, law[&sequence.tokens].ln()));
            assert_eq!(distinct(used, 5, seed), all[..5]);
        }
    }
}

#[test]
fn distinct_samples_stay_fair_far_below_the_smallest_f64() {
    let (row, length) = ([0.0f32; 256], 150);
    let last_tokens = |seed| {
        let mut options = BeamOptions::new(2, length);
        options.seed = Some(seed);
        let mut search = BeamSearch::new(options).unwrap();
        while search.live() > 0 {
            search.step((0..search.live()).map(|_| Logits::new(&row))).unwrap();
        }
        let [a, b] = search.finished() else { panic!("not two") };
        assert!(a.score > b.score && b.score.is_finite() && a.tokens != b.tokens);
        assert_near(a.log_prob, -(length as f64) * 256f64.ln());
        [a, b].map(|sequence| sequence.tokens[length - 1] / 128)
    };
    assert_follows(
        &Vec::from_iter((0..60).map(last_tokens)),
        &(0..4).map(|pair| ([pair / 2, pair % 2], 0.25)).collect(),
    );
}

#[test]
fn a_dead_end_keeps_its_place_in_a_sample() {
    let mut options = BeamOptions::new(2, 2);
    let found = |seed| {
        options.seed = Some(seed);
        let mut search = BeamSearch::new(options.clone()).unwrap();
        let firsts = search.step([Logits::new(&[0.0f32; 3])]).unwrap().to_vec();
        let rows = firsts
            .iter()
            .map(|new| Logits::new(&[0.0f32; 2]).mask(if new.token == 0 { &[0] } else { &[3] }));
        search.step(rows).unwrap();
        search.finished().len()
    };
    // The dead end has probability 1/3, and four sequences 1/6 each.
    let both_live = 2.0 / 3.0 * 0.5 / (5.0 / 6.0);
    assert_follows(
        &Vec::from_iter((0..1000).map(found)),
        &[(1, 1.0 - both_live), (2, both_live)].into(),
    );
    options.length_penalty = 1.0;
    assert!(BeamSearch::new(options).unwrap_err().to_string().contains("length penalty"));
}
