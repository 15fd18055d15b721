//! What a server takes from a stranger, and what it refuses.

use std::sync::Arc;

use composimplex::{
    Admission, Backend, Decoder, Error, ErrorKind, Iterate, Regularizer, Vocabulary,
};

use crate::common::*;

#[track_caller]
fn assert_fails(result: Result<Decoder, Error>, kind: ErrorKind, part: &str) {
    let error = result.expect_err(part);
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(part), "{error}");
}

#[track_caller]
fn assert_turned_away(result: Result<Decoder, Error>, part: &str) {
    assert_fails(result, ErrorKind::InvalidConfig, part);
}

#[test]
fn a_request_is_judged_by_what_it_means_and_not_by_its_letters() {
    let host = Admission::new(100);
    assert_config(&host.config("top_k: 4 # tuned on the GPU box, C:\\runs").unwrap(), "top_k: 4");
    let echoed = Decoder::new("best_of_k").unwrap().config_json();
    assert_config(&host.config(&echoed).unwrap(), "preset: best_of_k");
    for config in [
        "backend: gpu",
        "backend: cpu",
        "threads: 2",
        r#"{"b\u0061ckend": "\u0067pu"}"#,
        "sampler: {<<: {Backend: GPU}}",
    ] {
        assert_turned_away(host.config(config), "cannot set `backend` or `threads`");
        assert_turned_away(host.import("vllm", "{}", Some(config)), "cannot set `backend`");
    }
    // The name of a file that exists is only an unknown preset.
    assert_turned_away(host.config("Cargo.toml"), "unknown preset");
}

#[test]
fn the_operators_own_config_may_choose_a_backend_which_does_not_start_yet() {
    let decoder = Admission::new(0).trusted().config("{backend: gpu, threads: 3}").unwrap();
    let needs = decoder.needs(10).unwrap();
    assert_eq!((needs.backend, needs.threads), (Backend::Gpu, 3));
    let slow = "{solver: mirror_ascent, optimizer: {steps: 10000}}";
    assert!(Admission::new(1 << 18).trusted().config(slow).is_ok());
    assert_turned_away(Admission::new(1 << 18).trusted().max_work(1 << 30).config(slow), "work");
}

#[test]
fn an_id_outside_the_vocabulary_fails_at_once() {
    for (config, place) in [
        ("logit_bias: {ID: 1}", "logit_bias"),
        ("banned_sequences: [[1, ID]]", "sequence"),
        ("sequence_bias: [{tokens: [ID, 1], bias: 1}]", "sequence"),
        ("dry: {breakers: [[1, ID]]}", "dry.breakers"),
        ("dry: {breakers: [[16777216, 1, 16777216, ID]]}", "dry.breakers"),
        ("allowed_token_ids: [1, ID]", "allowed_token_ids"),
        ("min_tokens: 1, end_tokens: ID", "end_tokens"),
    ] {
        let admit = |id: &str, more: &str| {
            Admission::new(100).config(&format!("{{{}, {more}}}", config.replace("ID", id)))
        };
        assert!(admit("99", "").is_ok(), "{config}");
        assert_turned_away(admit("100", ""), &format!("{place} names token 100"));
        let skipping = admit("100", "skip_unknown_tokens: true").unwrap();
        let row = composimplex::Logits::new(&[0.0f32; 100]);
        assert!(skipping.request(row).history(&[]).token(0, 0).run().is_ok(), "{config}");
    }
    let host = Admission::new(100);
    assert_turned_away(host.import("vllm", r#"{"logit_bias": {"100": 1}}"#, None), "token 100");
    // llama.cpp skips such a bias, which does not excuse the overrides.
    let skipped = r#"{"logit_bias": [[100, 1], [5, 1]]}"#;
    assert_eq!(host.import("llama.cpp", skipped, None).unwrap().named_tokens().unwrap(), [5]);
    let banning = Some("banned_sequences: [[100]]");
    assert_turned_away(host.import("llama.cpp", skipped, banning), "token 100");
}

#[test]
fn a_config_must_leave_a_first_token() {
    let host = Admission::new(3).end_tokens(&[2]);
    let bans = "logit_bias: {0: -inf}, banned_sequences: [[1], [0, 2]]";
    assert!(host.config(&format!("{{{bans}}}")).is_ok());
    for more in [
        "min_tokens: 1",
        "allowed_token_ids: [0, 1]",
        "allowed_token_ids: 3, skip_unknown_tokens: on",
    ] {
        assert_turned_away(host.config(&format!("{{{bans}, {more}}}")), "no first token");
    }
}

#[test]
fn each_limit_is_met_exactly() {
    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    let host = Admission::new(1 << 18);
    assert!(host.config(&padded(65536)).is_ok());
    assert_turned_away(host.config(&padded(65537)), "limit for a request is 65536");
    assert_turned_away(host.max_text_bytes(9).import("vllm", "{}", Some(&padded(10))), "is 9");
    let prompt = format!(r#"{{"prompt": "{}", "top_k": 4}}"#, "a".repeat(1 << 20));
    assert!(host.import("vllm", &prompt, None).is_ok());
    let long = format!(r#"{{"allowed_token_ids": {:?}}}"#, Vec::from_iter(0..20_000));
    assert_turned_away(host.import("vllm", &long, None), "limit for a request is 65536");
    assert!(host.max_text_bytes(1 << 18).import("vllm", &long, None).is_ok());

    let reads_all = "dry: {window: -1}";
    let work = Decoder::new(reads_all).unwrap().needs(1 << 18).unwrap().work;
    assert!(host.max_work(work).config(reads_all).is_ok());
    assert_turned_away(host.max_work(work - 1).config(reads_all), &format!("{work} units"));
    assert!(host.max_work(work - 1).max_history(4096).config(reads_all).is_ok());
    assert_turned_away(host.max_history(1 << 30).config(reads_all), "shorter window");
}

#[test]
fn a_hosts_keys_come_back_as_they_were_written() {
    let keys = ["response_format", "seed", "logit_bias", "budget", "stop_token_ids", "grammar"];
    let host = Admission::new(100).end_tokens(&[2]).host_keys(&keys);
    let schema = format!(r#"{{"z": {}"\ud83d"{}, "top_k": 1}}"#, "[".repeat(99), "]".repeat(99));
    let settings = format!(
        r#"{{"logit_bias": {{"5": 1}}, "Seed": 18446744073709551615, "response_format": {schema},
             "grammar": null, "min_tokens": 1, "stop_token_ids": [7]}}"#
    );
    let decoder = host.import("vllm", &settings, Some("budget: {think: 9}")).unwrap();
    let expected = format!(
        r#"{{"response_format":{schema},"seed":18446744073709551615,"logit_bias":{{"5": 1}},"budget":{{"think":9}},"stop_token_ids":[7]}}"#
    );
    assert_eq!(decoder.host_settings(), expected);
    // The bias is the host's to apply, while the minimum still holds the stop token back.
    assert_eq!(decoder.named_tokens().unwrap(), [2, 7]);

    let handed = |result: Result<Decoder, Error>| result.unwrap().host_settings().to_owned();
    assert_eq!(handed(host.config("{top_k: 1, budget: 5}")), r#"{"budget":5}"#);
    assert_eq!(
        handed(host.config(r#"{"seed": 9007199254740993}"#)),
        r#"{"seed":9007199254740993}"#
    );
    assert_eq!(handed(host.import("vllm", "budget: 5", Some("budget: 6"))), r#"{"budget":6}"#);
    let wrapped = r#"{"params": {"grammar": "root ::= [a]"}}"#;
    assert_eq!(handed(host.import("llama.cpp", wrapped, None)), r#"{"grammar":"root ::= [a]"}"#);
    assert_eq!(handed(host.config("greedy")), "{}");
    assert_eq!(handed(Decoder::new("greedy")), "{}");
    for twice in [r#"{"seed": 1, "seed": 2}"#, "{seed: 1, SEED: 2}"] {
        assert_turned_away(host.import("vllm", twice, None), "given twice");
        assert_turned_away(host.config(twice), "given twice");
    }
    assert_turned_away(host.config("budget: [.inf]"), "which JSON does not have");
    assert_turned_away(host.import("vllm", r#"{"guided_regex": "a"}"#, None), "guided_regex");
}

struct Flat;

impl Regularizer for Flat {
    fn gradient(
        &self,
        _: &Iterate<'_>,
        _: &mut [f32],
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(())
    }
}

#[test]
fn a_request_can_name_the_operators_regularizers_and_use_its_vocabulary() {
    let flat: Arc<dyn Regularizer> = Arc::new(Flat);
    let (registered, pieces) = ([("flat", Arc::clone(&flat))], [&b"a"[..], b"\n", b"b"]);
    let vocabulary = Vocabulary::new(&pieces);
    let host = Admission::new(0).vocabulary(&vocabulary).regularizers(&registered);
    let naming = |name| format!("regularizers: [kl, {{type: custom, name: {name}}}]");
    let settings = r#"{"dry_multiplier": 1, "dry_sequence_breakers": ["\n"]}"#;
    let decoder = host.import("llama.cpp", settings, Some(&naming("flat"))).unwrap();
    assert!(decoder.config_json().contains(r#""breakers":[[1]]"#));
    assert_eq!(Arc::strong_count(&flat), 3);
    assert_turned_away(host.config(&naming("steep")), "no custom regulariser named \"steep\"");
    assert_turned_away(host.config("logit_bias: {3: 1}"), "vocabulary of 3");
}

#[test]
fn a_hosts_own_mistake_is_not_blamed_on_the_request() {
    for (host, part) in [
        (Admission::new(0), "vocabulary"),
        (Admission::new(0).trusted().max_work(5), "vocabulary"),
        (Admission::new((1 << 24) + 1), "vocabulary"),
        (Admission::new(9).end_tokens(&[9]), "token 9"),
        (Admission::new(9).end_tokens(&[0; 4097]), "4096"),
        (Admission::new(9).host_keys(&["a"; 257]), "256"),
    ] {
        assert_fails(host.config("{}"), ErrorKind::InvalidArgument, part);
    }
}

#[test]
fn ordinary_requests_fit_the_default_work_and_slow_ones_do_not() {
    let host = Admission::new(1 << 18);
    for config in [
        "best_of_k",
        "{preset: best_of_k, support: full}",
        "regularizers: [kl, coverage]",
        "{top_k: 100000, regularizers: [kl, diversity]}",
        "{regularizers: [kl, coverage], top_p: 0.9, repetition_penalty: 1.1}",
        "{top_k: 1000, regularizers: [js, quadratic, coverage, diversity]}",
        "{top_k: 50, top_p: 0.9, presence_penalty: 1, penalty_window: -1, regularizers: [kl, coverage]}",
        "{top_p: 0.9, min_p: 0.05, repetition_penalty: 1.1, penalty_window: -1}",
        "{top_k: 40, dry: {window: -1, breakers: [[1], [2, 3]]}, xtc: 0.5, repetition_penalty: 1.1}",
        "{allowed_token_ids: [1, 2], regularizers: [js, quadratic]}",
        "{min_tokens: 1e9, end_tokens: 1}",
    ] {
        host.config(config).unwrap_or_else(|error| panic!("{config}: {error}"));
    }
    let long_breaker = format!("[{:?}]", [7; 256]);
    for config in [
        "{lambda: 1e5, regularizers: [js, quadratic], base_distribution: {temperature: 1e-30}}",
        "regularizers: [kl, {type: coverage, top_m: 1e5, K: 4096}]",
        "{solver: mirror_ascent, optimizer: {steps: 100}}",
        "xtc: {threshold: 1e-6}",
        &format!("support: {:?}", ["typical"; 5]),
        &format!("dry: {{window: -1, base: 1.0001, breakers: {long_breaker}}}"),
    ] {
        assert_turned_away(host.config(config), "units of work");
    }
}

#[test]
fn a_first_token_is_judged_as_the_first_row_would_judge_it() {
    let host = Admission::new(8).end_tokens(&[2]);
    let masked_by_its_bias = "{allowed_token_ids: [5], logit_bias: {5: -1e35}}";
    assert_turned_away(host.config(masked_by_its_bias), "no first token");
    let decoder = host.config("{allowed_token_ids: [2], min_length: 1}").unwrap();
    let outcome = decoder
        .request(composimplex::Logits::new(&[0.0; 8]))
        .history(&[4])
        .token(0, 0)
        .run()
        .unwrap();
    assert_eq!(outcome.token, Some(2));
}
