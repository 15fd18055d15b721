//! Checks that vectors.txt, which every binding tests against, holds the reference's answers.
//! Nothing here calls the library.

mod model;
mod record;
#[allow(dead_code, reason = "tests/solve uses the rest")]
#[path = "../solve/reference/mod.rs"]
mod reference;

use model::Search;
use record::{File, Row};
use serde_json::json;

const NEVER: f32 = f32::NEG_INFINITY;
const LOGITS: [f32; 12] = [0.5, 2.0, -1.0, 3.0, 1.25, -2.5, 2.75, 0.0, NEVER, 1.5, -0.25, 2.25];
const TABLE: [[f32; 5]; 5] = [
    [0.0, 0.0, 0.0, 0.0, 0.0],
    [-1.0, 0.25, 2.0, 1.75, 0.5],
    [0.75, 0.5, -0.5, 1.0, 0.875],
    [0.125, -1.0, 0.5, -2.0, 2.5],
    [1.5, 1.25, -0.75, 0.375, -1.5],
];

fn rows(file: &mut File) {
    let row = Row { logits: &LOGITS, ..Row::default() };
    let top = |k| json!([{"type": "topm", "value": k}]);
    let best_of_k = json!({
        "temperature": 0.5,
        "support": top(200),
        "regularizers": [{"type": "kl_to_base"}, {"type": "coverage", "weight_mode": "topm_l2"}],
        "optimizer": {"steps": 10, "lr": 0.1, "tol": 0.0},
    });
    let rules = json!([{"type": "topp", "value": 0.9}, {"type": "minp", "value": 0.25}]);
    let exact = json!([{"type": "js_to_base"}, {"type": "diversity_gap"}, {"type": "entropy"}]);
    let sparsemax = json!({"lambda": 2, "regularizers": [{"type": "quadratic"}]});
    file.row("softmax", &json!({"temperature": 1}), row);
    file.row("rules", &json!({"temperature": 0.7, "support": rules}), row);
    file.row("sparsemax", &sparsemax, row);
    file.row("best_of_k", &best_of_k, row);
    file.row("exact", &json!({"lambda": 3, "support": top(6), "regularizers": exact}), row);

    let tied = Row { logits: &[1.0, 2.0, 1.0, 1.0, 0.0], ..row };
    file.row("tie", &json!({"support": top(2)}), tied);
    let padded = Row { logits: &[1.0, 0.5, 2.0, -1.0, 9.0, 9.0], padding: 2, ..row };
    file.row("padding", &best_of_k, padded);
    let wide: Vec<f32> = (0..40).map(|id| (id * 7 % 40) as f32 / 8.0 - 2.0).collect();
    file.row("mask", &best_of_k, Row { logits: &wide, mask: &[0x8000_0426, 0xffff_ff42], ..row });

    let penalties = json!({
        "logit_bias": {"2": 2.5},
        "repetition_penalty": 1.5,
        "frequency_penalty": 0.25,
        "presence_penalty": 0.5,
    });
    file.row("penalties", &penalties, Row { history: &[3, 10, 6, 3], ..row });
    file.sampler("best_of_k", &best_of_k, &LOGITS, &[], None);
    file.sampler("penalties", &penalties, &LOGITS, &[3, 6, 3], None);
    file.sampler("spread", &best_of_k, &LOGITS, &[], Some([3, 16]));
    file.sampler("spread_with_penalties", &penalties, &LOGITS, &[3, 6, 3], Some([70, 100]));
}

fn other_samplers(file: &mut File) {
    let row =
        Row { logits: &LOGITS, history: &[1, 6, 11, 3, 9, 6, 11, 4, 1, 6, 11], ..Row::default() };
    let top = |k| json!({"type": "topm", "value": k});
    let bans = json!({
        "no_repeat_ngram": {"size": 4},
        "banned_sequences": [[6, 11, 1], [3, 6]],
        "sequence_bias": [{"tokens": [11, 2], "bias": 2.75}],
    });
    file.row("dry", &json!({"dry": {"multiplier": 0.8, "breakers": [[9], [0, 5]]}}), row);
    file.row("bans", &bans, row);
    file.row("allowed_tokens", &json!({"allowed_token_ids": [0, 2, 4, 8, 9]}), row);
    file.row(
        "xtc",
        &json!({"support": [top(8)], "xtc": {"probability": 0.25, "threshold": 0.15}}),
        row,
    );
    file.row("top_h", &json!({"support": [{"type": "top_h", "value": 0.7}]}), row);
    file.row(
        "dynamic_temperature",
        &json!({"support": [top(6)], "dynamic_temperature": {"range": 0.5}}),
        row,
    );

    let placed = json!([top(5), {"type": "penalties"}, {"type": "minp", "value": 0.7}]);
    for (name, config) in [
        ("mirostat_1", json!({"mirostat": {"version": 1, "tau": 2, "eta": 0.5}})),
        ("mirostat_2", json!({"mirostat": {"version": 2, "tau": 2, "eta": 0.5}})),
        ("adaptive_p", json!({"adaptive_p": {"target": 0.15, "decay": 0.5}, "support": [top(6)]})),
        (
            "skipping_the_prompt",
            json!({"frequency_penalty": 1.5, "penalties_skip_prompt": ["frequency"]}),
        ),
        ("min_tokens", json!({"temperature": 0.25, "min_tokens": 5, "end_tokens": [3, 6]})),
        ("min_length", json!({"temperature": 0.25, "min_length": 5, "end_tokens": [3, 6]})),
        ("placed_penalties", json!({"support": placed, "frequency_penalty": 0.375, "min_keep": 2})),
    ] {
        file.sampler(name, &config, &LOGITS, &[3, 6, 3], None);
    }
}

fn second_rows(file: &mut File) {
    // The tokens that it masks are outside each support.
    let second = [1.0, 0.5, NEVER, 3.5, -0.75, NEVER, 1.75, 0.25, 2.0, -1.5, 1.0, 2.5];
    let rule = |kind: &str, value: f64| json!([{"type": kind, "value": value}]);
    let terms = json!([{"type": "kl_to_base"}, {"type": "coverage", "top_m": 3}]);
    let base = json!({"type": "second_row", "temperature": 2});
    let optimizer = json!({"steps": 10, "lr": 0.1, "tol": 0.0});
    for (name, config) in [
        ("contrastive", json!({"support": rule("minp", 0.1), "guidance": 0.5})),
        (
            "reference",
            json!({"support": rule("topm", 8.0), "base_distribution": base, "regularizers": terms}),
        ),
        (
            "blended_best_of_k",
            json!({"support": rule("topm", 6.0), "guidance": -0.25, "regularizers": terms, "optimizer": optimizer}),
        ),
    ] {
        file.second(name, &config, &LOGITS, &second);
    }
}

fn steady_draws(file: &mut File) {
    let row = Row { logits: &LOGITS, ..Row::default() };
    // It reaches three blocks of the noise, and is too long for a GPU plan's list.
    let wide = Vec::from_iter((0..600).map(|id| (id * 37 % 101) as f32 / 16.0));
    let terms = json!([{"type": "kl_to_base"}, {"type": "coverage"}]);
    let top = json!([{"type": "topm", "value": 6}]);
    let solved = json!({"chooser": "gumbel", "support": top, "regularizers": terms});
    let penalised = json!({"chooser": "gumbel", "frequency_penalty": 0.03125, "temperature": 0.5});
    file.row("gumbel", &solved, row);
    file.row("gumbel_wide", &json!({"chooser": "gumbel"}), Row { logits: &wide, ..row });
    file.sampler("gumbel", &solved, &LOGITS, &[3, 6, 3], None);
    file.draft("gumbel_by_match", &penalised, &LOGITS, None);
}

fn drafts(file: &mut File) {
    let config = json!({"temperature": 0.5, "frequency_penalty": 0.03125});
    let d = [0.0, 0.125, 0.0, 0.5, 0.0, 0.0, 0.3125, 0.0, 0.0, 0.0, 0.0625, 0.0];
    file.draft("by_match", &config, &LOGITS, None);
    file.draft("by_rejection", &config, &LOGITS, Some(&d));
}

fn edited_sequences(file: &mut File) {
    let skipping = json!({"frequency_penalty": 0.5, "penalties_skip_prompt": ["frequency"]});
    let mirostat =
        json!({"mirostat": {"version": 2, "tau": 2, "eta": 0.5}, "presence_penalty": 0.5});
    file.edited("penalties", &skipping, &json!({"temperature": 2}), &LOGITS);
    file.edited("mirostat", &mirostat, &skipping, &LOGITS);
}

fn lists(file: &mut File) {
    let rule =
        |kind, value| json!({"support": [{"type": kind, "value": value, "temperature": 1.5}]});
    file.list("top_p", &rule("topp", 0.7), &LOGITS, 6, 1.5);
    file.list("top_p_too_short", &rule("topp", 0.95), &LOGITS, 6, 1.5);
    file.list("min_p", &rule("minp", 0.4), &LOGITS, 6, 1.0);
    file.list("min_p_too_short", &rule("minp", 0.1), &LOGITS, 6, 1.0);
}

fn beams(file: &mut File) {
    let search = |width, length_penalty| Search {
        width,
        max_length: 5,
        end_token: 0,
        length_penalty,
        seed: None,
    };
    let config = json!({"support": [{"type": "topm", "value": 3}], "presence_penalty": 0.75});
    file.beam("raw_model", None, search(3, 1.0), &TABLE);
    file.beam("decoder", Some(&config), search(2, 0.5), &TABLE);
    file.beam("stochastic", Some(&config), Search { seed: Some(42), ..search(4, 0.0) }, &TABLE);
}

fn errors(file: &mut File) {
    let row = |logits| Row { logits, ..Row::default() };
    file.error("unknown_key", "temprature: 1", row(&[]), 2, "temperature");
    file.error("out_of_range", "top_p: 1.5", row(&[]), 2, "top_p");
    file.error("nan", "best_of_k", row(&[0.0, 1.0, f32::NAN]), 3, "token 2");
    file.error("all_masked", "best_of_k", row(&[NEVER, NEVER]), 4, "masked");
    file.error("empty_mask", "greedy", Row { mask: &[4], ..row(&[0.0, 1.0]) }, 4, "masked");
    file.error("foreign_bias", "logit_bias: {7: 1}", row(&[0.0, 1.0]), 1, "token 7");
    file.error("minimum_without_an_end", "min_tokens: 5", row(&[]), 2, "end_tokens");
    file.error("two_controllers", "{mirostat: 2, adaptive_p: 0.3}", row(&[]), 2, "adaptive_p");
    file.error("state_without_a_sampler", "mirostat: 2", row(&[0.0, 1.0]), 1, "mirostat");
    for (key, value) in [
        ("repetition_penalty", "1.1"),
        ("dry", "0.8"),
        ("no_repeat_ngram", "3"),
        ("banned_sequences", "[[0, 1]]"),
    ] {
        let (name, config) = (format!("{key}_without_a_history"), format!("{key}: {value}"));
        file.error(&name, &config, row(&[0.0, 1.0]), 1, &format!("{key} reads the tokens so far"));
    }
    file.error("guidance_without_a_second_row", "guidance: 1", row(&[0.0, 1.0]), 1, "second row");
    let beside = "{sampler: {top_k: 3}, temperature: 0.2}";
    file.error("key_beside_sampler", beside, row(&[]), 2, "temperature stands beside sampler");
}

#[test]
fn the_file_holds_the_answers_of_the_reference() {
    let mut file = File::default();
    rows(&mut file);
    other_samplers(&mut file);
    second_rows(&mut file);
    steady_draws(&mut file);
    drafts(&mut file);
    edited_sequences(&mut file);
    lists(&mut file);
    beams(&mut file);
    errors(&mut file);

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectors/vectors.txt");
    if std::env::var_os("UPDATE_VECTORS").is_some() {
        std::fs::write(path, &file.0).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    for (number, (stored, expected)) in (1..).zip(stored.lines().zip(file.0.lines())) {
        assert_eq!(stored, expected, "line {number} of vectors.txt");
    }
    assert_eq!(stored.lines().count(), file.0.lines().count());
}
