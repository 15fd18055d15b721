//! `allowed_token_ids`, `min_tokens` and `min_length`, by every way in.

use composimplex::{
    BeamOptions, BeamSearch, BufferRole, ErrorKind, Form, GpuOffsets, GpuOptions, GpuPlan, GpuRow,
    Logits, Role, Sampler,
};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::common::*;
use crate::problems::seeded;

/// Token 0 ends a text, and is the best.
const EAGER_TO_END: [f32; 3] = [9.0, 1.0, 0.0];

#[test]
fn a_sampler_ends_as_soon_as_it_may() {
    for (minimum, text) in [
        ("min_tokens: 2", [1, 1, 0, 0]),
        ("min_length: 4", [1, 0, 0, 0]),
        ("min_tokens: 1, min_length: 6", [1, 1, 1, 0]),
    ] {
        let decoder = decoder(format!("{{temperature: 0, end_tokens: 0, {minimum}}}"));
        let mut by_next = Sampler::new(&decoder, 0);
        by_next.extend(&[2, 0, 2], Role::Prompt).unwrap();
        let mut by_habit = by_next.clone();
        for token in text {
            assert_eq!(by_next.next(&EAGER_TO_END), Ok(token), "{minimum}");
            assert_eq!(by_habit.sample(&EAGER_TO_END), Ok(token), "{minimum}");
            by_habit.accept(token).unwrap();
            by_habit = Sampler::load(&decoder, &by_habit.save()).unwrap();
        }
    }
}

#[test]
fn a_history_that_is_cut_to_the_decoders_needs_gives_the_same_token() {
    for (key, counts_the_prompt) in [("min_tokens", false), ("min_length", true)] {
        let decoder = decoder(format!("{{temperature: 0, end_tokens: 0, {key}: 3}}"));
        let needs = decoder.needs(3).unwrap();
        assert_eq!((needs.history, needs.prompt_length), (3, !counts_the_prompt));
        assert_eq!(decoder.named_tokens().unwrap(), [0]);
        for (prompt, output) in (0..36usize).map(|both| (both / 6, both % 6)) {
            let history = vec![1; needs.history.min(prompt + output)];
            let request = decoder.request(Logits::new(&EAGER_TO_END)).history(&history);
            let outcome =
                request.prompt_length(history.len().saturating_sub(output)).token(0, 0).run();
            let may_end = output + if counts_the_prompt { prompt } else { 0 } >= 3;
            assert_eq!(outcome.unwrap().token, Some(u32::from(!may_end)), "{prompt} {output}");
        }
        assert!(decoder.sample(&EAGER_TO_END, 0, 0).unwrap_err().to_string().starts_with(key));
        let unsplit = decoder.request(Logits::new(&EAGER_TO_END)).history(&[1]).run();
        assert_eq!(unsplit.is_ok(), counts_the_prompt);
    }
}

#[test]
fn beams_count_their_own_tokens_and_keep_to_the_allowed_ones() {
    let mut options = BeamOptions::new(2, 9);
    options.decoder = Some(decoder("{min_tokens: 2, end_tokens: 0, allowed_token_ids: [0, 2]}"));
    (options.end_tokens, options.prompt) = (vec![0], vec![1; 5]);
    let mut search = BeamSearch::new(options).unwrap();
    while search.live() > 0 {
        search.step((0..search.live()).map(|_| Logits::new(&EAGER_TO_END))).unwrap();
    }
    let texts = Vec::from_iter(search.finished().iter().map(|each| &each.tokens[..]));
    assert_eq!(texts, [&[2, 2, 0][..], &[2, 2, 2, 0]]);
}

#[test]
fn a_gpu_plan_bans_the_end_tokens_and_refuses_allowed_tokens() {
    let step = |config: &str, history: &[u32]| {
        let decoder = decoder(config);
        let plan = GpuPlan::new([&decoder], GpuOptions::new(1, 1000)).unwrap();
        let buffer = plan.buffers().find(|buffer| buffer.role == BufferRole::Parameters);
        let mut bytes = vec![0; buffer.unwrap().size];
        let row = GpuRow::of_decoder(&decoder, 1, 2).history(history).prompt_length(1);
        let written = plan.write_step([row], GpuOffsets::default(), &mut bytes).unwrap();
        bytes[..written].to_vec()
    };
    let minimum = "{min_tokens: 2, end_tokens: [7, 9]}";
    assert_eq!(step(minimum, &[1, 1]), step("banned_sequences: [[7], [9]]", &[1, 1]));
    assert_eq!(step(minimum, &[1, 1, 1]), step("{}", &[1, 1, 1]));
    for candidates in [None, Some(0)] {
        let mut options = GpuOptions::new(1, 1000);
        options.candidates = candidates;
        let error =
            GpuPlan::new([&decoder("{top_k: 4, allowed_token_ids: 1}")], options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.to_string().contains("allowed_token_ids"));
    }
}

#[test]
fn allowed_tokens_hide_the_others_and_must_be_known() {
    assert_close(
        &q("allowed_token_ids: [1, 3]", &[f32::NAN, 0.0, f32::INFINITY, 0.0]),
        &[0.0, 0.5, 0.0, 0.5],
    );
    let error = decoder("allowed_token_ids: [1, 3]").sample(&[0.0; 3], 0, 0).unwrap_err();
    assert!(error.to_string().contains("allowed_token_ids names token 3"));
    let skipping = "{allowed_token_ids: [1, 3, 99], skip_unknown_tokens: true}";
    assert_eq!(q(skipping, &[0.0; 3]), [0.0, 1.0, 0.0]);
    assert_eq!(decoder(skipping).sample(&[0.0], 0, 0).unwrap_err().kind(), ErrorKind::EmptySupport);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    /// Short lists are packed by token or by block, and long ones are spread out.
    #[test]
    fn allowed_tokens_are_a_mask_for_rows_lists_and_lazy_grammars(
        mut config in select(vec![json!({}), json!({"top_k": 3}), json!({"top_p": 0.9}), json!({"preset": "best_of_k"})]),
        ids in prop_oneof![prop::collection::vec(0..9000u32, 0..9), prop::collection::vec(0..9000u32, 400)],
        period in 2..5usize,
    ) {
        let (row, ids) = (&recorded_row(period)[..9000], [ids, vec![8941]].concat());
        let in_grammar = |id: usize| id % period == 1;
        let plain = Sampler::new(&decoder(&config), 1);
        config["allowed_token_ids"] = json!(ids);
        let restricted = decoder(decoder(&config).config_json());
        let sampler = Sampler::new(&restricted, 1);
        let solved = |sampler: &Sampler, mask: &[u32]| {
            let mut q = row.to_vec();
            let request = sampler.request(Logits::in_place(&mut q, Form::Prob).mask(mask));
            (request.raw_log_prob().run().unwrap(), Vec::from_iter(q.into_iter().map(f64::from)))
        };
        let grammar = mask_of(row.len(), in_grammar);
        let expected = solved(&plain, &mask_of(row.len(), |id| in_grammar(id) && ids.contains(&(id as u32))));
        prop_assert_eq!(&solved(&sampler, &grammar), &expected);

        // A host's list holds the named tokens, and the best of the others.
        let mut listed = restricted.named_tokens().unwrap();
        let mut others = Vec::from_iter((0..9000).filter(|id| listed.binary_search(id).is_err()));
        others.sort_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]));
        let best = restricted.needs(row.len()).unwrap().best_tokens;
        prop_assert!(best <= ids.len());
        listed.extend(&others[..best]);
        let logits = Vec::from_iter(listed.iter().map(|&id| row[id as usize]));
        let of_list = sampler.request(Logits::new(&logits).candidates(&listed, row.len()).mask(&grammar)).run().unwrap();
        prop_assert_eq!((of_list.token, of_list.log_prob), (expected.0.token, expected.0.log_prob));

        let mut found = grammar.clone();
        sampler.find_mask(Logits::new(row), &mut found, |tokens, flags| {
            assert!(tokens.iter().all(|token| ids.contains(token)));
            tokens.iter().zip(flags).for_each(|(&id, flag)| *flag = in_grammar(id as usize));
            Ok(())
        }).unwrap();
        assert_close(&solved(&sampler, &found).1, &expected.1);
    }
}
