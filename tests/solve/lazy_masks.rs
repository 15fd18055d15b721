//! A mask that is found lazily gives the q of the whole one.

use composimplex::{ErrorKind, Form, Logits, Role, Sampler};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::{self, seeded};

/// Checks the mask, and returns how many tokens were tested.
fn tests_needed(config: impl ToString, row: &[f32], is_allowed: impl Fn(usize) -> bool) -> usize {
    let decoder = decoder(config);
    let mut sampler = Sampler::new(&decoder, 0);
    sampler.extend(&[0, 0, row.len() as u32 / 2], Role::Prompt).unwrap();
    let (mut mask, mut tested) = (vec![u32::MAX; row.len().div_ceil(32)], vec![false; row.len()]);
    let test = |tokens: &[u32], flags: &mut [bool]| {
        assert!(tokens.is_sorted() && flags.len() == tokens.len() && !flags.contains(&true));
        for (&id, flag) in tokens.iter().zip(flags) {
            assert!(!std::mem::replace(&mut tested[id as usize], true));
            *flag = is_allowed(id as usize);
        }
        Ok(())
    };
    sampler.find_mask(Logits::new(row), &mut mask, test).unwrap();
    assert!(
        (0..row.len())
            .all(|id| (mask[id / 32] >> (id % 32) & 1 == 1) == (tested[id] && is_allowed(id)))
    );

    let [lazy, whole] = [mask, mask_of(row.len(), &is_allowed)].map(|mask| {
        let mut q = row.to_vec();
        sampler.request(Logits::in_place(&mut q, Form::Prob).mask(&mask)).run().unwrap();
        Vec::from_iter(q.into_iter().map(f64::from))
    });
    let config: Value = serde_json::from_str(&decoder.config_json()).unwrap();
    match config["support"][0]["type"].as_str() {
        Some("topm" | "topp" | "minp" | "top_h") => assert_eq!(lazy, whole),
        _ => assert_close(&lazy, &whole),
    }
    tested.iter().filter(|&&tested| tested).count()
}

/// Token 0, and about `share` of the rest.
fn some(share: f64, salt: u64) -> impl Fn(usize) -> bool {
    move |id| {
        let hash = (id as u64 + 1)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(23)
            .wrapping_mul(2 * salt + 1);
        id == 0 || (hash.wrapping_mul(0xbf58_476d_1ce4_e5b9) as f64) < share * u64::MAX as f64
    }
}

fn extras() -> impl Strategy<Value = Value> {
    select(vec![
        json!({}),
        json!({}),
        json!({}),
        json!({"min_keep": 50}),
        json!({"frequency_penalty": -3, "logit_bias": {"0": -40}}),
        json!({"xtc": 0.5}),
        json!({"adaptive_p": 0.1}),
        json!({"dynamic_temperature": {"range": 0.4}}),
    ])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn on_any_problem(
        mut row in problems::rows(1500),
        lead in select(vec![0.0, 0.0, 3.0, 6.0, 9.0, 14.0]),
        mut config in prop_oneof![3 => problems::configs(), 1 => problems::wide_objectives()],
        extra in extras(),
        share in select(vec![0.002, 0.02, 0.3, 0.95]),
        salt in 0..1000u64,
    ) {
        config.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        row[0] += lead;
        prop_assume!(composimplex::Decoder::new(&config.to_string()).is_ok());
        tests_needed(config, &row, some(share, salt));
    }
}

#[test]
fn real_rows_need_few_tests() {
    for (index, share) in (0..8).zip([0.95, 0.3].into_iter().cycle()) {
        let (row, allowed) = (recorded_row(index), some(share, index as u64));
        assert_eq!(tests_needed("greedy", &row, &allowed), 32);
        assert!(tests_needed("best_of_k", &row, &allowed) <= 864);
        assert!(tests_needed("{top_k: 20, typical_p: 0.9, xtc: 0.5}", &row, &allowed) <= 96);
        assert!(tests_needed("min_p: 0.05", &row, &allowed) <= 864);
        assert!(tests_needed("{top_p: 0.9, temperature: 0.7}", &row, &allowed) <= 7776);
        assert_eq!(tests_needed("top_n_sigma: 1", &row, &allowed), row.len());
    }
}

#[test]
fn a_deep_token_is_found_if_it_matters() {
    let row = Vec::from_iter((0..3000).map(|id| id as f32 * -0.02));
    // The last token has no mass, but as one of the best 8 it would lower the others' coverage weights.
    let config = "{regularizers: [kl, {type: coverage, weight_mode: topm_l2}], top_k: 200}";
    assert_eq!(tests_needed(config, &row, |id| [0, 31, 2999].contains(&id)), 3000);
    assert!(tests_needed("temperature: 0.5", &row, |id| [0, 31, 2999].contains(&id)) <= 864);
    assert_eq!(tests_needed("greedy", &row, |id| id == 2999), 3000);
}

#[test]
fn a_token_that_has_mass_only_without_company_is_found() {
    for term in ["diversity", "{type: coverage, weight_mode: topm_l2}"] {
        let config = format!("{{regularizers: [kl, {term}], top_k: 200, temperature: 0.5}}");
        for gap in 2..12 {
            let row =
                Vec::from_iter((0..400).map(|id| (id.min(1) * -gap) as f32 - id as f32 * 1e-3));
            tests_needed(&config, &row, |id| [0, 150].contains(&id));
        }
    }
}

#[test]
fn a_few_deep_tokens_are_found_where_the_extremes_miss_them() {
    let behind = |gap: f32| Vec::from_iter((0..44).map(|id| if id == 0 { 0.0 } else { -gap }));
    let after_top_p = "{temperature: 0.3, K: 64, support: {type: topp, top_p: 0.9}, regularizers: [kl, coverage]}";
    let oscillating = "{temperature: 0.5, K: 64, regularizers: [coverage], optimizer: {steps: 50, lr: 2, tol: 0}}";
    tests_needed(after_top_p, &behind(3.0), |id| [0, 32, 33, 34].contains(&id));
    tests_needed(oscillating, &behind(4.0), |id| [0, 32, 33].contains(&id));

    let stops_early = "{temperature: 0.1, solver: mirror_ascent, optimizer: {tol: 0.1}}";
    tests_needed(stops_early, &[&behind(5.0)[..33], &[-7.0]].concat(), |id| id % 33 == 0);
}

#[test]
fn mirror_ascent_can_move_further_for_some_tokens_than_for_all() {
    let config = "{base_distribution: {temperature: 5}, optimizer: {steps: 5, lr: 0.45, tol: 0},
        regularizers: [{type: quadratic, alpha: 0.95},
                       {type: coverage, alpha: 0.05, weight_mode: topm, K: 64, top_m: 2}]}";
    let row = [&[0.0, -0.25], &[-20.0; 998][..]].concat();
    let is_allowed = |id| id < 2 || (32..360).contains(&id);
    assert_eq!(tests_needed(config, &row, is_allowed), 1000);
    let masked = Vec::from_iter((0..1000).map(|id| if is_allowed(id) { row[id] } else { NEVER }));
    assert_near(q(config, &masked)[0], 0.59569);
}

#[test]
fn a_leading_top_k_gives_the_same_bits_with_fewer_than_k_tokens() {
    let row = Vec::from_iter((0..1000).map(|id| if id < 2 { 0.0 } else { -16.0 }));
    assert_eq!(tests_needed("top_k: 5", &row, |id| id < 2 || id == 40), 1000);
    // Min-p, which is among llama.cpp's defaults, shows that no later token can stay.
    assert_eq!(tests_needed("{top_k: 40, top_p: 0.95, min_p: 0.05}", &row, |id| id < 2), 32);
    assert_eq!(tests_needed("{temperature: 0, support: top_k}", &row, |id| id == 5), 32);
    assert_eq!(
        tests_needed("{min_p: 0.05, regularizers: [js, diversity], xtc: 1}", &row, |id| id < 2),
        32
    );
}

#[test]
fn a_known_mask_saves_its_tests_and_failures_write_nothing() {
    let (sampler, row, mut mask) =
        (Sampler::new(&decoder("{}"), 0), [1.0f32, 2.0, NEVER, 3.0], [77]);
    let error = sampler.find_mask(Logits::new(&row), &mut mask, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::EmptySupport);
    let error =
        sampler.find_mask(Logits::new(&row), &mut mask, |_, _| Err("broken".into())).unwrap_err();
    assert!(error.kind() == ErrorKind::CallbackFailed && error.to_string().ends_with("broken"));
    let list = Logits::new(&row).candidates(&[0, 1, 2, 3], 4);
    assert!(
        sampler
            .find_mask(list, &mut mask, |_, _| Ok(()))
            .unwrap_err()
            .to_string()
            .contains("dense")
    );
    assert_eq!(mask, [77]);

    let test = |tokens: &[u32], flags: &mut [bool]| {
        assert_eq!(tokens, [0, 3]);
        flags[1] = true;
        Ok(())
    };
    sampler.find_mask(Logits::new(&row).mask(&[!2]), &mut mask, test).unwrap();
    assert_eq!(mask, [8]);
}
