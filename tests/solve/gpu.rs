//! The GPU backend against the CPU's. These need an adapter: `make test-gpu` runs them.

use std::cell::Cell;

use composimplex::{
    Alternative, Backend, Batch, Decoder, Form, Logits, Outcome, RankBy, Sampler, TokenProb,
    gpu_adapter,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::common::*;
use crate::problems::*;

const MIXES: [&[&str]; 6] = [
    &["kl", "coverage"],
    &["kl", "diversity"],
    &["js", "coverage"],
    &["quadratic", "diversity"],
    &["entropy", "js"],
    &["entropy", "kl", "js", "quadratic", "coverage", "diversity"],
];

fn mix(terms: &[&str], steps: Option<u32>) -> Value {
    let config = json!({"temperature": 0.7, "regularizers": terms});
    steps.map_or(config.clone(), |steps| with_mirror_ascent(config, steps, 0.1, 0.0))
}

/// Recorded rows end to end, cut to `tokens`.
fn row_of(tokens: usize) -> Vec<f32> {
    (0..8).flat_map(recorded_row).take(tokens).collect()
}

fn solve_on(backend: Backend, problems: &[(Decoder, Vec<f32>)]) -> Vec<(Vec<f32>, Outcome)> {
    let mut rows = Vec::from_iter(problems.iter().map(|(_, row)| row.clone()));
    let requests = (problems.iter().zip(&mut rows))
        .map(|((decoder, _), row)| decoder.request(Logits::in_place(row, Form::Prob)).token(7, 0));
    let outcomes = Batch::new().backend(backend).run(requests);
    rows.into_iter().zip(outcomes.into_iter().map(Result::unwrap)).collect()
}

/// Asserts that the backends agree, and returns what `backend: gpu` reported for each row.
#[track_caller]
fn compare(problems: &[(Decoder, Vec<f32>)]) -> Vec<Outcome> {
    let widen = |q: &[f32]| Vec::from_iter(q.iter().copied().map(f64::from));
    let (gpu, cpu) = (solve_on(Backend::Gpu, problems), solve_on(Backend::Cpu, problems));
    for (((found, _), (expected, _)), (decoder, row)) in gpu.iter().zip(&cpu).zip(problems) {
        let distance = distance(&widen(found), &widen(expected));
        assert!(
            distance <= 1e-4,
            "L1 {distance:e} on {} tokens: {}",
            row.len(),
            decoder.config_json()
        );
    }
    gpu.into_iter().map(|(_, outcome)| outcome).collect()
}

#[track_caller]
fn compare_in_shaders(problems: &[(Decoder, Vec<f32>)]) -> Vec<Outcome> {
    let outcomes = compare(problems);
    for (outcome, (decoder, row)) in outcomes.iter().zip(problems) {
        assert_eq!(
            outcome.backend,
            Backend::Gpu,
            "{} tokens: {}",
            row.len(),
            decoder.config_json()
        );
    }
    outcomes
}

fn every_mix_on(sizes: &[usize]) -> Vec<(Decoder, Vec<f32>)> {
    let configs = MIXES.iter().flat_map(|terms| [mix(terms, Some(10)), mix(terms, None)]);
    configs
        .flat_map(|config| sizes.iter().map(move |&size| (decoder(&config), row_of(size))))
        .collect()
}

#[test]
#[ignore = "needs an adapter"]
fn the_adapter_has_a_name() {
    let name = gpu_adapter().unwrap();
    assert!(name.ends_with("hardware)") || name.ends_with("software)"), "{name}");
}

#[test]
#[ignore = "needs an adapter"]
fn one_batch_holds_every_mix_and_every_size() {
    compare_in_shaders(&every_mix_on(&[1, 2, 127, 128, 129, 512, 513, 2048, 2049, 5632, 5633]));
}

#[test]
#[ignore = "needs an adapter"]
fn a_whole_vocabulary_is_solved_in_shaders() {
    compare_in_shaders(&every_mix_on(&[262_144]));
}

#[test]
#[ignore = "needs an adapter"]
fn ten_thousand_steps_are_all_taken() {
    // The shorter step is still far from the optimum at the end, so a step that is lost shows.
    let problems = [(200, 1e-4), (512, 0.1), (512, 1e-7), (2100, 1e-4)].map(|(tokens, lr)| {
        (decoder(with_mirror_ascent(mix(MIXES[0], None), 10_000, lr, 0.0)), row_of(tokens))
    });
    assert!(compare_in_shaders(&problems).iter().all(|outcome| outcome.iterations == 10_000));
}

#[test]
#[ignore = "needs an adapter"]
fn a_tolerance_stops_both_backends_at_the_same_step() {
    let config = with_mirror_ascent(mix(MIXES[0], None), 500, 0.1, 0.01);
    let problems = [200, 6000].map(|tokens| (decoder(&config), row_of(tokens)));
    for (gpu, (_, cpu)) in
        compare_in_shaders(&problems).iter().zip(solve_on(Backend::Cpu, &problems))
    {
        assert!(
            gpu.iterations == cpu.iterations && cpu.iterations < 500,
            "{gpu:?} against {cpu:?}"
        );
    }
}

/// Compares on seeded problems, and returns the share that the shaders solved.
fn share_in_shaders(configs: impl Strategy<Value = Value>) -> f64 {
    share_on(rows(1500), configs, seeded().cases)
}

fn share_on(
    rows: impl Strategy<Value = Vec<f32>>,
    configs: impl Strategy<Value = Value>,
    cases: u32,
) -> f64 {
    let (tried, in_shaders) = (Cell::new(0), Cell::new(0));
    let result = TestRunner::new(ProptestConfig { cases, ..seeded() }).run(
        &(rows, configs),
        |(row, config)| {
            let outcome = compare(&[(decoder(config), row)])[0];
            tried.update(|count| count + 1);
            in_shaders.update(|count| count + u32::from(outcome.backend == Backend::Gpu));
            Ok(())
        },
    );
    result.unwrap_or_else(|error| panic!("{error:.600}"));
    f64::from(in_shaders.get()) / f64::from(tried.get())
}

#[test]
#[ignore = "needs an adapter"]
fn ordinary_problems_agree_and_run_in_shaders() {
    let ascents = (ordinary_objectives(), select(vec![1, 10, 400]))
        .prop_map(|(config, steps)| with_mirror_ascent(config, steps, 0.02, 0.0));
    assert_eq!(share_in_shaders(ascents), 1.0);
    let share = share_in_shaders(ordinary_objectives());
    assert!(share >= 0.9, "{share}");
    let defaults =
        MIXES.iter().map(|terms| json!({"regularizers": terms, "solver": "mirror_ascent"}));
    let rows =
        |config| (0..4).map(move |index| (decoder(&config), recorded_row(index)[..5000].to_vec()));
    compare_in_shaders(&Vec::from_iter(defaults.flat_map(rows)));
}

#[test]
#[ignore = "needs an adapter"]
fn every_chain_of_rules_agrees_on_lists_and_on_wide_rows() {
    let served = configs()
        .prop_filter("the shaders lack it", |config| !config.to_string().contains("top_n_sigma"));
    let share = share_on(rows(9000), served, seeded().cases);
    assert!(share >= 0.85, "{share}");

    let chains = [
        "top_p: 0.95",
        "typical_p: 0.9",
        "min_p: 1e-4",
        "eta_cutoff: 1e-5",
        "epsilon_cutoff: 0.9",
        "top_k: 9000, top_p: 0.99",
    ];
    let on_rows = |keys| {
        (0..2).map(move |index| {
            (decoder(format!("{{temperature: 1.5, {keys}}}")), recorded_row(index))
        })
    };
    compare_in_shaders(&Vec::from_iter(chains.iter().flat_map(on_rows)));
}

#[test]
#[ignore = "needs an adapter"]
fn problems_on_a_grid_agree_or_are_handed_back() {
    // Each has more tokens than a solver's entries, unless most of them are masked.
    let wide = || {
        rows(300).prop_map(|row| {
            Vec::from_iter((0..8000).map(|id| row[id % row.len()] * (1.0 + id as f32 / 3e4)))
        })
    };
    let ascents = |objectives: BoxedStrategy<Value>| {
        (objectives, select(vec![0.0, 1e-5, 1e-2])).prop_map(|(config, tol)| {
            let lr = allowed_lr(&config, 0.1);
            with_mirror_ascent(config, 12, lr, tol)
        })
    };
    let cases = seeded().cases / 4;
    let ordinary = [ordinary_objectives().boxed(), ascents(ordinary_objectives().boxed()).boxed()];
    let shares = ordinary.map(|configs| share_on(wide(), configs, cases));
    assert!(shares.iter().all(|&share| share >= 0.7), "{shares:?}");
    let extreme = [wide_objectives().boxed(), ascents(wide_objectives().boxed()).boxed()];
    let shares = extreme.map(|configs| share_on(wide(), configs, cases));
    assert!(shares.iter().all(|&share| share >= 0.25), "{shares:?}");
}

#[test]
#[ignore = "needs an adapter"]
fn extreme_problems_agree_wherever_they_run() {
    let share = share_in_shaders(wide_objectives());
    assert!(share >= 0.5, "{share}");
}

#[test]
#[ignore = "needs an adapter"]
fn problems_at_the_limits_agree_or_are_handed_back() {
    const SCALES: [f64; 9] = [1e-12, 1e-8, 1e-3, 0.5, 1.0, 10.0, 1e3, 1e8, 1e12];
    let limits = || {
        let configs = objectives(&SCALES, &[1, 2, 16, 1024, 4096]);
        (configs, select(&SCALES), select(vec![1.0, 1.0, 1e-9])).prop_map(
            |(mut config, tau, faintness)| {
                let terms = config["regularizers"].as_array_mut().unwrap();
                let (first, last) = (terms[0]["alpha"].as_f64().unwrap(), terms.len() - 1);
                terms[0]["alpha"] = json!(first * faintness);
                terms[last]["alpha"] =
                    json!(terms[last]["alpha"].as_f64().unwrap() + first * (1.0 - faintness));
                if let Some(gap_tau) = terms[last].get_mut("gap_tau") {
                    *gap_tau = json!(tau);
                }
                config
            },
        )
    };
    let steps =
        (select(vec![1, 10, 60]), select(vec![1e-3, 0.5, 30.0]), select(vec![0.0, 1e-5, 1e-2]));
    let ascents = (limits(), steps).prop_map(|(config, (steps, lr, tol))| {
        let lr = allowed_lr(&config, lr);
        with_mirror_ascent(config, steps, lr, tol)
    });
    let shares = [share_in_shaders(limits()), share_in_shaders(ascents)];
    assert!(shares.iter().all(|&share| share >= 0.1), "{shares:?}");
}

#[test]
#[ignore = "needs an adapter"]
fn what_f32_cannot_tell_is_not_guessed() {
    let sharp = |base: f64| json!({"lambda": 10, "base_distribution": {"temperature": base}, "regularizers": ["quadratic", "js"]});
    let faint = json!({"temperature": 1e12, "lambda": 1e-3, "K": 1, "regularizers": [
        {"type": "entropy", "alpha": 1e-9}, {"type": "coverage", "alpha": 1.0 - 1e-9, "weight_mode": "topm"},
    ]});
    for (config, row, first) in [
        (sharp(1e-8), [1.0, 0.0], 0.802),
        (sharp(1e-12), [1.0, 0.0], 0.802),
        (faint, [2.0, 0.0], 0.881),
    ] {
        let q = &solve_on(Backend::Gpu, &[(decoder(config), row.to_vec())])[0].0;
        assert!((q[0] - first).abs() < 1e-3, "{q:?}");
    }
    // Taking the best logit from these two leaves one number.
    compare(&[(decoder("typical_p: 0.85"), vec![2.0, 0.0, 1e-8])]);
    // The second token starts lower than the shaders can hold, and climbs halfway at each step.
    let far = json!({"temperature": 1e11, "base_distribution": {"temperature": 1e-12}, "regularizers": ["entropy"]});
    compare(&[(decoder(with_mirror_ascent(far, 85, 0.5, 0.0)), vec![0.0, -1e14])]);

    let diversity = json!({"type": "diversity", "gap_tau": 10, "normalize": false});
    let unstable = json!({"K": 1024, "base_distribution": {"temperature": 3}, "regularizers": ["js", "kl", diversity]});
    let configs = [sharp(1e-8), with_mirror_ascent(unstable, 10, 0.5, 0.0)];
    let rows =
        |config| (0..8).map(move |index| (decoder(config), recorded_row(index)[..20_000].to_vec()));
    compare(&Vec::from_iter(configs.iter().flat_map(rows)));
}

#[test]
#[ignore = "needs an adapter"]
fn what_the_shaders_lack_stays_on_the_cpu_and_a_bad_row_stays_alone() {
    let custom =
        crate::custom::with("{backend: gpu, regularizers: [kl, custom]}", |_, _| Some(0.0));
    let decoders = [custom, decoder("top_h: 0.4"), decoder("best_of_k"), decoder("best_of_k")];
    let rows = [row_of(300), row_of(300), vec![0.0, f32::NAN], row_of(300)];
    let requests =
        decoders.iter().zip(&rows).map(|(decoder, row)| decoder.request(Logits::new(row)));
    let places = Batch::new().run(requests).into_iter().map(|result| Some(result.ok()?.backend));
    assert_eq!(
        Vec::from_iter(places),
        [Some(Backend::Cpu), Some(Backend::Cpu), None, Some(Backend::Gpu)]
    );
}

#[test]
#[ignore = "needs an adapter"]
fn results_repeat_bit_for_bit_alone_in_a_batch_and_on_many_threads() {
    let problems = every_mix_on(&[200, 3000, 7000]);
    let together = solve_on(Backend::Gpu, &problems);
    std::thread::scope(|scope| {
        for (problems, expected) in problems.chunks(3).zip(together.chunks(3)) {
            scope.spawn(move || {
                for (problem, expected) in problems.chunks(1).zip(expected) {
                    assert!(solve_on(Backend::Gpu, problem)[0] == *expected);
                }
            });
        }
    });
}

/// All that is read off the best few tokens and the drawn one.
#[derive(Debug, PartialEq)]
struct Few {
    outcome: Outcome,
    sparse: [TokenProb; 3],
    alternatives: [Alternative; 2],
}

/// Each sampler accepts a draw from `row`. With `whole`, each one's ln q is written there too.
fn advance_all(samplers: &mut [Sampler], row: &[f32], whole: Option<&mut [f32]>) -> Vec<Few> {
    let mut lists = vec![<([TokenProb; 3], [Alternative; 2])>::default(); samplers.len()];
    let mut destinations = whole.into_iter().flat_map(|whole| whole.chunks_mut(row.len()));
    let requests = samplers.iter_mut().zip(&mut lists).map(|(sampler, (sparse, alternatives))| {
        let logits = match destinations.next() {
            Some(ln_q) => Logits::with_destination(row, ln_q, Form::LogProb),
            None => Logits::new(row),
        };
        sampler.advance(logits).sparse(sparse).alternatives(alternatives, RankBy::Decoder)
    });
    let outcomes = Batch::new().backend(Backend::Gpu).run(requests).into_iter().map(Result::unwrap);
    Vec::from_iter(outcomes.zip(lists).map(|(outcome, (sparse, alternatives))| Few {
        outcome,
        sparse,
        alternatives,
    }))
}

#[test]
#[ignore = "needs an adapter"]
fn a_draw_and_the_best_tokens_are_those_of_the_whole_answer() {
    let ascent =
        with_mirror_ascent(json!({"temperature": 3, "regularizers": MIXES[2]}), 2, 0.5, 0.0);
    let argmax = json!({"regularizers": MIXES[0], "chooser": {"type": "argmax"}});
    let gaps =
        row_of(5000).into_iter().enumerate().map(|(id, z)| if id % 3 == 1 { NEVER } else { z });
    let rising = (0..4097).map(|id| id as f32 / 20.0);
    let rows = [row_of(3000), gaps.collect(), vec![0.0; 2100], rising.collect(), row_of(641)];
    for (config, count) in [(ascent, 8), (mix(MIXES[3], None), 1), (argmax, 1)] {
        let decoder = decoder(&config);
        let members =
            (0..count).filter_map(|index| Sampler::spread(&decoder, 1, index, count).ok());
        let plain = (0..count).map(|seed| Sampler::new(&decoder, seed as u64));
        let mut samplers = Vec::from_iter(plain.chain(members));
        for row in &rows {
            let mut whole = vec![0.0; samplers.len() * row.len()];
            let expected = advance_all(&mut samplers.clone(), row, Some(&mut whole));
            let found = advance_all(&mut samplers, row, None);
            assert_eq!(found, expected, "{config}");

            let (Few { outcome, sparse, .. }, ln_q) = (&found[0], &whole[..row.len()]);
            let mut ids = Vec::from_iter((0..row.len()).filter(|&id| ln_q[id] >= -86.0));
            ids.sort_by(|&a, &b| ln_q[b].total_cmp(&ln_q[a]));
            assert_eq!((outcome.backend, outcome.sparse_count), (Backend::Gpu, Some(ids.len())));
            assert!(sparse.iter().zip(ids).all(|(entry, id)| entry.id as usize == id), "{config}");
            assert_eq!(outcome.log_prob, Some(ln_q[outcome.token.unwrap() as usize]));
            assert!((ln_q.iter().map(|&u| f64::from(u).exp()).sum::<f64>() - 1.0).abs() < 1e-5);
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn softmax_keeps_a_finite_log_probability_on_all_of_its_support() {
    let ln_q = ln_q("{temperature: 0.5, backend: gpu}", &[0.0, -9e29, NEVER]);
    assert!(ln_q[0] == 0.0 && (f32::MIN..-9e29).contains(&ln_q[1]) && ln_q[2] == NEVER, "{ln_q:?}");
}

#[test]
#[ignore = "needs an adapter"]
fn the_other_outputs_are_the_cpus() {
    let config = json!({"temperature": 3, "regularizers": MIXES[2]});
    let (decoder, row) = (decoder(with_mirror_ascent(config, 2, 0.5, 0.0)), row_of(3000));
    let [gpu, cpu] = [Backend::Gpu, Backend::Cpu].map(|backend| {
        let mut raw_best = [Alternative::default(); 8];
        let request = || decoder.request(Logits::new(&row));
        let others = [
            request().given_token(2999),
            request().metrics().gap(),
            request().alternatives(&mut raw_best, RankBy::RawModel),
        ];
        let draws = (0..16).map(|seed| request().token(seed, 0).raw_log_prob());
        let outcomes =
            Batch::new().backend(backend).run(Vec::from_iter(others.into_iter().chain(draws)));
        let mut numbers = Vec::from_iter(raw_best.map(|best| best.log_prob));
        for outcome in outcomes.into_iter().map(Result::unwrap) {
            assert_eq!(outcome.backend, backend);
            let (token, kl) =
                (outcome.token.map(|id| id as f32), outcome.metrics.map(|all| all.kl_q_p));
            numbers.extend(
                [token, outcome.log_prob, outcome.raw_log_prob, outcome.gap, kl]
                    .into_iter()
                    .flatten(),
            );
        }
        numbers
    });
    assert_eq!(gpu.len(), cpu.len());
    gpu.into_iter().zip(cpu).for_each(|(found, expected)| assert_near(found, expected.into()));
}
#[test]
#[ignore = "needs an adapter"]
fn steady_draws_give_the_cpu_s_tokens() {
    let (mut forced, flat) =
        (row_of(3000), Vec::from_iter((0..70_001).map(|id| (id % 7) as f32 / 8.0)));
    [5, 6, 700, 2999].iter().for_each(|&id| forced[id] = f32::INFINITY);
    // Between them, the keys lie in a short list, a long one, the whole row, a swept row and a row of scores.
    for keys in [
        "temperature: 2",
        "preset: best_of_k",
        "temperature: 2, top_k: 3000, regularizers: [js, coverage]",
        "temperature: 2, typical_p: 0.6",
        "temperature: 2, min_p: 0.001, logit_bias: {0: 12}",
        "temperature: 3, base_distribution: {temperature: 3}, regularizers: [kl, diversity]",
    ] {
        let decoder = decoder(format!("{{chooser: gumbel, {keys}}}"));
        let rows = [row_of(1), row_of(257), row_of(49_152), forced.clone(), flat.clone()];
        let [gpu, cpu] = [Backend::Gpu, Backend::Cpu].map(|backend| {
            let draws = (0..6 * rows.len()).map(|index| {
                let row = Logits::new(&rows[index % rows.len()]);
                decoder.request(row).token(u64::MAX - 5, index as u64)
            });
            Vec::from_iter(Batch::new().backend(backend).run(draws).into_iter().map(Result::unwrap))
        });
        let in_shaders = gpu.iter().filter(|outcome| outcome.backend == Backend::Gpu).count();
        assert!(in_shaders >= 24, "{keys}: only {in_shaders} rows in shaders");
        for (gpu, cpu) in gpu.iter().zip(&cpu) {
            assert_eq!(gpu.token, cpu.token, "{keys}");
            assert_near(gpu.log_prob.unwrap(), cpu.log_prob.unwrap().into());
        }
    }
}

/// Debian 12's lavapipe would silently end a longer loop.
#[test]
#[ignore = "needs an adapter"]
fn a_steady_draw_reaches_the_end_of_the_largest_row() {
    let mut row = vec![0.0f32; 1 << 22];
    row[(1 << 22) - 300_000..].fill(6.0);
    let decoder = decoder("chooser: gumbel");
    let draw = |backend| {
        Batch::new()
            .backend(backend)
            .run([decoder.request(Logits::new(&row)).token(1, 0)])
            .remove(0)
            .unwrap()
    };
    let (gpu, cpu) = (draw(Backend::Gpu), draw(Backend::Cpu));
    assert_eq!((gpu.backend, gpu.token), (Backend::Gpu, cpu.token));
    assert_eq!(row[cpu.token.unwrap() as usize], 6.0);
}

#[test]
#[ignore = "needs an adapter"]
fn the_cpu_solves_a_row_that_has_a_second_one() {
    let (decoder, row, second) =
        (decoder("{guidance: 1, backend: gpu}"), row_of(600), recorded_row(1));
    let request = || decoder.request(Logits::new(&row).second_row(&second)).token(1, 0);
    assert_eq!(request().run(), Batch::new().backend(Backend::Cpu).run([request()]).remove(0));
}
